"""New files and folders that are never more open than what they are made from."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

type Sources = Iterable[str | os.PathLike[str]]

_GROUP = 0o070


class Access(NamedTuple):
    """The most that something new may grant. The umask still applies."""

    mode: int = 0o777
    group: int | None = None
    """The group that `mode` is meant for, if that matters."""

    @classmethod
    def of(cls, sources: Sources) -> Self:
        """What all of `sources` grant."""
        mode, groups = 0o777, set()
        for source in sources:
            status = os.stat(source)
            mode &= 0o700 if _has_access_list(source) else status.st_mode | 0o700
            groups.add(status.st_gid)
        return cls(_for_any_group(mode)) if len(groups) > 1 else cls(mode, *groups)

    def create(self, path: Path) -> None:
        """An empty file. Raises `FileExistsError`."""
        path.touch(self.mode & 0o666, exist_ok=False)
        if self.group not in (None, (status := path.stat()).st_gid):
            if status.st_mode & _GROUP:  # whoever opened it just now could read on for ever
                path.unlink()
                path.touch(0o600, exist_ok=False)
            self._hand_over(path, status.st_mode)

    def create_folder(self, path: Path) -> None:
        """Raises `FileExistsError`."""
        path.mkdir(self.mode)
        if self.group not in (None, (status := path.stat()).st_gid):
            self._hand_over(path, status.st_mode)

    def _hand_over(self, path: Path, mode: int) -> None:
        try:
            os.chown(path, -1, -1 if self.group is None else self.group)
        except OSError:  # not one of the user's groups
            mode &= _for_any_group(self.mode) | ~0o777
        with suppress(OSError):  # some disks have no permissions
            path.chmod(mode)


def _for_any_group(mode: int) -> int:
    """Under another group anyone may change class, so both get only what both had."""
    return 0o700 | 0o011 * (mode & mode >> 3 & 0o7)


def _has_access_list(path: str | os.PathLike[str]) -> bool:
    """With one, the mode no longer says who may read."""
    with suppress(OSError):
        return sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(path)
    return False
