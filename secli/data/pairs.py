"""Fixed noisy and clean recordings, for training and validation."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secli.audio.framing import Samples
from secli.data import CORPUS_RATE
from secli.data.folders import pair_folders, require_equal_lengths
from secli.data.store import Store, listed_records
from secli.errors import SecliError
from secli.manifest import Record


class Pairs:
    """Each source is a manifest, or a folder that holds `clean` and `noisy`."""

    def __init__(self, sources: Sequence[Path], rate: int = CORPUS_RATE) -> None:
        self.records = [record for source in sources for record in _paired_records(source)]
        self.clean = Store.of(self.records, ["clean"], rate)
        self.noisy = Store.of(self.records, ["noisy"], rate, guides=self.clean.paths)
        paths = zip(self.noisy.paths, self.clean.paths)
        for pair, seconds in zip(paths, zip(self.noisy.seconds, self.clean.seconds)):
            require_equal_lengths(pair, seconds)

    def __len__(self) -> int:
        return len(self.noisy.paths)

    def decode(self) -> None:
        """Do now what the first `read` would."""
        self.read(0, 0, 0)

    def read(self, index: int, start: int, count: int) -> tuple[Samples, Samples]:
        """Up to `count` samples of noisy and of clean."""
        count = min(count, int(self.lengths[index]) - start)
        return self.noisy.read(index, start, count), self.clean.read(index, start, count)

    def other_inputs(self, index: int, length: int) -> dict[str, NDArray[Any]]:
        """What a model takes besides the first `length` samples of `noisy`."""
        return {}

    def crop(self, rng: np.random.Generator, length: int) -> tuple[Samples, Samples]:
        """From a pair drawn by duration. A short one is padded with silence."""
        index = int(np.searchsorted(self._ends, rng.integers(self._ends[-1]), side="right"))
        start = int(rng.integers(max(self.lengths[index] - length, 0) + 1))
        noisy, clean = self.read(index, start, length)
        missing = (0, length - len(noisy))
        return np.pad(noisy, missing), np.pad(clean, missing)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.minimum(self.noisy.lengths, self.clean.lengths)

    @cached_property
    def _ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths)


def _paired_records(source: Path) -> list[Record]:
    if not source.is_dir():
        return listed_records(source, ["noisy"])
    listing = pair_folders(source / "clean", source / "noisy")
    if listing.faults:
        raise SecliError(f"{listing.faults[0]}; `secli prepare-data pairs` lists every fault")
    return listing.records
