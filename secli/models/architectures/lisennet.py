"""LiSenNet (Yan et al., 2025), which keeps the low bands at full resolution.

It keeps the noisy phase: the paper's Griffin-Lim steps would look a window ahead.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.channels import PReLU
from secli.layers.conv import Conv
from secli.layers.frames import delay
from secli.layers.recurrence import Along, Recurrence
from secli.layers.spectra import COMPRESSION, angle, power, real_mask
from secli.models.config import Architecture, SpectralConfig
from secli.models.halo import HALO_TRAINING, with_and_without_halo

BANDS = (257, 128, 64, 32)
HIGH_STRIDE = 3


def _wrapped(turns: Tensor) -> Tensor:
    """Turns to ±1. Real bins land exactly on half turns, so the jump is moved just past them."""
    return 2 * (turns - (turns - 1e-4).round())


class FrameNorm(nn.Module):
    """Standardises each frame, then scales and shifts each band."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(bands, 1))
        self.bias = nn.Parameter(torch.zeros(bands, 1))

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-2:]) * self.weight + self.bias


class Down(nn.Module):
    """Halves the bands: the lowest quarter stays, and the rest shrinks to a third."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.low = Conv(inputs, outputs, (2, 3))
        self.high = Conv(inputs, outputs, (2, 5), stride=HIGH_STRIDE, padding=(1, 1))

    def forward(self, x: Tensor) -> Tensor:
        edge = x.shape[-2] // 4
        return torch.cat([self.low(x[..., :edge, :]), self.high(x[..., edge:, :])], dim=-2)


class Up(nn.Module):
    """Doubles the bands: the lower half stays, and each of the others becomes three."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.low = Conv(inputs, outputs, (1, 3))
        self.high = Conv(inputs, HIGH_STRIDE * outputs, (1, 3))

    def forward(self, x: Tensor) -> Tensor:
        low, high = x.chunk(2, dim=-2)
        spread = self.high(high).unflatten(-1, (HIGH_STRIDE, -1)).flatten(-3, -2)
        return torch.cat([self.low(low), spread], dim=-2)


class MiddleBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        frame, hidden = [BANDS[-1], width], 3 * (width // 2)
        outputs: dict[Along, int] = {"bands": hidden // 2 * 2, "time": hidden}
        self.along_bands, self.along_time = (
            nn.Sequential(
                nn.LayerNorm(frame), Recurrence(width, size, along), nn.Linear(size, width)
            )
            for along, size in outputs.items()
        )
        self.expand = nn.Sequential(nn.LayerNorm(frame), Conv(width, 4 * width))
        self.gate = nn.Sequential(Conv(2 * width, 2 * width, (3, 3), groups=2 * width), nn.Mish())
        self.merge = nn.Sequential(nn.Dropout(0.1), Conv(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.along_bands(x)
        x = x + self.along_time(x)
        gate, value = self.expand(x).chunk(2, dim=-1)
        output: Tensor = x + self.merge(self.gate(gate) * value)
        return output


def _activated(layer: nn.Module, bands: int, channels: int) -> nn.Sequential:
    return nn.Sequential(layer, FrameNorm(bands), PReLU(channels))


class LiSenNet(nn.Module):
    """`widths` is the channels of the middle blocks."""

    turns_per_frame: Tensor

    def __init__(self, config: SpectralConfig) -> None:
        super().__init__()
        (width,) = config.widths_for(1)
        if config.framing.bins != BANDS[0] or width < 4:
            raise ValueError("the window must be 512, and the width at least 4")
        channels = (width // 4, width // 2, 3 * (width // 4), width)
        hop = config.hop * (2 if config.halo else 1)
        turns = torch.arange(BANDS[0]) * hop / config.window % 1
        self.register_buffer("turns_per_frame", turns, persistent=False)
        self.embed = _activated(Conv(3, channels[0]), BANDS[0], channels[0])
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        for outer, inner, bands in zip(channels, channels[1:], BANDS[1:]):
            self.encoder.append(_activated(Down(outer, inner), bands, inner))
            self.decoder.insert(0, Up(2 * inner, outer))
        self.middle = nn.Sequential(*(MiddleBlock(width) for _ in range(config.blocks)))
        self.head = nn.Sequential(_activated(Conv(channels[0], 2, (2, 2)), BANDS[0], 2), Conv(2, 2))
        self.slope = nn.Parameter(torch.ones(BANDS[0], 1))

    def forward(self, spectrum: Tensor) -> Tensor:
        spectrum = spectrum.float()
        turns = angle(spectrum) * (1 / math.tau)
        features = [
            power(spectrum) ** (COMPRESSION / 2),
            _wrapped(turns - functional.pad(turns[..., :-1], (1, 0))),
            _wrapped(turns - delay(turns, 1) - self.turns_per_frame),
        ]
        x, skips = self.embed(torch.stack(features, dim=-1)), []
        for layer in self.encoder:
            x = layer(x)
            skips.append(x)
        x = self.middle(x)
        for layer in self.decoder:
            x = layer(torch.cat([x, skips.pop()], dim=-1))
        masks = torch.sigmoid(self.head(x) * self.slope)
        return real_mask((masks[..., 0] + masks[..., 1] + 2e-8) ** (1 / COMPRESSION))


_PRESETS = with_and_without_halo("lisennet", [16], [22], taper="hann")
ARCHITECTURES = [Architecture("lisennet", LiSenNet, _PRESETS, HALO_TRAINING)]
