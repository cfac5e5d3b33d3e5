"""The tags that are put around a file of any format: ID3 in front; APE, Lyrics3 and ID3 behind."""

import re
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from secli.audio.pieces import Extent, assemble, read_at, set_aside, whole
from secli.audio.stale import fresh_ape, fresh_id3

ID3_HEADER = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", re.DOTALL)
# MP4, Matroska, ASF and CAF may end in text of their own that looks like a tag.
_TAKES_NO_TRAILER = re.compile(rb"....ftyp|\x1aE\xdf\xa3|0&\xb2u|caff", re.DOTALL)
_BYTE_ORDER_OF_FORM = {b"RIFF": "little", b"RIFX": "big", b"FORM": "big"}
_LONGEST_LYRICS = 5_120


def id3_size(header: bytes) -> int:
    """Of the whole ID3v2 tag that has this header, or footer."""
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:10])))
    return size + (20 if header[3] == 4 and header[5] & 0x10 else 10)


class Envelope:
    def __init__(self, file: BinaryIO) -> None:
        starts, ends = [0], [whole(file).end]
        while ID3_HEADER.match(head := read_at(file, starts[-1], 12)):
            if starts[-1] + id3_size(head) >= ends[0]:
                break
            starts.append(starts[-1] + id3_size(head))
        floor = _earliest_trailer(head, starts[-1], ends[0])
        while ends[-1] > floor and 0 < (size := _trailer_size(file, ends[-1])) <= ends[-1] - floor:
            ends.append(ends[-1] - size)
        self.body = Extent(file, starts[-1], ends[-1])
        self.magic = head
        """The first bytes of the body."""
        self._leaders = [Extent(file, *pair) for pair in pairwise(starts)]
        self._trailers = [Extent(file, *pair) for pair in pairwise(reversed(ends))]

    def wrap(self, target: Path) -> None:
        """Put the same tags around the target."""
        if self._leaders:
            with set_aside(target) as body:
                assemble(target, [*map(_fresh, self._leaders), body])
        if self._trailers:
            with open(target, "ab") as output:
                output.writelines(map(_fresh, self._trailers))


def _fresh(extent: Extent) -> bytes:
    if (tag := extent.read()).startswith(b"ID3"):
        return fresh_id3(tag)
    return fresh_ape(tag) if tag[-32:].startswith(b"APETAGEX") else tag


def _earliest_trailer(head: bytes, start: int, end: int) -> int:
    if order := _BYTE_ORDER_OF_FORM.get(head[:4]):
        stated = start + 8 + int.from_bytes(head[4:8], "big" if order == "big" else "little")
        return stated if stated <= end else start
    return end if _TAKES_NO_TRAILER.match(head) else start


def _trailer_size(file: BinaryIO, end: int) -> int:
    """Of the tag that ends at `end`, or 0."""
    last = read_at(file, max(0, end - 355), min(end, 355))
    if last[-32:].startswith(b"APETAGEX"):
        size = int.from_bytes(last[-20:-16], "little")
        return size + 32 * (read_at(file, end - size - 32, 8) == b"APETAGEX")
    if last.endswith(b"LYRICS200") and last[-15:-9].isdigit():
        size = int(last[-15:-9]) + 15
        return size * (read_at(file, end - size, 11) == b"LYRICSBEGIN")
    if last.endswith((b"LYRICSEND", b"LYRICS200")):
        lyrics = read_at(file, max(0, end - _LONGEST_LYRICS), min(end, _LONGEST_LYRICS))
        return len(lyrics) - at if (at := lyrics.rfind(b"LYRICSBEGIN")) >= 0 else 0
    if last[-10:].startswith(b"3DI\4"):
        return id3_size(last[-10:])
    if last[-128:].startswith(b"TAG"):
        return 355 if last.startswith(b"TAG+") else 128
    return 0
