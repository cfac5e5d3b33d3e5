"""A part of a recording, as a record's `start` and `duration` select it."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from secli.audio.framing import Samples
from secli.audio.pcm import Quantiser
from secli.audio.reading import open_recording
from secli.audio.recording import Damage, Recording
from secli.audio.sndfile import write_sndfile
from secli.errors import SecliError
from secli.manifest import Record

# Lists round their times, and Kaldi lets a segment overrun its recording by this much.
_ROUNDING_SECONDS, _OVERRUN_SECONDS = 0.01, 0.5
_LATEST_SECONDS = 1e9


class Segment(NamedTuple):
    start: float | None
    duration: float | None

    @classmethod
    def of(cls, record: Record) -> Segment | None:
        """None for a whole recording."""
        values = record.get("start"), record.get("duration")
        for name, value, least in zip(cls._fields, values, (0, math.ulp(0))):
            is_time = type(value) in (int, float) and least <= value < _LATEST_SECONDS  # type: ignore[operator]
            if value is not None and not is_time:
                whose = f"'{record['id']}': " if "id" in record else ""
                bound = "more than 0" if least else "0 or more"
                raise SecliError(f"{whose}'{name}' must be {bound} seconds, not {value!r}")
        return None if values == (None, None) else cls(*values)

    def name_after(self, recording: str) -> str:
        """For a record without an id: the recording's name, and the start in milliseconds."""
        return recording if self.start is None else f"{recording}-{round(self.start * 1000):08}"

    def seconds_within(self, total: float) -> float:
        """Its length in a recording of this one. Raises if that does not hold it."""
        start = self.start or 0
        if start >= total or start + (self.duration or 0) > total + _OVERRUN_SECONDS:
            end = f" to {start + self.duration:.10g}" if self.duration else ""
            raise SecliError(f"it lasts {total:.3f} s, and has no part from {start:.10g}{end} s")
        return min(self.duration or math.inf, total - start)


class Excerpt(Recording):
    def __init__(self, whole: Recording, segment: Segment) -> None:
        self._whole, self._segment = whole, segment
        self.source, self.path, self.depth = whole.source, whole.path, whole.depth
        self.rate, self.channels, self.seconds = whole.rate, whole.channels, segment.duration

    def _read(self, length: int) -> Iterator[Samples]:
        whole, (start, duration) = self._whole, self._segment
        whole.damage = self.damage
        first = round((start or 0) * self.rate)
        end = sys.maxsize if duration is None else first + max(round(duration * self.rate), 1)
        if first:
            whole.seek(first)
        position = whole.skipped
        for block in whole._read(min(length, end - position)):
            if len(wanted := block[max(first - position, 0) : end - position]):
                yield wanted
            if (position := position + len(block)) >= end:
                return
        has_read = position > whole.skipped or whole.seconds is None
        self._segment.seconds_within(position / self.rate if has_read else whole.seconds or 0)

    def close(self) -> None:
        """The whole recording is its opener's to close."""


@contextmanager
def open_segment(path: Path, segment: Segment | None) -> Iterator[Recording]:
    """What comes before the segment is not decoded, where the format allows."""
    with open_recording(path) as whole:
        yield whole if segment is None or _is_all(whole, segment) else Excerpt(whole, segment)


def _is_all(whole: Recording, segment: Segment) -> bool:
    """Lists of whole files give each one's duration, rounded."""
    if segment.start is not None or not (segment.duration and whole.seconds):
        return False
    return abs(whole.seconds - segment.duration) <= _ROUNDING_SECONDS


def segment_seconds(path: Path, segment: Segment) -> float:
    """By the header where there is one, which is not exact in every format."""
    with open_recording(path) as whole:
        total = whole.seconds or sum(map(len, whole.blocks())) / whole.rate
        return total if _is_all(whole, segment) else segment.seconds_within(total)


def real_segment(path: Path, record: Record) -> Segment | None:
    """None also where the record only states how long its file is."""
    if (segment := Segment.of(record)) and segment.start is None:
        with suppress(SecliError, OSError), open_recording(path) as whole:
            return None if _is_all(whole, segment) else segment
    return segment


def write_segment(
    path: Path, segment: Segment, target: Path, damage: list[Damage] | None = None
) -> None:
    """As a WAV file of the recording's depth. Given a list, damage is noted there, not raised."""
    with open_segment(path, segment) as recording, open(target, "w+b", buffering=0) as file:
        recording.damage, depth = damage, recording.depth
        blocks: Iterator[Any] = recording.blocks()
        if depth.startswith("s"):
            blocks = map(Quantiser(int(depth[1:])).words, blocks)
        subtype = {"f32": "FLOAT", "f64": "DOUBLE"}.get(depth, f"PCM_{depth[1:]}")
        shape = {"samplerate": recording.rate, "channels": recording.channels}
        write_sndfile(file, blocks, format="WAV", subtype=subtype, **shape)
