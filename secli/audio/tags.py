"""Carrying tags, covers and chapters over to the file that replaces a container.

Where a format is kept, its tags are copied as they are. FFmpeg's flat dictionary serves for
conversions, and for the containers whose tags are no more than that.
"""

import base64
import re
from pathlib import Path
from typing import Any

from secli.audio.chunks import LAYOUTS, keep_chunks
from secli.audio.containers import demuxer_name, open_container
from secli.audio.flac import keep_blocks
from secli.audio.formats import MP4_MUXERS
from secli.audio.source import Source
from secli.audio.stale import is_stale

_WITH_CHUNKS = {"wav", "w64", "aiff", "caf"}
_ONLY_ENVELOPED = {"mp3", "mp2", "adts", "ac3", "eac3", "wv", "tta"}
KEEP_THEIR_OWN_TAGS = {*_WITH_CHUNKS, *_ONLY_ENVELOPED, *MP4_MUXERS, "flac", "ogg", "asf"}
_ABOUT_THE_ENCODING = {"major_brand", "minor_version", "compatible_brands", "encoder"}
_TRACK_STATISTICS = re.compile(r"(BPS|NUMBER_OF_(BYTES|FRAMES)|_STATISTICS_\w+)(-\w+)?$")
# FFmpeg reads a broadcast WAV's fields under one set of names, and writes them from another.
_BROADCAST_NAMES = {
    "comment": "description",
    "encoded_by": "originator",
    "date": "origination_date",
    "creation_time": "origination_time",
}
_FRONT_COVER = 3


def keep_own_tags(source: Source, target: Path, muxer: str) -> None:
    """Replace the tags inside a finished target with the source's."""
    if muxer in _WITH_CHUNKS and source.envelope.magic[:4] in LAYOUTS:
        keep_chunks(source.body, target, source.runs_on)
    elif muxer == "flac":
        keep_blocks(source.body, target)
    elif muxer == "ogg":
        from secli.audio.ogg import keep_comments

        keep_comments(source.body, target)
    elif muxer == "asf" or muxer in MP4_MUXERS:
        _keep_through_mutagen(source.path, target, muxer)


def _keep_through_mutagen(source: Path, target: Path, muxer: str) -> None:
    """Where mutagen fails on a damaged source, the target keeps the tags that FFmpeg made out."""
    from mutagen.asf import ASF
    from mutagen.mp4 import MP4

    try:
        if muxer == "asf":
            made: Any = ASF(target)
            made.tags[:] = [pair for pair in ASF(source).tags or () if not is_stale(pair[0])]
            made.save()
        elif tags := MP4(source).tags:
            for name in [name for name in tags if is_stale(name.rpartition(":")[2])]:
                del tags[name]
            tags.save(target)
    except Exception as error:  # not only its own: a wrong byte may give a KeyError
        cause = error.__context__ or error
        if isinstance(cause, OSError) and cause.errno:  # such as a full disk
            raise cause from None


def copy_tags(container: Any, output: Any, muxer: str, with_tags: bool) -> None:
    # QuickTime has tags beyond mutagen's, and FFmpeg reads damaged ones that mutagen refuses.
    if not (with_tags or muxer in {*MP4_MUXERS, "asf"}):
        return
    tags = _kept(container.metadata)
    if demuxer_name(container) == "ogg" and muxer != "ogg":  # they are the stream's
        tags |= _kept(container.streams.audio[0].metadata)
    if muxer == "wav" and "time_reference" in tags:
        tags |= {new: tags[old] for old, new in _BROADCAST_NAMES.items() if old in tags}
    output.metadata.update(tags)
    output.set_chapters(container.chapters())


def copy_stream_tags(stream: Any, copy: Any, muxer: str, with_tags: bool) -> None:
    tags = _kept(stream.metadata)
    if stream.type == "audio":
        tags = {name: text for name, text in tags.items() if not _TRACK_STATISTICS.match(name)}
    if with_tags or muxer != "ogg":
        copy.metadata.update(tags)
    copy.disposition = stream.disposition.value
    if muxer == "mpegts":
        copy.id = stream.id


def add_cover(source: Source, stream: Any, output: Any, muxer: str) -> None:
    """FFmpeg reads a cover as a stream, but Matroska has it as an attachment and Ogg as a tag."""
    with open_container(source, with_trailers=True) as container:
        data = bytes(next(container.demux(container.streams[stream.index])))
    kind = "jpeg" if stream.name == "mjpeg" else stream.name
    if muxer == "matroska":
        name = stream.metadata.get("filename", f"cover.{kind}")
        output.add_attachment(name, f"image/{kind}", data).metadata.update(stream.metadata)
        return
    from mutagen.flac import Picture

    picture = Picture()
    picture.type, picture.mime, picture.data = _FRONT_COVER, f"image/{kind}", data
    picture.width, picture.height = stream.cctx.width, stream.cctx.height
    output.metadata["METADATA_BLOCK_PICTURE"] = base64.b64encode(picture.write()).decode()


def _kept(tags: dict[str, str]) -> dict[str, str]:
    return {
        name: text
        for name, text in tags.items()
        if name.lower() not in _ABOUT_THE_ENCODING and not is_stale(name)
    }
