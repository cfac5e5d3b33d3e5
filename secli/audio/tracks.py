"""Reading through PyAV: MP3, M4A, WebM, videos, and WAV files that were never closed."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from secli.audio.formats import DEMUXERS
from secli.audio.framing import Samples
from secli.audio.recording import NoSoundError, Recording, cut_short
from secli.errors import SecliError

# A decoder pads the end by less than this, and containers state their length to within it.
_LONGEST_FRAME = 4_096
_LENGTH_SLACK_SECONDS = 0.25
_SMALLEST_GAP_SECONDS = 0.05
_STATE_THEIR_LENGTH = {"mov", "matroska", "flac", "flv", "wv", "ape"}


def open_container(path: Path, **options: str) -> InputContainer:
    # The list keeps playlists from pulling in other files. With the prefix, no name is a URL.
    options["format_whitelist"] = ",".join(DEMUXERS)
    return av.open(f"file:{path}", container_options=options, mode="r")


def demuxer_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


class Track(Recording):
    """The sound track with this `number`, counted from 0."""

    def __init__(self, path: Path, number: int = 0, to_the_end: bool = False) -> None:
        self.path = path
        self._container = open_container(path, **{"ignore_length": "1"} if to_the_end else {})
        self._demuxer = demuxer_name(self._container)
        if not self._container.streams.audio:
            self.close()
            raise NoSoundError("has no sound track")
        self._stream = self._container.streams.audio[number]
        codec = self._stream.cctx
        if not (codec and codec.format and codec.rate and codec.channels):
            self.close()
            raise SecliError("its sound is damaged, or in an unknown encoding")
        self.rate, self.channels = codec.rate, codec.channels
        self.depth = _depth(codec)
        duration = None if to_the_end else self._container.duration
        self.seconds = duration / av.time_base if duration else None
        self.clock: list[tuple[int, float]] = []
        """(sample, its time in the container), at the start and after each gap read so far."""

    def _read(self, length: int) -> Iterator[Samples]:
        waiting, position = av.AudioFifo(), 0
        try:
            for frame in self._frames():
                if (frame.rate, frame.layout.nb_channels) != (self.rate, self.channels):
                    raise SecliError("its rate or channels change part way")
                self._note_time(position, frame.time)
                position += frame.samples
                frame.pts = None
                waiting.write(frame)
                while waiting.samples >= length + _LONGEST_FRAME:
                    yield _samples(waiting.read(length))
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise SecliError(f"damaged after {position / self.rate:.2f} s ({cause})") from None
        if (rest := waiting.samples - self._padding(position)) > 0:
            yield _samples(waiting.read(rest))

    def _frames(self) -> Iterator[av.AudioFrame]:
        last: dict[int, Any] = {}
        first_byte = None
        for packet in self._container.demux():
            if packet.pts is not None:
                last[packet.stream_index] = packet
            if packet.stream is not self._stream:
                continue
            if first_byte is None and packet.size:
                first_byte = packet.pos or 0
                self._skip_whole_lead_in(packet)
            try:
                yield from self._stream.decode(packet)
            except av.InvalidDataError:
                # Joined MP3 files have a tag in between; raw samples may end in half of one.
                if not bytes(packet).startswith(b"ID3") and "pcm_" not in self._stream.name:
                    raise
        ends = ((end.pts + (end.duration or 0)) * end.time_base for end in last.values())
        end = float(max(ends, default=0))
        short = self.seconds and end < self.seconds - _LENGTH_SLACK_SECONDS
        if short and self._states_its_length(first_byte or 0):
            raise cut_short(end, self.seconds)

    def _skip_whole_lead_in(self, packet: Any) -> None:
        """Older FFmpeg understates Opus's lead-in in WebM. The codec's own header has it right."""
        codec = self._stream.cctx
        if codec.name == "opus" and codec.extradata and packet.has_sidedata("skip_samples"):
            skip = packet.get_sidedata("skip_samples")
            stated, end = struct.unpack("<I6s", bytes(skip))
            lead_in = int.from_bytes(codec.extradata[10:12], "little")
            skip.update(struct.pack("<I6s", max(stated, lead_in), end))
            packet.set_sidedata(skip)

    def _states_its_length(self, first_byte: int) -> bool:
        if self._demuxer != "mp3":
            return self._demuxer in _STATE_THEIR_LENGTH
        # Without a summary frame before the first, the length is a guess from the bit rate.
        with open(self.path, "rb") as file:
            file.seek(max(0, first_byte - 1_441))
            summary = file.read(first_byte - file.tell())
        return b"\0\0Xing" in summary or b"\0\0Info" in summary

    def _note_time(self, position: int, time: float | None) -> None:
        if not self.clock:
            self.clock.append((0, time or 0.0))
        since, then = self.clock[-1]
        if time and time - then - (position - since) / self.rate > _SMALLEST_GAP_SECONDS:
            self.clock.append((position, time))

    def _padding(self, decoded: int) -> int:
        """MP4 states the true length, but its decoder returns whole frames."""
        if self._demuxer != "mov" or not self._stream.duration or not self._stream.time_base:
            return 0
        surplus = decoded - round(self._stream.duration * self._stream.time_base * self.rate)
        return surplus if 0 < surplus < (self._stream.cctx.frame_size or 1_024) else 0

    def close(self) -> None:
        self._container.close()


def _depth(codec: Any) -> str:
    word = codec.format.packed.name
    if not codec.codec.lossless:
        return "s16"
    if word == "s32":
        return "s32" if "32" in codec.name else "s24"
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
