"""What a user can ask of the cleaning of a recording."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields

from secli.errors import SecliError

type Ranges = tuple[tuple[float, float], ...]
"""Starts and ends in seconds."""
type TypedRanges = str | Iterable[str | Iterable[float | str | None]]

LOUDNESS_RANGE = (-70, -5)
_TIME = re.compile(r"(?:(?:([0-9]+):)?([0-9]+):)?([0-9]+\.?[0-9]*|\.[0-9]+)")
_DASH = re.compile("[-‐‑‒–—−]")


@dataclass(frozen=True)
class Options:
    limit_db: float | None = None
    spare: Ranges = ()
    loudness: float | None = None
    separate_channels: bool = False

    def __post_init__(self) -> None:
        check_limit(self.limit_db)
        least, most = LOUDNESS_RANGE
        if self.loudness is not None and not least <= self.loudness <= most:
            raise SecliError(f"loudness must be from {least} to {most} LUFS, not {self.loudness}")

    def beyond_the_limit(self) -> list[tuple[str, object]]:
        """The other options that are set."""
        return [(x.name, value) for x in fields(self)[1:] if (value := getattr(self, x.name))]


def check_limit(limit_db: float | None) -> None:
    if limit_db is not None and not limit_db >= 0:
        raise SecliError(f"the attenuation limit must be 0 dB or more, not {limit_db}")


def parse_ranges(given: TypedRanges | None) -> Ranges:
    """From '0-12.5,41:05-', or a list of such texts or of pairs. An open end is the file's."""
    if not isinstance(given, Iterable | None):
        raise SecliError(f"{given!r} is not a range such as 0-12.5 or 41:05-42:30")
    ranges = []
    for item in [given] if isinstance(given, str) else given or ():
        if isinstance(item, str):
            texts = filter(None, map(str.strip, re.split("[,;]", item)))
            ranges += [_range(_DASH.split(text), text) for text in texts]
        else:
            ranges.append(_range(list(item) if isinstance(item, Iterable) else [], item))
    return tuple(sorted(set(ranges)))


def _range(ends: list[float | str | None] | list[str], shown: object) -> tuple[float, float]:
    if len(ends) != 2:
        hint = "; a decimal needs a point, as commas part ranges" if str(shown).isdigit() else ""
        raise SecliError(f"{shown!r} is not a range such as 0-12.5 or 41:05-42:30{hint}")
    start, end = _seconds(ends[0], 0), _seconds(ends[1], math.inf)
    if not start < end:
        raise SecliError(f"the range {shown!r} must end after it starts")
    return start, end


def _seconds(time: object, if_open: float) -> float:
    if isinstance(time, int | float) and time >= 0:
        return float(time)
    if time is None or not (text := str(time).strip()):
        return if_open
    if match := _TIME.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        if not ((match[2] and seconds >= 60) or (match[1] and minutes >= 60)):
            return 3600 * hours + 60 * minutes + seconds
    raise SecliError(f"{text!r} is not a time in seconds, M:SS or H:MM:SS")
