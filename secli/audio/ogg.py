"""Ogg's pages: where one recording of a chain ends, whether any is damaged, and its comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from mutagen import MutagenError
from mutagen.ogg import OggPage

from secli.audio.pieces import Extent, read_at
from secli.audio.stale import fresh_comments

_CAPTURE = b"OggS"
_SEARCH_BYTES = 2**16
# What comes before the comments in a stream's second packet, by the start of its first.
_COMMENT_PREFIXES = {
    b"\1vorbis": rb"\x03vorbis",
    b"OpusHead": rb"OpusTags",
    b"\x7fFLAC": rb"[\x04\x84]...",
    b"\x80theora": rb"\x81theora",
}
_OPUS_INPUT_RATE = slice(12, 16)
_FLAC_HEADER_COUNT = slice(7, 9)
_FLAC_SEEK_TABLE, _FLAC_FRAME, _FLAC_LAST = 3, 0xFF, 0x80


@dataclass
class Link:
    """One recording of a chain. Most files have just one."""

    start: int
    end: int
    has_lost_pages: bool = False


def find_links(body: Extent) -> list[Link]:
    links, began = [Link(body.start, body.start)], False
    sounding: dict[int, int] = {}
    finished = False
    for page, end in _pages(body):
        link = links[-1]
        if page.first and began:
            link.has_lost_pages |= page.offset > link.end and not finished
            links.append(link := Link(page.offset, page.offset))
            sounding.clear()
        # A capture of a broadcast jumps from its headers to the page that was on the air.
        skips = sounding.get(page.serial, page.sequence - 1) != page.sequence - 1
        link.has_lost_pages |= skips or page.offset > link.end
        link.end = end
        began, finished = not page.first, page.last
        if page.position > 0:
            sounding[page.serial] = page.sequence
    rest = read_at(body.file, links[-1].end, min(_SEARCH_BYTES, body.end - links[-1].end))
    links[-1].has_lost_pages |= rest.startswith(_CAPTURE) or (any(rest) and not finished)
    return links


def paging(link: Extent) -> tuple[int, int]:
    """The serial number of its first page of sound, and the samples up to that page's end."""
    found = ((page.serial, page.position) for page, _ in _pages(link) if page.position > 0)
    return next(found, (0, 0))


def _pages(body: Extent) -> Iterator[tuple[Any, int]]:
    """Each page whose checksum is right, and where it ends."""
    position = body.start
    with open(body.file.name, "rb") as file:
        while position < body.end:
            file.seek(position)
            try:
                written = (page := OggPage(file)).write()
            except MutagenError, EOFError, ValueError:
                written = b""
            if written and written == read_at(file, position, len(written)):
                position += len(written)
                yield page, position
            else:
                found = read_at(file, position + 1, _SEARCH_BYTES + 3).find(_CAPTURE)
                position += 1 + (found if found >= 0 else _SEARCH_BYTES)


def _headers(link: Extent) -> dict[int, list[Any]]:
    """The pages before the sound, by stream."""
    streams: dict[int, list[Any]] = {}
    for page, _ in takewhile(lambda found: found[0].position <= 0, _pages(link)):
        streams.setdefault(page.serial, []).append(page)
    return streams


def _packets(link: Extent, serial: int) -> Iterator[bytes]:
    parts: list[bytes] = []
    for page, _ in _pages(link):
        for number, part in enumerate(page.packets if page.serial == serial else (), start=1):
            parts.append(part)
            if page.complete or number < len(page.packets):
                yield b"".join(parts)
                parts = []


def _kind(first_packet: bytes) -> bytes | None:
    return next(filter(first_packet.startswith, _COMMENT_PREFIXES), None)


def keep_comments(source: Extent, target: Path) -> None:
    """Give each of the target's streams the comment packet of the source's like stream."""
    old = [(_kind(pages[0].packets[0]), serial) for serial, pages in _headers(source).items()]
    with open(target, "r+b") as file:
        for serial in _headers(_all_of(file)):
            pages = _headers(_all_of(file))[serial]  # they move as those before them grow
            first, _, *rest = OggPage.to_packets(pages)
            if like := next((pair for pair in old if pair[0] and pair[0] == _kind(first)), None):
                old.remove(like)
                first, *others = _renewed([first, *rest], _packets(source, like[1]))
                pages[0].packets = [first]
                file.seek(pages[0].offset)
                file.write(pages[0].write())
                OggPage.replace(file, pages[1:], OggPage.from_packets(others, pages[1].sequence))


def _all_of(file: BinaryIO) -> Extent:
    file.flush()
    return Extent(file, 0, file.seek(0, 2))


def _renewed(own: list[bytes], old: Iterator[bytes]) -> list[bytes]:
    """A stream's header packets, from its `own` without the comments, and the `old` stream's."""
    first, old_first, comments = bytearray(own[0]), next(old), next(old)
    kind = _kind(old_first) or b""
    if prefix := re.match(_COMMENT_PREFIXES[kind], comments, re.DOTALL):
        comments = prefix[0] + fresh_comments(comments[prefix.end() :])
    rest = [comments, *own[1:]]
    if kind == b"OpusHead":
        first[_OPUS_INPUT_RATE] = old_first[_OPUS_INPUT_RATE]
    elif kind == b"\x7fFLAC":  # each further metadata block, such as a picture, is a packet
        blocks = [comments, *takewhile(lambda packet: packet and packet[0] != _FLAC_FRAME, old)]
        blocks = [block for block in blocks if block[0] & ~_FLAC_LAST != _FLAC_SEEK_TABLE]
        rest = [
            bytes([block[0] & ~_FLAC_LAST | _FLAC_LAST * (number == len(blocks))])
            + (len(block) - 4).to_bytes(3)
            + block[4:]
            for number, block in enumerate(blocks, start=1)
        ]
        first[_FLAC_HEADER_COUNT] = len(rest).to_bytes(2)
    return [bytes(first), *rest]
