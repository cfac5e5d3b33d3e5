"""Recordings decoded once into the cache, then memory-mapped."""

import hashlib
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secli.atomic import replacing
from secli.audio.find import find_audio
from secli.audio.framing import Samples
from secli.audio.reading import duration_seconds
from secli.audio.segments import Segment, segment_seconds
from secli.cache import cache_folder
from secli.console import progress
from secli.data import CORPUS_RATE
from secli.data.bandwidth import bandwidth_hz
from secli.data.decode import read_mono, resampled
from secli.data.lock import locked
from secli.errors import SecliError
from secli.executor import core_count
from secli.executor.threads import Threads
from secli.identity import digest, file_stamp
from secli.manifest import CLEAN_FIELDS, Record, read_records, recording_in
from secli.paths import below_common_folder
from secli.privacy import Access

_LAYOUT = "float16-2"
_ENTRY = np.dtype(
    [("length", "i8"), ("level", "f8"), ("bandwidth", "f8"), ("checksum", "u4"), ("sound", "S16")]
)
_DIGEST_BYTES = 32
_THREADS = min(core_count(), 16)

type Halves = NDArray[np.float16]


def listed_records(source: Path, fields: Sequence[str] = CLEAN_FIELDS) -> list[Record]:
    """A record for each recording of a folder; or a manifest's, which must have one of `fields`."""
    if source.is_dir():
        records: list[Record] = [
            {"id": path.relative_to(source).with_suffix("").as_posix(), fields[0]: path.absolute()}
            for path in find_audio(source)
        ]
    else:
        records = list(read_records(source, required=fields))
    if not records:
        raise SecliError(f"{source}: no recordings")
    return records


def path_in(record: Record, fields: Sequence[str] = CLEAN_FIELDS) -> Path:
    if path := recording_in(record, fields):
        return Path(path)
    raise SecliError(f"'{record.get('id')}' has no '{fields[0]}'")


