"""Speech-like sound, made on the spot, for the tests of scoring, data and training."""

import json

import numpy as np
import soundfile

RATE = 16_000


def speech(seconds, seed=0, rate=RATE):
    """Syllables of a gliding voice over a faint floor. PESQ and STOI take it for speech."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    pitch = rng.uniform(110, 220) * (1 + 0.2 * np.sin(rng.uniform(2, 5) * time + seed))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    voice = sum(np.sin(n * phase) * (1.1 + np.sin(n + 9 * time)) / n for n in range(1, 16))
    syllables = (np.sin(2 * np.pi * 1.3 * time) + 0.6).clip(min=0)
    return (0.06 * voice * syllables + noise(seconds, seed + 500, rate) / 50).astype(np.float32)


def noise(seconds, seed=0, rate=RATE):
    samples = np.random.default_rng(seed).normal(0, 0.02, round(seconds * rate))
    return samples.astype(np.float32)


def save(path, samples, rate=RATE, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype)
    return str(path)


def save_pair(folder, name, seconds=1.0, seed=0):
    clean = speech(seconds, seed)
    return {
        "id": name,
        "clean": save(folder / "clean" / f"{name}.wav", clean),
        "noisy": save(folder / "noisy" / f"{name}.wav", clean + noise(seconds, seed)),
    }


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
