"""New sound in an MP4 or QuickTime file, of which all else keeps its bytes.

FFmpeg writes each new sound track to a file of its own. Its tables replace the old track's, and
its samples take the places of the old ones. So edit lists, chapters, tags and tracks of any other
kind are never interpreted.
"""

import struct
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from secli.audio.boxes import Box, header, places
from secli.audio.pieces import Extent, Piece, assemble, size_of
from secli.audio.stale import may_be_stale

type Numbers = NDArray[np.int64]

_TABLES = "mdia/minf/stbl"
_OFFSETS = ("stco", "co64")
_MOST_INDEX_GROWTH = 2**28


class _Edit(NamedTuple):
    """The bytes from `start` to `end` give way to `piece`."""

    start: int
    end: int
    piece: Piece

    @property
    def growth(self) -> int:
        return size_of(self.piece) - (self.end - self.start)


class Movie:
    def __init__(self, file: Extent) -> None:
        """Raises `LookupError` or `ValueError` if its index cannot be read."""
        self._file, self._places = file, list(places(file))
        self._first = {place.kind: place for place in reversed(self._places)}
        self._media = [place for place in self._places if place.kind == b"mdat"]
        self._moov = Box.read(b"moov", self._first[b"moov"].content)
        self._tracks = self._moov.all("trak")
        self._offsets = [_chunk_offsets(track[_TABLES]) for track in self._tracks]
        self._counts = [
            _chunk_counts(track[_TABLES], len(offsets))
            for track, offsets in zip(self._tracks, self._offsets)
        ]
        kinds = [track["mdia/hdlr"].data[8:12] for track in self._tracks]
        self.sounds = [number for number, kind in enumerate(kinds) if kind == b"soun"]
        head = self._moov["mvhd"].data
        self.timescale = int.from_bytes(head[20:24] if head[0] else head[12:16])

    @property
    def takes_grafts(self) -> bool:
        """Whether its index lists every sample, and all are there but a lone track's last."""
        has_headers = all(x.all("tkhd") and x["mdia"].all("mdhd") for x in self._tracks)
        if b"moof" in self._first or not (self._media and has_headers):
            return False
        offsets = np.concatenate(self._offsets)
        if len(self._tracks) == 1:
            offsets = offsets[offsets < self._file.end]
        elif not all(place.is_whole for place in self._media):
            return False
        return bool(len(offsets)) and bool(np.all(offsets <= self._media_ends(offsets)))

    def graft(self, target: Path, sounds: Mapping[int, Extent], convert: bool = False) -> None:
        """`sounds` are files of one track, by the number of the sound track that each replaces.

        To `convert` between MP4 and QuickTime, the target takes their brand.
        """
        movies = {self.sounds[number]: Movie(made) for number, made in sounds.items()}
        # A track that gave no samples has no new one, and stays as it is.
        donors = {number: movie for number, movie in movies.items() if movie._tracks}
        fills = {number: list(self._fills(number, donor)) for number, donor in donors.items()}
        edits = sorted((edit for edits in fills.values() for edit in edits), key=_place)
        for number, donor in donors.items():
            _adopt(self._tracks[number], donor._tracks[0])
        longest = max(_duration(track["tkhd"], 20) for track in self._tracks)
        _set_duration(self._moov["mvhd"], 16, longest)
        _drop_stale(self._moov)

        wide = self._file.end + sum(edit.growth for edit in edits) + _MOST_INDEX_GROWTH >= 2**32
        for media in self._media:
            inside = (e for e in edits if media.content.start <= e.start < media.content.end)
            size = size_of(media.content) + sum(edit.growth for edit in inside)
            edits.append(_Edit(media.start, media.content.start, header(b"mdat", size, wide)))
        if convert and (brand := self._first.get(b"ftyp")):
            new = next(iter(movies.values()))._first[b"ftyp"]
            edits.append(_Edit(brand.start, brand.content.end, new.content._replace(start=0)))
        starts = [
            np.array([e.start for e in fills[number] if size_of(e.piece)], np.int64)
            if number in fills
            else offsets
            for number, offsets in enumerate(self._offsets)
        ]
        self._write(target, edits, starts, wide)

    def _write(self, target: Path, edits: list[_Edit], starts: list[Numbers], wide: bool) -> None:
        """`starts` are where each track's chunks lie before the `edits`."""
        index = self._first[b"moov"]

        def with_index() -> list[_Edit]:
            return sorted(
                [*edits, _Edit(index.start, index.content.end, bytes(self._moov))], key=_place
            )

        # The offsets depend on the index's size, which the first round settles.
        for _ in range(2):
            ordered = with_index()
            places, growth = (
                [e.start for e in ordered],
                np.cumsum([0, *(e.growth for e in ordered)]),
            )
            for track, old in zip(self._tracks, starts):
                moved = (old + growth[np.searchsorted(places, old)]).astype(
                    ">u8" if wide else ">u4"
                )
                track[_TABLES].replace(_OFFSETS, [_table(b"co64" if wide else b"stco", moved)])
        pieces, position = list[Piece](), 0
        for edit in with_index():
            pieces += [Extent(self._file.file, position, edit.start), edit.piece]
            position = edit.end
        assemble(target, [*pieces, self._file._replace(start=position)])

    def _media_ends(self, offsets: Numbers) -> Numbers:
        """The end of the last `mdat` that starts at or before each offset."""
        starts = [place.content.start for place in self._media]
        ends = np.array([-1, *(place.content.end for place in self._media)])
        return ends[np.searchsorted(starts, offsets, "right")]

    def _fills(self, number: int, donor: Movie) -> Iterator[_Edit]:
        """Deal the donor's samples to a track's chunks, which keeps it interleaved as it was."""
        starts, old_counts = self._offsets[number], self._counts[number]
        present = starts < self._media_ends(starts)
        starts, first = np.unique(starts[present], return_index=True)
        every = np.unique(np.concatenate([*self._offsets, [self._file.end]]))
        ends = np.minimum(every[np.searchsorted(every, starts, "right")], self._media_ends(starts))

        tables = donor._tracks[0][_TABLES]
        size, count = struct.unpack_from(">2I", tables["stsz"].data, 4)
        shares = np.cumsum([0, *np.maximum(1, old_counts[present][first])])
        bounds = np.rint(shares / shares[-1] * count).astype(np.int64)
        counts = np.diff(np.unique(bounds))
        runs = np.flatnonzero(np.diff(counts, prepend=0))
        rows = np.column_stack([runs + 1, counts[runs], np.ones_like(runs)])
        tables.replace(("stsc",), [_table(b"stsc", rows.astype(">u4"))])

        sizes = np.frombuffer(tables["stsz"].data, ">u4", offset=12)
        cuts = (
            bounds * size if size else np.concatenate([[0], sizes.cumsum(dtype=np.int64)])[bounds]
        )
        cuts += donor._offsets[0][0]
        for start, end, taken in zip(starts.tolist(), ends.tolist(), pairwise(cuts.tolist())):
            yield _Edit(start, end, Extent(donor._file.file, *taken))


