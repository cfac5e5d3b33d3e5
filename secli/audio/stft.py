"""The short-time Fourier transform of `Framing`, for one channel that arrives in pieces.

At any rate, spectra have the magnitudes that the same sound would have at the model's rate.
"""

from functools import lru_cache

import numpy as np
from numpy.fft import irfft, rfft
from numpy.typing import NDArray

from secli.audio.framing import Framing, Samples

Spectra = NDArray[np.complex64]
"""(frames, bins), of one channel."""


@lru_cache(maxsize=32)
def _windows(model: Framing, rate: int) -> tuple[Samples, Samples]:
    """The analysis and synthesis windows at `rate`, with the scaling folded in."""
    framing = model.at_rate(rate)
    analysis = framing.analysis_window() * model.window
    return analysis, framing.synthesis_window() * (framing.window / model.window)


class Analyser:
    def __init__(self, model: Framing, rate: int) -> None:
        self._window, _ = _windows(model, rate)
        self._hop = model.at_rate(rate).hop
        self._history = np.zeros(len(self._window) - self._hop, np.float32)

    def push(self, samples: Samples) -> Spectra:
        """One frame for each hop of `samples`, which holds a whole number of them."""
        joined = np.concatenate((self._history, samples))
        self._history = joined[len(samples) :]
        shape = (len(samples) // self._hop, len(self._window))
        frames = np.ndarray(shape, np.float32, joined, strides=(4 * self._hop, 4))
        # Without a norm, NumPy works in double precision and takes six times as long.
        return rfft(frames * self._window, norm="forward")  # type: ignore[return-value]


class Synthesiser:
    def __init__(self, model: Framing, rate: int) -> None:
        _, self._window = _windows(model, rate)
        self._hop = model.at_rate(rate).hop
        self._lags = len(self._window) // self._hop - 1
        self._unfinished = np.zeros((self._lags, self._hop), np.float32)
        self._before_start = self._lags

    def push(self, spectra: Spectra) -> Samples:
        """The samples that these frames complete, counted from the start of the recording."""
        count, hop = len(spectra), self._hop
        frames = irfft(spectra, len(self._window))
        frames *= self._window
        hops = np.zeros((count + self._lags, hop), np.float32)
        hops[: self._lags] = self._unfinished
        for lag in range(self._lags, -1, -1):  # oldest frame first, however the input is split
            overlapped = hops[lag : lag + count]
            overlapped += frames[:, lag * hop : (lag + 1) * hop]
        self._unfinished = hops[count:]
        skipped = min(self._before_start, count)
        self._before_start -= skipped
        return hops[skipped:count].ravel()
