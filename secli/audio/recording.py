"""A recording that is open for reading, whichever library decodes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from secli.audio.framing import Samples
from secli.audio.limits import check_channels, check_rate
from secli.audio.source import Source
from secli.errors import SecliError

_BLOCK_SAMPLES = 2**18
# Floats at the scale of 24-bit integers still count as sound.
_LOUDEST = 2.0**24
_ONE_SPOT_SECONDS = 1.0
CUT_SHORT = "cut short"


class Damage(NamedTuple):
    seconds: float
    cause: str

    def __str__(self) -> str:
        return f"at {self.seconds:.2f} s ({self.cause})"


def damage_record(damage: Sequence[Damage]) -> dict[str, list[float]]:
    return {"damaged": [round(spot.seconds, 2) for spot in damage]} if damage else {}


class Recording(ABC):
    source: Source
    path: Path
    rate: int
    channels: int
    seconds: float | None
    """As the header states it, if it does."""
    depth: str
    """What holds its samples without loss: s16, s24, s32, f32 or f64. Lossy audio gives s16."""
    damage: list[Damage] | None = None
    """Given a list, `blocks` plays through damage and notes it there."""
    layout: str | None = None
    """FFmpeg's name for the places of its channels, if it was read through FFmpeg."""
    starts_at = 0.0
    """In seconds, if it is one part of a file that has several, end to end."""
    length = 0
    """The samples that `blocks` has given so far."""
    skipped = 0
    """The samples that `seek` passed over."""

    def seek(self, position: int) -> None:  # noqa: B027
        """Before `blocks`: pass over up to this many samples, if that takes no decoding."""

    def blocks(self) -> Iterator[Samples]:
        """The audio, once, as (samples, channels). Raises if it is damaged or cut short."""
        check_rate(self.rate)
        check_channels(self.channels)
        return self._counted(self._read(_BLOCK_SAMPLES // self.channels))

    def _counted(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        mends_floats = self.damage is not None and self.depth.startswith("f")
        for block in blocks:
            if mends_floats and not -_LOUDEST <= block.min() <= block.max() <= _LOUDEST:
                bad = ~(np.abs(block) <= _LOUDEST)
                first = self.length + int(bad.any(axis=1).argmax())
                self._damaged(first, "some samples are not finite numbers, or are absurdly large")
                block[bad] = 0
            self.length += len(block)
            yield block
        if self.damage and not self.length:
            raise SecliError(f"{self.damage[0].cause}, and none of its sound can be played")

    def _damaged(self, position: int, cause: str) -> None:
        found = Damage(position / self.rate, cause)
        if self.damage is None:
            raise SecliError(f"damaged {found}")
        if not self.damage or abs(found.seconds - self.damage[-1].seconds) > _ONE_SPOT_SECONDS:
            self.damage.append(found)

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
    return SecliError(f"{CUT_SHORT}{ending}")
