"""Training examples. Each depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from secli.audio.framing import MODEL_RATE, Samples
from secli.data.effects import from_db
from secli.data.mixing import Mixer
from secli.data.pairs import Pairs
from secli.data.store import Corpus
from secli.errors import SecliError
from secli.executor.forks import end_with_command, fork_server
from secli.training.config import TrainConfig
from secli.training.hardware import Team

Batch = dict[str, Tensor]
"""`clean`, and the model's inputs by the names of its arguments. An example has no batch axis."""

_VALIDATED_SAMPLES = 20 * MODEL_RATE


class Numbered(Protocol):
    def __getitem__(self, number: int, /) -> Batch: ...


class Counted(Numbered, Protocol):
    def __len__(self) -> int: ...


class Data(NamedTuple):
    examples: Numbered
    """Has an example for every number."""
    valid: Counted | None


def load_data(config: TrainConfig) -> Data:
    """Every source is checked before the first is decoded."""
    data = config.data
    if config.video:
        from secli.training.video_batches import VideoExamples, VideoPairs

        seen = ValidationExamples(VideoPairs([data.valid])) if data.valid else None
        return Data(VideoExamples(config, config.video), seen)
    valid = Pairs([data.valid]) if data.valid else None
    source: Pairs | Mixer
    if data.pairs and not (data.speech or data.noise or data.rooms):
        source = Pairs(data.pairs)
        source.decode()
    elif data.speech and data.noise and not data.pairs:
        rooms = Corpus(data.rooms) if data.rooms else None
        if rooms and not config.mixing.rooms:
            raise SecliError("--rooms needs a share of speech in rooms: --set mixing.rooms=0.5")
        source = Mixer(config.mixing, Corpus(data.speech), Corpus(data.noise), rooms)
    else:
        raise SecliError("training needs either --speech and --noise, or --pairs")
    return Data(Examples(source, config), ValidationExamples(valid) if valid else None)


class Examples:
    def __init__(self, source: Pairs | Mixer, config: TrainConfig) -> None:
        self.source, self.seed, self.gain_db = source, config.seed, config.data.gain_db
        self.length = round(config.data.seconds * MODEL_RATE)

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        if isinstance(self.source, Mixer):
            return _example(*self.source.mix(rng, self.length)[:2])
        noisy, clean = self.source.crop(rng, self.length)
        gain = from_db(rng.uniform(*self.gain_db))
        return _example(noisy * gain, clean * gain)


class ValidationExamples:
    """The first 20 s of each pair that is not empty."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._indices = pairs, np.flatnonzero(pairs.lengths)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, number: int) -> Batch:
        index = int(self._indices[number])
        noisy, clean = self._pairs.read(index, 0, _VALIDATED_SAMPLES)
        return _example(noisy, clean, **self._pairs.other_inputs(index, len(noisy)))


def _example(noisy: Samples, clean: Samples, **others: NDArray[Any]) -> Batch:
    arrays = {"noisy": noisy, "clean": clean, **others}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def example_numbers(step: int, batch: int) -> range:
    """The examples of a step, counted from 0, over all processes."""
    return range(step * batch, (step + 1) * batch)


def batches(examples: Numbered, first_step: int, batch: int, team: Team) -> Iterator[Batch]:
    """This process's share of each step, on its device. Workers prepare them ahead."""
    shares = (example_numbers(step, batch)[team.rank :: team.size] for step in count(first_step))
    loader = DataLoader(
        cast(Dataset[Batch], examples),
        batch_sampler=cast(Any, shares),
        num_workers=team.workers,
        multiprocessing_context=fork_server(__name__) if team.workers else None,
        worker_init_fn=end_with_command,
        prefetch_factor=4 if team.workers else None,
        pin_memory=team.device.type == "cuda",
    )
    return (on_device(share, team.device) for share in loader)


def on_device(batch: Batch, device: torch.device) -> Batch:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


def inputs_of(batch: Batch) -> Batch:
    return {name: tensor for name, tensor in batch.items() if name != "clean"}
