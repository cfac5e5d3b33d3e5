"""Lets the layers that touch time go on where the last chunk ended.

The state lives in a `Memory`, not in the modules, so one model serves any number of streams.
Outside `Memory.chunk`, each call is a whole recording.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor


@dataclass
class Slot:
    """One layer's state, which it refreshes from the first `kept` frames of its input."""

    state: tuple[Tensor, ...] = ()
    kept: int = 0


@dataclass
class _Chunk:
    slots: Iterator[Slot]
    frames: int
    kept: int


_chunk: ContextVar[_Chunk | None] = ContextVar("chunk", default=None)


class Memory:
    """A slot for each layer, in the order in which they run."""

    def __init__(self) -> None:
        self._slots: defaultdict[int, Slot] = defaultdict(Slot)

    @contextmanager
    def chunk(self, frames: int, kept: int) -> Iterator[None]:
        """Run once on `frames` frames, and remember the first `kept`: under HALO, whole pairs."""
        token = _chunk.set(_Chunk((self._slots[index] for index in count()), frames, kept))
        try:
            yield
        finally:
            _chunk.reset(token)


def claim_slot(x: Tensor) -> Slot | None:
    """The state of the layer that is about to read `x`, if a stream is running."""
    chunk = None if torch.compiler.is_dynamo_compiling() else _chunk.get()
    if chunk is None:
        return None
    slot = next(chunk.slots)
    at_half_rate = x.shape[1] < chunk.frames
    slot.kept = chunk.kept // 2 if at_half_rate else chunk.kept
    return slot


def with_past(x: Tensor, frames: int, slot: Slot | None) -> Tensor:
    """`x` after the `frames` that came before it, which are zero at the start."""
    past = slot.state[0] if slot and slot.state else x.new_zeros(len(x), frames, *x.shape[2:])
    joined = torch.cat([past, x], dim=1)
    if slot:
        slot.state = (joined[:, slot.kept : slot.kept + frames],)
    return joined
