"""Opening a file through PyAV, and its packets on one unbroken clock."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from secli.audio.formats import DEMUXERS
from secli.audio.source import Source
from secli.errors import SecliError

_KNOWN_START = re.compile(rb"RIFF|RF64|FORM|fLaC|OggS|caff|....ftyp|\x1aE\xdf\xa3|ID3", re.DOTALL)
_MAY_BE_JOINED = {"mpegts", "mpeg"}
_SMALLEST_STEP_BACK_SECONDS = 0.25
_MOST_FAILED_READS = 100


def open_container(file: Path | Source, with_trailers: bool = False) -> InputContainer:
    # The list keeps playlists from pulling in other files. With the prefix, no name is a URL.
    options = {"format_whitelist": ",".join(DEMUXERS)}
    if isinstance(file, Path):
        return av.open(f"file:{file}", "r", container_options=options)
    start, end = file.body.start, file.body.end
    if with_trailers:
        start = end = 0
    elif start == file.envelope.body.start:  # an ID3 tag may say where the sound starts
        start = 0
    if file.runs_on:
        options["ignore_length"] = "1"
    try:
        url = f"subfile,,start,{start},end,{end},,:file:{file.path}"
        return av.open(url, "r", container_options=options)
    except av.FFmpegError:
        known = file.body.start or _KNOWN_START.match(file.envelope.magic)
        cause = "its header is damaged or cut short" if known else "not audio in a known format"
        raise SecliError(cause) from None


def demuxer_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def is_cover(stream: Any) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def is_decodable(stream: Any) -> bool:
    """Whether this is sound that can be cleaned."""
    codec = stream.cctx
    return bool(stream.type == "audio" and codec and codec.format and codec.rate and codec.channels)


def mark_skips(packet: Any, start: int, end: int) -> None:
    """Have decoders drop this many samples at the packet's start and at its end."""
    skips = PacketSideData(packet_sidedata_type_from_literal("skip_samples"), 10)  # type: ignore[call-arg]
    skips.update(struct.pack("<2I2x", start, end))
    packet.set_sidedata(skips)


def packets(source: Source, container: InputContainer) -> Iterator[Any]:
    """Where streams were joined, the later ones' times follow on. None stands for a failed read."""
    joints = _joints(source) if demuxer_name(container) in _MAY_BE_JOINED else []
    places: dict[int, int] = {}
    for packet in _read(container):
        if joints and packet is not None and packet.dts is not None:
            index = packet.stream_index
            place = places[index] = packet.pos or places.get(index, 0)
            sparse = packet.stream.type not in ("audio", "video")
            passed = (j for j in joints if j.place <= place and (sparse or index in j.streams))
            ticks = round(sum(joint.end - joint.start for joint in passed) / packet.time_base)
            packet.dts += ticks
            packet.pts = None if packet.pts is None else packet.pts + ticks
        yield packet


def _read(container: InputContainer) -> Iterator[Any]:
    failures = 0
    while failures < _MOST_FAILED_READS:
        try:
            for packet in container.demux():
                if packet.size:
                    failures = 0
                    yield packet
        except av.FFmpegError:
            failures += 1
            yield None
        else:
            return


@dataclass
class _Joint:
    """At the byte `place`, the clock of these streams steps back from `end` to `start`."""

    place: int
    end: float
    start: float
    streams: set[int] = field(default_factory=set)


@lru_cache(maxsize=16)
def _joints(source: Source) -> list[_Joint]:
    joints: list[_Joint] = []
    latest: dict[int, tuple[int, float]] = {}
    with open_container(source) as container:
        for packet in filter(None, _read(container)):
            if packet.dts is None or packet.stream.type not in ("audio", "video"):
                continue
            index, start = packet.stream_index, float(packet.dts * packet.time_base)
            before, end = latest.get(index, (0, start))
            place = packet.pos or before
            if start < end - _SMALLEST_STEP_BACK_SECONDS:
                if not joints or index in joints[-1].streams or joints[-1].place < before:
                    joints.append(_Joint(place, end, start))
                joint = joints[-1]
                joint.place, joint.start = min(joint.place, place), min(joint.start, start)
                joint.end = max(joint.end, end)
                joint.streams.add(index)
            latest[index] = place, start + float((packet.duration or 0) * packet.time_base)
    return joints
