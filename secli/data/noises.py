"""Synthetic noise, for the kinds that small corpora lack."""

import numpy as np
from scipy import fft

from secli.audio.framing import MODEL_RATE, Samples


def hiss(rng: np.random.Generator, length: int) -> Samples:
    return rng.standard_normal(length, dtype=np.float32)


def swell(rng: np.random.Generator, length: int) -> Samples:
    """A gain that wanders, as with passing traffic or gusts."""
    knots = 2 + int(length / MODEL_RATE * np.exp(rng.uniform(-1, 2.5)))
    gains = np.exp(rng.normal(0, rng.uniform(0.2, 1), knots))
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), gains).astype(np.float32)


def rumble(rng: np.random.Generator, length: int) -> Samples:
    """Mostly below the lowest voice, where codecs leave little of a recorded noise."""
    hertz = fft.rfftfreq(length, 1 / MODEL_RATE).astype(np.float32)
    ratio = hertz / float(np.exp(rng.uniform(np.log(12), np.log(120))))
    gains = ratio ** rng.uniform(0, 1) / (1 + ratio ** rng.uniform(2, 5))
    samples: Samples = fft.irfft(fft.rfft(hiss(rng, length)) * gains, length)
    return samples * swell(rng, length) ** rng.random()


def hum(rng: np.random.Generator, length: int) -> Samples:
    """Steady harmonics of the mains, a motor or a whine, over a little hiss."""
    pitch = rng.choice([50, 60, 100, 120, np.exp(rng.uniform(np.log(25), np.log(4000)))])
    harmonics = np.arange(1, min(int(rng.integers(2, 80)), int(MODEL_RATE / 2 / pitch) + 1))
    strengths = rng.lognormal(0, 1, len(harmonics)) / harmonics ** rng.uniform(0, 1.5)
    spectrum = np.zeros(length // 2 + 1, np.complex64)
    bins = (harmonics * pitch * length / MODEL_RATE).astype(int)
    spectrum[bins] = strengths * np.exp(2j * np.pi * rng.random(len(bins)))
    tones: Samples = fft.irfft(spectrum, length)
    return tones + hiss(rng, length) * np.float32(tones.std() * 10 ** rng.uniform(-2.5, 0))


def clatter(rng: np.random.Generator, length: int) -> Samples:
    """Knocks, clicks and clinks: short decaying bursts, some of which ring."""
    samples = np.zeros(length, np.float32)
    for _ in range(1 + rng.poisson(length / MODEL_RATE * rng.uniform(0.5, 6))):
        start, decay = int(rng.integers(length)), np.exp(rng.uniform(np.log(15), np.log(900)))
        time = np.arange(min(int(7 * decay), length - start), dtype=np.float32)
        burst = hiss(rng, len(time)) * np.exp(-time / decay * rng.uniform(1, 4))
        for pitch in rng.uniform(0.02, 3, rng.integers(4)):
            burst += np.sin(np.float32(pitch) * time) * np.exp(-time / decay)
        samples[start : start + len(time)] += burst * rng.lognormal(0, 0.8)
    return samples
