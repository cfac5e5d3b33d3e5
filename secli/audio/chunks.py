"""WAV, W64, AIFF and CAF: rows of named chunks, of which only a few hold the sound."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from secli.audio.pieces import Extent, Piece, assemble, read_at, set_aside, size_of
from secli.audio.stale import fresh_id3
from secli.errors import SecliError


class _Layout(NamedTuple):
    first: int
    name_bytes: int
    size_bytes: int
    order: Literal["little", "big"]
    alignment: int
    filler: bytes
    """The name of a chunk that means nothing."""
    counts_header: bool = False

    def header(self, name: bytes, size: int) -> bytes:
        size += self.counts_header * (self.name_bytes + self.size_bytes)
        return name + min(size, 256**self.size_bytes - 1).to_bytes(self.size_bytes, self.order)


_RIFF = _Layout(12, 4, 4, "little", 2, b"JUNK")
LAYOUTS = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), _RIFF),
    b"RIFX": _RIFF._replace(order="big"),
    b"FORM": _Layout(12, 4, 4, "big", 2, b"FLLR"),
    b"caff": _Layout(8, 4, 8, "big", 1, b"free"),
    b"riff": _Layout(40, 16, 8, "little", 8, b"junk", counts_header=True),
}
_NAME = re.compile(rb"[A-Za-z_(][ -~]{3}")
_SAMPLES = {b"data", b"SSND", b"BODY"}
_DESCRIPTIONS = {b"ds64", b"fmt ", b"fact", b"FVER", b"COMM", b"VHDR", b"desc", b"kuki", b"pakt"}
# Peaks, waveform overviews and checksums.
_OF_THE_OLD_SAMPLES = {b"PEAK", b"peak", b"levl", b"ovvw", b"ovwf", b"MD5 ", b"minf", b"rgad"}
_PARTLY_STALE = {b"id3 ", b"ID3 ", b"bext"}
_LOUDNESS_FIELDS, _NOT_MEASURED = slice(412, 422), b"\xff\x7f" * 5
_UNCOMPRESSED_TAGS = (b"\1\0", b"\3\0", b"\xfe\xff")


class _Chunk(NamedTuple):
    name: bytes
    content: Extent

    @property
    def kind(self) -> bytes:
        return self.name[:4]


def _chunks(body: Extent, layout: _Layout) -> Iterator[_Chunk]:
    file, position, long_size = body.file, body.start + layout.first, None
    header_bytes = layout.name_bytes + layout.size_bytes
    while position + header_bytes <= body.end:
        if not _NAME.match(header := read_at(file, position, header_bytes)):
            return
        name, start = header[: layout.name_bytes], position + header_bytes
        size = int.from_bytes(header[layout.name_bytes :], layout.order)
        size = max(0, size - layout.counts_header * header_bytes)
        if name == b"ds64":
            long_size = int.from_bytes(read_at(file, start + 8, 8), "little")
        elif name == b"data" and long_size is not None:
            size = long_size
        yield _Chunk(name, Extent(file, start, min(start + size, body.end)))
        position = start + size
        # Some writers leave out the byte that pads an odd size.
        if size % layout.alignment and (
            layout.alignment > 2 or not _NAME.match(read_at(file, position, 4))
        ):
            position += -size % layout.alignment


def _renewed(chunk: _Chunk) -> bytes:
    content = chunk.content.read()
    if chunk.kind != b"bext":
        return fresh_id3(content)
    if content[346:348] < b"\2\0" or len(content) < _LOUDNESS_FIELDS.stop:  # its version
        return content
    return content[: _LOUDNESS_FIELDS.start] + _NOT_MEASURED + content[_LOUDNESS_FIELDS.stop :]


def blank_stale_chunks(source: Extent, magic: bytes, target: Path) -> None:
    """In a target that is the source with other samples, byte for byte."""
    layout, patches = LAYOUTS[magic], []
    for chunk in _chunks(source, layout):
        start, size = chunk.content.start - source.start, size_of(chunk.content)
        if chunk.kind in _OF_THE_OLD_SAMPLES:
            header = layout.header(layout.filler + chunk.name[4:], size)
            patches.append((start - len(header), header + bytes(size)))
        elif chunk.kind in _PARTLY_STALE:
            if len(content := _renewed(chunk)) != size:
                return keep_chunks(source, target)
            patches.append((start, content))
    if patches:
        with open(target, "r+b") as output:
            for start, content in patches:
                output.seek(start)
                output.write(content)
    return None


def keep_chunks(source: Extent, target: Path, runs_on: bool = False) -> None:
    """Give the target all the source's chunks but those of its sound.

    If the source's samples `runs_on` past their stated size, no chunk follows them.
    """
    with set_aside(target) as made:
        layout = LAYOUTS[read_at(made.file, 0, 4)]
        own = list(_chunks(made, layout))
        before = {chunk.name: chunk.content.read() for chunk in own if chunk.kind in _DESCRIPTIONS}
        samples = next(chunk for chunk in own if chunk.kind in _SAMPLES)
        kept: list[tuple[bytes, Piece]] = []
        for chunk in _chunks(source, LAYOUTS[read_at(source.file, source.start, 4)]):
            if chunk.kind in _SAMPLES:
                if samples not in kept:
                    kept.append(samples)
                if runs_on:
                    break
            elif chunk.name == b"fmt " and _describes(chunk.content.read(), before[chunk.name]):
                before[chunk.name] = chunk.content.read()  # it has the channels' positions
            elif chunk.kind not in _DESCRIPTIONS | _OF_THE_OLD_SAMPLES:
                stale = chunk.kind in _PARTLY_STALE
                kept.append((chunk.name, _renewed(chunk) if stale else chunk.content))
        chunks = [*before.items(), *kept, *[samples] * (samples not in kept)]
        assemble(target, _framed(read_at(made.file, 0, layout.first), layout, chunks))


def _describes(old: bytes, new: bytes) -> bool:
    return (
        old[:2] in _UNCOMPRESSED_TAGS and new[:2] in _UNCOMPRESSED_TAGS and old[2:16] == new[2:16]
    )


def _framed(head: bytes, layout: _Layout, chunks: list[tuple[bytes, Piece]]) -> list[Piece]:
    pieces: list[Piece] = []
    for name, content in chunks:
        size = size_of(content)
        pieces += [layout.header(name, size), content, bytes(-size % layout.alignment)]
    header_bytes = layout.name_bytes + layout.size_bytes
    size = len(head) - header_bytes + sum(map(size_of, pieces))
    name, content = chunks[0]
    if name == b"ds64" and isinstance(content, bytes):
        pieces[1] = size.to_bytes(8, "little") + content[8:]
    elif not head.startswith(b"caff"):
        if size >= 256**layout.size_bytes:
            raise SecliError("would be too large for its format; choose a --format")
        head = layout.header(head[: layout.name_bytes], size) + head[header_bytes:]
    return [head, *pieces]
