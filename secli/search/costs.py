"""What a candidate costs. Weights make no difference, so it is known before any training."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import torch

from secli.backends import open_network
from secli.backends.network import AudioVisualNetwork
from secli.enhance.latency import time_chunks
from secli.errors import SecliError
from secli.export.trace import to_model_file
from secli.graph.model_file import ModelFile
from secli.models.loading import parameter_count, random_model
from secli.models.outside import is_outside
from secli.models.registry import allow_architecture, build_model

_TIMINGS, _TIMED_SECONDS = 5, 2


def trust_architecture(model: dict[str, Any]) -> None:
    """A worker has imported nothing yet, and this configuration is the user's own."""
    if is_outside(name := model["architecture"]):
        allow_architecture(name)


def parameters_of(model: dict[str, Any]) -> int:
    return parameter_count(build_model(model))


def untrained_real_time_factor(chunk_frames: int, model: dict[str, Any]) -> float:
    trust_architecture(model)
    return real_time_factor(to_model_file(random_model(model, seed=0), {}), chunk_frames)


def real_time_factor(model: Path | ModelFile, chunk_frames: int) -> float:
    """In CPU time on one core, which other workers disturb far less than they do the clock."""
    network = open_network(model)
    if isinstance(network, AudioVisualNetwork):
        with _threads(1):
            return float(network.time_clips(_TIMED_SECONDS)["cpu_rtf"])
    if (lookahead := network.lookahead_frames) is None:
        raise SecliError("this architecture is not causal; search by --parameters")
    runs = (time_chunks(network, lookahead, chunk_frames, _TIMED_SECONDS) for _ in range(_TIMINGS))
    return float(median(run["cpu_rtf"] for run in runs))


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
