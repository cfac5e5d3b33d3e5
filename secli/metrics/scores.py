"""Every score of one estimate. What several share is computed once."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np

from secli.audio.framing import Samples
from secli.metrics import UnscorableError, composite, intelligibility
from secli.metrics.lost import lost_share
from secli.metrics.quality import perceptual_quality

_FAINTEST = 1e-10
"""Keeps SI-SNR within ±100 dB, since JSON has no infinity."""


def require_sound(samples: Samples, name: str) -> None:
    if not np.isfinite(samples).all():
        raise UnscorableError(f"the {name} has samples that are not finite")
    if not len(samples) or samples.min() == samples.max():
        raise UnscorableError(f"the {name} is {'silent' if len(samples) else 'empty'}")


class Scores:
    """Of two aligned signals. Each property is the metric of its name, or `UnscorableError`."""

    def __init__(self, clean: Samples, estimate: Samples) -> None:
        require_sound(clean, "clean recording")
        require_sound(estimate, "estimate")
        self._signals = clean, estimate

    @cached_property
    def pesq(self) -> float:
        return perceptual_quality(*self._signals, "wb")

    @property
    def pesq_nb(self) -> float:
        return perceptual_quality(*self._signals, "nb")

    @property
    def stoi(self) -> float:
        return intelligibility.stoi(self._envelopes)

    @property
    def estoi(self) -> float:
        return intelligibility.extended_stoi(self._envelopes)

    @cached_property
    def si_snr(self) -> float:
        clean, estimate = (x - x.mean(dtype=np.float64) for x in self._signals)
        explained = (clean @ estimate) ** 2 / (clean @ clean) / (estimate @ estimate)
        return float(10 * np.log10(max(explained, _FAINTEST) / max(1 - explained, _FAINTEST)))

    @cached_property
    def seg_snr(self) -> float:
        return composite.segmental_snr(*self._signals)

    @property
    def lost(self) -> float:
        return lost_share(*self._signals)

    @property
    def csig(self) -> float:
        return _opinion(3.093 + 0.603 * self.pesq - 1.029 * self._llr - 0.009 * self._wss)

    @property
    def cbak(self) -> float:
        return _opinion(1.634 + 0.478 * self.pesq - 0.007 * self._wss + 0.063 * self.seg_snr)

    @property
    def covl(self) -> float:
        return _opinion(1.594 + 0.805 * self.pesq - 0.512 * self._llr - 0.007 * self._wss)

    @cached_property
    def _envelopes(self) -> intelligibility.Array:
        return intelligibility.band_envelopes(*self._signals)

    @cached_property
    def _llr(self) -> float:
        return composite.log_likelihood_ratio(*self._signals)

    @cached_property
    def _wss(self) -> float:
        return composite.weighted_spectral_slope(*self._signals)


def those_scorable(clean: Samples, estimate: Samples, metrics: Iterable[str]) -> dict[str, float]:
    found = {}
    for metric in metrics:
        with suppress(UnscorableError):
            found[metric] = getattr(Scores(clean, estimate), metric)
    return found


def _opinion(score: float) -> float:
    return min(max(score, 1.0), 5.0)
