"""The short-time Fourier transform of `Framing`, for one channel that arrives in pieces.

At any rate, spectra have the magnitudes that the same sound would have at the model's rate.
"""

from functools import lru_cache, reduce

import numpy as np
from numpy.fft import irfft, rfft
from numpy.typing import NDArray

from secli.audio.framing import Framing, Samples

Spectra = NDArray[np.complex64]
"""(frames, bins), of one channel."""


@lru_cache(maxsize=32)
def _windows(model: Framing, rate: int) -> tuple[Samples, Samples]:
    """The analysis and synthesis windows at `rate`, as rows, with the scaling folded in."""
    framing = model.at_rate(rate)
    analysis = framing.analysis_window()[None] * model.window
    return analysis, framing.synthesis_window()[None] * (framing.window / model.window)


class Analyser:
    def __init__(self, model: Framing, rate: int) -> None:
        self._window, _ = _windows(model, rate)
        framing = model.at_rate(rate)
        self._hop, self._overlap, self._bins = framing.hop, framing.overlap, framing.bins
        self._prepare(np.zeros(self._overlap, np.float32), 0)

    def push(self, samples: Samples) -> Spectra:
        """One frame for each hop of `samples`, which holds a whole number of them."""
        if len(samples) != len(self._fresh):
            self._prepare(self._newest, len(samples) // self._hop)
        self._oldest[:] = self._newest
        self._fresh[:] = samples
        spectra = np.empty((len(self._frames), self._bins), np.complex64)
        # Without a norm, NumPy works in double precision and takes six times as long.
        rfft(self._frames * self._window, norm="forward", out=spectra)
        return spectra

    def _prepare(self, history: Samples, count: int) -> None:
        """Views of one buffer, which serve for as long as the pieces keep their size."""
        buffer = np.concatenate((np.empty(count * self._hop, np.float32), history))
        self._oldest, self._fresh = buffer[: self._overlap], buffer[self._overlap :]
        self._newest = buffer[count * self._hop :]
        shape, strides = (count, self._window.size), (4 * self._hop, 4)
        self._frames: Samples = np.ndarray(shape, np.float32, buffer, strides=strides)


class Synthesiser:
    def __init__(self, model: Framing, rate: int) -> None:
        _, self._window = _windows(model, rate)
        self._hop = model.at_rate(rate).hop
        self._lags = self._before_start = self._window.size // self._hop - 1
        self._prepare(np.zeros((self._lags, self._window.size), np.float32), 0)

    def push(self, spectra: Spectra) -> Samples:
        """The samples that these frames complete, counted from the start of the recording."""
        if len(spectra) != len(self._fresh):
            self._prepare(self._newest, len(spectra))
        self._oldest[:] = self._newest
        irfft(spectra, self._window.size, out=self._fresh)
        self._fresh *= self._window
        hops = reduce(np.add, self._overlapping) if self._lags else self._fresh.copy()
        if self._before_start:
            hops = hops[self._before_start :]
            self._before_start -= len(spectra) - len(hops)
        return hops.ravel()

    def _prepare(self, history: Samples, count: int) -> None:
        lags, hop = self._lags, self._hop
        frames = np.concatenate((np.empty((count, self._window.size), np.float32), history))
        self._oldest, self._fresh, self._newest = frames[:lags], frames[lags:], frames[count:]
        self._overlapping = [
            frames[lags - lag : lags - lag + count, lag * hop : (lag + 1) * hop]
            for lag in range(lags + 1)
        ]
