"""Room responses."""

from functools import lru_cache
from random import Random

import numpy as np
from scipy.signal import butter, iirpeak, lfilter, sosfilt

from secli.audio.framing import Samples
from secli.data.store import Halves

# Echoes that come sooner than this help a listener.
_EARLY_SECONDS = 0.05
_MADE_ROOMS = 1024
_LONGEST_SECONDS = 2
_DIRECT_SECONDS = 0.004


def made_room(random: Random, rate: int, far: bool) -> Samples:
    """One of a fixed stock. A `far` talker is heard mostly by the echoes of a boomy room."""
    return _made_room(int(random.random() * _MADE_ROOMS), rate, far).copy()


@lru_cache(maxsize=2 * _MADE_ROOMS)
def _made_room(number: int, rate: int, far: bool) -> Samples:
    """A direct path, sparse early reflections, and a tail whose treble dies first."""
    rng = np.random.default_rng([number, far])
    decay_seconds = 0.4 * 10 ** rng.random() if far else rng.uniform(0.15, 0.9)
    time = np.arange(int(min(decay_seconds, _LONGEST_SECONDS) * rate)) / rate
    echo_density = np.minimum(1, 0.02 + (time / rng.uniform(0.02, 0.08)) ** 2)
    echoes = rng.standard_normal(len(time)) * (rng.random(len(time)) < echo_density)
    echoes /= np.sqrt(echo_density)
    pole = np.exp(-2 * np.pi * (np.exp(rng.uniform(5.5, 7.8)) if far else 1300) / rate)
    bass = lfilter([1 - pole], [1, -pole], echoes)
    treble = (echoes - bass) * (rng.random() ** 2 if far else 1)
    fall = -np.log(1000) * time / decay_seconds
    response = bass * np.exp(fall) + treble * np.exp(fall * rng.uniform(1, 2.5))
    response[: int(rng.uniform(0.001, 0.008) * rate)] = 0
    direct_to_reverberant_db = rng.uniform(-18, -3) if far else rng.uniform(-3, 18)
    response *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(response)
    response[0] = 1
    if far and rng.random() < 0.3:  # a far wall, or a loudspeaker
        lag = int(rng.uniform(0.04, 0.3) * rate)
        response[lag:] += rng.uniform(0.2, 0.7) * response[:-lag]
    if far and rng.random() < 0.4:  # a door or a wall between
        response = sosfilt(butter(2, 400 * 5 ** rng.random(), fs=rate, output="sos"), response)
    if far and rng.random() < 0.65:  # standing waves
        for _ in range(rng.integers(1, 5)):
            mode = iirpeak(rng.uniform(80, 350), rng.uniform(6, 25), rate)
            response += rng.uniform(1, 8) * lfilter(*mode, response)
    return np.asarray(response, dtype=np.float32)


def measured_room(stored: Halves, random: Random, rate: int, far: bool) -> Samples:
    """From its direct sound on, which a `far` talker has less of."""
    response = stored[np.abs(stored).argmax() :].astype(np.float32)
    if far:
        response[: int(_DIRECT_SECONDS * rate)] *= 10 ** -random.random()
    return response


def dried(responses: Samples, rate: int, db_per_second: float) -> Samples:
    """Late echoes die faster, except where they are much of the voice, which would go with them."""
    late = (np.arange(responses.shape[1], dtype=np.float32) / rate - _EARLY_SECONDS).clip(min=0)
    dry = responses * 10 ** (late * (-db_per_second / 20))
    late_share = 1 - np.square(dry).sum(1) / np.square(responses).sum(1).clip(min=1e-30)
    kept = np.interp(late_share, (0.1, 0.4), (0, 1)).astype(np.float32)
    return np.asarray(dry + kept[:, None] * (responses - dry))
