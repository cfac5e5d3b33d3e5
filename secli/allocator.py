"""glibc hands large freed blocks back to the system, so a loop would fault them all in again."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_AUDIO_BLOCK_BYTES = 2**22


def keep_audio_blocks() -> None:
    _set({_M_MMAP_THRESHOLD: _AUDIO_BLOCK_BYTES, _M_TRIM_THRESHOLD: 8 * _AUDIO_BLOCK_BYTES})


def keep_everything() -> None:
    _set({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1})


def _set(options: dict[int, int]) -> None:
    """This changes the whole process, so it is for commands and not for the library."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        for option in options.items():
            ctypes.CDLL(None).mallopt(*option)
