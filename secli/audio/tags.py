"""Carrying a container's kind, tags and chapters over to the file that replaces it."""

import base64
import struct
from pathlib import Path
from typing import Any

from secli.audio.tracks import demuxer_name, open_container

_MUXER_OF_DEMUXER = {"aac": "adts"}
_MUXER_OF_BRAND = {"qt": "mov", "3g": "3gp"}
_ABOUT_THE_ENCODING = {"major_brand", "minor_version", "compatible_brands", "encoder", "itunsmpb"}
# FFmpeg reads a broadcast WAV's fields under one set of names, and writes them from another.
_BROADCAST_NAMES = {
    "comment": "description",
    "encoded_by": "originator",
    "date": "origination_date",
    "creation_time": "origination_time",
}
_FRONT_COVER = 3


def own_muxer(source: Any, path: Path) -> str:
    demuxer = demuxer_name(source)
    if demuxer == "mov":
        brand = source.metadata.get("major_brand", "qt")
        return _MUXER_OF_BRAND.get(brand[:2], "mp4")
    if demuxer == "matroska":
        with open(path, "rb") as file:
            return "webm" if b"webm" in file.read(64) else "matroska"
    if demuxer == "mp3" and source.streams.audio[0].cctx.codec.canonical_name == "mp2":
        return "mp2"
    return _MUXER_OF_DEMUXER.get(demuxer, demuxer)


def muxer_options(muxer: str, source: Any, rate: int, format: str | None) -> dict[str, str]:
    tags = source.metadata if source else {}
    options = {"fflags": "+bitexact"}  # the same input then gives the same bytes
    if muxer == "wav":
        options |= {"rf64": "auto", "write_bext": str(int("time_reference" in tags))}
    elif muxer in ("aiff", "adts"):
        options["write_id3v2"] = str(int(bool(tags)))
    elif muxer in ("mp4", "mov", "3gp"):
        options["movie_timescale"] = str(rate)  # the length is then exact to the sample
        brand = "M4A " if format == "m4a" else "" if format else tags.get("major_brand", "")
        if brand.startswith("M4"):
            options["brand"] = brand
        if any(name.startswith("com.") for name in tags):
            options["movflags"] = "use_metadata_tags"
    return options


def copy_tags(source: Any, output: Any, muxer: str) -> None:
    tags = _kept(source.metadata)
    if demuxer_name(source) == "ogg" and muxer != "ogg":  # Ogg keeps its tags with the stream
        tags |= _kept(source.streams.audio[0].metadata)
    if muxer == "wav" and "time_reference" in tags:
        tags |= {new: tags[old] for old, new in _BROADCAST_NAMES.items() if old in tags}
    output.metadata.update(tags)
    output.set_chapters(source.chapters())


def copy_stream_tags(stream: Any, copy: Any) -> None:
    copy.metadata.update(_kept(stream.metadata))
    copy.disposition = stream.disposition.value


def picture_tag(path: Path, index: int) -> dict[str, str]:
    """Ogg holds a cover as a tag, which FFmpeg reads but does not write."""
    with open_container(path) as container:
        stream: Any = container.streams[index]
        picture = bytes(next(container.demux(stream)))
        kind = b"image/png" if stream.name == "png" else b"image/jpeg"
        sizes = struct.pack(">6I", 0, stream.cctx.width, stream.cctx.height, 24, 0, len(picture))
    block = struct.pack(">2I", _FRONT_COVER, len(kind)) + kind + sizes + picture
    return {"METADATA_BLOCK_PICTURE": base64.b64encode(block).decode()}


def _kept(tags: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in tags.items() if name.lower() not in _ABOUT_THE_ENCODING}
