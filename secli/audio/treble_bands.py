"""The wide bands in which a model treats the treble."""

from dataclasses import dataclass

from secli.audio.framing import Framing

WIDE_RATE = 48_000
# Audio at the model's rate rolls off near the top of its band, so gains there mean little.
TRUSTED_SHARE = 0.95
_BAND_HZ = 500


@dataclass(frozen=True)
class TrebleBands:
    """Equal bands from 0 to 24 kHz. The model's own output fills the `low` ones."""

    framing: Framing

    @property
    def size(self) -> int:
        """In bins."""
        return max(round(self.framing.window * _BAND_HZ / self.framing.rate), 1)

    @property
    def low(self) -> int:
        return int(TRUSTED_SHARE * self.framing.bins) // self.size

    @property
    def high(self) -> int:
        return self.framing.at_rate(WIDE_RATE).bins // self.size - self.low

    @property
    def input_bins(self) -> tuple[int, int]:
        """What the treble's graph reads: so many noisy bins, then so many enhanced ones."""
        return (self.low + self.high) * self.size, self.low * self.size
