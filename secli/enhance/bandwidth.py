"""Running a model that hears 0 to 8 kHz on spectra with fewer bins, or more."""

import numpy as np

from secli.enhance.network import Spectra, Stream

# Shares of the model's band. Training audio rolls off near the top, so gains there mean little.
_GUIDE_FROM, _TRUSTED_TO = 0.5, 0.95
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
        self._stream, self._model_bins = stream, model_bins
        self._guide = slice(int(_GUIDE_FROM * model_bins), int(_TRUSTED_TO * model_bins))
        self._waiting = np.zeros((0, bins), np.complex64)

    def push(self, spectra: Spectra) -> Spectra:
        self._waiting = np.concatenate((self._waiting, spectra)) if len(self._waiting) else spectra
        return self._widen(self._stream.push(np.ascontiguousarray(spectra[:, : self._model_bins])))

    def finish(self) -> Spectra:
        return self._widen(self._stream.finish())

    def _widen(self, enhanced: Spectra) -> Spectra:
        noisy, self._waiting = self._waiting[: len(enhanced)], self._waiting[len(enhanced) :]
        heard, kept = noisy[:, self._guide], enhanced[:, self._guide]
        before, after = np.vecdot(heard, heard).real, np.vecdot(kept, kept).real
        gain = np.sqrt(after / (np.maximum(before, after) + 1e-30))
        wide: Spectra = (noisy.view(np.float32) * gain[:, None]).view(np.complex64)
        wide[:, : self._guide.stop] = enhanced[:, : self._guide.stop]
        return wide


def fit_stream(stream: Stream, model_bins: int, bins: int) -> Stream:
    if bins == model_bins:
        return stream
    return (WideStream if bins > model_bins else NarrowStream)(stream, model_bins, bins)
