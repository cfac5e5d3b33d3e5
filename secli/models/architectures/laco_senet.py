"""LaCo-SENet (Kim and Chung), and PrimeK-Net, the offline network that it derives from."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from secli.layers.channels import BatchNorm, InstanceNorm, PReLU
from secli.layers.conv import Conv
from secli.layers.recurrence import Along
from secli.layers.spectra import COMPRESSION, angle, multiply, power
from secli.models.config import Architecture, SpectralConfig

DILATIONS = (1, 2, 4, 8)
FEED_FORWARD_TAPS = {"time": (3, 5, 7, 11), "bands": (3, 11, 23, 31)}
POOL_TAPS = 11
# Outweighs a new decoder, so that training starts from the noisy phase.
_NO_TURN = 4.0

type Activated = Callable[[Conv], nn.Sequential]


class LacoConfig(SpectralConfig):
    turns_phase: bool | None = None
    """The phase decoder gives a change to the noisy phase, where the paper's gives the phase."""


def _activated(conv: Conv, causal: bool) -> nn.Sequential:
    channels = conv.weight.shape[0]
    return nn.Sequential(conv, (BatchNorm if causal else InstanceNorm)(channels), PReLU(channels))


def _depthwise(channels: int, taps: int, along: Along, causal: bool, bias: bool = True) -> Conv:
    kernel = (taps, 1) if along == "time" else (1, taps)
    return Conv(channels, channels, kernel, groups=channels, bias=bias, always_causal=causal)


class DenseBlock(nn.Module):
    """The only layers of LaCo-SENet that can look ahead."""

    def __init__(self, width: int, activated: Activated) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for count, dilation in enumerate(DILATIONS, start=1):
            inputs = count * width
            depthwise = Conv(inputs, inputs, (3, 3), dilation=dilation, groups=inputs)
            self.layers.append(nn.Sequential(depthwise, activated(Conv(inputs, width))))

    @property
    def lookahead_frames(self) -> int:
        return sum(layer.future for layer in self.modules() if isinstance(layer, Conv))

    def forward(self, x: Tensor) -> Tensor:
        seen = [x]
        for layer in self.layers:
            seen.append(layer(torch.cat(seen, dim=-1) if len(seen) > 1 else x))
        return seen[-1]


class Attention(nn.Module):
    def __init__(self, width: int, along: Along, causal: bool) -> None:
        super().__init__()
        self.expand = nn.Sequential(
            nn.LayerNorm(width, eps=1e-6),
            Conv(width, 2 * width),
            _depthwise(2 * width, 3, along, causal),
        )
        self.pool: Callable[[Tensor], Tensor]
        if along == "time" and causal:
            self.pool = _depthwise(width, POOL_TAPS, along, causal, bias=False)
        else:
            self.pool = partial(_mean, axis=1 if along == "time" else -2)
        self.attend, self.merge = Conv(width, width), Conv(width, width)
        self.scale = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.expand(x).chunk(2, dim=-1)
        gated = first * second
        output: Tensor = x + self.merge(gated * self.attend(self.pool(gated))) * self.scale
        return output


def _mean(x: Tensor, axis: int) -> Tensor:
    return x.mean(axis, keepdim=True)


class FeedForward(nn.Module):
    def __init__(self, width: int, along: Along, causal: bool) -> None:
        super().__init__()
        sizes = FEED_FORWARD_TAPS[along]
        self.expand = nn.Sequential(nn.LayerNorm(width, eps=1e-6), Conv(width, len(sizes) * width))
        self.gates = nn.ModuleList(
            nn.Sequential(_depthwise(width, taps, along, causal), Conv(width, width))
            for taps in sizes
        )
        self.values = nn.ModuleList(_depthwise(width, taps, along, causal) for taps in sizes)
        self.merge = Conv(len(sizes) * width, width)
        self.scale = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        parts = self.expand(x).chunk(len(self.gates), dim=-1)
        gated = [gate(u) * value(u) for gate, value, u in zip(self.gates, self.values, parts)]
        output: Tensor = x + self.merge(torch.cat(gated, dim=-1)) * self.scale
        return output


class AxisBlock(nn.Module):
    """Half of a time-frequency block."""

    def __init__(self, width: int, along: Along, causal: bool) -> None:
        super().__init__()
        kinds = (Attention, FeedForward) * 2
        self.layers = nn.Sequential(*(kind(width, along, causal) for kind in kinds))
        self.bypass = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.layers(x) + x * self.bypass
        return output


