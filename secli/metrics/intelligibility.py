"""STOI (Taal and others, 2011) and ESTOI (Jensen and Taal, 2016), on pystoi's filters.

They equal pystoi's scores, but share their envelopes and work in blocks: pystoi's ESTOI takes
gigabytes for a long recording, and adds unseeded noise.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pystoi.utils import resample_oct, thirdoct
from scipy import fft

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE, UnscorableError

type Array = NDArray[np.float64]

_RATE, _FRAME, _HOP, _FFT = 10_000, 256, 128, 512
_WINDOW = np.hanning(_FRAME + 2)[1:-1]
_BANDS = thirdoct(_RATE, _FFT, 15, 150)[0].T
_SEGMENT_FRAMES = 30
_SILENT_POWER = 1e-4
_MOST_EXCESS = 1 + 10 ** (15 / 20)
_AT_ONCE = 256
_EPSILON = float(np.finfo(np.float64).eps)


def band_envelopes(clean: Samples, estimate: Samples) -> Array:
    """(clean and estimate, frames, third octaves), without the frames where `clean` is silent."""
    too_short = UnscorableError("less than 0.4 s of speech")
    signals = np.stack([resample_oct(x, _RATE, SCORING_RATE) for x in (clean, estimate)])
    if signals.shape[1] <= _FRAME:
        raise too_short
    frames = sliding_window_view(signals[:, :-1], _FRAME, axis=1)[:, ::_HOP]
    powers = np.einsum("fn,fn,n->f", frames[0], frames[0], _WINDOW**2)
    kept = np.flatnonzero(powers > _SILENT_POWER * powers.max())
    if len(kept) <= _SEGMENT_FRAMES:
        raise too_short
    blocks = []
    for first in range(0, len(kept) - 1, _AT_ONCE):
        # The kept frames are overlap-added and cut again, so each takes in its neighbours' halves.
        own = frames[:, kept[max(first - 1, 0) : first + _AT_ONCE + 1]] * _WINDOW
        joined = own[:, :-1].copy()
        joined[..., _HOP:] += own[:, 1:, :_HOP]
        joined[:, 1:, :_HOP] += own[:, :-2, _HOP:]
        spectra = fft.rfft(joined[:, min(first, 1) :] * _WINDOW, _FFT)
        blocks.append(np.sqrt((spectra.real**2 + spectra.imag**2) @ _BANDS))
    return np.concatenate(blocks, axis=1)


def stoi(envelopes: Array) -> float:
    def correlation(clean: Array, estimate: Array) -> Array:
        levelled = estimate * _norm(clean, -1) / _norm(estimate, -1)
        clipped = np.minimum(levelled, clean * _MOST_EXCESS)
        return np.asarray(np.vecdot(_standard(clean, -1), _standard(clipped, -1)))

    return _mean_over_segments(correlation, envelopes)


def extended_stoi(envelopes: Array) -> float:
    def correlation(*signals: Array) -> Array:
        clean, estimate = (_standard(_standard(x, -1), -2) for x in signals)
        return np.asarray((clean * estimate).sum(axis=-2))

    return _mean_over_segments(correlation, envelopes)


def _mean_over_segments(measure: Callable[[Array, Array], Array], envelopes: Array) -> float:
    """`measure` takes the clean and the estimated (segments, bands, frames)."""
    segments = sliding_window_view(envelopes, _SEGMENT_FRAMES, axis=1)
    blocks = (segments[:, n : n + _AT_ONCE].copy() for n in range(0, segments.shape[1], _AT_ONCE))
    return float(np.concatenate([measure(*block).mean(axis=1) for block in blocks]).mean())


def _norm(x: Array, axis: int) -> Array:
    return np.asarray(np.sqrt(np.square(x).sum(axis, keepdims=True)) + _EPSILON)


def _standard(x: Array, axis: int) -> Array:
    centred: Array = x - x.mean(axis, keepdims=True)
    return centred / _norm(centred, axis)
