"""Arithmetic on complex values held as a last axis of (real, imaginary)."""

import torch
from torch import Tensor

COMPRESSION = 0.3
"""The power to which features and losses raise magnitudes."""
# Far below the noise of 24-bit audio, so that quiet recordings give the same features.
POWER_FLOOR = 1e-18
SNR_CEILING = 1e-3
"""Losses count an example as solved at this ratio of error to signal."""


def power(spectrum: Tensor, floor: float = 1e-12) -> Tensor:
    """Squared magnitude, without the last axis. The floor keeps gradients finite at zero."""
    return spectrum[..., 0].square() + spectrum[..., 1].square() + floor


def angle(spectrum: Tensor) -> Tensor:
    """Phase in radians, without the last axis. Its gradient fades out near zero."""
    if spectrum.requires_grad:
        trust = 1 - 1e-6 / power(spectrum.detach(), 1e-6)
        spectrum = torch.lerp(spectrum.detach(), spectrum, trust.unsqueeze(-1))
    # The offset gives 0.0 and -0.0, on which FFT libraries disagree, the same phase.
    return torch.atan2(spectrum[..., 1] + 1e-18, spectrum[..., 0] + 1e-12)


def multiply(a: Tensor, b: Tensor) -> Tensor:
    real = a[..., 0] * b[..., 0] - a[..., 1] * b[..., 1]
    imaginary = a[..., 0] * b[..., 1] + a[..., 1] * b[..., 0]
    return torch.stack([real, imaginary], dim=-1)


def raise_magnitude(spectrum: Tensor, exponent: float, floor: float = 1e-12) -> Tensor:
    """|X| ** exponent, with the phase kept."""
    gain = (power(spectrum, floor).log() * ((exponent - 1) / 2)).exp()
    return torch.stack([spectrum[..., 0] * gain, spectrum[..., 1] * gain], dim=-1)


def real_mask(gain: Tensor) -> Tensor:
    """A gain per bin as a complex mask."""
    return torch.nn.functional.pad(gain.unsqueeze(-1), (0, 1))
