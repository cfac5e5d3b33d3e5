"""Files that appear whole or not at all."""

import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from secli.privacy import Access, Sources


@contextmanager
def replacing(path: Path, made_from: Sources | Access = ()) -> Iterator[Path]:
    """Yield an empty hidden file beside `path`, and rename it to `path` once the block succeeds.

    It is never more open than any of the files that it is `made_from`. To write many files from
    the same sources, pass their `Access.of`.
    """
    access = made_from if isinstance(made_from, Access) else Access.of(made_from)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".secli-{_mark(path.name)}-{os.urandom(8).hex()}.partial")
    with _claim(partial):
        try:
            access.create(partial)
            yield partial
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


# A claim is a file of its own, because on an SMB share a lock also keeps the writer out. It ends
# with its process. Importing `filelock` for this would add a tenth to a short command's time.
if sys.platform == "win32":

    def _claim(partial: Path) -> AbstractContextManager[object]:
        """Raises `FileExistsError` while another has the claim."""
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_TEMPORARY
        return open(os.open(partial.with_suffix(".lock"), flags), "wb", buffering=0)

else:
    import fcntl

    @contextmanager
    def _claim(partial: Path) -> Iterator[None]:
        """Raises `BlockingIOError` while another has the claim."""
        lock = partial.with_suffix(".lock")
        with open(os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb", 0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError:  # some disks have no locks
                pass
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)


def clear_leftovers(paths: Iterable[str]) -> None:
    """Remove what a killed `replacing` of these paths left. What is still being written stays."""
    leftovers: dict[str, list[str]] = {}
    for folder, name in map(os.path.split, paths):
        if folder not in leftovers:
            leftovers[folder] = own_files(folder, ".partial")
        for partial in leftovers[folder]:
            if partial.startswith(f".secli-{_mark(name)}-"):
                with suppress(OSError), _claim(Path(folder, partial)):
                    Path(folder, partial).unlink()


def own_files(folder: str, suffix: str) -> list[str]:
    """The names of secli's hidden files. Unlike a glob, this never holds a whole listing."""
    if not os.path.isdir(folder):
        return []
    with os.scandir(folder) as entries:
        names = (entry.name for entry in entries)
        return [name for name in names if name.startswith(".secli-") and name.endswith(suffix)]


def _mark(name: str) -> str:
    encoded = os.fsencode(name)
    return f"{zlib.crc32(encoded):08x}{zlib.crc32(encoded[::-1]):08x}"
