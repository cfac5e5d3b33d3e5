"""The header of a WAV that comes through a pipe, where nothing can seek."""

import struct
from dataclasses import dataclass
from typing import BinaryIO

from secli.audio.completeness import is_placeholder
from secli.errors import SecliError

_LONGEST_HEADER = 2**24
_UNKNOWN_SIZE = 0xFFFF_FFFF
_EXTENSIBLE = 0xFFFE
# By format tag and bytes in a sample.
_ENCODINGS = {
    (1, 1): "u8",
    (1, 2): "s16le",
    (1, 3): "s24le",
    (1, 4): "s32le",
    (3, 4): "f32le",
    (3, 8): "f64le",
    (6, 1): "alaw",
    (7, 1): "mulaw",
}


@dataclass(frozen=True)
class PipedAudio:
    rate: int
    channels: int
    encoding: str
    header: bytes = b""
    size: int | None = None
    """Bytes of samples. None if they run to the end of the pipe."""

    def closed_header(self, size: int) -> bytes:
        """The header with the true sizes in place of placeholders, if they fit."""
        fits = self.header.startswith(b"RIFF") and len(self.header) + size < _UNKNOWN_SIZE
        return _with_sizes(self.header, len(self.header) - 8 + size, size) if fits else self.header


def read_header(source: BinaryIO) -> PipedAudio:
    header = source.read(12)
    if not header:
        raise SecliError("there is no audio")
    if header[:4] not in (b"RIFF", b"RF64") or not b"WAVE".startswith(header[8:]):
        raise SecliError("not a WAV; for bare samples, give --raw and --rate")
    pieces, length, chunks = [header], len(header), {}
    while True:
        pieces.append(_exactly(source, 8))
        name, size = struct.unpack("<4sI", pieces[-1])
        if name == b"data":
            break
        if (length := length + 8 + size) > _LONGEST_HEADER:
            raise SecliError(
                f"the WAV's header is damaged, or longer than {_LONGEST_HEADER:,} bytes"
            )
        chunks[name] = _exactly(source, size + size % 2)
        pieces.append(chunks[name])
    header, described = b"".join(pieces), _describe(chunks.get(b"fmt ", b""))
    if header.startswith(b"RF64"):
        size = int.from_bytes(chunks.get(b"ds64", b"")[8:16], "little", signed=True)
        return PipedAudio(*described, header, size if size > 0 else None)
    if not size:  # players would stop at once
        header = _with_sizes(header, _UNKNOWN_SIZE, _UNKNOWN_SIZE)
    return PipedAudio(*described, header, size if size and not is_placeholder(size) else None)


def _describe(chunk: bytes) -> tuple[int, int, str]:
    if len(chunk) < 16:
        raise SecliError("the WAV's header does not describe its samples")
    tag, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", chunk)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(chunk[24:26], "little")
    width, spare = divmod(frame_bytes, channels or 1)
    if spare or (tag, width) not in _ENCODINGS:
        raise SecliError("only integer, float, A-law and μ-law WAV can be streamed")
    return rate, channels, _ENCODINGS[tag, width]


def _with_sizes(header: bytes, whole: int, samples: int) -> bytes:
    return header[:4] + struct.pack("<I", whole) + header[8:-4] + struct.pack("<I", samples)


def _exactly(source: BinaryIO, size: int) -> bytes:
    if len(data := source.read(size)) < size:
        raise SecliError("the WAV's header is cut short")
    return data
