"""The containers that secli knows, by suffix and by FFmpeg's names."""

from typing import NamedTuple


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

DEMUXERS = (
    *("wav", "w64", "aiff", "caf", "au", "nistsphere", "voc", "ircam", "flac", "wv", "ape"),
    *("ogg", "mp3", "aac", "ac3", "eac3", "amr"),
    *("mov", "matroska", "avi", "asf", "flv", "mpeg", "mpegts", "mpegvideo", "mxf"),
)

_LIBSNDFILE = "wav wave bwf rf64 w64 aiff aif aifc caf au snd sph nist voc flac ogg oga opus"
_LIBSNDFILE_RARE = "avr paf pvf sds 8svx svx wve xi"
_PYAV = "mp3 mp2 m4a m4b aac ac3 eac3 amr wma wv ape mka weba 3ga"
_VIDEO = "mp4 m4v mov 3gp mkv webm avi wmv flv mpg mpeg ts mts m2ts mxf ogv"
AUDIO_SUFFIXES = frozenset(
    f".{name}" for group in (_LIBSNDFILE, _LIBSNDFILE_RARE, _PYAV, _VIDEO) for name in group.split()
)
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _VIDEO.split())
