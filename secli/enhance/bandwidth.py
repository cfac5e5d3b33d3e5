"""Running a model that hears 0 to 8 kHz on spectra with fewer bins, or more."""

from collections import deque

import numpy as np

from secli.audio.treble_bands import TRUSTED_SHARE, TrebleBands
from secli.backends.network import Network, Spectra, Stream, Treble

_GUIDE_FROM_SHARE = 0.5
_IMAGE_GAIN = 0.1


class NarrowStream:
    """The model hears a faint mirror image of the recording in the bins that it lacks.

    Models clean that better than an empty band, which is rare in training. It is not written out.
    """

    def __init__(self, stream: Stream, model_bins: int, bins: int) -> None:
        self._stream, self._bins = stream, bins
        self._mirrored = np.pad(np.arange(bins), (0, model_bins - bins), "reflect")[bins:]

    def push(self, spectra: Spectra) -> Spectra:
        image = _IMAGE_GAIN * spectra[:, self._mirrored].conj()
        return self._stream.push(np.concatenate((spectra, image), axis=1))[:, : self._bins]

    def finish(self) -> Spectra:
        return self._stream.finish()[:, : self._bins]


class WideStream:
    """The bins above the model's take the gain that it gave its top bands in the same frame."""

    def __init__(self, stream: Stream, model_bins: int, bins: int) -> None:
        self._stream, self._model_bins, self._bins = stream, model_bins, bins
        self._waiting = deque[Spectra]()

    def push(self, spectra: Spectra) -> Spectra:
        self._waiting.append(spectra)
        return self._widen(self._stream.push(np.ascontiguousarray(spectra[:, : self._model_bins])))

    def finish(self) -> Spectra:
        return self._widen(self._stream.finish())

    def _widen(self, enhanced: Spectra) -> Spectra:
        wide, done = np.empty((len(enhanced), self._bins), np.complex64), 0
        while done < len(enhanced):
            noisy = self._waiting.popleft()
            rows = slice(done, done := min(done + len(noisy), len(enhanced)))
            if len(rest := noisy[done - rows.start :]):
                self._waiting.appendleft(rest)
            self._fill(wide[rows], noisy[: done - rows.start], enhanced[rows])
        return wide

    def _fill(self, wide: Spectra, noisy: Spectra, enhanced: Spectra) -> None:
        top = int(TRUSTED_SHARE * self._model_bins)
        heard, kept = (
            x[:, int(_GUIDE_FROM_SHARE * self._model_bins) : top] for x in (noisy, enhanced)
        )
        before, after = np.vecdot(heard, heard).real, np.vecdot(kept, kept).real
        gain = np.sqrt(after / (np.maximum(before, after) + 1e-30))
        np.multiply(noisy.view(np.float32), gain[:, None], out=wide.view(np.float32))
        wide[:, :top] = enhanced[:, :top]


class TrebleStream(WideStream):
    """The model has gains of its own for the treble. Above 24 kHz, the highest band's go on."""

    def __init__(self, stream: Stream, bands: TrebleBands, bins: int, treble: Treble) -> None:
        super().__init__(stream, bands.framing.bins, bins)
        self._gains, (self._heard_bins, self._low_bins) = treble(), bands.input_bins
        band_of_bin = (np.arange(bins - self._low_bins) // bands.size).clip(max=bands.high - 1)
        self._values_in_band = 2 * np.bincount(band_of_bin, minlength=bands.high)

    def _fill(self, wide: Spectra, noisy: Spectra, enhanced: Spectra) -> None:
        heard, low = self._heard_bins, self._low_bins
        both = np.zeros((len(noisy), heard + low), np.complex64)
        both[:, : min(heard, self._bins)] = noisy[:, :heard]
        both[:, heard:] = wide[:, :low] = enhanced[:, :low]
        gains = self._gains(both.view(np.float32)).repeat(self._values_in_band, axis=1)
        np.multiply(noisy[:, low:].view(np.float32), gains, out=wide[:, low:].view(np.float32))


def fit_stream(network: Network, bins: int) -> Stream:
    stream, model_bins = network.start(), network.framing.bins
    if bins == model_bins:
        return stream
    if bins > model_bins and network.treble:
        return TrebleStream(stream, TrebleBands(network.framing), bins, network.treble)
    return (WideStream if bins > model_bins else NarrowStream)(stream, model_bins, bins)
