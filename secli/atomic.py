"""Files that appear whole or not at all."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and rename it to `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".secli-{_mark(path.name)}-{os.urandom(8).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clear_leftovers(paths: Iterable[str]) -> None:
    """Remove what a killed `replacing` of these paths left. Another shard's files stay."""
    leftovers: dict[str, list[str]] = {}
    for folder, name in map(os.path.split, paths):
        if folder not in leftovers:
            leftovers[folder] = own_files(folder, ".partial")
        for partial in leftovers[folder]:
            if partial.startswith(f".secli-{_mark(name)}-"):
                Path(folder, partial).unlink(missing_ok=True)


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