class LacoSeNet(nn.Module):
    """`widths` is the one width, and `blocks` counts the time-frequency blocks."""

    predicts_spectrum = True
    causal = True

    def __init__(self, config: LacoConfig) -> None:
        super().__init__()
        self.turns_phase = config.turns_phase
        (width,) = config.widths_for(1)
        if config.window % 4:
            raise ValueError("the window must be a multiple of 4")
        activated = partial(_activated, causal=self.causal)
        upsample = partial(Conv, width, width, (1, 3), upsample=2, padding=(2, 2))
        self.embed = activated(Conv(2, width))
        self.encoder, self.mask_decoder, self.phase_decoder = (
            DenseBlock(width, activated) for _ in range(3)
        )
        self.downsample = activated(Conv(width, width, (1, 3), stride=2, padding=(0, 0)))
        axes: list[Along] = ["time", "bands"]
        self.core = nn.Sequential(
            *(AxisBlock(width, along, self.causal) for along in axes * config.blocks)
        )
        self.mask_head = nn.Sequential(upsample(), activated(Conv(width, 1)), Conv(1, 1))
        self.mask_slope = nn.Parameter(torch.ones(config.framing.bins))
        self.phase_head = nn.Sequential(activated(upsample()), Conv(width, 2))

    def encode(self, spectrum: Tensor) -> Tensor:
        features = torch.stack([power(spectrum) ** (COMPRESSION / 2), angle(spectrum)], dim=-1)
        encoded: Tensor = self.core(self.downsample(self.encoder(self.embed(features))))
        return encoded

    def decode(self, spectrum: Tensor, encoded: Tensor) -> Tensor:
        logits = self.mask_head(self.mask_decoder(encoded)).float()[..., 0]
        gain = (2 * torch.sigmoid(logits * self.mask_slope)) ** (1 / COMPRESSION)
        # Scaling (re, im) to unit length gives the cosine and sine of the paper's atan2.
        direction = self.phase_head(self.phase_decoder(encoded)).float()
        if self.turns_phase:
            turn = torch.stack([direction[..., 0] + _NO_TURN, direction[..., 1]], dim=-1)
            return multiply(spectrum, _scaled(turn, gain * power(turn).rsqrt()))
        scale = gain * power(spectrum, 0).sqrt() * power(direction).rsqrt()
        return _scaled(direction, scale)

    def queued_parts(self) -> list[tuple[Callable[..., Tensor], int]]:
        """The parts between which the paper's chunk scheme queues, each with its look-ahead."""
        decoders = (self.mask_decoder, self.phase_decoder)
        return [
            (self.encode, self.encoder.lookahead_frames),
            (self.decode, max(decoder.lookahead_frames for decoder in decoders)),
        ]

    def forward(self, spectrum: Tensor) -> Tensor:
        return self.decode(spectrum, self.encode(spectrum))


def _scaled(pairs: Tensor, scale: Tensor) -> Tensor:
    return torch.stack([pairs[..., 0] * scale, pairs[..., 1] * scale], dim=-1)


class PrimeKNet(LacoSeNet):
    """Instance norm and means over time make every frame depend on the whole recording."""

    causal = False


_SIZES = {"widths": [64], "blocks": 4, "window": 400, "hop": 100, "taper": "hann"}
_FUTURE_SHARES = {"12.5": 0.0, "25": 0.0625, "50": 0.1, "75": 0.1667, "200": 0.5}
_PRESETS = {f"laco-{ms}ms": _SIZES | {"future_share": x} for ms, x in _FUTURE_SHARES.items()}
_SMALL = {"widths": [16], "blocks": 1, "turns_phase": True}
_PRESETS |= {f"laco-small-{ms}ms": _PRESETS[f"laco-{ms}ms"] | _SMALL for ms in ("12.5", "75")}
_TRAINING = {
    "steps": 400_000,
    "validate_every": 5000,
    "data": {"seconds": 1, "batch": 8, "gain_db": (-20, 10)},
    "mixing": {"level_db": (-45, -10)},
    "loss": {"magnitude": 0.9, "phase": 0.3, "complex": 0.1, "consistency": 0.05, "metric": 0.05},
    "optimiser": {"rate": 5e-4, "betas": (0.8, 0.99), "weight_decay": 0.01, "gradient_norm": 5},
    "schedule": {"kind": "exponential", "factor": 0.99, "every": 1447},
}
ARCHITECTURES = [
    Architecture("laco-senet", LacoSeNet, _PRESETS, _TRAINING, LacoConfig),
    Architecture(
        "primek-net", PrimeKNet, {"primek-net": _PRESETS["laco-200ms"]}, _TRAINING, LacoConfig
    ),
]
