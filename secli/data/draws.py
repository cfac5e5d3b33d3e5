"""Random numbers for a whole batch at once, in which each example has a stream of its own."""

from collections.abc import Iterable
from random import Random
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

type Values = NDArray[np.float64]
type Chosen = NDArray[np.intp]

# SplitMix64 (Steele, Lea and Flood, 2014).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))


class Draws:
    """What an example draws depends on its seed and number, never on the others in its batch."""

    def __init__(self, states: NDArray[np.uint64], rows: Chosen) -> None:
        self._states, self._rows = states, rows

    @classmethod
    def of(cls, seed: int, numbers: Iterable[int]) -> Self:
        seeds = (np.random.SeedSequence([seed, number]) for number in numbers)
        states = np.concatenate([one.generate_state(1, np.uint64) for one in seeds])
        return cls(states, np.arange(len(states)))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, chosen: Chosen) -> Draws:
        """Goes on with the streams of some of the examples."""
        return Draws(self._states, self._rows[chosen])

    def table(self, columns: int) -> Values:
        """Uniform between 0 and 1, both left out."""
        bits = self._states[self._rows, None] + _STEP * np.arange(1, columns + 1, dtype=np.uint64)
        self._states[self._rows] = bits[:, -1]
        for shift, factor in _ROUNDS:
            bits = (bits ^ (bits >> shift)) * factor
        return np.asarray((((bits ^ (bits >> 31)) >> 12) + 0.5) / 2**52, np.float64)

    def uniform(self, low: float = 0, high: float = 1) -> Values:
        return low + (high - low) * self.table(1)[:, 0]

    def log_uniform(self, low: float, high: float) -> Values:
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def gain(self, low_db: float, high_db: float) -> Values:
        return 10 ** (self.uniform(low_db, high_db) / 20)

    def normal(self, columns: int) -> Values:
        return np.asarray(ndtri(self.table(columns)))

    def chosen(self, share: float | Values) -> Chosen:
        """The positions of the examples to which something of this probability happens."""
        return np.flatnonzero(self.uniform() < share)

    def generators(self) -> list[Random]:
        """For choices that take an unknown number of draws."""
        return [Random(seed) for seed in self.uniform().tolist()]
