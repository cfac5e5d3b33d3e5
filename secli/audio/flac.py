"""FLAC to FLAC through libsndfile, which starts sooner than PyAV but knows few of its tags."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from secli.audio.sndfile import SndfileRecording, write_sndfile

_MARKER = b"fLaC"
_STREAM_INFO, _PADDING, _SEEK_TABLE = 0, 1, 3
_LAST = 0x80


def write_flac(recording: SndfileRecording, blocks: Iterable[Any], file: BinaryIO) -> None:
    """The new sound behind the recording's own metadata: tags, pictures, cue sheet and layout."""
    with open(recording.path, "rb") as source:
        stale = (_STREAM_INFO, _PADDING, _SEEK_TABLE)
        kept = b"".join(block for block in _metadata(source) if block[0] not in stale)
    # libsndfile writes from the end of the file, which leaves room for what is kept.
    file.seek(file.truncate(len(kept)))
    write_sndfile(file, blocks, {}, **recording.settings)
    file.seek(len(kept))
    if not (own := list(_metadata(file))):  # it writes nothing for no samples
        with open(recording.path, "rb") as source:
            own = [next(_metadata(source)), bytes(4)]
    spare = sum(map(len, own[1:])) - 4
    padding = bytes([_PADDING | _LAST]) + spare.to_bytes(3, "big") + bytes(spare)
    file.seek(0)
    with open(file.fileno(), "wb", closefd=False) as buffered:  # a raw write may fall short
        buffered.write(_MARKER + own[0] + kept + padding)


def _metadata(file: BinaryIO) -> Iterator[bytes]:
    """Each block with its header, less the flag that marks the last."""
    more = file.read(4) == _MARKER
    while more and len(head := file.read(4)) == 4:
        more = not head[0] & _LAST
        yield bytes([head[0] & ~_LAST]) + head[1:] + file.read(int.from_bytes(head[1:], "big"))
