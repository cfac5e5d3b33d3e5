"""Making stdin, stdout and stderr behave alike wherever a command is started."""

import errno
import io
import os
import stat
import sys
from collections.abc import Buffer


def prepare_streams() -> None:
    # Else the next file to be opened would take a closed one's number, and get what is printed.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if sys.platform == "win32" and sys.stdout is sys.__stdout__ and not sys.stdout.isatty():
        number = sys.stdout.fileno()
        kind = WindowsPipe if stat.S_ISFIFO(os.fstat(number).st_mode) else io.FileIO
        # The system's code page lacks most characters.
        buffer = io.BufferedWriter(kind(number, "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, "utf-8", "backslashreplace", newline="\n")


class WindowsPipe(io.FileIO):
    """Windows lets a pipe seek, to no effect, and calls a write to a closed one invalid."""

    _is_broken = False

    def seekable(self) -> bool:
        return False

    def write(self, data: Buffer, /) -> int:
        if self._is_broken:  # else Python reports it again as it exits
            return memoryview(data).nbytes
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                self._is_broken = True
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise
