"""UL-UNAS (Rong et al., 2025): a searched U-Net whose every level ends in two gates."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.bands import ErbBands
from secli.layers.blocks import DualPath, TimeGate, with_added_skips
from secli.layers.channels import BatchNorm, PReLU, Shuffle
from secli.layers.conv import Conv
from secli.layers.recurrence import Recurrence
from secli.layers.spectra import power, real_mask
from secli.models.config import Architecture, SpectralConfig
from secli.models.halo import HALO_TRAINING, with_and_without_halo

type Kind = Literal["plain", "separable", "inverted"]

# (kind, kernel, bands outside the level, bands inside it)
LEVELS: tuple[tuple[Kind, tuple[int, int], int, int], ...] = (
    ("plain", (3, 3), 129, 65),
    ("inverted", (2, 3), 65, 33),
    ("separable", (2, 3), 33, 33),
    ("inverted", (1, 5), 33, 33),
    ("separable", (1, 5), 33, 33),
)
BANDS_PER_GATE_STEP = 4


class AffinePReLU(nn.Module):
    def __init__(self, bands: int, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(bands, channels))
        self.bias = nn.Parameter(torch.zeros(bands, channels))
        self.rectify = PReLU(channels)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = x * self.weight + self.bias + self.rectify(x)
        return output


class Attention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        step = BANDS_PER_GATE_STEP
        self.time_gate = TimeGate(channels)
        self.band_gate = nn.Sequential(
            Recurrence(step, 2 * step, "bands"), nn.Linear(2 * step, step)
        )

    def forward(self, x: Tensor) -> Tensor:
        bands = x.shape[-2]
        energy = functional.pad(x.square().mean(-1), (0, -bands % BANDS_PER_GATE_STEP))
        logits = self.band_gate(energy.unflatten(-1, (-1, BANDS_PER_GATE_STEP))).flatten(-2)
        output: Tensor = x * self.time_gate(x) * torch.sigmoid(logits[..., :bands]).unsqueeze(-1)
        return output


class Level(nn.Module):
    """`before` and `after` are (bands, channels)."""

    def __init__(
        self,
        kind: Kind,
        kernel: tuple[int, int],
        before: tuple[int, int],
        after: tuple[int, int],
        activate: bool = True,
    ) -> None:
        super().__init__()
        (bands, inputs), (new_bands, outputs) = before, after
        layers: list[nn.Module] = []
        if kind != "plain":
            layers += [Conv(inputs, outputs, groups=2), BatchNorm(outputs)]
            layers += [AffinePReLU(bands, outputs), Shuffle()]
        main = Conv(
            inputs if kind == "plain" else outputs,
            outputs,
            kernel,
            stride=2 if new_bands < bands else 1,
            upsample=2 if new_bands > bands else 1,
            groups=1 if kind == "plain" else outputs,
        )
        layers += [main, BatchNorm(outputs)]
        if activate:
            layers.append(AffinePReLU(new_bands, outputs))
        if kind == "inverted":
            layers += [Conv(outputs, outputs, groups=2), BatchNorm(outputs)]
        self.layers = nn.Sequential(*layers, Attention(outputs))
        self.residual = kind == "inverted" and before == after
        self.shuffle = Shuffle() if kind == "inverted" else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.shuffle(x + self.layers(x) if self.residual else self.layers(x))
        return output


class UlUnas(nn.Module):
    """`widths` is the channels of the five encoder levels."""

    def __init__(self, config: SpectralConfig) -> None:
        super().__init__()
        widths = config.widths_for(len(LEVELS))
        if config.framing.bins != ErbBands.BINS:
            raise ValueError("the window must be 512")
        # HALO trains through the logarithm, whose gradient the authors' floor would not bound.
        self.power_floor = 1e-10 if config.halo else 1e-24
        self.erb = ErbBands()
        self.encoder = nn.ModuleList()
        mirrors: list[Level] = []
        for (kind, kernel, *bands), *channels in zip(LEVELS, (1, *widths), widths):
            outside, inside = zip(bands, channels)
            self.encoder.append(Level(kind, kernel, outside, inside))
            mirrors.append(Level(kind, kernel, inside, outside, activate=bool(mirrors)))
        self.middle = nn.Sequential(
            *(DualPath(LEVELS[-1][-1], widths[-1], "gru", groups=2) for _ in range(config.blocks))
        )
        self.decoder = nn.ModuleList(reversed(mirrors))

    def forward(self, spectrum: Tensor) -> Tensor:
        log_magnitude = 0.5 * power(spectrum, self.power_floor).log10()
        x = self.erb.merge(log_magnitude).unsqueeze(-1)
        x = with_added_skips(x, self.encoder, self.middle, self.decoder)
        return real_mask(self.erb.split(torch.sigmoid(x[..., 0])))


_PRESETS = with_and_without_halo(
    "ul-unas", [12, 24, 24, 32, 16], [12, 24, 24, 32, 32], taper="hann"
)
ARCHITECTURES = [Architecture("ul-unas", UlUnas, _PRESETS, HALO_TRAINING)]
