"""How a model cuts audio into frames.

Frame t ends at sample (t + 1) * hop, and audio outside the recording is zero. Every sample thus
lies in window / hop frames, and offline and live framing are the same.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from secli.errors import SecliError, unknown_name

Samples = NDArray[np.float32]

MAX_WINDOW = 65_536
HOP_TOLERANCE = 0.01
_SLOWEST_FACTOR = 100
HANN_POWERS = {"hann": 1.0, "sqrt-hann": 0.5, "rectangular": 0.0}


@dataclass(frozen=True)
class Framing:
    window: int = 512
    hop: int = 256
    taper: str = "sqrt-hann"
    rate: int = 16_000
    """Every model works at the default, so files do not store it."""

    def __post_init__(self) -> None:
        if self.taper not in HANN_POWERS:
            raise unknown_name("taper", self.taper, HANN_POWERS)
        if not 0 < self.hop <= self.window <= MAX_WINDOW or self.window % self.hop:
            raise SecliError(f"the window must be a whole number of hops, at most {MAX_WINDOW}")
        if self.hop == self.window and self.taper != "rectangular":
            raise SecliError("frames that do not overlap need the rectangular taper")

    @property
    def bins(self) -> int:
        return self.window // 2 + 1

    @property
    def overlap(self) -> int:
        """Samples that neighbouring frames share."""
        return self.window - self.hop

    def stored(self) -> dict[str, int | str]:
        return {"window": self.window, "hop": self.hop, "taper": self.taper}

    def milliseconds(self, samples: float) -> float:
        return 1000 * samples / self.rate

    def algorithmic_ms(self, lookahead_frames: int) -> float:
        """LaCo-SENet's formula, which counts half a window."""
        return self.milliseconds(lookahead_frames * self.hop + self.window / 2)

    def frame_count(self, samples: int) -> int:
        """How many frames touch a recording of this length."""
        return -(-(samples + self.overlap) // self.hop)

    def at_rate(self, rate: int) -> Framing:
        """Frames as long in time as the model's, so that their lowest bins are the model's bins.

        Where the rate gives no whole hop with a quick transform, a nearby one is taken. The model
        then hears speech up to 1% fast or slow, and the output is at the right speed all the same.
        """
        exact = self.hop * rate / self.rate
        hop = max(1, round(exact))
        if hop != exact or (rate != self.rate and _slow_factor(hop) > _SLOWEST_FACTOR):
            slack = exact * HOP_TOLERANCE
            near = {hop, *range(math.ceil(exact - slack), math.floor(exact + slack) + 1)}
            hop = min(near, key=lambda size: (_slow_factor(size), abs(size - exact), size))
        return replace(self, window=self.window // self.hop * hop, hop=hop, rate=rate)

    def analysis_window(self) -> Samples:
        hann = np.hanning(self.window + 1)[:-1]
        return (hann ** HANN_POWERS[self.taper]).astype(np.float32)

    def synthesis_window(self) -> Samples:
        """The window with which overlap-add undoes the analysis exactly."""
        hops = self.analysis_window().reshape(-1, self.hop)
        return np.asarray(hops / np.square(hops).sum(axis=0), np.float32).ravel()


def _slow_factor(size: int) -> int:
    """What is left of `size` without the factors that an FFT is quick at."""
    return size // math.gcd(size, (2 * 3 * 5 * 7 * 11) ** 16)
