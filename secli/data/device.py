"""Where mixing runs. It uses only what NumPy and PyTorch spell alike, so one code serves both."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Rows = Any
"""An array or a tensor on a `Device`, with a row for each example."""


@dataclass(frozen=True)
class Device:
    name: str | None = None
    """PyTorch's name for it, or None for NumPy."""
    room_bytes: int = 0
    """A corpus up to this size is copied there; the pieces of a larger one are sent as drawn."""

    @property
    def xp(self) -> Any:
        return import_module("torch" if self.name else "numpy")

    def take(self, array: NDArray[Any] | Rows) -> Rows:
        return self.xp.asarray(array, device=self.name)

    def floats(self, values: ArrayLike | Rows) -> Rows:
        return self.xp.asarray(values, dtype=self.xp.float32, device=self.name)

    def column(self, values: ArrayLike) -> Rows:
        return self.floats(np.reshape(values, (-1, 1)))

    def zeros(self, *shape: int) -> Rows:
        return self.xp.zeros(shape, dtype=self.xp.float32, device=self.name)

    def count(self, length: int) -> Rows:
        return self.xp.arange(length, dtype=self.xp.float32, device=self.name)

    def spectra(self, samples: Rows, length: int | None = None) -> Rows:
        """Scaled so that `samples` can be played at another length with no change of level."""
        return self._fft.rfft(samples, length, norm="forward")

    def samples(self, spectra: Rows, length: int) -> Rows:
        return self._fft.irfft(spectra, length, norm="forward")

    def levels(self, rows: Rows) -> Rows:
        """The RMS of the sound of each row of samples or of spectra, as a column."""
        energy = self.xp.linalg.vecdot(rows, rows).real[:, None]
        if rows.dtype == self.xp.float32:
            return (energy / rows.shape[-1]) ** 0.5
        return (2 * energy - abs(rows[:, :1]) ** 2) ** 0.5

    def at_level(self, rows: Rows, level: Rows | float = 1.0) -> Rows:
        return rows * (level / self.levels(rows).clip(min=1e-12))

    @property
    def _fft(self) -> Any:
        return import_module("torch.fft" if self.name else "scipy.fft")
