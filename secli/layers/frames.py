"""Operations that move values between frames. Axis 1 is time."""

import torch
from torch import Tensor

from secli.layers.memory import claim_slot, with_past
from secli.layers.primitive import primitive

_SCAN_FRAMES = 512


@primitive
def delay(x: Tensor, frames: int) -> Tensor:
    """The value `frames` ago; zero before the start."""
    return with_past(x, frames, claim_slot(x))[:, : x.shape[1]]


@primitive
def advance(x: Tensor) -> Tensor:
    """The next frame; zero after the end."""
    return torch.cat([x[:, 1:], torch.zeros_like(x[:, :1])], dim=1)


@primitive
def running_mean(x: Tensor, decay: float) -> Tensor:
    """The mean of all frames so far, each weighted by decay ** age."""
    steps = torch.arange(x.shape[1], device=x.device)
    age = steps[:_SCAN_FRAMES, None] - steps[None, :_SCAN_FRAMES]
    weights = torch.tril(decay ** age.clamp(min=0))
    sums: list[Tensor] = []
    with torch.autocast(x.device.type, enabled=False):
        for block in x.flatten(2).float().split(_SCAN_FRAMES, dim=1):
            count = block.shape[1]
            carried = sums[-1][:, -1:] * decay * weights[:count, :1] if sums else 0
            sums.append(weights[:count, :count] @ block + carried)
    total, weight = torch.cat(sums, dim=1), (decay**steps).cumsum(0)[:, None]
    if slot := claim_slot(x):
        if slot.state:
            faded = decay ** (steps[:, None] + 1)
            total, weight = total + faded * slot.state[0], weight + faded * slot.state[1]
        if slot.kept:
            slot.state = (total[:, slot.kept - 1, None], weight[slot.kept - 1])
    return (total / weight).reshape(x.shape)


@primitive
def decimate(x: Tensor) -> Tensor:
    """Frames 0, 2, 4, …: what follows runs at half the frame rate."""
    return x[:, ::2]


@primitive
def restore_rate(even: Tensor, odd: Tensor, like: Tensor) -> Tensor:
    """Alternate two half-rate sequences, to as many frames as `like` has."""
    return torch.stack([even, odd], dim=2).flatten(1, 2)[:, : like.shape[1]]
