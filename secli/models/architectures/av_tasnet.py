"""The two-stream network: Conv-TasNet, told whom to keep by the lips. It is not causal.

Between the encoder and the decoder, tensors are (batch, frames, channels).
"""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from secli.audio.framing import Framing
from secli.errors import SecliError
from secli.layers.channels import PReLU
from secli.layers.spectra import power
from secli.layers.stft import analyse, synthesise
from secli.models.config import Architecture
from secli.models.denoiser import Estimate, Model
from secli.models.lips import LipEncoder
from secli.settings import Settings
from secli.video import MOUTH_PIXELS, SAMPLES_PER_PICTURE

_EPSILON = 1e-8

type Channels = Annotated[int, Field(ge=1, le=4096)]
type Factor = Annotated[float, Field(gt=0, le=8)]


class AudioVisualConfig(Settings):
    """The first six sizes are the paper's E, B, R, X, H/B and V; the defaults, its baseline."""

    architecture: Literal["av-tasnet"]
    encoder: Channels = 256
    bottleneck: Channels = 256
    repeats: Annotated[int, Field(ge=1, le=16)] = 4
    blocks: Annotated[int, Field(ge=1, le=12)] = 8
    expansion: Factor = 2.5
    visual: Literal[0, 128, 256] = 256
    """Chooses the lip encoder: none, the separable one, or ResNet-18."""
    width: Factor = 1
    """Multiplies every number of channels."""
    visual_width: Factor = 1
    """Multiplies those of the lip encoder once more."""
    kernel: Annotated[int, Field(ge=2)] = 40
    """Samples in a frame. Frames overlap by half."""
    basis: Literal["learned", "fourier"] = "learned"
    mouth_pooling: Annotated[int, Field(ge=1, le=4)] = 1
    """Averages squares of this many pixels. With more, the last stride would meet one pixel,
    where PyTorch's bfloat16 gradient on a CPU is not finite."""

    @model_validator(mode="after")
    def _frames_fit_pictures(self) -> Self:
        if self.kernel % 4 or SAMPLES_PER_PICTURE % (self.kernel // 2):
            whole = 2 * SAMPLES_PER_PICTURE
            raise ValueError(f"kernel must be a multiple of 4 that divides {whole}")
        return self

    def scaled(self, channels: float) -> int:
        return max(1, round(channels * self.width))


class GlobalNorm(nn.Module):
    """gLN: over all channels and frames, with a gain and an offset for each channel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(1, width)

    def forward(self, x: Tensor) -> Tensor:
        return _as_frames(self.norm(_as_image(x)))


def _as_image(x: Tensor) -> Tensor:
    """A channels-last view, for which PyTorch has its quickest kernels."""
    return x[:, None].permute(0, 3, 1, 2)


def _as_frames(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(1)


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, dilation: int) -> None:
        super().__init__()
        self.expand = nn.Sequential(nn.Linear(width, hidden, False), PReLU(), GlobalNorm(hidden))
        self.taps = nn.Parameter(torch.empty(3, hidden).uniform_(-(3**-0.5), 3**-0.5))
        self.dilation = dilation
        self.reduce = nn.Sequential(PReLU(), GlobalNorm(hidden), nn.Linear(hidden, width, False))

    def forward(self, x: Tensor) -> Tensor:
        hidden, step = self.expand(x), self.dilation
        kernel = self.taps.T[:, None, None]
        filtered = functional.conv2d(
            _as_image(hidden), kernel, None, 1, (0, step), (1, step), len(kernel)
        )
        output: Tensor = x + self.reduce(_as_frames(filtered))
        return output


class LearnedBasis(nn.Module):
    def __init__(self, kernel: int, width: int) -> None:
        super().__init__()
        self.encoder = nn.Conv1d(1, width, kernel, kernel // 2, kernel // 4, bias=False)
        self.decoder = nn.ConvTranspose1d(width, 1, kernel, kernel // 2, kernel // 4, bias=False)

    def encode(self, noisy: Tensor) -> tuple[Tensor, Tensor]:
        """The network's features, and what its mask multiplies."""
        features = functional.relu(self.encoder(noisy[:, None])).transpose(1, 2)
        return features, features

    def decode(self, mask: Tensor, encoded: Tensor, noisy: Tensor) -> Tensor:
        samples: Tensor = self.decoder((mask * encoded).transpose(1, 2))[:, 0].float()
        # SI-SNR leaves level and sign free, so they are fitted to the input.
        fit = (samples * noisy).sum(-1, keepdim=True)
        return samples * fit / (samples.square().sum(-1, keepdim=True) + _EPSILON)


class FourierBasis(nn.Module):
    """Sees magnitudes and scales bins. Its frames can be long, so it trains many times faster."""

    def __init__(self, kernel: int, width: int) -> None:
        super().__init__()
        self.framing = Framing(kernel, kernel // 2)
        self.encoder = nn.Linear(self.framing.bins, width)
        self.decoder = nn.Linear(width, self.framing.bins)

    def encode(self, noisy: Tensor) -> tuple[Tensor, Tensor]:
        spectrum = analyse(noisy, self.framing)
        return self.features(spectrum), spectrum

    def decode(self, mask: Tensor, encoded: Tensor, noisy: Tensor) -> Tensor:
        return synthesise(encoded * self.gains(mask)[..., None], self.framing, noisy.shape[-1])

    def features(self, spectrum: Tensor) -> Tensor:
        """Of the magnitudes, compressed to |X| ** 0.3."""
        features: Tensor = self.encoder((power(spectrum).log() * 0.15).exp() - 1)
        return features

    def gains(self, mask: Tensor) -> Tensor:
        return torch.sigmoid(self.decoder(mask).float())


class AvTasNet(Model):
    config: AudioVisualConfig
    framing = Framing(SAMPLES_PER_PICTURE, SAMPLES_PER_PICTURE // 2)
    """Of the spectra that losses compare and `Enhancer` hands over."""

    def __init__(self, config: AudioVisualConfig) -> None:
        super().__init__()
        self.config = config
        encoder, width = config.scaled(config.encoder), config.scaled(config.bottleneck)
        hidden = config.scaled(config.bottleneck * config.expansion)
        basis = LearnedBasis if config.basis == "learned" else FourierBasis
        self.basis = basis(config.kernel, encoder)
        self.bottleneck = nn.Sequential(nn.LayerNorm(encoder), nn.Linear(encoder, width, False))
        sizes = (
            config.visual,
            config.mouth_pooling,
            lambda x: config.scaled(x * config.visual_width),
        )
        self.lips = LipEncoder(*sizes) if config.visual else None
        self.fuse = nn.Linear(self.lips.width, width, False) if self.lips else nn.Identity()
        dilations = [2**block for block in range(config.blocks)] * config.repeats
        self.blocks = nn.Sequential(*(Block(width, hidden, dilation) for dilation in dilations))
        self.mask = nn.Linear(width, encoder, False)

    def made_up_inputs(self, samples: int) -> dict[str, Tensor]:
        shape = (1, -(-samples // SAMPLES_PER_PICTURE), MOUTH_PIXELS, MOUTH_PIXELS)
        mouths = torch.randint(256, shape, generator=torch.Generator().manual_seed(0)).byte()
        return super().made_up_inputs(samples) | ({"mouths": mouths} if self.lips else {})

    def enhance_spectrum(self, spectrum: Tensor, mouths: Tensor | None = None) -> Tensor:
        noisy = synthesise(spectrum, self.framing, (spectrum.shape[1] - 1) * self.framing.hop)
        return analyse(self(noisy, mouths).samples, self.framing)

    def forward(self, noisy: Tensor, mouths: Tensor | None = None) -> Estimate:
        """`noisy` is (batch, samples); `mouths` has a picture for every 640 samples begun."""
        if self.lips and mouths is None:
            raise SecliError("this model needs a video of the talker")
        length = noisy.shape[-1]
        noisy = functional.pad(noisy, (0, -length % SAMPLES_PER_PICTURE))
        level = (noisy.square().mean(-1, keepdim=True) + _EPSILON**2).sqrt()
        noisy = noisy / level
        features, encoded = self.basis.encode(noisy)
        x = self.bottleneck(features)
        if self.lips:
            seen = self.fuse(self.lips(mouths)).transpose(1, 2)
            x = x + functional.interpolate(seen, x.shape[1], mode="linear").transpose(1, 2)
        mask = functional.relu(self.mask(self.blocks(x)))
        return Estimate((self.basis.decode(mask, encoded, noisy) * level)[:, :length])


def _sized(*sizes: float) -> dict[str, float]:
    return dict(zip(("encoder", "bottleneck", "repeats", "blocks", "expansion", "visual"), sizes))


_FOR_A_CPU = {"visual_width": 0.125, "kernel": 640, "basis": "fourier", "mouth_pooling": 3}
_PRESETS: dict[str, Mapping[str, object]] = {
    "av-baseline": _sized(256, 256, 4, 8, 2.5, 256),
    "av-searched": _sized(192, 192, 3, 6, 2.0, 128),
    "av-handcrafted": _sized(256, 192, 4, 8, 2.5, 128),
    "av-audio-only": _sized(256, 192, 4, 8, 2.0, 0),
    "av-grid": {**_sized(160, 96, 2, 5, 2.0, 256), **_FOR_A_CPU},
}
_TRAINING = {
    "steps": 400_000,
    "validate_every": 2500,
    "select_by": "si_snr",
    "data": {"seconds": 3, "batch": 8},
    "mixing": {"snr_db": (-5, 5)},
    "video": {},
    "loss": {"si_snr": 10, "zero_mean": True},
    "optimiser": {"rate": 1e-3, "gradient_norm": 5},
}
ARCHITECTURES = [
    Architecture("av-tasnet", AvTasNet, _PRESETS, _TRAINING, AudioVisualConfig, dense=True)
]
