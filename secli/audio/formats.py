"""The containers that secli knows, by suffix and by FFmpeg's names."""

from pathlib import Path
from typing import NamedTuple

from secli.errors import SecliError, unknown_name


class Format(NamedTuple):
    muxer: str
    codec: str
    """`{}` stands for the recording's depth."""
    holds_video: bool = False


FORMATS = {
    "wav": Format("wav", "pcm_{}le"),
    "flac": Format("flac", "flac"),
    "mp3": Format("mp3", "libmp3lame"),
    "m4a": Format("mp4", "aac"),
    "opus": Format("ogg", "libopus"),
    "ogg": Format("ogg", "vorbis"),
    "aiff": Format("aiff", "pcm_{}be"),
    "caf": Format("caf", "pcm_{}le"),
    "w64": Format("w64", "pcm_{}le"),
    "mp4": Format("mp4", "aac", holds_video=True),
    "mov": Format("mov", "aac", holds_video=True),
    "mkv": Format("matroska", "flac", holds_video=True),
    "webm": Format("webm", "libopus", holds_video=True),
}
"""What a recording can be converted to."""

MP4_MUXERS = {"mp4", "mov", "3gp"}
DEMUXERS = (
    *("wav", "w64", "aiff", "caf", "au", "nistsphere", "voc", "ircam", "flac", "wv", "ape"),
    *("ogg", "mp3", "aac", "ac3", "eac3", "amr", "dts", "loas"),
    *("tta", "tak", "shn", "mpc", "mpc8", "dsf", "iff", "rm"),
    *("mov", "matroska", "avi", "asf", "flv", "mpeg", "mpegts", "mpegvideo", "mxf"),
)

_LIBSNDFILE = "wav wave bwf rf64 w64 aiff aif aifc afc caf au snd sph nist voc flac ogg oga opus"
_LIBSNDFILE_RARE = "avr paf pvf sds 8svx svx wve xi"
_PYAV = "mp3 mp2 mp1 mpa mpga m4a m4b m4r f4a aac adts ac3 eac3 ec3 amr awb wma wv ape mka weba 3ga"
_PYAV_RARE = "spx tta tak shn mpc dsf dff dts ra"
_VIDEO = (
    "mp4 m4v mov qt 3gp 3g2 mkv webm avi wmv asf flv f4v mpg mpeg vob ts mts m2t m2ts mxf ogv rm"
)
AUDIO_SUFFIXES = frozenset(
    f".{name}"
    for group in (_LIBSNDFILE, _LIBSNDFILE_RARE, _PYAV, _PYAV_RARE, _VIDEO)
    for name in group.split()
)
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _VIDEO.split())


def format_for_output(source: str | Path, output: str | Path, format: str | None) -> str | None:
    """What the output's name asks for. None keeps the source's own."""
    named = Path(output).suffix[1:].lower()
    if not format and named == Path(source).suffix[1:].lower():
        return None
    named = {"aif": "aiff"}.get(named, named)
    if format and named != format:
        raise SecliError(f"{output}: its name does not fit --format {format}")
    if named not in FORMATS:
        raise SecliError(f"{output}: {unknown_name('format', named, FORMATS)}")
    return named
