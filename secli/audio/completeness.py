"""What libsndfile does not say: whether a file holds as much audio as its header states."""

import re
import struct
from typing import BinaryIO

_LONGEST_OGG_PAGE = 65_307
_SIZE_MISMATCH = re.compile(
    r"^\s*(?:SSND|data|riff|Riff size|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE
)


def is_placeholder(size: int) -> bool:
    """Whether a 32-bit size is what a program writes to a pipe, before it knows the length."""
    return 0x7EFF_0000 <= size <= 0x8000_0100 or 0xFFFF_0000 <= size <= 0xFFFF_FFFF


def wav_runs_on(file: BinaryIO, start: int, size: int, file_size: int) -> bool:
    """Whether samples go on past the `size` bytes at `start`, as when a recorder lost power."""
    if start + size > file_size:
        return is_placeholder(size)
    file.seek(start + size)
    after = file.read(4_096)
    chunk = re.match(rb"\0?[A-Za-z_][ -~]{3}(.{4})", after, re.DOTALL)
    is_chunk = chunk and struct.unpack("<I", chunk[1])[0] <= file_size - start - size
    # Taggers and sloppy writers leave a little of anything at the end.
    is_small = len(after) < (4_096 if size else 2)
    return not (is_chunk or is_small or after.startswith(b"ID3"))


def log_shows_loss(log: str) -> bool:
    """libsndfile notes a size that reaches past the end of the file only in its log."""
    sizes = ((int(stated), int(found)) for stated, found in _SIZE_MISMATCH.findall(log))
    return any(stated > found + 8 and not is_placeholder(stated) for stated, found in sizes)


def ogg_ending(file: BinaryIO, file_size: int) -> tuple[bool, bool]:
    """Whether the last page is whole, and whether it is of the same stream as the first."""
    file.seek(14)
    serial = file.read(4)
    file.seek(max(0, file_size - _LONGEST_OGG_PAGE))
    page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    if len(page) < 27:
        return False, True
    header = 27 + page[26]
    return len(page) >= header + sum(page[27:header]), page[14:18] == serial
