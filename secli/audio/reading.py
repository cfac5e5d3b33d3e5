"""Opening a recording. Its content decides how it is read, not its name."""

import re
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import soundfile

from secli.audio.completeness import ends_early
from secli.audio.envelope import Envelope
from secli.audio.recording import Recording, cut_short
from secli.audio.sndfile import SndfileRecording
from secli.audio.source import Source
from secli.errors import SecliError

# libsndfile misjudges the length of some MP3 files, and its MP3 decoder prints to stderr.
_MPEG_START = re.compile(rb"ID3|\xff[\xe0-\xff]")


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Any `SecliError` in the block gets the file's name."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SecliError("not a regular file")
        if not status.st_size:
            raise SecliError("the file is empty")
        with open(path, "rb", buffering=0) as file:
            envelope = Envelope(file)
            source = Source(path, envelope, envelope.body, ends_early(envelope))
            yield source.with_pages_read() if source.is_ogg else source
    except SecliError as error:
        raise type(error)(f"{path}: {error}") from None


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """The file's first sound track. Any `SecliError` in the block gets the file's name."""
    with open_source(path) as source, closing(first_sound(source)) as recording:
        if recording.source.is_torn:
            raise cut_short(None)
        yield recording


def first_sound(source: Source) -> Recording:
    """Through libsndfile where that is right, because it starts sooner than PyAV."""
    plain = not (source.body.start or source.links or source.has_lost_pages)
    if plain and not _MPEG_START.match(source.envelope.magic):
        with suppress(soundfile.LibsndfileError):
            recording = SndfileRecording(source)
            if recording.suits_libsndfile:
                return recording
            recording.close()
            source = recording.source
    from secli.audio.tracks import Track

    return Track(source)


def duration_seconds(path: Path) -> float:
    """From the header where that is exact, else by decoding."""
    with open_recording(path) as recording:
        if isinstance(recording, SndfileRecording) and recording.seconds is not None:
            return recording.seconds
        return sum(map(len, recording.blocks())) / recording.rate
