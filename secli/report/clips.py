"""The start of a recording as a page holds it: sound to play, and a spectrogram."""

import io
from base64 import b64encode
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from matplotlib.image import imsave
from numpy.lib.stride_tricks import sliding_window_view

from secli.audio.framing import Samples
from secli.audio.pcm import Quantiser
from secli.audio.segments import Segment, open_segment
from secli.errors import SecliError

# One scale for every picture, so that they can be compared: dB of a full-scale sine.
QUIETEST_DB, LOUDEST_DB = -100, -20
_HIGHEST_RATE = 48_000
_WINDOW_SECONDS, _HOP_SECONDS, _MOST_COLUMNS = 0.032, 0.006, 900


class Clip(NamedTuple):
    sound: str
    """FLAC, in base 64."""
    picture: str
    """WebP, in base 64."""
    seconds: float
    top_kilohertz: float
    is_cut: bool


class Opening(NamedTuple):
    """The first seconds of a recording, in mono."""

    samples: Samples
    rate: int
    is_cut: bool

    def less(self, other: Opening) -> Opening:
        """What this holds and the other lacks."""
        taken = other.samples
        if other.rate != self.rate:
            from secli.data.decode import resampled

            taken = resampled(taken, other.rate, self.rate)
        return self._replace(samples=self.samples[: len(taken)] - taken[: len(self.samples)])


def read_opening(path: Path, segment: Segment | None, seconds: float) -> Opening:
    blocks, length = [], 0
    with open_segment(path, segment) as recording:
        rate, wanted = recording.rate, round(seconds * recording.rate)
        for block in recording.blocks():
            blocks.append(block.mean(axis=1))
            if (length := length + len(block)) > wanted:
                break
        if not length:
            raise SecliError("the recording is empty")
    return Opening(np.nan_to_num(np.concatenate(blocks)[:wanted]), rate, length > wanted)


def make_clip(opening: Opening) -> Clip:
    samples, rate = _playable(opening.samples.clip(-1, 1), opening.rate)
    sound, picture = io.BytesIO(), io.BytesIO()
    soundfile.write(sound, Quantiser(16).words(samples), rate, "PCM_16", format="FLAC")
    imsave(picture, _spectrogram(samples, rate), QUIETEST_DB, LOUDEST_DB, "magma", "webp")
    encoded = (b64encode(data.getvalue()).decode() for data in (sound, picture))
    return Clip(next(encoded), next(encoded), len(samples) / rate, rate / 2000, opening.is_cut)


def _playable(samples: Samples, rate: int) -> tuple[Samples, int]:
    """FLAC, WebP and browsers each have a highest rate or size."""
    if rate <= _HIGHEST_RATE:
        return samples, rate
    from secli.data.decode import resampled

    return resampled(samples, rate, _HIGHEST_RATE).clip(-1, 1), _HIGHEST_RATE


def _spectrogram(samples: Samples, rate: int) -> Samples:
    """(bins from the top down, frames), in dB."""
    window = np.hanning(round(_WINDOW_SECONDS * rate)).astype(np.float32)
    hop = max(round(_HOP_SECONDS * rate), len(samples) // _MOST_COLUMNS)
    frames = sliding_window_view(np.pad(samples, len(window) // 2), len(window))[::hop]
    amplitudes = np.abs(np.fft.rfft(frames * window)) * (2 / window.sum())
    return np.asarray(20 * np.log10(amplitudes + 1e-9).T[::-1])
