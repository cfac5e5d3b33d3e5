"""What the decoders do not say: whether a file holds as much audio as its header states."""

import math
import re
from typing import BinaryIO

from secli.audio.envelope import Envelope
from secli.audio.pieces import read_at

_MOST_JUNK_BYTES = 4_096
_CHUNK_NAME = re.compile(rb"[A-Za-z_][ -~]{3}")
_TRAILING_CHUNKS = {b"LIST", b"id3 ", b"ID3 ", b"iXML", b"_PMX"}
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
    position = start + size + size % 2
    # Loud samples can look like one chunk, but not like a chain of them that ends with the file.
    while position < file_size:
        head = read_at(file, position, 8)
        end = position + 8 + int.from_bytes(head[4:], "little")
        if not _CHUNK_NAME.match(head) or end > file_size:
            # Taggers and sloppy writers leave a little of anything at the end.
            is_junk = size and file_size - position < _MOST_JUNK_BYTES
            is_padding = size and not any(read_at(file, position, _MOST_JUNK_BYTES))
            is_torn_chunk = size and head[:4] in _TRAILING_CHUNKS
            return not (is_junk or is_padding or is_torn_chunk or head.startswith(b"ID3"))
        position = end + (end - position) % 2
    return False


def log_shows_loss(log: str) -> bool:
    """libsndfile notes a size that reaches past the end of the file only in its log."""
    sizes = ((int(stated), int(found)) for stated, found in _SIZE_MISMATCH.findall(log))
    return any(stated > found + 8 and not is_placeholder(stated) for stated, found in sizes)


def ends_early(envelope: Envelope) -> bool:
    """For the containers whose decoders take a file that is cut short without complaint."""
    start, file_size = envelope.magic, envelope.body.end
    if start.startswith((b"caff", b"NIST_1A")):
        start = read_at(envelope.body.file, 0, 8_192)
    if start[8:12] == b"AVI ":
        size = int.from_bytes(start[4:8], "little")
        return size > file_size and not is_placeholder(size)
    if start.startswith(b"caff") and (data := re.search(rb"data(\0\0.{6})", start, re.DOTALL)):
        return data.end() + int.from_bytes(data[1], "big") > file_size
    if start.startswith(b"NIST_1A") and b"shorten" not in start:
        sizes = re.findall(rb"(?:sample_count|channel_count|sample_n_bytes) -\w+ (\d+)", start)
        return 1_024 + math.prod(map(int, sizes)) > file_size
    return False