class Store:
    """The recordings of one source. Making one checks their headers; using it decodes them.

    `guides` are the clean recordings of noisy ones; see `read_mono`. A recording's checksum is
    tested when it is first read, and a damaged entry is decoded again.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        rate: int = CORPUS_RATE,
        guides: Sequence[Path] = (),
        segments: Sequence[Segment | None] = (),
    ) -> None:
        self.paths, self.rate, self._guides = paths, rate, guides
        self.segments = segments or [None] * len(paths)
        stamps = map(file_stamp, (*paths, *guides))
        self._key = digest(_LAYOUT, rate, len(paths), *stamps, *(segments if any(segments) else ()))
        self._stem = cache_folder() / "audio" / self._key
        self._checked = np.zeros(len(paths), bool)
        self.seconds: NDArray[np.float64]
        if (entries := self._stored_entries()) is not None:
            self.seconds = entries["length"] / rate
        else:
            with Threads(_THREADS) as threads:
                found = threads.map(self._seconds, range(len(paths)))
                self.seconds = np.array(
                    list(progress("checking", len(paths), "file", iterable=found))
                )

    @classmethod
    def of(
        cls,
        records: Sequence[Record],
        fields: Sequence[str] = CLEAN_FIELDS,
        rate: int = CORPUS_RATE,
        guides: Sequence[Path] = (),
    ) -> Store:
        paths = [path_in(record, fields) for record in records]
        return cls(paths, rate, guides, [Segment.of(record) for record in records])

    def _seconds(self, index: int) -> float:
        path, segment = self.paths[index], self.segments[index]
        return segment_seconds(path, segment) if segment else duration_seconds(path)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """In samples."""
        return np.array(self._entries["length"])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def levels(self) -> NDArray[np.float64]:
        """Each recording's RMS."""
        return self._entries["level"]

    @property
    def bandwidths(self) -> NDArray[np.float64]:
        """In hertz, of the recordings themselves."""
        return self._entries["bandwidth"]

    @property
    def sounds(self) -> list[str]:
        """A name for each recording's samples, which a lossless copy of it shares."""
        return [name.decode() for name in self._entries["sound"].tolist()]

    def levelled(self, index: int) -> Halves:
        """One recording, at an RMS of 1."""
        place = slice(self.starts[index], self.starts[index] + self.lengths[index])
        if not self._checked[index]:
            if zlib.crc32(self._samples[place].data) != self._entries["checksum"][index]:
                del self._samples  # Windows cannot replace a file that is mapped
                with locked(self._stem.with_suffix(".lock")):
                    self._decode()
            self._checked[index] = True
        return self._samples[place]

    def all_levelled(self) -> Halves:
        """Every recording, end to end."""
        for index in range(len(self.paths)):
            self.levelled(index)
        return self._samples

    def read(self, index: int, start: int, count: int) -> Samples:
        """Up to `count` samples of one recording."""
        samples = self.levelled(index)[start : start + count].astype(np.float32)
        samples *= np.float32(self.levels[index])
        return samples

    def __getstate__(self) -> dict[str, Any]:
        """A worker process maps the file again, and is not sent its contents."""
        return {name: value for name, value in vars(self).items() if name != "_samples"}

    @cached_property
    def _samples(self) -> Halves:
        # PyTorch takes only arrays that could be written to.
        return np.asarray(np.memmap(self._stem.with_suffix(".f16"), np.float16, "c"))

    @cached_property
    def _entries(self) -> NDArray[Any]:
        if (entries := self._stored_entries()) is None:
            with locked(self._stem.with_suffix(".lock")):
                if (entries := self._stored_entries()) is None:
                    entries = self._decode()
        if not entries["level"].any():
            common = below_common_folder([str(path.absolute()) for path in self.paths])[0]
            common = common if common and len(self.paths) > 1 else str(self.paths[0])
            raise SecliError(f"{common}: every recording is silent")
        return entries

    def _stored_entries(self) -> NDArray[Any] | None:
        with suppress(FileNotFoundError):
            stored = self._stem.with_suffix(".index").read_bytes()
            if stored[:_DIGEST_BYTES] == self._digest(stored[_DIGEST_BYTES:]):
                entries = np.frombuffer(stored, _ENTRY, offset=_DIGEST_BYTES)
                if self._stem.with_suffix(".f16").stat().st_size == 2 * entries["length"].sum():
                    return entries
        return None

    def _digest(self, index: bytes) -> bytes:
        return hashlib.sha256(self._key.encode() + index).digest()

    def _decode(self) -> NDArray[Any]:
        needed, folder = self.seconds.sum() * self.rate * 2, self._stem.parent
        if needed > shutil.disk_usage(folder).free:
            cause = f"no room for {needed / 1e9:.1f} GB of decoded audio"
            raise SecliError(f"{folder}: {cause}; SECLI_CACHE names another folder")
        entries, access = np.zeros(len(self.paths), _ENTRY), Access.of(self.paths)
        with (
            replacing(self._stem.with_suffix(".f16"), access) as partial,
            partial.open("wb") as file,
            Threads(_THREADS, most_waiting=4 * _THREADS) as threads,
        ):
            decoded = threads.map(self._decoded, range(len(self.paths)))
            shown = progress("decoding", len(self.paths), "file", iterable=decoded)
            for index, (halves, entry) in enumerate(shown):
                file.write(halves.data)
                entries[index] = entry
        with replacing(self._stem.with_suffix(".index"), access) as partial:
            partial.write_bytes(self._digest(entries.tobytes()) + entries.tobytes())
        return entries

    def _decoded(self, index: int) -> tuple[Halves, tuple[Any, ...]]:
        """Half floats keep 11 bits at any level, once the level is taken out."""
        path = self.paths[index]
        guide = self._guides[index] if self._guides else None
        own, own_rate = read_mono(path, guide, self.segments[index])
        if not np.isfinite(own).all():
            raise SecliError(f"{path}: has samples that are not finite")
        samples = resampled(own, own_rate, self.rate)
        level = np.sqrt(np.square(samples, dtype=np.float64).sum() / max(len(samples), 1))
        halves = (samples / np.float32(level or 1)).astype(np.float16)
        sound = hashlib.sha256(own.tobytes()).hexdigest()[:16]
        bandwidth = bandwidth_hz(own, own_rate)
        return halves, (len(halves), level, bandwidth, zlib.crc32(halves.data), sound)
