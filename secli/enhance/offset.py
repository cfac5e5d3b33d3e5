"""Taking a DC offset out of a channel before the model hears it."""

import numpy as np

from secli.audio.framing import Samples

_MEMORY_HOPS = 100
# An offset this small a share of the signal's power does not trouble a model.
_HARMLESS_SHARE = 0.002


class OffsetRemover:
    """Subtracts the running mean, but only where it stands out: other audio passes unchanged.

    The estimate moves once a hop and uses no later hop, so it adds no delay.
    """

    def __init__(self, hop: int) -> None:
        self._hop = hop
        self._ramp = np.arange(1, hop + 1, dtype=np.float32) / hop
        self._averager = np.full(hop, 1 / hop, np.float32)
        self._count = 0
        self._mean = self._mean_squared = self._power = 0.0
        self.offset = 0.0

    def push(self, samples: Samples) -> Samples:
        """`samples` holds a whole number of hops."""
        hops = samples.reshape(-1, self._hop)
        means, energies = np.vecdot(hops, self._averager).tolist(), np.vecdot(hops, hops).tolist()
        starts, ends = [], []
        for mean, energy in zip(means, energies):
            # Digital silence has no offset, and must stay silent.
            offset = self._estimate(mean, energy / self._hop) if energy else 0.0
            starts.append(self.offset if energy and self._count > 1 else offset)
            ends.append(offset)
            self.offset = offset
        if not any(starts) and not any(ends):
            return samples
        start, end = np.array((starts, ends), np.float32)[..., None]
        return np.asarray(hops - start - (end - start) * self._ramp).ravel()

    def _estimate(self, mean: float, power: float) -> float:
        if self._count < _MEMORY_HOPS:
            self._count += 1
        weight = 1 / self._count
        self._mean += weight * (mean - self._mean)
        self._mean_squared += weight * (mean * mean - self._mean_squared)
        self._power += weight * (power - self._power)
        steady = self._mean * self._mean
        # Rumble and a few hops of speech also have a mean, but not a steady one.
        wander, sound = self._mean_squared - steady, self._power - steady
        doubt = 2 * wander + sound * (2 * weight * weight + _HARMLESS_SHARE)
        if steady <= doubt:
            return 0.0
        return self._mean if steady >= 2 * doubt else self._mean * (steady / doubt - 1)
