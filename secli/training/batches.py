"""Training examples. Each depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from secli.audio.framing import MODEL_RATE, Samples
from secli.data.mixing import Mixer
from secli.data.store import Corpus, Store, listed_paths
from secli.errors import SecliError
from secli.training.config import TrainConfig

Batch = dict[str, Tensor]
"""`clean`, and the model's inputs by the names of its arguments."""


class Pairs:
    """Fixed noisy and clean recordings."""

    def __init__(self, manifests: Sequence[Path]) -> None:
        self.noisy, self.clean = (
            Store([path for manifest in manifests for path in listed_paths(manifest, [field])])
            for field in ("noisy", "clean")
        )
        unequal = np.flatnonzero(self.noisy.lengths != self.clean.lengths)
        if len(unequal):
            noisy, clean = self.noisy.paths[unequal[0]], self.clean.paths[unequal[0]]
            others = f", as do {len(unequal) - 1} more pairs" if len(unequal) > 1 else ""
            raise SecliError(f"{noisy} and {clean} differ in length{others}")
        self._ends = np.cumsum(self.noisy.lengths)

    def __len__(self) -> int:
        return len(self._ends)

    def read(self, index: int, start: int, count: int) -> tuple[Samples, Samples]:
        return self.noisy.read(index, start, count), self.clean.read(index, start, count)

    def other_inputs(self, index: int, length: int) -> Batch:
        """What a model takes besides the first `length` samples of `noisy`."""
        return {}

    def crop(self, rng: np.random.Generator, length: int) -> tuple[Samples, Samples]:
        index = int(np.searchsorted(self._ends, rng.integers(self._ends[-1]), side="right"))
        start = int(rng.integers(max(self.noisy.lengths[index] - length, 0) + 1))
        noisy, clean = self.read(index, start, length)
        missing = (0, length - len(noisy))
        return np.pad(noisy, missing), np.pad(clean, missing)


class Examples(Dataset[Batch]):
    def __init__(self, config: TrainConfig) -> None:
        data = config.data
        self.seed, self.length = config.seed, round(data.seconds * MODEL_RATE)
        self.source: Pairs | Mixer
        if data.pairs and not (data.speech or data.noise):
            self.source = Pairs(data.pairs)
        elif data.speech and data.noise and not data.pairs:
            rooms = Corpus(data.rooms) if data.rooms else None
            self.source = Mixer(config.mixing, Corpus(data.speech), Corpus(data.noise), rooms)
        else:
            raise SecliError("training needs either --speech and --noise, or --pairs")

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        if isinstance(self.source, Pairs):
            noisy, clean = self.source.crop(rng, self.length)
        else:
            noisy, clean, _ = self.source.mix(rng, self.length)
        return {"noisy": torch.from_numpy(noisy), "clean": torch.from_numpy(clean)}


def open_data(config: TrainConfig) -> tuple[Dataset[Batch], Pairs | None]:
    """The training examples, and the validation pairs."""
    valid = [config.data.valid] if config.data.valid else None
    if config.video:
        from secli.training.video_batches import VideoExamples, VideoPairs

        return VideoExamples(config, config.video), VideoPairs(valid) if valid else None
    return Examples(config), Pairs(valid) if valid else None
