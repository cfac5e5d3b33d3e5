"""Blocks that several architectures share."""

import torch
from torch import Tensor, nn

from secli.layers.channels import BatchNorm, PReLU
from secli.layers.conv import Conv
from secli.layers.recurrence import Cell, Recurrence


def normed(conv: Conv, activation: type[nn.Module] = PReLU) -> nn.Sequential:
    return nn.Sequential(conv, BatchNorm(conv.weight.shape[0]), activation())


class TimeGate(nn.Module):
    """A gain for each channel and frame, from the history of that frame's energies."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.memory = Recurrence(channels, 2 * channels, "time")
        self.gain = nn.Linear(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return torch.sigmoid(self.gain(self.memory(x.square().mean(-2, keepdim=True))))


class DualPath(nn.Module):
    """A residual recurrence along the bands, then one along time."""

    def __init__(self, bands: int, channels: int, cell: Cell, groups: int) -> None:
        super().__init__()
        self.along_bands, self.along_time = (
            nn.Sequential(
                Recurrence(channels, channels, along, cell, groups),
                nn.Linear(channels, channels),
                nn.LayerNorm([bands, channels], eps=1e-8),
            )
            for along in ("bands", "time")
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.along_bands(x)
        output: Tensor = x + self.along_time(x)
        return output


def with_added_skips(
    x: Tensor, encoder: nn.ModuleList, middle: nn.Module, decoder: nn.ModuleList
) -> Tensor:
    """A U-Net: each decoder stage also gets the output of the encoder stage that it mirrors."""
    skips = []
    for stage in encoder:
        x = stage(x)
        skips.append(x)
    output: Tensor = middle(x)
    for stage in decoder:
        output = stage(output + skips.pop())
    return output
