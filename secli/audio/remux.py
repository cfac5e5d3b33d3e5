"""Writing through PyAV: the source's container again, with new sound in each sound track."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from secli.audio.containers import is_cover, open_container, packets
from secli.audio.encoders import Encoder, bit_rate_for, encoder_like, layout_for
from secli.audio.formats import FORMATS, MP4_MUXERS
from secli.audio.pieces import scratch_beside
from secli.audio.recording import Process, Recording
from secli.audio.source import Source
from secli.audio.tags import add_cover, copy_stream_tags, copy_tags
from secli.audio.tracks import Track
from secli.audio.vorbis import encode_vorbis
from secli.errors import SecliError

TIMED_MUXERS = MP4_MUXERS | {"matroska", "webm", "mpeg", "vob", "mpegts", "flv", "asf"}
# These can tell a decoder to skip the encoder's lead-in.
_MARK_THE_START = MP4_MUXERS | {"matroska", "webm", "ogg", "mp3"}
_HOLD_DATA = {"mpegts", "avi", "flv", "mxf"}


@dataclass
class Remux:
    """One output from one source, to be `run` once."""

    source: Source
    container: InputContainer | None
    """None if only libsndfile knows the format, so that its sound is all there is to keep."""
    muxer: str
    options: dict[str, str]
    format: str | None
    with_tags: bool
    """Whether FFmpeg carries the tags and covers over. Else they are added afterwards."""
    encoder_options: dict[str, str] = field(default_factory=dict)
    clipped: int = 0
    left_out: list[Any] = field(default_factory=list)
    """The streams that the output cannot hold."""

    def run(
        self,
        target: Path,
        sounds: Mapping[int, Recording],
        process: Process,
        only_sound: bool = False,
    ) -> None:
        """`sounds` are by the index of their stream."""
        try:
            output = av.open(f"file:{target}", "w", self.muxer, container_options=self.options)
        except ValueError:
            raise SecliError(f"{self.muxer} cannot be written; choose a --format") from None
        self._output, self._target, self._encoders = output, target, list[Encoder]()
        try:
            with output, ExitStack() as self._stack:
                self._write(sounds, process, only_sound)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise SecliError(f"cannot be written in this format ({error.strerror})") from None
        self.clipped += sum(each.quantiser.clipped for each in self._encoders if each.quantiser)

    def _write(self, sounds: Mapping[int, Recording], process: Process, only_sound: bool) -> None:
        feeds, copies = [], {}
        for index, stream in enumerate(self.container.streams if self.container else [None]):
            if index in sounds:
                feeds.append(self._add_sound(stream, sounds[index], process))
            elif not only_sound and (copy := self._add_copy(stream)):
                copies[index] = copy
        if self.container and not only_sound:
            copy_tags(self.container, self._output, self.muxer, self.with_tags)
        if self.container and copies:
            feeds.insert(0, _copied(packets(self.source, self.container), copies))
        self._output.start_encoding()
        for packet in heapq.merge(*feeds, key=_decoding_time):
            self._output.mux_one(packet)

    def _add_sound(self, stream: Any, recording: Recording, process: Process) -> Iterator[Any]:
        format, is_timed = FORMATS.get(self.format or ""), self.muxer in TIMED_MUXERS
        name = format.codec.format(recording.depth) if format else encoder_like(stream)
        layout = layout_for(name, recording, stream)
        bit_rate = bit_rate_for(name, recording, self._lossy_bit_rate(stream))
        blocks = self._stack.enter_context(closing(process(recording)))
        if name == "vorbis":
            file = self._stack.enter_context(scratch_beside(self._target, buffering=0))
            added, made = encode_vorbis(
                blocks, recording.rate, layout, bit_rate, self._output, file
            )
        else:
            encoder = Encoder(self._output, name, recording, layout, bit_rate, self.encoder_options)
            self._encoders.append(encoder)
            marks_start = self.muxer in _MARK_THE_START and self.options.get("write_xing") != "0"
            skip = 0 if marks_start else encoder.lead_in()
            added, made = encoder.stream, encoder.packets(blocks, skip, finely=is_timed)
        if stream:
            copy_stream_tags(stream, added, self.muxer, self.with_tags)
        return _on_the_clock(made, recording) if is_timed and isinstance(recording, Track) else made

    def _add_copy(self, stream: Any) -> Any:
        if is_cover(stream) and not self.with_tags:
            return None
        if is_cover(stream) and self.muxer in ("ogg", "matroska"):
            return add_cover(self.source, stream, self._output, self.muxer)
        is_unwanted = self.format and not FORMATS[self.format].holds_video
        if is_unwanted and stream.type != "audio" and not is_cover(stream):
            return None
        if not self._can_copy(stream):
            self.left_out.append(stream)
            return None
        try:
            copy = self._output.add_stream_from_template(stream, opaque=True)
        except ValueError:
            if stream.type == "video" and not is_cover(stream):
                what = f"its video stream cannot be copied into {self.muxer}"
                raise SecliError(f"{what}; choose another --format") from None
            self.left_out.append(stream)
            return None
        copy_stream_tags(stream, copy, self.muxer, self.with_tags)
        if stream.type == "video" and self.muxer in MP4_MUXERS and stream.name == "hevc":
            copy.cctx.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default tag
        return copy

    def _can_copy(self, stream: Any) -> bool:
        """Whether the muxer would take it, where PyAV does not ask."""
        if stream.type == "audio":  # it could not be decoded
            return self.muxer in TIMED_MUXERS and bool(stream.cctx and stream.cctx.rate)
        if is_cover(stream):
            return self.muxer in ("mp3", "flac", "mp4")
        if stream.type == "attachment":
            return self.muxer == "matroska"
        return stream.type != "data" or (self.muxer in _HOLD_DATA and bool(stream.name))

    def _lossy_bit_rate(self, stream: Any) -> int | None:
        if not stream or stream.cctx.codec.lossless or not stream.cctx.codec.lossy:
            return None
        if stream.cctx.bit_rate:
            return int(stream.cctx.bit_rate)
        size = ticks = 0
        with open_container(self.source) as container:
            for packet in filter(None, packets(self.source, container)):
                if packet.stream_index == stream.index:
                    size, ticks = size + packet.size, ticks + (packet.duration or 0)
        return round(8 * size / (ticks * stream.time_base)) if ticks else None


def _copied(found: Iterator[Any], copies: dict[int, Any]) -> Iterator[Any]:
    latest: dict[int, int] = {}
    for packet in filter(None, found):
        if (index := packet.stream_index) in copies:
            if packet.dts is not None and packet.stream.type in ("audio", "video"):
                # Muxers refuse a time that steps back, as a damaged one may.
                packet.dts = latest[index] = max(packet.dts, latest.get(index, packet.dts - 1) + 1)
                packet.pts = None if packet.pts is None else max(packet.pts, packet.dts)
            packet.stream = copies[index]
            yield packet


def _on_the_clock(made: Iterator[Any], track: Track) -> Iterator[Any]:
    """Give the sound the start, gaps and drift that it had, so that it stays with the pictures."""
    earliest = -math.inf
    for packet in made:
        if packet.pts is not None and track.clock:
            middle = (packet.pts + (packet.duration or 0) // 2) * packet.time_base * track.rate
            since, then = track.clock[max(0, bisect_right(track.clock, (middle, math.inf)) - 1)]
            shifted = packet.pts + round((then - since / track.rate) / packet.time_base)
            packet.pts = packet.dts = max(shifted, earliest)
            earliest = packet.pts + max(1, (packet.duration or 0) // 4)
        yield packet


def _decoding_time(packet: Any) -> float:
    return -math.inf if packet.dts is None else float(packet.dts * packet.time_base)
