"""The back end of the audio-visual models: overlapping windows, in constant memory."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat, tee
from pathlib import Path

import numpy as np
import torch

from secli.audio.framing import Samples
from secli.backends.clip_timing import time_clips, time_mouths
from secli.backends.network import AudioVisualNetwork, Spectra, TorchNetwork
from secli.console import say
from secli.errors import SecliError
from secli.manifest import Record
from secli.models.architectures.av_tasnet import AvTasNet
from secli.video import PICTURE_RATE, SAMPLES_PER_PICTURE
from secli.video.mouths import Mouths, bridge, find_mouths, no_face

# In pictures. The last window takes up to _SPARE more, so that it is never a short one.
_WINDOW, _OVERLAP, _SPARE = 75, 25, 35
_FRAMES_PER_PICTURE, _CHECKED_PICTURES = 2, 7
_SHARED_FRAMES = _OVERLAP * _FRAMES_PER_PICTURE + 1
_FADE_IN = np.linspace(0, 1, _SHARED_FRAMES, dtype=np.float32)[:, None]
# A still mouth tells the model that the talker is silent. So between these distances from the
# nearest mouth, in pictures, its output gives way to the sound as it was.
_BRIDGED, _UNTOUCHED = 13, 18


class SharedMouths:
    """One video's mouths. They are found once, for all the channels, which may run in threads."""

    def __init__(self, video: Path, mouths: Iterable[Mouths | None], channels: int) -> None:
        self._video, self._lock = video, threading.Lock()
        self._readers = tee(chain(mouths, repeat(None)), channels)
        self.unclaimed = list(range(channels))
        self._saw_a_face = False

    def read(self, channel: int, count: int) -> list[Mouths | None]:
        with self._lock:
            mouths = list(islice(self._readers[channel], count))
            self._saw_a_face |= any(mouth is not None for mouth in mouths)
        return mouths

    def end(self, channel: int, untouched_seconds: float) -> None:
        if not self._saw_a_face:
            raise no_face(self._video)
        if channel == 0 and untouched_seconds >= 0.1:
            say(f"{self._video}: {untouched_seconds:.1f} s without a face are left as they were")


@dataclass(frozen=True)
class WindowedNetwork(TorchNetwork[AvTasNet], AudioVisualNetwork):
    """Without `mouths`, only the audio-only control can start."""

    mouths: SharedMouths | None = None
    lookahead_frames = None

    @property
    def needs_pictures(self) -> bool:
        return self.model.lips is not None

    def start(self) -> _Windows:
        if self.needs_pictures and self.mouths is None:
            raise SecliError("this model needs a video of the talker; use `secli enhance`")
        return _Windows(self.model, self.mouths)

    def watching(self, video: Path, rate: int, channels: int) -> WindowedNetwork:
        # At some sample rates, a picture's two frames last up to 1% more or less than 40 ms.
        mouths = find_mouths(video, rate / self.framing.at_rate(rate).window)
        return replace(self, mouths=SharedMouths(video, mouths, channels))

    def time_clips(self, seconds: float, video: Path | None = None) -> Record:
        finding = time_mouths(video) if video and self.needs_pictures else {}
        return time_clips(self.model, seconds) | finding

    @torch.no_grad()
    def tried_as_onnx(self) -> tuple[bytes, Samples, Samples]:
        from onnxruntime import InferenceSession

        from secli.export.av_onnx import av_to_onnx

        content = av_to_onnx(self.model)
        inputs = self.model.made_up_inputs(_CHECKED_PICTURES * SAMPLES_PER_PICTURE)
        (actual,) = InferenceSession(content).run(None, {k: x.numpy() for k, x in inputs.items()})
        return content, actual, self.model(**inputs).samples.numpy()


class _Windows:
    def __init__(self, model: AvTasNet, shared: SharedMouths | None) -> None:
        self._model, self._shared = model, shared
        self._channel = shared.unclaimed.pop() if shared else 0
        self._noisy = self._fading = np.zeros((0, model.framing.bins), np.complex64)
        self._mouths: list[Mouths | None] = []
        self._untouched_frames = 0

    def push(self, spectra: Spectra) -> Spectra:
        self._noisy, ready = np.concatenate([self._noisy, spectra]), [spectra[:0]]
        while len(self._noisy) > (_WINDOW + _SPARE) * _FRAMES_PER_PICTURE:
            done = (_WINDOW - _OVERLAP) * _FRAMES_PER_PICTURE
            enhanced = self._enhance(self._noisy[: done + _SHARED_FRAMES], done)
            ready.append(enhanced[:done])
            self._noisy, self._fading = self._noisy[done:], enhanced[done:]
            del self._mouths[: _WINDOW - _OVERLAP]
        return np.concatenate(ready)

    def finish(self) -> Spectra:
        if len(self._noisy) < _FRAMES_PER_PICTURE:
            return self._noisy
        enhanced = self._enhance(self._noisy, len(self._noisy))
        if self._shared:
            seconds = self._untouched_frames / _FRAMES_PER_PICTURE / PICTURE_RATE
            self._shared.end(self._channel, seconds)
        return enhanced

    def _enhance(self, noisy: Spectra, done: int) -> Spectra:
        """A window of n pictures has 2n + 1 frames; the next one starts after `done` of them."""
        enhanced = self._watched(self._shared, noisy, done) if self._shared else self._run(noisy)
        if len(self._fading):
            shared = enhanced[:_SHARED_FRAMES]
            shared[:] = self._fading + _FADE_IN * (shared - self._fading)
        return enhanced

    def _watched(self, shared: SharedMouths, noisy: Spectra, done: int) -> Spectra:
        pictures = len(noisy) // _FRAMES_PER_PICTURE
        self._mouths += shared.read(self._channel, pictures - len(self._mouths))
        bridged = bridge(self._mouths)
        if bridged is None:
            self._untouched_frames += done
            return noisy.copy()
        mouths, distances = bridged
        distances = np.append(distances.repeat(_FRAMES_PER_PICTURE), distances[-1])[: len(noisy)]
        self._untouched_frames += int((distances[:done] >= _UNTOUCHED).sum())
        trust = np.interp(distances, (_BRIDGED, _UNTOUCHED), (1, 0)).astype(np.float32)[:, None]
        blended: Spectra = noisy + trust * (self._run(noisy, mouths) - noisy)
        return blended

    @torch.inference_mode()
    def _run(self, noisy: Spectra, mouths: Mouths | None = None) -> Spectra:
        seen = None if mouths is None else torch.from_numpy(mouths)[None]
        spectrum = torch.view_as_real(torch.from_numpy(noisy))[None]
        return torch.view_as_complex(self._model.enhance_spectrum(spectrum, seen)[0]).numpy()
