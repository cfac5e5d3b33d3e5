"""Synthetic noise, for the kinds that small corpora lack. Each is a few seconds that can loop."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from secli.audio.framing import Samples

_SECONDS = 6
_HIGHEST_SHARE = 0.46


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _time(seconds: float, rate: int) -> Samples:
    return np.arange(int(seconds * rate), dtype=np.float32) / rate


def _add_looped(samples: Samples, start: int, event: Samples) -> None:
    samples[(start + np.arange(len(event))) % len(samples)] += event


def _steady(rng: Generator, rate: int, hertz: np.ndarray, strengths: np.ndarray) -> Samples:
    spectrum = np.zeros(_SECONDS * rate // 2 + 1, np.complex64)
    spectrum[(hertz * _SECONDS).astype(int)] = strengths * np.exp(
        2j * np.pi * rng.random(len(hertz))
    )
    return np.asarray(fft.irfft(spectrum, _SECONDS * rate))


def _tone(rng: Generator, rate: int, hertz: np.ndarray) -> Samples:
    """A sine, a square or a buzz that follows a pitch."""
    phase = (2 * np.pi * (np.cumsum(hertz / rate) % 1)).astype(np.float32)
    highest = min(
        int(rng.choice([1, 1, 3, 7, 15])), max(int(_HIGHEST_SHARE * rate / hertz.max()), 1)
    )
    fall, harmonics = rng.uniform(0.5, 2.5), range(1, highest + 1, int(rng.integers(1, 3)))
    return np.asarray(sum(np.sin(n * phase) / n**fall for n in harmonics), np.float32)


def hiss(rng: Generator, rate: int) -> Samples:
    return rng.standard_normal(_SECONDS * rate, dtype=np.float32)


def _filtered_hiss(rng: Generator, rate: int, centre: float, rise: float, fall: float) -> Samples:
    ratio = fft.rfftfreq(_SECONDS * rate, 1 / rate).astype(np.float32) / centre
    gains = ratio**rise / (1 + ratio ** (rise + fall))
    return np.asarray(fft.irfft(fft.rfft(hiss(rng, rate)) * gains, _SECONDS * rate))


def rumble(rng: Generator, rate: int) -> Samples:
    """Mostly below the lowest voice, where codecs leave little of a recorded noise."""
    return _filtered_hiss(
        rng, rate, _log_uniform(rng, 12, 120), rng.random(), rng.uniform(1.5, 4.5)
    )


def hum(rng: Generator, rate: int) -> Samples:
    """Steady harmonics of the mains or a motor, over a little hiss."""
    pitch = rng.choice([50, 60, 100, 120, _log_uniform(rng, 25, 4000)], p=[0.3, 0.3, 0.1, 0.1, 0.2])
    harmonics = np.arange(1, min(int(_log_uniform(rng, 2, 120)), int(rate / 2 / pitch) + 1))
    strengths = rng.lognormal(0, 1, len(harmonics)) / harmonics ** rng.uniform(0, 1.5)
    tones = _steady(rng, rate, harmonics * pitch, strengths)
    return tones + hiss(rng, rate) * np.float32(tones.std() * 10 ** rng.uniform(-3.5, -0.3))


def whine(rng: Generator, rate: int) -> Samples:
    """A few high tones, as of a screen, a charger or a disc."""
    count = rng.integers(1, 4)
    hertz = rng.uniform(0.1, _HIGHEST_SHARE, count) * rate
    return _steady(rng, rate, hertz, rng.lognormal(0, 0.7, count))


def clatter(rng: Generator, rate: int) -> Samples:
    """Knocks, clicks and clinks: short decaying bursts, some of which ring."""
    samples = np.zeros(_SECONDS * rate, np.float32)
    for _ in range(1 + rng.poisson(_SECONDS * rng.uniform(0.5, 6))):
        decay = _log_uniform(rng, 0.001, 0.056)
        time = _time(7 * decay, rate)
        burst = rng.standard_normal(len(time), "f4") * np.exp(-time / decay * rng.uniform(1, 4))
        for pitch in rng.uniform(50, min(12_000, rate / 2), rng.integers(4)).tolist():
            burst += np.sin(2 * np.pi * pitch * time) * np.exp(-time / decay)
        _add_looped(samples, int(rng.integers(len(samples))), burst * rng.lognormal(0, 0.8))
    return samples


def chimes(rng: Generator, rate: int) -> Samples:
    """A tune of struck or plucked notes: bars, bells, strings and their electronic copies."""
    samples, count = np.zeros(_SECONDS * rate, np.float32), int(rng.integers(1, 7))
    gaps = np.ones(count) if rng.random() < 0.3 else rng.uniform(0.2, 3, count)
    ratios = np.cumsum(gaps) + 1 - gaps[0]
    strengths = rng.lognormal(0, 0.5, count) / ratios ** rng.uniform(0.3, 2.5)
    key, decay = _log_uniform(rng, 200, 1800), _log_uniform(rng, 0.1, 2)
    time, damping = _time(min(7 * decay, 4), rate), rng.uniform(0, 1.2)
    shape = np.minimum(time / _log_uniform(rng, 2e-4, 0.02), 1) * np.minimum(time[::-1] * 5, 1)
    for start in rng.integers(len(samples), size=rng.integers(2, 11)).tolist():
        pitch, note = key * 2 ** (int(rng.integers(-5, 8)) / 12), np.zeros(len(time), np.float32)
        for ratio, strength in zip(ratios.tolist(), strengths.tolist()):
            if pitch * ratio < _HIGHEST_SHARE * rate:
                fading = np.exp(time * (-(ratio**damping) / decay))
                note += strength * np.sin(2 * np.pi * pitch * ratio * time) * fading
        _add_looped(samples, start, note * shape * rng.uniform(0.5, 1))
    return samples


def beeps(rng: Generator, rate: int) -> Samples:
    """Tones that switch on and off: alarms, timers, telephones and reversing lorries."""
    beat = _time(_SECONDS, rate) / _log_uniform(rng, 0.1, 2)
    pitches = _log_uniform(rng, 300, 3000) * rng.uniform(0.8, 1.2, rng.integers(1, 4))
    tone = _tone(rng, rate, pitches[beat.astype(int) % len(pitches)])
    edges = np.minimum(beat % 1, rng.uniform(0.2, 1) - beat % 1) * rng.uniform(20, 300)
    return np.asarray(tone * edges.clip(0, 1), np.float32)


def siren(rng: Generator, rate: int) -> Samples:
    """A pitch that sweeps up and down like clockwork."""
    cycle = _time(_SECONDS, rate) / _SECONDS * round(_log_uniform(rng, 1, 24)) % 1
    turn = rng.uniform(0.2, 0.9)
    sweep = np.minimum(cycle / turn, (1 - cycle) / (1 - turn))
    return _tone(rng, rate, _log_uniform(rng, 400, 1200) * rng.uniform(1.3, 2.5) ** sweep)


def steam(rng: Generator, rate: int) -> Samples:
    """Puffs of one unchanging colour, where a whisper's would move."""
    centre, slopes = _log_uniform(rng, 900, 7000), rng.uniform(0.5, 3, 2).tolist()
    beat = _time(_SECONDS, rate) / _log_uniform(rng, 0.25, 3) % 1
    puffs = np.minimum(beat * rng.uniform(3, 60), 1) * (1 - beat) ** _log_uniform(rng, 0.2, 4)
    return np.asarray(_filtered_hiss(rng, rate, centre, *slopes) * puffs, np.float32)
