"""Recordings decoded once into the cache, then memory-mapped."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secli.atomic import replacing
from secli.audio.find import find_audio
from secli.audio.framing import MODEL_RATE, Samples
from secli.audio.reading import duration_seconds
from secli.cache import cache_folder
from secli.console import progress
from secli.data.decode import decode_mono
from secli.data.lock import locked
from secli.errors import SecliError
from secli.executor import core_count
from secli.executor.threads import Threads
from secli.manifest import Record, read_records

_LAYOUT = "float16-1"
_THREADS = min(core_count(), 16)
AUDIO_FIELDS = ("audio", "clean")


def listed_records(source: Path, fields: Sequence[str] = AUDIO_FIELDS) -> list[Record]:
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


def path_in(record: Record, fields: Sequence[str] = AUDIO_FIELDS) -> Path:
    for field in (field for field in fields if record.get(field)):
        return Path(record[field])
    raise SecliError(f"'{record.get('id')}' has no '{fields[0]}'")


def listed_paths(source: Path, fields: Sequence[str] = AUDIO_FIELDS) -> list[Path]:
    return [path_in(record, fields) for record in listed_records(source, fields)]


class Store:
    """The recordings of one source. Making one checks their headers; using it decodes them."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        stats = [(str(p.absolute()), (s := p.stat()).st_size, s.st_mtime_ns) for p in paths]
        key = hashlib.sha256(ascii((_LAYOUT, stats)).encode()).hexdigest()[:32]
        self._stem = cache_folder() / "audio" / key
        self.seconds: NDArray[np.float64]
        if self._is_decoded():
            self.seconds = self.lengths / MODEL_RATE
        else:
            with Threads(_THREADS) as threads:
                found = threads.map(duration_seconds, paths)
                self.seconds = np.array(
                    list(progress("checking", len(paths), "file", iterable=found))
                )

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """In samples."""
        return np.asarray(self._index[0], np.int64)

    @property
    def levels(self) -> NDArray[np.float64]:
        """Each recording's RMS."""
        return np.asarray(self._index[1])

    def read(self, index: int, start: int, count: int) -> Samples:
        """Up to `count` samples of one recording."""
        first, end = self._starts[index] + start, self._starts[index] + self.lengths[index]
        samples = self._samples[first : min(first + count, end)].astype(np.float32)
        samples *= np.float32(self._index[2, index])
        return samples

    def __getstate__(self) -> dict[str, Any]:
        """A worker process maps the file again, and is not sent its contents."""
        return {name: value for name, value in vars(self).items() if name != "_samples"}

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def _samples(self) -> NDArray[np.float16]:
        return np.asarray(np.memmap(self._stem.with_suffix(".f16"), np.float16, "r"))

    @cached_property
    def _index(self) -> NDArray[np.float64]:
        """(length, level and peak; recordings)."""
        if not self._is_decoded():
            with locked(self._stem.with_suffix(".lock"), wait=True):
                if not self._is_decoded():
                    self._decode()
        index: NDArray[np.float64] = np.load(self._stem.with_suffix(".npy"))
        if not index[1].any():
            common = os.path.commonpath([path.absolute() for path in self.paths])
            raise SecliError(f"{common}: every recording is silent")
        return index

    def _is_decoded(self) -> bool:
        return all(self._stem.with_suffix(suffix).exists() for suffix in (".f16", ".npy"))

    def _decode(self) -> None:
        needed, folder = self.seconds.sum() * MODEL_RATE * 2, self._stem.parent
        if needed > shutil.disk_usage(folder).free:
            cause = f"no room for {needed / 1e9:.1f} GB of decoded audio"
            raise SecliError(f"{folder}: {cause}; SECLI_CACHE names another folder")
        rows = []
        with (
            replacing(self._stem.with_suffix(".f16")) as partial,
            partial.open("wb") as file,
            Threads(_THREADS, most_waiting=4 * _THREADS) as threads,
        ):
            packs = threads.map(_pack, self.paths)
            for halves, level, peak in progress(
                "decoding", len(self.paths), "file", iterable=packs
            ):
                file.write(halves.data)
                rows.append((len(halves), level, peak))
        with replacing(self._stem.with_suffix(".npy")) as partial, partial.open("wb") as file:
            np.save(file, np.array(rows).T)


def _pack(path: Path) -> tuple[NDArray[np.float16], float, float]:
    """Half floats keep 11 bits at any level, once the peak is taken out."""
    samples = decode_mono(path)
    peak = float(np.abs(samples).max(initial=0)) or 1.0
    if not np.isfinite(peak):
        raise SecliError(f"{path}: has samples that are not finite")
    level = np.sqrt(np.square(samples, dtype=np.float64).sum() / max(len(samples), 1))
    return (samples / peak).astype(np.float16), float(level), peak


Source = Path | tuple[Path, ...]
"""A folder, a manifest, or the recordings themselves."""


class Corpus:
    """Several sources, drawn from by duration. A source that is named twice counts twice."""

    def __init__(self, sources: Sequence[Source], fields: Sequence[str] = AUDIO_FIELDS) -> None:
        stores = {
            source: Store(listed_paths(source, fields) if isinstance(source, Path) else source)
            for source in dict.fromkeys(sources)
        }
        self._stores = [stores[source] for source in sources]
        self._recordings: list[tuple[Store, int]] = []

    def decode(self) -> None:
        """Do now what the first `pick` would."""
        if not self._recordings:
            self._recordings = [
                (store, int(index))
                for store in self._stores
                for index in np.flatnonzero(store.levels)
            ]
            self._ends = np.cumsum([store.lengths[index] for store, index in self._recordings])

    def pick(self, rng: np.random.Generator) -> tuple[Store, int]:
        self.decode()
        position = rng.integers(self._ends[-1])
        return self._recordings[int(np.searchsorted(self._ends, position, side="right"))]

    def piece(self, rng: np.random.Generator, count: int, loop: bool = False) -> Samples:
        """`count` samples from a random place, scaled as if each recording had an RMS of 1.

        At a recording's end, `loop` starts it again; otherwise another one follows.
        """
        store, index = self.pick(rng)
        start = int(rng.integers(store.lengths[index]))
        parts = []
        while count:
            parts.append(self.read(store, index, start, count) / np.float32(store.levels[index]))
            start, count = 0, count - len(parts[-1])
            if not loop:
                store, index = self.pick(rng)
        return np.concatenate(parts)

    def read(self, store: Store, index: int, start: int, count: int) -> Samples:
        return store.read(index, start, count)
