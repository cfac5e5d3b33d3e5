"""A source's room responses: one channel, from just before the direct sound."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy.io import loadmat
from sound import FULL_RATE, Sound, stored
from source_table import Record, Source

_LONGEST_SECONDS = 1.5
_LEAD_SECONDS = 0.001


def build(source: Source, copies: Path, folder: Path) -> Iterator[Record]:
    for number, clip in enumerate(source.clips(copies)):
        yield stored(read_response(clip.path), folder / str(number), "PCM_24") | {
            "kind": "room",
            "source": source.name,
            "place": clip.labels["place"],
        }


def read_response(path: Path) -> Sound:
    response = _first_channel(path)
    size = np.abs(response.samples)
    onset = np.argmax(size >= size.max() / 4) / response.rate
    response = response.part(max(0, float(onset) - _LEAD_SECONDS), _LONGEST_SECONDS)
    fade = np.minimum(1, np.linspace(5, 0, len(response.samples), dtype=np.float32))
    return Sound(response.samples * fade, response.rate)


def _first_channel(path: Path) -> Sound:
    """A mean of spaced microphones would be a comb filter."""
    if path.suffix == ".mat":
        return Sound(loadmat(path)["h_air"].ravel().astype(np.float32), FULL_RATE)
    channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return Sound(channels[:, 0], rate).at(min(rate, FULL_RATE))
