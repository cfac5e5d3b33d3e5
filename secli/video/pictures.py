"""A video's pictures: grey, upright, and one for every 40 ms of its sound."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from secli.audio.containers import open_container
from secli.errors import SecliError
from secli.video import PICTURE_RATE

_LONGEST_SIDE = 1280
# A picture is shown early, to be nearest its time, by no more than this many seconds.
_EARLIEST = 0.05


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with open_container(path) as container:
            yield container
    except av.FFmpegError as error:
        raise SecliError(f"{path}: cannot be read as a video: {error.strerror}") from None


def _moving_pictures(container: InputContainer) -> av.VideoStream | None:
    cover_art = av.stream.Disposition.attached_pic
    return next(
        (s for s in container.streams.video if s.cctx and not s.disposition & cover_art),
        None,
    )


def has_pictures(path: Path) -> bool:
    try:
        with _opened(path) as container:
            return _moving_pictures(container) is not None
    except SecliError:
        return False


def has_sound(path: Path) -> bool:
    with _opened(path) as container:
        return bool(container.streams.audio)


def _decoded(container: InputContainer, stream: Any) -> Iterator[Any]:
    """Damaged packets are passed over, as at the start of a cut broadcast."""
    for packet in container.demux(stream):
        with suppress(av.InvalidDataError):
            yield from packet.decode()


def _ticks(path: Path, first_picture: float, rate: float) -> Iterator[float]:
    """The timestamps of `rate` moments in each second of decoded sound, and onwards without end.

    Following the sound's own timestamps keeps the two in step across gaps and drift. A silent
    video starts at its first picture.
    """
    tick, heard, offset = 0, 0.0, first_picture
    with _opened(path) as container:
        tracks = container.streams.audio
        for frame in _decoded(container, tracks[0]) if tracks else ():
            if frame.time is not None:
                offset = frame.time - heard
            heard += frame.samples / frame.sample_rate
            while tick / rate < heard:
                yield tick / rate + offset
                tick += 1
    yield from (later / rate + offset for later in count(tick))


def _spans(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Each frame, its timestamp, and the time at which the next one takes over."""
    shown, time, gap = None, 0.0, float(1 / (stream.guessed_rate or PICTURE_RATE))
    for frame in _decoded(container, stream):
        next_time = time + gap if frame.time is None else frame.time
        if shown is not None:
            gap = next_time - time
            yield shown, time, next_time - min(gap / 2, _EARLIEST)
        shown, time = frame, next_time
    if shown is not None:
        yield shown, time, time + gap - min(gap / 2, _EARLIEST)


def read_pictures(path: Path, rate: float = PICTURE_RATE) -> Iterator[Image.Image | None]:
    """None stands for a time at which the sound has begun and the pictures have not."""
    with _opened(path) as container:
        stream = _moving_pictures(container)
        if stream is None:
            raise SecliError(f"{path}: has no pictures")
        reformatter, aspect = VideoReformatter(), float(stream.sample_aspect_ratio or 1)
        ticks, tick = None, 0.0
        for frame, time, until in _spans(container, stream):
            if ticks is None:
                ticks = _ticks(path, time, rate)
                while (tick := next(ticks)) < time - _EARLIEST:
                    yield None
            picture = _upright(frame, aspect, reformatter) if tick < until else None
            while tick < until:
                yield picture
                tick = next(ticks)


def _upright(frame: av.VideoFrame, aspect: float, reformatter: VideoReformatter) -> Image.Image:
    sides = (frame.width * aspect, frame.height)
    width, height = (max(round(side * min(1, _LONGEST_SIDE / max(sides))), 1) for side in sides)
    grey = reformatter.reformat(frame, width, height, "gray", interpolation="AREA")
    picture = Image.fromarray(grey.to_ndarray())
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture
