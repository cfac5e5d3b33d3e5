"""The terms of every preset's loss. Spectra are compared after compression to |X| ** 0.3."""

import math
from functools import cached_property

import torch
from torch import Tensor, nn

from secli.audio.framing import Framing
from secli.layers.spectra import power
from secli.layers.stft import analyse
from secli.models.denoiser import Estimate
from secli.training.batches import Batch
from secli.training.config import LossWeights
from secli.training.perceptual import disturbance

COMPRESSION = 0.3
_EPSILON = 1e-8
# An example counts as solved at this ratio of error to signal.
_SNR_CEILING = 1e-3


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
    """An estimate against its target. Each method is the term of that name in `LossWeights`."""

    def __init__(
        self, model: nn.Module, estimate: Estimate, batch: Batch, weights: LossWeights
    ) -> None:
        self.estimate = estimate._replace(samples=estimate.samples.float())
        self.clean, self.noisy, self.weights = batch["clean"], batch["noisy"], weights
        # A model that works on the waveform has no framing of its own.
        self.framing: Framing = getattr(model, "framing", None) or Framing()

    def terms(self) -> dict[str, Tensor]:
        """The weighted terms, but for `metric`, which needs the discriminator."""
        weights = self.weights.used().items()
        return {name: x * getattr(self, name)() for name, x in weights if name != "metric"}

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
        return torch.log10(error / (self.noisy.square().sum(-1) + _EPSILON) + _SNR_CEILING).mean()

    def perceptual(self) -> Tensor:
        return disturbance(self.estimate.samples, self.clean, self.noisy).mean()
