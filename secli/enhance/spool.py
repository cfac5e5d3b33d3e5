"""Samples that are set aside in a file, to be read again."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from secli.audio.framing import Samples

_BLOCK_SAMPLES = 2**18


class Spool:
    def __init__(self, file: BinaryIO, rate: int, channels: int) -> None:
        self._file, self.rate, self.channels, self.length = file, rate, channels, 0

    def append(self, block: Samples) -> None:
        self._file.write(np.ascontiguousarray(block).data)
        self.length += len(block)

    def read(self, start: int, stop: int) -> Samples:
        """Zeros stand for what lies outside."""
        samples = np.zeros((stop - start, self.channels), np.float32)
        self._file.seek(max(start, 0) * samples.strides[0])
        self._file.readinto(samples[max(-start, 0) :].data)  # type: ignore[attr-defined]
        return samples

    def spans(self, multiple: int) -> Iterator[tuple[int, int]]:
        """The bounds of blocks that cover it. The last one may go past its end."""
        step = max(1, _BLOCK_SAMPLES // self.channels // multiple) * multiple
        end = -(-self.length // multiple) * multiple
        return ((start, min(start + step, end)) for start in range(0, end, step))
