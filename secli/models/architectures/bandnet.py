"""BandNet, the architecture of `default`: a small U-Net over bands around a recurrent core.

It is nearly all dense products, which both train and run quickly on a CPU. Its features depend on
neither the level of the recording nor the absolute phase of a frame.
"""

import re
from typing import NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.bands import mix_bands
from secli.layers.conv import Conv
from secli.layers.frames import delay, running_mean
from secli.layers.recurrence import Recurrence
from secli.layers.spectra import COMPRESSION, POWER_FLOOR, multiply, power, raise_magnitude
from secli.models.config import Architecture, SpectralConfig
from secli.models.denoiser import Denoiser, Step, with_speech
from secli.tensorfile import Tensors

FEATURES = 6
# (bands, bins in each), from low to high: resolution goes where harmonics can be told apart.
ZONES = ((24, 3), (12, 6), (12, 15))
ZONE_BINS = [bands * bins for bands, bins in ZONES]
BANDS = sum(bands for bands, _ in ZONES)
BANDS_PER_CORE_BAND = 3
CORE_BANDS = BANDS // BANDS_PER_CORE_BAND
LEVEL_DECAY = 0.98


class BandNetConfig(SpectralConfig):
    backward_blocks: NonNegativeInt | None = None
    """A second form, for files, goes back through time in this many more blocks."""
    detects_speech: bool | None = None
    """It also gives each frame's probability of speech."""


def features(spectrum: Tensor) -> list[Tensor]:
    """Per bin: magnitude, its running mean, and the phase turn since the last frame and bin."""
    log_power = power(spectrum, POWER_FLOOR).log()
    magnitude, unit = (log_power * (COMPRESSION / 2)).exp(), (log_power * -0.5).exp()
    real, imaginary = spectrum[..., 0] * unit, spectrum[..., 1] * unit
    usual = running_mean(magnitude, LEVEL_DECAY)
    # The frame's own share bounds the features when speech follows silence.
    scale = 1 / (0.75 * usual + 0.25 * magnitude).mean(-1, keepdim=True)
    magnitude = magnitude * scale

    def turn(real_before: Tensor, imaginary_before: Tensor) -> list[Tensor]:
        cosine = real * real_before + imaginary * imaginary_before
        sine = imaginary * real_before - real * imaginary_before
        return [cosine * magnitude, sine * magnitude]

    # A hop of half a window turns every other bin by half a circle.
    sign = 1.0 - 2.0 * (torch.arange(spectrum.shape[-2], device=spectrum.device) % 2)
    in_time = turn(delay(real, 1) * sign, delay(imaginary, 1) * sign)
    in_frequency = turn(*(functional.pad(part[..., :-1], (1, 0)) for part in (real, imaginary)))
    return [2 * magnitude - 2, usual * scale - 1, *in_time, *in_frequency]


class CoreBlock(nn.Module):
    """Each band remembers its past; then the bands gate one another."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.time_norm, self.band_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.memory = Recurrence(width, width, "time", "lstm")
        self.recall = nn.Linear(width, width)
        self.gate, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.mixing = nn.Parameter(0.5 * torch.eye(CORE_BANDS) + 0.5 / CORE_BANDS)
        self.merge = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.recall(self.memory(self.time_norm(x)))
        normed = self.band_norm(x)
        gated = functional.silu(self.gate(normed)) * mix_bands(self.value(normed), self.mixing)
        mixed: Tensor = x + self.merge(gated)
        return mixed


class Judgement(NamedTuple):
    mask: Tensor
    speech: Tensor | None
    """Each frame's log odds of speech."""


