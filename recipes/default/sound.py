"""Measuring, trimming, joining and storing the recipes' recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soundfile
from scipy import fft, ndimage
from source_table import Record

from secli.audio.framing import Samples
from secli.data import CORPUS_RATE
from secli.data.bandwidth import bandwidth_hz
from secli.data.decode import read_mono, resampled

FULL_RATE = 48_000
_FRAME_SECONDS = 0.02
_FLOOR_DB = -70


@dataclass(frozen=True)
class Sound:
    samples: Samples
    rate: int

    @classmethod
    def read(cls, path: Path) -> Sound:
        if path.suffix == ".g722":
            # It has no header to be known by, so secli does not read it.
            with av.open(path, format="g722") as file:
                blocks = [frame.to_ndarray()[0] for frame in file.decode(audio=0)]
            return cls(np.concatenate([[0], *blocks], dtype=np.float32) / 2**15, CORPUS_RATE)
        sound = cls(*read_mono(path))
        return sound.at(min(sound.rate, FULL_RATE))

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def at(self, rate: int) -> Sound:
        return self if rate == self.rate else Sound(resampled(self.samples, self.rate, rate), rate)

    def part(self, start: float, seconds: float) -> Sound:
        first = round(start * self.rate)
        return Sound(self.samples[first : first + round(seconds * self.rate)], self.rate)

    def frames(self) -> Samples:
        size = round(_FRAME_SECONDS * self.rate)
        return self.samples[: len(self.samples) // size * size].reshape(-1, size)


def rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def levelled(sound: Sound) -> Sound:
    """Without its offset, and with its loud frames at RMS 1."""
    power = sound.frames().var(1)
    level = np.sqrt(power[power >= power.max() / 100].mean())
    return Sound((sound.samples - sound.samples.mean()) / level, sound.rate)


def without_long_silences(sound: Sound, margin_seconds: float) -> Sound:
    frames = sound.frames()
    power = frames.var(1)
    reach = 2 * round(margin_seconds / _FRAME_SECONDS) + 1
    kept = ndimage.maximum_filter1d(power, reach) >= power.max() / 1000
    return Sound(frames[kept].ravel(), sound.rate)


def clearance_db(sounds: Sequence[Sound]) -> float:
    """How far the floor of levelled speech lies below it, from 150 Hz to 8 kHz.

    Each band's floor is found by itself, so clips that were cut tightly need no pause.
    """
    bands = []
    for sound in sounds:
        frames = sound.frames()
        frames = frames[frames.var(1) > 0]
        window = np.hanning(frames.shape[1]).astype(np.float32)
        spectra = np.abs(fft.rfft(frames * window))
        # Bins are 50 Hz wide, and ten make a band.
        power = np.square(spectra[:, 3:160]) * 2 / (len(window) * np.square(window).sum())
        power = np.pad(power, ((0, 0), (0, 160 - power.shape[1])))
        bands.append(power.reshape(len(power), 16, 10).sum(2))
    floor = np.percentile(np.concatenate(bands), 10, axis=0).sum()
    # A band of steady noise is this much stronger than its tenth percentile.
    return float(-10 * np.log10(2 * floor + 1e-10))


def faded(samples: Samples, rate: int) -> Samples:
    ramp = np.linspace(0, 1, min(rate // 200, len(samples) // 2), dtype=np.float32)
    middle = np.ones(len(samples) - 2 * len(ramp), np.float32)
    return samples * np.concatenate([ramp, middle, ramp[::-1]])


def joined(sounds: Sequence[Sound], gaps_seconds: Sequence[float]) -> Sound:
    """At the highest of their rates, each followed by its gap."""
    rate = max(sound.rate for sound in sounds)
    parts = [
        np.pad(faded(sound.at(rate).samples, rate), (0, round(gap * rate)))
        for sound, gap in zip(sounds, gaps_seconds, strict=True)
    ]
    return Sound(np.concatenate(parts), rate)


def with_floor(sound: Sound, random: np.random.Generator) -> Sound:
    """No microphone gives digital silence."""
    hiss = random.standard_normal(len(sound.samples), np.float32)
    return Sound(sound.samples + hiss * rms(sound.samples) * 10 ** (_FLOOR_DB / 20), sound.rate)


def stored(sound: Sound, path: Path, subtype: str = "PCM_16") -> Record:
    """Writes `path`.flac, in a folder of the corpus, and gives what every record says of it."""
    bandwidth = bandwidth_hz(sound.samples, sound.rate)
    if bandwidth <= CORPUS_RATE / 2:
        sound = sound.at(CORPUS_RATE)
    samples = sound.samples * (0.95 / np.abs(sound.samples).max())
    soundfile.write(f"{path}.flac", samples, sound.rate, subtype, compression_level=0.2)
    name = f"{path.parent.name}/{path.name}"
    return {
        "id": name,
        "audio": f"{name}.flac",
        "seconds": round(sound.seconds, 3),
        "bandwidth_hz": round(bandwidth),
    }
