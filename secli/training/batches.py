"""Training examples. Each depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from secli.audio.framing import Framing, Samples
from secli.audio.treble_bands import WIDE_RATE
from secli.data.corpus import Corpus
from secli.data.device import Device
from secli.data.draws import Draws
from secli.data.effects import from_db
from secli.data.leaks import refuse_leaks
from secli.data.mixing import Mixer
from secli.data.pairs import Pairs
from secli.data.store import Store
from secli.errors import SecliError
from secli.executor.forks import end_with_command, fork_server
from secli.training.config import TrainConfig
from secli.training.hardware import ProcessGroup

Batch = dict[str, Tensor]
"""`clean`, and the model's inputs by the names of its arguments. An example has no batch axis."""

_VALIDATED_SECONDS = 20
_LONGER = 4


class Numbered(Protocol):
    def __getitem__(self, number: int, /) -> Batch: ...


class Data(NamedTuple):
    examples: Numbered | Mixer
    """Has an example for every number."""
    valid: ValidationExamples | None
    speech: list[Store]
    noise: list[Store]

    def paths(self) -> Iterator[Path]:
        held_out = (self.valid.pairs.noisy, self.valid.pairs.clean) if self.valid else ()
        return (path for store in (*self.speech, *self.noise, *held_out) for path in store.paths)

    def refuse_leaks(self) -> None:
        if self.valid:
            refuse_leaks(self.valid.pairs, self.speech, self.noise)


def load_data(config: TrainConfig, device: Device | None = None) -> Data:
    """Every source is checked before the first is decoded."""
    data = config.data
    if config.video:
        from secli.training.video_batches import VideoExamples, VideoPairs

        seen = ValidationExamples(VideoPairs([data.valid])) if data.valid else None
        videos = VideoExamples(config, config.video)
        return Data(videos, seen, videos.stores[:1], videos.stores[1:])
    held_out = Pairs([data.valid]) if data.valid else None
    examples: Examples | Mixer
    if data.pairs and not (data.speech or data.noise or data.rooms):
        pairs = Pairs(data.pairs, data.rate)
        pairs.decode()
        examples, speech, noise = Examples(pairs, config), [pairs.clean, pairs.noisy], []
    elif data.speech and data.noise and not data.pairs:
        rooms = Corpus(data.rooms, data.rate) if data.rooms else None
        if rooms and not config.mixing.rooms:
            raise SecliError("--rooms needs a share of speech in rooms: --set mixing.rooms=0.5")
        corpora = Corpus(data.speech, data.rate), Corpus(data.noise, data.rate)
        examples = Mixer(config.mixing, *corpora, rooms, device or Device())
        speech, noise = corpora[0].stores, corpora[1].stores + (rooms.stores if rooms else [])
    else:
        raise SecliError("training needs either --speech and --noise, or --pairs")
    return Data(examples, ValidationExamples(held_out) if held_out else None, speech, noise)


class Examples:
    def __init__(self, pairs: Pairs, config: TrainConfig) -> None:
        self.pairs, self.seed, self.gain_db = pairs, config.seed, config.data.gain_db
        self.length = round(config.data.seconds * config.data.rate)

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        noisy, clean = self.pairs.crop(rng, self.length)
        gain = from_db(rng.uniform(*self.gain_db))
        return _example(noisy * gain, clean * gain)


class ValidationExamples:
    """The first 20 s of each pair that is not empty."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self._indices = pairs, np.flatnonzero(pairs.lengths)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, number: int) -> Batch:
        index = int(self._indices[number])
        noisy, clean = self.pairs.read(index, 0, _VALIDATED_SECONDS * self.pairs.clean.rate)
        return _example(noisy, clean, **self.pairs.other_inputs(index, len(noisy)))


def _example(noisy: Samples, clean: Samples, **others: NDArray[Any]) -> Batch:
    arrays = {"noisy": noisy, "clean": clean, **others}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def example_numbers(step: int, batch: int) -> range:
    """The examples of a step, counted from 0, over all processes."""
    return range(step * batch, (step + 1) * batch)


def batches(
    examples: Numbered | Mixer, first_step: int, config: TrainConfig, group: ProcessGroup
) -> Iterator[Batch]:
    """This process's share of each step, on its device."""
    steps, data = count(first_step), config.data

    def share(step: int) -> range:
        return example_numbers(step, data.batch)[group.rank :: group.size]

    made: Iterator[Batch]
    if isinstance(examples, Mixer):
        mixed, orders = _MixedSteps(examples, config), ((step, share(step)) for step in steps)
        if data.mixers:
            made = _loaded(mixed, data.mixers, group.device, sampler=orders, batch_size=None)
        else:
            made = map(mixed.__getitem__, orders)
    else:
        made = _loaded(examples, group.workers, group.device, batch_sampler=map(share, steps))
    return map(_with_narrow, made) if data.rate == WIDE_RATE else made


@dataclass
class _MixedSteps:
    mixer: Mixer
    config: TrainConfig

    def __getitem__(self, order: tuple[int, range]) -> Batch:
        (step, numbers), data = order, self.config.data
        length = round(data.seconds * data.rate)
        if data.long_every and (step + 1) % data.long_every == 0:
            numbers, length = numbers[: max(len(numbers) // _LONGER, 1)], length * _LONGER
        noisy, clean, _ = self.mixer.mix(Draws.of(self.config.seed, numbers), length)
        return {"noisy": noisy, "clean": clean}


def _with_narrow(wide: Batch) -> Batch:
    """The network itself always works at the model's rate."""
    batch, ratio = {}, WIDE_RATE // Framing.rate
    for side, samples in wide.items():
        length = samples.shape[-1] // ratio
        batch[f"{side}_wide"] = samples = samples[:, : length * ratio]
        batch[side] = torch.fft.irfft(torch.fft.rfft(samples), length) / ratio
    return batch


def _loaded(source: object, workers: int, device: torch.device, **order: Any) -> Generator[Batch]:
    """Workers prepare them ahead."""
    loader = DataLoader(
        cast(Dataset[Batch], source),
        num_workers=workers,
        multiprocessing_context=fork_server(__name__) if workers else None,
        worker_init_fn=end_with_command,
        prefetch_factor=4 if workers else None,
        pin_memory=device.type == "cuda",
        **order,
    )
    return (on_device(share, device) for share in loader)


def on_device(batch: Batch, device: torch.device) -> Batch:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


def inputs_of(batch: Batch) -> Batch:
    return {name: tensor for name, tensor in batch.items() if not name.startswith("clean")}
