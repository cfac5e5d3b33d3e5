"""The short-time Fourier transform of `Framing`, differentiable. Spectra end in (bins, 2)."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from secli.audio.framing import Framing
from secli.audio.treble_bands import WIDE_RATE


@cache
def _windows(framing: Framing, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    """Kept on the device, since a recorded step cannot copy from the host."""
    windows = framing.analysis_window(), framing.synthesis_window()
    with torch.inference_mode(False):
        return [torch.from_numpy(window).to(device, dtype) for window in windows]


def analyse(samples: Tensor, framing: Framing) -> Tensor:
    """(batch, samples) to (batch, time, bins, 2)."""
    tail = framing.frame_count(samples.shape[-1]) * framing.hop - samples.shape[-1]
    padded = functional.pad(samples, (framing.overlap, tail))
    window = _windows(framing, samples.device, samples.dtype)[0]
    frames = padded.unfold(-1, framing.window, framing.hop) * window
    return torch.view_as_real(torch.fft.rfft(frames))


def analyse_wide(samples: Tensor, framing: Framing) -> Tensor:
    """Of audio at 48 kHz. The lowest bins are what `analyse` gives at the model's rate."""
    wide = framing.at_rate(WIDE_RATE)
    return analyse(samples * (framing.window / wide.window), wide)


def synthesise(spectrum: Tensor, framing: Framing, length: int) -> Tensor:
    """The inverse of `analyse`, for audio of `length` samples."""
    window = _windows(framing, spectrum.device, spectrum.dtype)[1]
    frames = torch.fft.irfft(torch.view_as_complex(spectrum.contiguous()), framing.window) * window
    parts = frames.split(framing.hop, dim=-1)
    count = frames.shape[1] - len(parts) + 1
    hops = sum(part[:, lag : lag + count] for lag, part in enumerate(reversed(parts)))
    return torch.as_tensor(hops).flatten(1)[:, :length]
