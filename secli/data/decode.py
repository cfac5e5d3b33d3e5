"""Whole recordings as one channel at a chosen rate, for training and scoring."""

from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from secli.audio.framing import Samples
from secli.audio.segments import Segment, open_segment
from secli.data import CORPUS_RATE

# Channels that have nothing in common correlate less than this.
_OPPOSED = -0.1


def decode_mono(path: Path, rate: int = CORPUS_RATE) -> Samples:
    return resampled(*read_mono(path), rate)


def read_mono(
    path: Path,
    guide: Path | None = None,
    segment: Segment | None = None,
    guide_segment: Segment | None = None,
) -> tuple[Samples, int]:
    """The channels' mean and their rate. A channel of opposite polarity is turned over first.

    Noise can hide the speech's polarity, so a pair takes it from its clean recording, the `guide`.
    """
    channels, rate = _read_channels(path, segment)
    if channels.shape[1] == 1:
        return channels[:, 0], rate
    clean = channels if guide is None else _read_channels(guide, guide_segment or segment)[0]
    signs = _polarities(clean if clean.shape[1] == channels.shape[1] else channels)
    return channels @ (signs / len(signs)), rate


def resampled(samples: Samples, rate: int, new_rate: int) -> Samples:
    return np.asarray(resample_poly(samples, new_rate, rate), np.float32)


def _read_channels(path: Path, segment: Segment | None) -> tuple[Samples, int]:
    with open_segment(Path(path), segment) as recording:
        empty = np.zeros((0, recording.channels), np.float32)
        return np.concatenate([empty, *recording.blocks()]), recording.rate


def _polarities(channels: Samples) -> Samples:
    with np.errstate(all="ignore"):
        products = channels.T @ channels
        levels = np.sqrt(products.diagonal())
        loudest = levels.argmax()
        signs = np.where(products[loudest] < _OPPOSED * levels * levels[loudest], -1, 1)
    return np.asarray(signs * signs[0], np.float32)