class _Decoder(nn.Module):
    """Core blocks, and the way from them back up to a mask."""

    decode: Conv

    def _add_core(self, config: BandNetConfig, blocks: int) -> None:
        width, core_width = config.widths
        self.bins = config.framing.bins
        self.core = nn.Sequential(*(CoreBlock(core_width) for _ in range(blocks)))
        self.core_norm = nn.LayerNorm(core_width)
        self.up = nn.Linear(core_width, BANDS_PER_CORE_BAND * width)
        self.skip = nn.Linear(width, width, bias=False)
        self.heads = nn.ModuleList(nn.Linear(width, 2 * bins) for _, bins in ZONES)
        detects = config.detects_speech and not config.halo
        self.speech = nn.Linear(CORE_BANDS * core_width, 1) if detects else None

    def judge(self, skip: Tensor, core: Tensor) -> Judgement:
        core = self.core_norm(core)
        x = functional.silu(self.up(core).reshape(skip.shape) + self.skip(skip))
        x = x + functional.silu(self.decode(x))
        real, imaginary = (part[..., : self.bins] for part in self._to_bins(x))
        mask = torch.stack([1.1 * torch.sigmoid(real), 0.1 * imaginary * torch.sigmoid(real)], -1)
        speech = self.speech(core.flatten(-2))[..., 0].float() if self.speech else None
        return Judgement(raise_magnitude(mask, 1 / COMPRESSION), speech)

    def _to_bins(self, x: Tensor) -> list[Tensor]:
        zones = x.split([bands for bands, _ in ZONES], dim=-2)
        halves = zip(*(head(zone).float().chunk(2, -1) for head, zone in zip(self.heads, zones)))
        return [torch.cat([zone.flatten(-2) for zone in half], dim=-1) for half in halves]


class Hindsight(_Decoder):
    """Goes on from the causal core's output. It is given the frames in reverse order."""

    def __init__(self, config: BandNetConfig, blocks: int) -> None:
        super().__init__()
        width, core_width = config.widths
        self.again = nn.Linear(BANDS_PER_CORE_BAND * width, core_width, bias=False)
        self.decode = Conv(width, width, (1, 3))
        self._add_core(config, blocks)

    def forward(self, skip: Tensor, core: Tensor) -> Judgement:
        return self.judge(skip, self.core(core + self.again(_grouped(skip))))


