"""A recording that is open for reading, whichever library decodes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from secli.audio.framing import Samples
from secli.audio.limits import check_channels, check_rate
from secli.errors import SecliError

_BLOCK_SAMPLES = 2**18


class Recording(ABC):
    path: Path
    rate: int
    channels: int
    seconds: float | None
    """As the header states it, if it does."""
    depth: str
    """What holds its samples without loss: s16, s24, s32, f32 or f64. Lossy audio gives s16."""

    def blocks(self) -> Iterator[Samples]:
        """The audio, once, as (samples, channels). Raises if it is damaged or cut short."""
        check_rate(self.rate)
        check_channels(self.channels)
        return self._read(_BLOCK_SAMPLES // self.channels)

    @abstractmethod
    def _read(self, length: int) -> Iterator[Samples]: ...

    @abstractmethod
    def close(self) -> None: ...


Process = Callable[[Recording], Generator[Samples]]
"""Gives a recording's new sound: blocks with its rate and channels, as long as it in all."""


class NoSoundError(SecliError):
    """A video without a sound track."""


def cut_short(found_seconds: float | None, stated_seconds: float | None = None) -> SecliError:
    stated = f" of {stated_seconds:.2f}" if stated_seconds else ""
    ending = "" if found_seconds is None else f": it ends after {found_seconds:.2f}{stated} s"
    return SecliError(f"cut short{ending}")
