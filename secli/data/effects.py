"""What microphones, channels and talkers' differences do to sound."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from secli.audio.framing import MODEL_RATE, Samples

Spectrum = NDArray[np.complex64]

_OCTAVES = 8.0  # from 31 Hz to 8 kHz
_CURVE_POINTS = 512


def rms(samples: Samples) -> float:
    return float(np.sqrt(samples @ samples / len(samples)))


def from_db(decibels: float) -> float:
    return float(10 ** (decibels / 20))


@lru_cache(maxsize=8)
def _curve_index(bins: int) -> NDArray[np.intp]:
    octave = np.log2(np.linspace(0, 2**_OCTAVES, bins).clip(min=1))
    return np.asarray(np.rint(octave * ((_CURVE_POINTS - 1) / _OCTAVES)), np.intp)


def equaliser(
    rng: np.random.Generator, bins: int, ripple_db: float, tilt_db_per_octave: float
) -> Samples:
    """A random smooth gain for each bin."""
    octave = np.linspace(0, _OCTAVES, _CURVE_POINTS)
    knots = np.linspace(0, _OCTAVES, rng.integers(4, 20))
    decibels = np.interp(octave, knots, rng.normal(0, ripple_db, len(knots)))
    decibels += tilt_db_per_octave * np.maximum(octave, rng.uniform(0, 4))
    return np.asarray(10 ** ((decibels - decibels.max()) / 20), np.float32)[_curve_index(bins)]


def band_limit(rng: np.random.Generator, bins: int) -> Samples:
    """The gains of a telephone line, a codec, or a lower sample rate."""
    hertz = np.linspace(0, MODEL_RATE / 2, bins, dtype=np.float32)
    top = rng.choice([3500, 4000, 4000, 5500, rng.uniform(3000, 7800)])
    gains = ((top - hertz) / rng.uniform(20, 400)).clip(0, 1)
    if rng.random() < 0.3:
        gains *= np.minimum(hertz / rng.uniform(100, 350), 1) ** 3
    return np.asarray(gains, np.float32)


def with_less_rumble(spectrum: Spectrum, most_db: float) -> Spectrum:
    """Turns down what lies below any voice, until it is at most `most_db` against the rest."""
    hertz = np.linspace(0, MODEL_RATE / 2, len(spectrum), dtype=np.float32)
    deep = spectrum * ((60 - hertz) / 20).clip(0, 1)
    rest = spectrum - deep
    allowed = float(np.linalg.norm(rest)) * from_db(most_db)
    gain = min(allowed / max(float(np.linalg.norm(deep)), 1e-12), 1)
    return np.asarray(rest + deep * gain, np.complex64)


def source_length(length: int, speed: float) -> int:
    """About how many samples fill `length` when played at `speed`; quick to transform."""
    return length if speed == 1 else int(fft.next_fast_len(int(length * speed)))


def stretched_spectrum(samples: Samples, length: int) -> Spectrum:
    """The spectrum of `samples` played so as to last `length`, which also shifts their pitch."""
    spectrum = np.zeros(length // 2 + 1, np.complex64)
    kept = fft.rfft(samples)[: len(spectrum)]
    spectrum[: len(kept)] = kept
    return spectrum