class BandNet(_Decoder):
    """`widths` is the channels of the outer bands, then of the core's."""

    def __init__(self, config: BandNetConfig) -> None:
        super().__init__()
        width, core_width = config.widths
        if config.framing.bins > sum(ZONE_BINS):
            raise ValueError(f"the window gives more than {sum(ZONE_BINS)} bins")
        self.embed = nn.ModuleList(nn.Linear(FEATURES * bins, width) for _, bins in ZONES)
        self.encode, self.decode = Conv(width, width, (1, 3)), Conv(width, width, (1, 3))
        self.down = nn.Linear(BANDS_PER_CORE_BAND * width, core_width)
        self.position = nn.Parameter(0.1 * torch.randn(CORE_BANDS, core_width))
        self._add_core(config, config.blocks)
        backward = None if config.halo else config.backward_blocks
        self.hindsight = Hindsight(config, backward) if backward else None

    def forward(self, spectrum: Tensor) -> Tensor:
        return self.judge(*self.listen(spectrum)).mask

    def listen(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """The outer bands and the causal core's output, which both forms start from."""
        skip = functional.silu(self._to_bands(features(spectrum)))
        skip = skip + functional.silu(self.encode(skip))
        core = self.down(_grouped(skip))
        return skip, self.core(core + self.position.to(core.dtype))

    def _to_bands(self, per_bin: list[Tensor]) -> Tensor:
        spare = sum(ZONE_BINS) - per_bin[0].shape[-1]
        zones = zip(*(functional.pad(x, (0, spare)).split(ZONE_BINS, -1) for x in per_bin))
        bands = [
            embed(torch.cat([x.unflatten(-1, shape) for x in zone], dim=-1))
            for embed, shape, zone in zip(self.embed, ZONES, zones)
        ]
        return torch.cat(bands, dim=-2)


def _grouped(outer_bands: Tensor) -> Tensor:
    return outer_bands.reshape(*outer_bands.shape[:2], CORE_BANDS, -1)


class BandDenoiser(Denoiser):
    """Under HALO it is a plain `Denoiser`, with no second form."""

    def __init__(self, config: BandNetConfig) -> None:
        super().__init__(config, BandNet(config))

    def forms(self, spectrum: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        if not isinstance(network := self.network, BandNet):
            return super().forms(spectrum)
        heard = network.listen(spectrum)
        judged = [network.judge(*heard)]
        if network.hindsight:
            mask, speech = network.hindsight(*(x.flip(1) for x in heard))
            judged.append(Judgement(mask.flip(1), None if speech is None else speech.flip(1)))
        return [(multiply(spectrum, mask), speech) for mask, speech in judged]

    def live_step(self, spectrum: Tensor) -> Tensor:
        if not isinstance(network := self.network, BandNet):
            return super().live_step(spectrum)
        mask, speech = network.judge(*network.listen(spectrum))
        return with_speech(multiply(spectrum, mask), speech)

    def passes(self) -> tuple[Step, Step] | None:
        network, (width, core_width) = self.network, self.config.widths
        if not isinstance(network, BandNet) or not (hindsight := network.hindsight):
            return None
        shapes = [(BANDS, width), (CORE_BANDS, core_width), (self.framing.bins, 2)]

        def onward(noisy: Tensor) -> Tensor:
            return torch.cat([x.flatten(-2) for x in (*network.listen(noisy), noisy)], dim=-1)

        def backward(row: Tensor) -> Tensor:
            pieces = row.split([rows * columns for rows, columns in shapes], -1)
            skip, core, noisy = (torch.unflatten(x, -1, shape) for x, shape in zip(pieces, shapes))
            mask, speech = hindsight(skip, core)
            return with_speech(multiply(noisy, mask), speech)

        return onward, backward

    def grown(self, stored: Tensors) -> Tensors:
        """New blocks and parts copy old ones, and at first change nothing."""
        blocks = {name.split(".")[2] for name in stored if name.startswith("network.core.")}
        grown = dict(stored)
        for name, fresh in self.state_dict().items():
            like = name.replace("hindsight.", "")
            if blocks and (in_block := re.fullmatch(r"network\.core\.(\d+)\.(.*)", like)):
                like = f"network.core.{int(in_block[1]) % len(blocks)}.{in_block[2]}"
            if name.startswith("treble."):
                grown.setdefault(name, fresh.cpu().numpy())
            elif re.search(r"\.(recall|merge|again|speech)\.", name):
                grown.setdefault(name, np.zeros(fresh.shape, np.float32))
            elif like in stored:
                grown.setdefault(name, stored[like])
        return grown


_DEFAULT = {"widths": [32, 64], "blocks": 4, "window": 640, "hop": 320, "taper": "hann"}
_DEFAULT |= {
    "backward_blocks": 4,
    "detects_speech": True,
    "treble_width": 16,
    "skips_silence": True,
}
_TRAINING = {
    "steps": 50_000,
    "validate_every": 2500,
    "data": {"seconds": 3, "batch": 12, "long_every": 8},
    "mixing": {"preset": "world", "level_db": (-26, -24)},
    "loss": {"magnitude": 0.7, "complex": 0.3, "lost": 0.15, "snr": 0.025, "perceptual": 0.02}
    | {"speech": 0.003, "treble": 1, "resynthesised": True},
    "optimiser": {"kind": "muon", "rate": 4e-3, "weight_decay": 0.03, "gradient_norm": 0.1},
    "schedule": {"warmup_steps": 100, "cooldown": 0.8},
}
ARCHITECTURES = [
    Architecture(
        "bandnet", BandDenoiser, {"default": _DEFAULT}, _TRAINING, BandNetConfig, dense=True
    )
]
