"""Opening a recording. Its content decides how it is read, not its name."""

import re
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import soundfile

from secli.audio.completeness import ends_early
from secli.audio.recording import Recording, cut_short
from secli.audio.sndfile import SndfileRecording
from secli.errors import SecliError

# libsndfile misjudges the length of some MP3 files, and its MP3 decoder prints to stderr.
_MPEG_START = re.compile(rb"ID3|\xff[\xe0-\xff]")
_KNOWN_START = re.compile(rb"RIFF|RF64|FORM|fLaC|OggS|caff|....ftyp|\x1aE\xdf\xa3|ID3", re.DOTALL)


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """The file's first sound track. Any `SecliError` in the block gets the file's name."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SecliError("not a regular file")
        if not status.st_size:
            raise SecliError("the file is empty")
        with open(path, "rb", buffering=0) as file, closing(_open(path, file)) as recording:
            yield recording
    except SecliError as error:
        raise type(error)(f"{path}: {error}") from None


def _open(path: Path, file: BinaryIO) -> Recording:
    if ends_early(file):
        raise cut_short(None)
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    if _MPEG_START.match(start):
        return _open_track(path, start)
    try:
        recording = SndfileRecording(path, file)
    except soundfile.LibsndfileError:
        return _open_track(path, start)
    if recording.suits_libsndfile and not (recording.runs_on or recording.is_cut_short):
        return recording
    recording.close()
    if recording.is_cut_short:
        raise cut_short(recording.seconds)
    return _open_track(path, start, recording.runs_on)


def _open_track(path: Path, start: bytes, to_the_end: bool = False) -> Recording:
    import av

    from secli.audio.tracks import Track

    try:
        return Track(path, to_the_end=to_the_end)
    except av.FFmpegError:
        known = _KNOWN_START.match(start)
        cause = "its header is damaged or cut short" if known else "not audio in a known format"
        raise SecliError(cause) from None


def duration_seconds(path: Path) -> float:
    """From the header where that is exact, else by decoding."""
    with open_recording(path) as recording:
        if isinstance(recording, SndfileRecording) and recording.seconds is not None:
            return recording.seconds
        return sum(map(len, recording.blocks())) / recording.rate
