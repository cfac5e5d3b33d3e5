"""The terms of every preset's loss. Spectra are compared after compression to |X| ** 0.3."""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from secli.audio.treble_bands import TrebleBands
from secli.layers.spectra import COMPRESSION, SNR_CEILING, power
from secli.layers.stft import analyse, analyse_wide
from secli.models.denoiser import Estimate, Model
from secli.models.treble import band_power, band_values, treble_error
from secli.training.batches import Batch
from secli.training.config import LossWeights
from secli.training.perceptual import disturbance

_EPSILON = 1e-8
# A frame has speech if it is this loud against the loudest nearby, and against the whole mixture.
_FAINTEST_SPEECH, _FLOOR, _NEARBY_FRAMES = 1e-3, 1e-4, 25
# A Wiener filter takes this much from a voice with that share of the mixture. More is erasure.
_ALLOWED_FALL_BELS, _AUDIBLE_SHARE, _SYLLABLE_FRAMES = 0.6, 0.25, 5
FOR_FILES = "files_"
"""Before the names of the terms and scores of a model's form for files."""


class Compressed:
    def __init__(self, spectrum: Tensor) -> None:
        self.spectrum, self._log_power = spectrum, power(spectrum).log()

    @cached_property
    def magnitude(self) -> Tensor:
        return (self._log_power * (COMPRESSION / 2)).exp()

    @cached_property
    def parts(self) -> Tensor:
        """Real and imaginary, on a new first axis."""
        return (
            self.spectrum.movedim(-1, 0).contiguous()
            * (self._log_power * ((COMPRESSION - 1) / 2)).exp()
        )

    @cached_property
    def phase(self) -> Tensor:
        return torch.atan2(self.parts[1] + 1e-10, self.parts[0] + 1e-5)


def si_snr_bels(estimate: Tensor, clean: Tensor, zero_mean: bool) -> Tensor:
    if zero_mean:
        estimate, clean = (x - x.mean(-1, keepdim=True) for x in (estimate, clean))
    scale = (estimate * clean).sum(-1) / (clean.square().sum(-1) + _EPSILON)
    target = clean * scale[:, None]
    error = (estimate - target).square().sum(-1)
    return torch.log10(target.square().sum(-1) / (error + _EPSILON) + _EPSILON)


class Comparison:
    """An estimate against its target. Each method is the term of that name in `LossWeights`.

    A term is None for a model that lacks what it judges.
    """

    def __init__(
        self, model: Model, estimate: Estimate, batch: Batch, weights: LossWeights
    ) -> None:
        self.estimate = estimate._replace(samples=estimate.samples.float())
        self._model, self._batch = model, batch
        self.clean, self.noisy, self.weights = batch["clean"], batch["noisy"], weights
        self.framing = model.framing

    def terms(self) -> dict[str, Tensor]:
        """The weighted terms, but for `metric`, which needs the discriminator."""
        weights = self.weights.used().items()
        found = {name: (x, getattr(self, name)()) for name, x in weights if name != "metric"}
        terms = {name: x * term for name, (x, term) in found.items() if term is not None}
        if self.estimate.for_files:
            later = Comparison(self._model, self.estimate.for_files, self._batch, self.weights)
            later.target = self.target
            terms |= {FOR_FILES + name: term for name, term in later.terms().items()}
        return terms

    @cached_property
    def target(self) -> Compressed:
        return Compressed(analyse(self.clean, self.framing))

    @cached_property
    def resynthesised(self) -> Compressed:
        return Compressed(analyse(self.estimate.samples, self.framing))

    @cached_property
    def output(self) -> Compressed:
        if self.weights.resynthesised or self.estimate.spectrum is None:
            return self.resynthesised
        return Compressed(self.estimate.spectrum)

    def magnitude(self) -> Tensor:
        return (self.output.magnitude - self.target.magnitude).square().mean()

    def lost(self) -> Tensor:
        """The magnitudes' error once more, where speech was taken away."""
        return (self.target.magnitude - self.output.magnitude).relu().square().mean()

    def erased(self) -> Tensor:
        """How far whole syllables fall, in bels. Unlike `lost`, it lets single bins go."""
        hop, span = self.framing.hop, _SYLLABLE_FRAMES * self.framing.hop
        meant, kept, heard = (
            functional.avg_pool1d(x.square(), span, hop, span // 2) + _EPSILON**2
            for x in (self.clean, self.estimate.samples, self.noisy)
        )
        floor = _FAINTEST_SPEECH * heard.mean(-1, keepdim=True)
        audible = meant > torch.maximum(_AUDIBLE_SHARE * heard, floor)
        return ((torch.log10(meant / kept) - _ALLOWED_FALL_BELS).relu() * audible).mean()

    def speech(self) -> Tensor | None:
        if self.estimate.speech is None:
            return None
        energy = power(self.target.spectrum).sum(-1)
        nearby = functional.max_pool1d(energy, 2 * _NEARBY_FRAMES + 1, 1, _NEARBY_FRAMES)
        # By Parseval's theorem, for a Hann window.
        heard = self.noisy.square().mean(-1, keepdim=True) * (self.framing.window**2 * 3 / 16)
        speaking = energy > torch.maximum(_FAINTEST_SPEECH * nearby, _FLOOR * heard)
        return functional.binary_cross_entropy_with_logits(self.estimate.speech, speaking.float())

    def treble(self) -> Tensor | None:
        if self.estimate.treble is None:
            return None
        bands = TrebleBands(self.framing)
        spectra = (analyse_wide(self._batch[x], self.framing) for x in ("noisy_wide", "clean_wide"))
        noisy, clean = (band_power(band_values(x, bands.low + bands.high, bands)) for x in spectra)
        return treble_error(self.estimate.treble, noisy, clean)

    def complex(self) -> Tensor:
        return 2 * (self.output.parts - self.target.parts).square().mean()

    def consistency(self) -> Tensor:
        return 2 * (self.output.parts - self.resynthesised.parts).square().mean()

    def phase(self) -> Tensor:
        error = self.output.phase - self.target.phase
        errors = (error, error.diff(dim=-1), error.diff(dim=-2))
        wrapped = [x - torch.round(x / math.tau) * math.tau for x in errors]
        return torch.stack([x.abs().mean() for x in wrapped]).sum()

    def waveform(self) -> Tensor:
        return (self.estimate.samples - self.clean).abs().mean()

    def si_snr(self) -> Tensor:
        return -si_snr_bels(self.estimate.samples, self.clean, self.weights.zero_mean).mean()

    def snr(self) -> Tensor:
        """Error over the noisy input's energy, in bels. Unlike SI-SNR, it suits a silent target."""
        error = (self.estimate.samples - self.clean).square().sum(-1)
        return torch.log10(error / (self.noisy.square().sum(-1) + _EPSILON) + SNR_CEILING).mean()

    def perceptual(self) -> Tensor:
        return disturbance(self.estimate.samples, self.clean, self.noisy).mean()
