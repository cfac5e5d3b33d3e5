"""How high a recording's sound really reaches, whatever its sample rate."""

import numpy as np
from scipy import fft

from secli.audio.framing import Samples

_BANDS_PER_HZ = 1 / 250
_MOST_FRAMES = 400
# Against the mean of the bands below 4 kHz. The top of real speech lies about 45 dB down.
_FAINTEST = 1e-6


def bandwidth_hz(samples: Samples, rate: int) -> float:
    """The top of the highest band that is not empty."""
    size = 2 * round(rate * _BANDS_PER_HZ)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if not frames.any():
        return rate / 2
    frames = frames[:: -(-len(frames) // _MOST_FRAMES)]
    power = np.square(np.abs(fft.rfft(frames * np.blackman(size)))).mean(0)
    hertz = fft.rfftfreq(size, 1 / rate)
    return float(hertz[power >= _FAINTEST * power[hertz <= 4000].mean()].max())
