"""Writing through PyAV: the source's container again, with new sound in each sound track."""

import heapq
import math
import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from secli.audio.encoders import Encoder, bit_rate_for, encoder_like
from secli.audio.formats import FORMATS
from secli.audio.recording import Process, Recording
from secli.audio.tags import copy_stream_tags, copy_tags, muxer_options, own_muxer, picture_tag
from secli.audio.tracks import Track, open_container
from secli.audio.vorbis import encode_vorbis
from secli.errors import SecliError

_MP4_MUXERS = {"mp4", "mov", "3gp"}
_TIMED_MUXERS = _MP4_MUXERS | {"matroska", "webm", "mpeg", "mpegts", "flv", "asf"}
# These can tell a decoder to skip the encoder's lead-in.
_MARK_THE_START = _MP4_MUXERS | {"matroska", "webm", "ogg", "mp3"}


def remux(
    recording: Recording, target: Path, process: Process, format: str | None, **encoder_options: str
) -> int:
    """Returns the number of samples that were clipped."""
    try:
        with ExitStack() as stack:
            return _Remuxer(recording, target, format, stack).run(process, encoder_options)
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise SecliError(f"cannot be written in this format ({error.strerror})") from None


class _Remuxer:
    def __init__(
        self, recording: Recording, target: Path, format: str | None, stack: ExitStack
    ) -> None:
        self._recording, self._folder, self._stack = recording, target.parent, stack
        self._format = FORMATS[format] if format else None
        self._source: InputContainer | None
        try:
            self._source = stack.enter_context(open_container(recording.path))
        except av.FFmpegError:
            if not self._format:
                raise
            self._source = None  # only libsndfile knows it; its sound is all there is to keep
        self._muxer = (
            self._format.muxer if self._format else own_muxer(self._source, recording.path)
        )
        try:
            self._output = av.open(
                f"file:{target}",
                "w",
                self._muxer,
                container_options=muxer_options(self._muxer, self._source, recording.rate, format),
            )
        except ValueError:
            raise SecliError(f"{self._muxer} cannot be written; choose a --format") from None
        stack.enter_context(self._output)
        self._encoders: list[Encoder] = []

    def run(self, process: Process, encoder_options: dict[str, str]) -> int:
        streams: list[Any] = list(self._source.streams) if self._source else []
        sounds = [stream for stream in streams if stream.type == "audio"]
        if len(sounds) > 1 and self._muxer not in _TIMED_MUXERS and self._format:
            raise SecliError(f"has {len(sounds)} sound tracks; --format mkv holds them all")
        feeds, copies = [], {}
        for stream in streams or [None]:
            if stream is None or stream.type == "audio":
                number = sounds.index(stream) if stream else 0
                feeds.append(self._add_sound(stream, number, process, encoder_options))
            elif copy := self._add_copy(stream):
                copies[stream.index] = copy
        if self._source:
            copy_tags(self._source, self._output, self._muxer)
            if copies:
                feeds.insert(0, _copied(self._source.demux(), copies))
        self._output.start_encoding()
        for packet in heapq.merge(*feeds, key=_decoding_time):
            self._output.mux_one(packet)
        return sum(encoder.quantiser.clipped for encoder in self._encoders if encoder.quantiser)

    def _add_sound(
        self, stream: Any, number: int, process: Process, options: dict[str, str]
    ) -> Iterator[Any]:
        recording = self._recording
        if number:
            recording = self._stack.enter_context(closing(Track(recording.path, number)))
        name = self._format.codec.format(recording.depth) if self._format else encoder_like(stream)
        named = stream and "channels" not in stream.cctx.layout.name
        layout = stream.cctx.layout.name if named else _usual_layout(recording.channels)
        bit_rate = bit_rate_for(name, recording, _lossy_bit_rate(stream, recording.path))
        blocks = self._stack.enter_context(closing(process(recording)))
        if name == "vorbis":
            file = tempfile.TemporaryFile(buffering=0, dir=self._folder, prefix=".")  # noqa: SIM115
            self._stack.enter_context(file)
            rate = recording.rate
            added, packets = encode_vorbis(blocks, rate, layout, bit_rate, self._output, file)
        else:
            encoder = Encoder(self._output, name, recording, layout, bit_rate, options)
            self._encoders.append(encoder)
            skip = 0 if self._muxer in _MARK_THE_START else encoder.lead_in()
            added, packets = encoder.stream, encoder.packets(blocks, skip)
        if stream:
            copy_stream_tags(stream, added)
        has_clock = isinstance(recording, Track) and self._muxer in _TIMED_MUXERS
        return _on_the_clock(packets, recording) if has_clock else packets  # type: ignore[arg-type]

    def _add_copy(self, stream: Any) -> Any:
        is_cover = bool(stream.disposition & av.stream.Disposition.attached_pic)
        if is_cover and self._muxer == "ogg":
            self._output.metadata.update(picture_tag(self._recording.path, stream.index))
            return None
        # Muxers make chapter and time-code tracks anew from the tags.
        if stream.type in ("data", "unknown"):
            return None
        if self._format and not self._format.holds_video and not is_cover:
            return None
        if is_cover and self._format and self._muxer not in ("mp3", "flac", "mp4"):
            return None
        try:
            copy = self._output.add_stream_from_template(stream, opaque=True)
        except ValueError:
            what = f"its {stream.type} stream cannot be copied into {self._muxer}"
            raise SecliError(f"{what}; choose another --format") from None
        copy_stream_tags(stream, copy)
        if stream.type == "video" and self._muxer in _MP4_MUXERS and stream.name == "hevc":
            copy.cctx.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default tag
        return copy


def _usual_layout(channels: int) -> str:
    return f"{channels}c" if channels <= 8 else f"{channels} channels"


def _lossy_bit_rate(stream: Any, path: Path) -> int | None:
    if not stream or stream.cctx.codec.lossless or not stream.cctx.codec.lossy:
        return None
    if stream.cctx.bit_rate:
        return int(stream.cctx.bit_rate)
    size = ticks = 0
    with open_container(path) as container:
        for packet in container.demux(container.streams[stream.index]):
            size, ticks = size + packet.size, ticks + (packet.duration or 0)
    return round(8 * size / (ticks * stream.time_base)) if ticks else None


def _copied(packets: Iterator[Any], copies: dict[int, Any]) -> Iterator[Any]:
    for packet in packets:
        if packet.size and packet.stream_index in copies:
            packet.stream = copies[packet.stream_index]
            yield packet


def _on_the_clock(packets: Iterator[Any], track: Track) -> Iterator[Any]:
    """Give the sound the start and the gaps that it had, so that it stays with the pictures."""
    for packet in packets:
        if packet.pts is not None and track.clock:
            position = packet.pts * packet.time_base * track.rate
            latest = max(0, bisect_right(track.clock, (position, math.inf)) - 1)
            since, then = track.clock[latest]
            packet.pts += round((then - since / track.rate) / packet.time_base)
            packet.dts = packet.pts
        yield packet


def _decoding_time(packet: Any) -> float:
    return -math.inf if packet.dts is None else float(packet.dts * packet.time_base)
