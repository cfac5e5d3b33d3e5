"""Reading through PyAV: MP3, M4A, WebM, videos, and files that are damaged or were never closed."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from typing import Any, NamedTuple

import av
import numpy as np

from secli.audio.containers import demuxer_name, is_decodable, open_container
from secli.audio.decoding import BARE_STREAMS, LONGEST_PAUSE_SECONDS, Decoder, Loss
from secli.audio.framing import Samples
from secli.audio.recording import NoSoundError, Recording
from secli.audio.source import Source
from secli.errors import SecliError

# Containers round their times to the millisecond.
_SMALLEST_DRIFT_SECONDS = 0.002
_ASF_JITTER_SECONDS = 0.25
_SMALLEST_FILLED_SECONDS = 0.05
# In others, a frame's time after a seek does not tell how many samples came before it.
_SEEKABLE = {"mp3", "aac", "mov", "matroska", "ogg", "flac", "wav", "wv"}
# A lossy frame depends on those before it.
_WARM_UP_SECONDS = 1.0


class Shape(NamedTuple):
    rate: int
    channels: int
    layout: str


@dataclass
class Stretch:
    """Frames of one shape in a row, from the byte `place`."""

    place: int
    shape: Shape
    seconds: float = 0.0


class Track(Recording):
    """The stream with this `index`, or else the first sound that can be decoded.

    All of it is given in one `shape`: its own at the start, unless another is asked for.
    """

    fills_gaps = False
    """Whether a gap in the container's times becomes silence."""
    _frames: Iterator[av.AudioFrame | Loss] | None = None

    def __init__(
        self, source: Source, index: int | None = None, shape: Shape | None = None
    ) -> None:
        self.source, self.path = source, source.path
        self._container = open_container(source)
        streams = self._container.streams
        stream: Any = next(
            filter(is_decodable, streams if index is None else [streams[index]]), None
        )
        if stream is None:
            has_sound = bool(streams.audio)
            self.close()
            if has_sound:
                raise SecliError("its sound is damaged, or in an unknown encoding")
            raise NoSoundError("has no sound track")
        self.index, codec = stream.index, stream.cctx
        self.shape = shape or Shape(codec.rate, codec.channels, codec.layout.name)
        self.rate, self.channels, self.layout = self.shape
        self.depth, self._word = _depth(codec), codec.format.name
        duration = None if source.runs_on else self._container.duration
        self.seconds = duration / av.time_base if duration else None
        self.decoder = Decoder(source, self._container, stream)
        # These count the encoder's lead-in as a late start.
        is_late = (
            demuxer_name(self._container) in BARE_STREAMS or "iTunSMPB" in self._container.metadata
        )
        self._origin = float((stream.start_time or 0) * stream.time_base) if is_late else 0.0
        is_asf = demuxer_name(self._container) == "asf"
        self._slack = _ASF_JITTER_SECONDS if is_asf else _SMALLEST_DRIFT_SECONDS
        self.clock: list[tuple[int, float]] = []
        """(sample, its time in the container), at the start and wherever the two have parted."""
        self.stretches: list[Stretch] = []

    def seek(self, position: int) -> None:
        seconds = position / self.rate - _WARM_UP_SECONDS
        if seconds <= 0 or self.source.links or demuxer_name(self._container) not in _SEEKABLE:
            return
        stream: Any = self._container.streams[self.index]
        if (first := next(_decoded(self.decoder.frames()), None)) is None:
            return
        try:
            self._container.seek(round((first.time + seconds) / stream.time_base), stream=stream)
        except av.FFmpegError:
            raise SecliError(f"it has no part from {position / self.rate:.10g} s") from None
        self.decoder = Decoder(self.source, self._container, stream)
        frames = self.decoder.frames()
        head = list(islice(_decoded(frames), 1))
        self.skipped = _samples_between(first, head[0], stream.time_base) if head else position
        self._frames = chain(head, frames)

    def _read(self, length: int) -> Iterator[Samples]:
        waiting, position, tick = av.AudioFifo(), self.skipped, Fraction(1, self.rate)
        for frame in self._in_shape(self._frames or self.decoder.frames()):
            if isinstance(frame, Loss):
                self._damaged(position, frame.cause)
                pause = frame.seconds
            else:
                pause = self._follow(position, frame.time and frame.time - self._origin)
            if silent := round(pause * self.rate):
                yield from [_samples(waiting.read())] if waiting.samples else ()
                for start in range(0, silent, length):
                    yield np.zeros((min(length, silent - start), self.channels), np.float32)
                position += silent
            if not isinstance(frame, Loss):
                position += frame.samples
                frame.pts, frame.time_base = None, tick
                waiting.write(frame)
            while waiting.samples >= length:
                yield _samples(waiting.read(length))
        if waiting.samples:
            yield _samples(waiting.read())

    def _in_shape(self, frames: Iterator[av.AudioFrame | Loss]) -> Iterator[av.AudioFrame | Loss]:
        wanted, latest = (self._word, self.shape.layout, self.rate), None
        converter: av.AudioResampler | None = None
        for frame in frames:
            if isinstance(frame, Loss):
                yield frame
                continue
            if (found := (frame.format.name, frame.layout.name, frame.rate)) != latest:
                yield from converter.resample(None) if converter else ()
                latest, converter = found, None if found == wanted else av.AudioResampler(*wanted)
                shape = Shape(frame.rate, frame.layout.nb_channels, frame.layout.name)
                self.stretches.append(Stretch(self.decoder.place, shape))
            self.stretches[-1].seconds += frame.samples / frame.rate
            yield from converter.resample(frame) if converter else [frame]
        yield from converter.resample(None) if converter else ()

    def _follow(self, position: int, time: float | None) -> float:
        """Set the clock by a frame's time. Returns the seconds of silence to put before it."""
        if not self.clock:
            self.clock.append((0, time - position / self.rate if time else 0.0))
        since, then = self.clock[-1]
        if time and abs(late := time - then - (position - since) / self.rate) > self._slack:
            if self.fills_gaps and 0 < late < LONGEST_PAUSE_SECONDS:
                return late if late > _SMALLEST_FILLED_SECONDS else 0.0
            self.clock.append((position, time))
        return 0.0

    def close(self) -> None:
        self._container.close()


def _decoded(frames: Iterator[av.AudioFrame | Loss]) -> Iterator[Any]:
    return (frame for frame in frames if not isinstance(frame, Loss))


def _samples_between(first: Any, later: Any, tick: Fraction) -> int:
    count = round((later.time - first.time) * later.rate)
    # Matroska rounds its times, but frames of one size lie on a grid.
    on_grid = first.samples + round((count - first.samples) / later.samples) * later.samples
    return int(on_grid if abs(on_grid - count) <= tick * later.rate else count)


def _depth(codec: Any) -> str:
    word = codec.format.packed.name
    if not codec.codec.lossless:
        return "s16"
    if word == "s32":
        return "s32" if "32" in codec.name or codec.bits_per_raw_sample > 24 else "s24"
    return {"flt": "f32", "dbl": "f64"}.get(word, "s16")


def _samples(frame: Any) -> Samples:
    word = np.dtype(av.audio.frame.format_dtypes[frame.format.name])
    channels = frame.layout.nb_channels
    count = frame.samples * (1 if frame.format.is_planar else channels)
    planes = [np.frombuffer(plane, word, count) for plane in frame.planes]
    samples = np.stack(planes, axis=1, dtype=np.float32, casting="unsafe").reshape(-1, channels)
    if word.kind != "f":
        samples *= 2.0 ** (1 - 8 * word.itemsize)
    return samples - 1 if word.kind == "u" else samples
