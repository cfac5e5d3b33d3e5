"""Which of FFmpeg's muxers writes a file like the source, and with what options."""

from typing import Any

from secli.audio.boxes import places
from secli.audio.containers import demuxer_name
from secli.audio.formats import MP4_MUXERS
from secli.audio.pieces import read_at
from secli.audio.source import Source

_MUXER_OF_DEMUXER = {"aac": "adts"}
_MUXER_OF_BRAND = {"qt": "mov", "3g": "3gp"}
_LONGEST_PAGE_SECONDS = 5
_TS_SYNC, _M2TS_PACKET_BYTES = 0x47, 192


def own_muxer(source: Source, container: Any) -> str:
    demuxer, head = demuxer_name(container), read_at(source.body.file, source.body.start, 64)
    if demuxer == "mov":
        return _MUXER_OF_BRAND.get(container.metadata.get("major_brand", "qt")[:2], "mp4")
    if demuxer == "matroska" and b"webm" in head:
        return "webm"
    if demuxer == "mpeg" and head[4] >> 6 == 1:  # MPEG-2's pack header
        return "vob"
    if demuxer == "mp3" and container.streams.audio[0].cctx.codec.canonical_name == "mp2":
        return "mp2"
    return _MUXER_OF_DEMUXER.get(demuxer, demuxer)


def muxer_options(
    muxer: str, source: Source, container: Any, rate: int, format: str | None
) -> dict[str, str]:
    tags = container.metadata if container else {}
    options = {"fflags": "+bitexact"}  # the same input then gives the same bytes
    if muxer == "wav":
        options |= {"rf64": "auto", "write_bext": str(int("time_reference" in tags))}
    elif muxer == "aiff":
        options["write_id3v2"] = str(int(bool(format and tags)))
    elif muxer == "mp3" and not format:
        # The frame that marks the start and the end is written only where there was one.
        has_lead_in = bool(container.streams.audio[0].start_time)
        options |= {"id3v2_version": "0", "write_xing": str(int(has_lead_in))}
    elif muxer == "ogg" and not format:
        from secli.audio.ogg import paging

        # Players tell a chain's links apart by the serial, and time a lone page differently.
        serial, samples = paging(source.body)
        seconds = min(max(1, samples / rate + 0.1), _LONGEST_PAGE_SECONDS)
        options |= {"serial_offset": str(serial % 2**31), "page_duration": str(int(1e6 * seconds))}
    elif muxer == "mpegts":
        syncs = read_at(source.body.file, source.body.start, 4 * _M2TS_PACKET_BYTES)
        options["mpegts_m2ts_mode"] = str(int(set(syncs[4::_M2TS_PACKET_BYTES]) == {_TS_SYNC}))
    elif muxer in MP4_MUXERS:
        options["movie_timescale"] = str(rate)  # the length is then exact to the sample
        brand = "M4A " if format == "m4a" else "" if format else tags.get("major_brand", "")
        if brand.startswith(("M4", "3g")):
            options["brand"] = brand
        options["movflags"] = "+faststart" if _index_is_first(source) else "-faststart"
        if any(name.startswith("com.") for name in tags):
            options["movflags"] += "+use_metadata_tags"
    return options


def _index_is_first(source: Source) -> bool:
    kinds = (place.kind for place in places(source.body))
    return next((kind for kind in kinds if kind in (b"moov", b"mdat")), None) == b"moov"
