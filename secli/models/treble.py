"""Gains for what lies above 8 kHz, in wide bands, guided by what a model did below."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.audio.framing import Framing
from secli.audio.treble_bands import TrebleBands
from secli.layers.conv import Conv
from secli.layers.frames import delay, running_mean
from secli.layers.recurrence import Recurrence
from secli.layers.spectra import COMPRESSION, POWER_FLOOR, SNR_CEILING

_FEATURES = 7
_LEVEL_DECAY = 0.98
_LOST_WEIGHT, _SNR_WEIGHT = 0.2, 0.003


def band_values(spectrum: Tensor, count: int, bands: TrebleBands) -> Tensor:
    """The real and imaginary parts of the lowest `count` bands: (…, count, values)."""
    values, wanted = spectrum.flatten(-2), 2 * count * bands.size
    padded = functional.pad(values, (0, max(wanted - values.shape[-1], 0)))
    return torch.unflatten(padded[..., :wanted], -1, (count, -1))


def band_power(values: Tensor) -> Tensor:
    return 2 * values.square().mean(-1) + POWER_FLOOR


def treble_error(gains: Tensor, noisy: Tensor, clean: Tensor) -> Tensor:
    """From the powers of all the bands, as (batch, time, bands)."""
    noisy, clean = (x[..., -gains.shape[-1] :] for x in (noisy, clean))
    return loudness_error(gains, noisy, clean) + _SNR_WEIGHT * energy_error(gains, noisy, clean)


def loudness_error(gains: Tensor, noisy: Tensor, clean: Tensor) -> Tensor:
    """What is lost counts for a little more.

    The aim is what a Wiener filter leaves. To match the voice's own power where it is buried
    would only put as much hiss in its place.
    """
    wanted = clean * (clean / noisy).clamp(max=1)
    error = compressed(wanted) - compressed(noisy * gains.square())
    return (error.square() + _LOST_WEIGHT * error.relu().square()).mean()


def energy_error(gains: Tensor, noisy: Tensor, clean: Tensor) -> Tensor:
    """In bels of the input. By loudness alone, a sibilant a decibel too soft would hardly count."""
    wrong = (1 - gains).square() * clean + gains.square() * (noisy - clean).relu()
    return (wrong.sum((-2, -1)) / noisy.sum((-2, -1)) + SNR_CEILING).log10().mean()


def compressed(power: Tensor) -> Tensor:
    return (power.log() * (COMPRESSION / 2)).exp()


class Treble(nn.Module):
    """Untrained, it gives every band the gain that the model gave to 4 to 7.5 kHz."""

    def __init__(self, framing: Framing, width: int) -> None:
        super().__init__()
        bands = self.bands = TrebleBands(framing)
        self.context = nn.Linear(4 * bands.low + 2 * bands.high + 1, width)
        self.embed = Conv(_FEATURES, width, (1, 3))
        self.position = nn.Parameter(0.1 * torch.randn(bands.high, width))
        self.memory = Recurrence(width, width, "time", "lstm")
        self.own, self.others = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.correction = nn.Linear(width, 1)
        self.trust = nn.Parameter(torch.ones(bands.high))
        for weight in self.correction.parameters():
            nn.init.zeros_(weight)

    def forward(self, wide: Tensor, enhanced: Tensor) -> Tensor:
        """From the noisy spectrum at 48 kHz and the enhanced one at 16, a gain for each band."""
        return self.gains(*self.summary(wide, enhanced))

    def summary(self, wide: Tensor, enhanced: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each band's power, how evenly its bins share it, and the power kept in the low ones."""
        bands = self.bands
        values = band_values(wide, bands.low + bands.high, bands)
        heard, kept = band_power(values), band_power(band_values(enhanced, bands.low, bands))
        return heard, 2 * values.abs().mean(-1).square() / heard, kept

    def gains(self, heard: Tensor, flatness: Tensor, kept: Tensor) -> Tensor:
        low = self.bands.low
        guide = [x[..., low // 2 : low].sum(-1, keepdim=True) for x in (kept, heard)]
        prior = compressed(guide[0] / guide[1]).clamp(0.02, 0.995)
        odds = (prior / (1 - prior)).log()

        now, kept = compressed(heard), compressed(kept)
        usual = running_mean(now, _LEVEL_DECAY)
        scale = 1 / (0.75 * usual + 0.25 * now)[..., :low].mean(-1, keepdim=True)
        # Two guesses at the noise: the level where the model kept little, and a soft minimum.
        level, is_noise = heard.log(), (1.02 - prior).square().square()
        in_pauses = running_mean(level * is_noise, _LEVEL_DECAY) / running_mean(
            is_noise, _LEVEL_DECAY
        )
        lowest = running_mean((level * -0.5).exp(), _LEVEL_DECAY).log() * -2
        # A ratio, because the zeros before the start would be a level of their own.
        before = level + (delay(heard, 1) / heard + 1e-6).log()
        rises = [2 * (0.6 * (level - x)).tanh() for x in (in_pauses, lowest, before)]
        features = [2 * now * scale - 1, 2 * usual * scale - 1, 4 * now / (now + usual) - 2]
        features += [4 * flatness - 2, *rises]
        kept_share = (kept / now[..., :low]).clamp(max=1.5)
        context = torch.cat([features[0], 0.5 * rises[0], kept * scale, kept_share, 0.3 * odds], -1)

        x = self.embed(torch.stack([feature[..., low:] for feature in features], dim=-1))
        x = functional.silu(x + self.context(context).unsqueeze(-2) + self.position)
        x = x + self.memory(x)
        x = functional.silu(self.own(x) + self.others(x.mean(-2, keepdim=True)))
        gain = torch.sigmoid(self.trust * odds + 4 * self.correction(x).flatten(-2))
        return gain.clamp(min=1e-3).pow(1 / COMPRESSION)
