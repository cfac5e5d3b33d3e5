"""Recordings decoded once into the cache, then memory-mapped."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from secli.atomic import replacing
from secli.audio.find import find_audio
from secli.audio.framing import Samples
from secli.cache import cache_folder
from secli.console import progress
from secli.data.decode import decode_mono
from secli.errors import SecliError
from secli.manifest import read_records

_LAYOUT = "float16-1"
_DECODED_AT_ONCE = 64


def listed_paths(source: Path, fields: Sequence[str]) -> list[Path]:
    """The recordings of a folder, or the first of `fields` in each record of a manifest."""
    if source.is_dir():
        paths = find_audio(source)
    else:
        paths = []
        for record in read_records(source):
            path = next((record[field] for field in fields if record.get(field)), None)
            if path is None:
                raise SecliError(f"{source}: '{record.get('id')}' has no '{fields[0]}'")
            paths.append(Path(path))
    if not paths:
        raise SecliError(f"{source}: no recordings")
    return paths


class Store:
    """The recordings of one source. `lengths` is in samples; `levels` is their RMS."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        stats = [(str(p.absolute()), (s := p.stat()).st_size, s.st_mtime_ns) for p in paths]
        key = hashlib.sha256(ascii((_LAYOUT, stats)).encode()).hexdigest()[:32]
        samples, index = (cache_folder() / "audio" / f"{key}.{end}" for end in ("f16", "npy"))
        if not (samples.exists() and index.exists()):
            _decode_all(paths, samples, index)
        lengths, self.levels, self._peaks = np.load(index)
        self.lengths = lengths.astype(np.int64)
        self._starts = np.cumsum(self.lengths) - self.lengths
        if not self.levels.any():
            raise SecliError(f"{os.path.commonpath(paths)}: every recording is silent")
        self._samples = np.asarray(np.memmap(samples, np.float16, "r"))

    def read(self, index: int, start: int, count: int) -> Samples:
        """Up to `count` samples of one recording."""
        first, end = self._starts[index] + start, self._starts[index] + self.lengths[index]
        samples = self._samples[first : min(first + count, end)].astype(np.float32)
        samples *= np.float32(self._peaks[index])
        return samples


def _decode_all(paths: Sequence[Path], samples_path: Path, index_path: Path) -> None:
    rows = []
    with (
        replacing(samples_path) as partial,
        partial.open("wb") as file,
        ThreadPoolExecutor(os.cpu_count()) as pool,
        progress("decoding", len(paths), "file") as bar,
    ):
        for first in range(0, len(paths), _DECODED_AT_ONCE):
            for samples in pool.map(decode_mono, paths[first : first + _DECODED_AT_ONCE]):
                # Half floats keep 11 bits at any level, once the peak is taken out.
                peak = float(np.abs(samples).max(initial=0)) or 1.0
                file.write((samples / peak).astype(np.float16).data)
                energy = np.square(samples, dtype=np.float64).sum()
                rows.append((len(samples), np.sqrt(energy / max(len(samples), 1)), peak))
                bar.update()
    with replacing(index_path) as partial, partial.open("wb") as file:
        np.save(file, np.array(rows).T)


class Corpus:
    """Several sources, drawn from by duration. A source that is named twice counts twice."""

    def __init__(self, sources: Sequence[Path], fields: Sequence[str] = ("audio", "clean")) -> None:
        stores = {source: Store(listed_paths(source, fields)) for source in set(sources)}
        self._recordings = [
            (stores[source], int(index))
            for source in sources
            for index in np.flatnonzero(stores[source].levels)
        ]
        self._ends = np.cumsum([store.lengths[index] for store, index in self._recordings])

    def pick(self, rng: np.random.Generator) -> tuple[Store, int]:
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
            parts.append(store.read(index, start, count) / np.float32(store.levels[index]))
            start, count = 0, count - len(parts[-1])
            if not loop:
                store, index = self.pick(rng)
        return np.concatenate(parts)
