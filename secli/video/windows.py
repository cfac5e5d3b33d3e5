"""The back end of the audio-visual models: overlapping windows, in constant memory."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, repeat, tee
from pathlib import Path

import numpy as np
import torch

from secli.audio.framing import Framing
from secli.console import say
from secli.enhance.network import Spectra
from secli.errors import SecliError
from secli.models.av_tasnet import AvTasNet
from secli.video import PICTURE_RATE
from secli.video.mouths import Mouths, bridge, no_face

# In pictures. The last window takes up to _SPARE more, so that it is never a short one.
_WINDOW, _OVERLAP, _SPARE = 75, 25, 35
_FRAMES_PER_PICTURE = 2
_SHARED_FRAMES = _OVERLAP * _FRAMES_PER_PICTURE + 1
_FADE_IN = np.linspace(0, 1, _SHARED_FRAMES, dtype=np.float32)[:, None]
# A still mouth tells the model that the talker is silent. So between these distances from the
# nearest mouth, in pictures, its output gives way to the sound as it was.
_BRIDGED, _UNTOUCHED = 13, 18


class Sight:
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
class WindowedNetwork:
    """Without a `sight`, only the audio-only control can start."""

    model: AvTasNet
    fingerprint: str
    sight: Sight | None = None
    lookahead_frames: None = None
    treble: None = None

    @property
    def framing(self) -> Framing:
        return self.model.framing

    @property
    def needs_video(self) -> bool:
        return self.model.lips is not None

    def start(self) -> _Windows:
        if self.needs_video and self.sight is None:
            raise SecliError("this model needs a video of the talker; use `secli enhance`")
        return _Windows(self.model, self.sight)


class _Windows:
    def __init__(self, model: AvTasNet, sight: Sight | None) -> None:
        self._model, self._sight = model, sight
        self._channel = sight.unclaimed.pop() if sight else 0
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
        if self._sight:
            seconds = self._untouched_frames / _FRAMES_PER_PICTURE / PICTURE_RATE
            self._sight.end(self._channel, seconds)
        return enhanced

    def _enhance(self, noisy: Spectra, done: int) -> Spectra:
        """A window of n pictures has 2n + 1 frames; the next one starts after `done` of them."""
        enhanced = self._watched(self._sight, noisy, done) if self._sight else self._run(noisy)
        if len(self._fading):
            shared = enhanced[:_SHARED_FRAMES]
            shared[:] = self._fading + _FADE_IN * (shared - self._fading)
        return enhanced

    def _watched(self, sight: Sight, noisy: Spectra, done: int) -> Spectra:
        pictures = len(noisy) // _FRAMES_PER_PICTURE
        self._mouths += sight.read(self._channel, pictures - len(self._mouths))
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
