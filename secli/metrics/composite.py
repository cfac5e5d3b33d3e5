"""The frame-wise measures behind CSIG, CBAK and COVL (Hu and Loizou, 2008).

Samples span ±1 throughout. Some scripts divide them by 32768 before WSS, and so score higher.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE, UnscorableError

type Array = NDArray[np.float64]

_FRAME, _HOP, _FFT = 480, 120, 1024
_ORDER, _BANDS = 16, 25
_FRAMES_AT_ONCE = 512
_EPSILON = float(np.finfo(np.float64).eps)
_WINDOW = np.hanning(_FRAME + 2)[1:-1]


def segmental_snr(clean: Samples, estimate: Samples) -> float:
    return float(_per_frame(_frame_snr, clean, estimate).mean())


def log_likelihood_ratio(clean: Samples, estimate: Samples) -> float:
    return _trimmed_mean(_per_frame(_frame_llr, clean, estimate))


def weighted_spectral_slope(clean: Samples, estimate: Samples) -> float:
    return _trimmed_mean(_per_frame(_frame_wss, clean, estimate))


def _per_frame(measure: Callable[[Array], Array], clean: Samples, estimate: Samples) -> Array:
    """`measure` maps windowed (clean and estimate, frames, samples) to a value for each frame."""
    count = (len(clean) - _FRAME) // _HOP
    if count < 1:
        raise UnscorableError("shorter than 40 ms")
    frames = sliding_window_view(np.stack([clean, estimate]), _FRAME, axis=1)[:, ::_HOP][:, :count]
    starts = range(0, count, _FRAMES_AT_ONCE)
    return np.concatenate([measure(frames[:, n : n + _FRAMES_AT_ONCE] * _WINDOW) for n in starts])


def _trimmed_mean(values: Array) -> float:
    return float(np.sort(values)[: round(0.95 * len(values))].mean())


def _frame_snr(frames: Array) -> Array:
    clean, error = frames[0], frames[0] - frames[1]
    ratio = np.vecdot(clean, clean) / (np.vecdot(error, error) + _EPSILON)
    return np.asarray(10 * np.log10(ratio + _EPSILON)).clip(-10, 35)


def _frame_llr(frames: Array) -> Array:
    lags = np.stack(
        [np.vecdot(frames[..., lag:], frames[..., : _FRAME - lag]) for lag in range(_ORDER + 1)]
    )
    # Digital silence has no spectral shape: count it as flat, and keep the recursion stable.
    lags[0] = lags[0] * (1 + 1e-13) + 1e-30
    filters = _prediction_filters(lags)
    residuals = lags[0, 0] * np.square(filters).sum(axis=0)
    for lag in range(1, _ORDER + 1):
        residuals += 2 * lags[lag, 0] * (filters[lag:] * filters[:-lag]).sum(axis=0)
    return np.asarray(np.log(residuals[1] / residuals[0]))


def _prediction_filters(lags: Array) -> Array:
    """Levinson's recursion along the first axis, for every frame at once."""
    filters, error = np.zeros_like(lags), lags[0].copy()
    filters[0] = 1
    for order in range(1, len(lags)):
        reflection = -(filters[:order] * lags[order:0:-1]).sum(axis=0) / error
        filters[1 : order + 1] += reflection * filters[order - 1 :: -1]
        error *= 1 - reflection**2
    return filters


@cache
def _critical_bands() -> NDArray[np.float32]:
    bins, bins_per_hertz = np.arange(_FFT // 2), _FFT / SCORING_RATE
    centre, filters = 50.0, []
    for _ in range(_BANDS):
        width = max(70, 0.537025 * centre**0.79)
        distance = (bins - np.floor(centre * bins_per_hertz)) / (width * bins_per_hertz)
        gains = 70 / width * np.exp(-11 * distance**2)
        filters.append(gains * (gains > np.exp(-30 / 4.606)))
        centre += width
    matrix = np.array(filters, np.float32).T
    return matrix[: np.flatnonzero(matrix.any(axis=1))[-1] + 1]


def _frame_wss(frames: Array) -> Array:
    bands = _critical_bands()
    spectra = fft.rfft(frames.astype(np.float32), _FFT)[..., : len(bands)]
    energies = 10 * np.log10(((spectra.real**2 + spectra.imag**2) @ bands).clip(min=1e-10))
    slopes, below = np.diff(energies), energies[..., :-1]
    # On a fall, the peak is where the fall began; on a rise, the last band that still rises.
    band, rising = np.arange(_BANDS - 1), slopes > 0
    fall_began = np.maximum.accumulate(np.where(rising, band + 1, 0), axis=-1)
    rise_ends = np.minimum.accumulate(np.where(rising, _BANDS - 1, band)[..., ::-1], axis=-1)
    peaks = np.take_along_axis(energies, np.where(rising, rise_ends[..., ::-1] - 1, fall_began), -1)
    highest = energies.max(axis=-1, keepdims=True)
    weights = (20 / (20 + highest - below) / (1 + peaks - below)).mean(axis=0)
    return np.asarray(np.average((slopes[0] - slopes[1]) ** 2, axis=-1, weights=weights))