def _place(edit: _Edit) -> int:
    return edit.start


def _table(kind: bytes, rows: NDArray[np.unsignedinteger]) -> Box:
    return Box(kind, struct.pack(">4xI", len(rows)) + rows.tobytes())


def _rows(table: Box, word: str, columns: int = 1) -> Numbers:
    count = int.from_bytes(table.data[4:8])
    return np.frombuffer(table.data, word, count * columns, 8).astype(np.int64)


def _chunk_offsets(tables: Box) -> Numbers:
    table = tables.all(*_OFFSETS)[0]
    return _rows(table, ">u8" if table.kind == b"co64" else ">u4")


def _chunk_counts(tables: Box, chunks: int) -> Numbers:
    """How many samples each chunk holds."""
    firsts, counts, _ = _rows(tables["stsc"], ">u4", 3).reshape(-1, 3).T
    return counts[np.searchsorted(firsts, np.arange(1, chunks + 1), "right") - 1]


def _adopt(track: Box, donor: Box) -> None:
    """Take the donor's timing and tables."""
    track.replace(("edts",), donor.all("edts"), at=1)
    _set_duration(track["tkhd"], 20, _duration(donor["tkhd"], 20))
    language = track["mdia/mdhd"].data[-4:]
    track["mdia/mdhd"].data = donor["mdia/mdhd"].data[:-4] + language
    track[_TABLES].children = donor[_TABLES].children


def _duration_field(box: Box, at: int) -> slice:
    """`at` is its place in a box of version 0. Version 1 widens it, and two dates before it."""
    return slice(at + 8, at + 16) if box.data[0] else slice(at, at + 4)


def _duration(box: Box, at: int) -> int:
    return int.from_bytes(box.data[_duration_field(box, at)])


def _set_duration(box: Box, at: int, ticks: int) -> None:
    field, data = _duration_field(box, at), bytearray(box.data)
    width = field.stop - field.start
    data[field] = min(ticks, 256**width - 1).to_bytes(width)
    box.data = bytes(data)


def _drop_stale(moov: Box) -> None:
    """Custom tags about the old samples, and a track's measured loudness."""
    for box in moov.walk():
        box.children = [
            child
            for child in box.children
            if child.kind != b"ludt"
            and not (child.kind == b"----" and may_be_stale(child.data.partition(b"data\0")[0]))
        ]
