"""Room responses."""

import numpy as np
from scipy.signal import lfilter

from secli.audio.framing import MODEL_RATE, Samples

# Echoes that come sooner than this help a listener.
_EARLY_SECONDS = 0.05


def synthesise_room(rng: np.random.Generator) -> Samples:
    """A direct path, sparse early reflections, and a tail whose treble dies first."""
    decay_seconds = rng.uniform(0.15, 0.9)
    time = np.arange(int(decay_seconds * MODEL_RATE)) / MODEL_RATE
    echo_density = np.minimum(1, 0.02 + (time / rng.uniform(0.02, 0.08)) ** 2)
    echoes = rng.standard_normal(len(time)) * (rng.random(len(time)) < echo_density)
    echoes /= np.sqrt(echo_density)
    bass = lfilter([0.4], [1, -0.6], echoes)
    fall = -np.log(1000) * time / decay_seconds
    response = bass * np.exp(fall) + (echoes - bass) * np.exp(fall * rng.uniform(1, 2.5))
    response[: rng.integers(16, 128)] = 0
    direct_to_reverberant_db = rng.uniform(-3, 18)
    response *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(response, dtype=np.float32)


def dried(response: Samples, db_per_second: float) -> Samples:
    """The same room, with late echoes that die faster."""
    late = (np.arange(len(response)) / MODEL_RATE - _EARLY_SECONDS).clip(min=0)
    return np.asarray(response * 10 ** (-db_per_second * late / 20), dtype=np.float32)
