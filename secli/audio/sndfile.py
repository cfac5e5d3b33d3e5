"""Reading and writing through libsndfile, which starts sooner than PyAV."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import soundfile

from secli.audio.completeness import log_shows_loss, wav_runs_on
from secli.audio.framing import Samples
from secli.audio.pieces import read_at
from secli.audio.recording import CUT_SHORT, Recording
from secli.audio.source import Source
from secli.errors import SecliError

_PLAIN_CONTAINERS = {"WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST"}
_BYTE_ENCODINGS = {"PCM_U8": "u8", "PCM_S8": "s8", "ULAW": "mulaw", "ALAW": "alaw"}
_WORD_ENCODINGS = {
    "PCM_16": "s16",
    "PCM_24": "s24",
    "PCM_32": "s32",
    "FLOAT": "f32",
    "DOUBLE": "f64",
}
_DEPTHS = _WORD_ENCODINGS | {"ALAC_20": "s24", "ALAC_24": "s24", "ALAC_32": "s32"}
_UNKNOWN_LENGTH = 2**63 - 1
_LONGEST_BLOCK = 8_192
_SFC_RAW_DATA_NEEDS_ENDSWAP = 0x1110


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile otherwise seeks after every read, which is slow and upsets lossy decoders."""

    def __init__(self, file: BinaryIO, *settings: Any, **options: Any) -> None:
        # libsndfile closes the descriptor when it fails, even if told not to, so it gets a copy.
        super().__init__(os.dup(file.fileno()), *settings, **options)

    def seekable(self) -> bool:
        return False


class SndfileRecording(Recording):
    def __init__(self, source: Source) -> None:
        """Raises `soundfile.LibsndfileError`."""
        (file := source.body.file).seek(0)
        self.path, self.sound = source.path, _Sequential(file)
        self.samples_start = file.tell()
        self.rate, self.channels = self.sound.samplerate, self.sound.channels
        self.container, self.subtype = self.sound.format, self.sound.subtype
        self.depth = _DEPTHS.get(self.subtype, "s16")
        known = self.sound.frames != _UNKNOWN_LENGTH
        self.seconds = self.sound.frames / self.rate if known else None
        self.source = self._inspected(source)

    def _inspected(self, source: Source) -> Source:
        file, start, end = source.body.file, self.samples_start, source.body.end
        chunk = read_at(file, start - 8, 8)
        if self.container in ("WAV", "WAVEX") and chunk.startswith(b"data"):
            size = int.from_bytes(chunk[4:], "big" if self.sound.endian == "BIG" else "little")
            runs_on = wav_runs_on(file, start, size, end)
            # Some writers count the header in.
            is_torn = size > end and not runs_on
        else:
            runs_on = self.container == "RF64" and not self.sound.frames and end > start + 4_096
            is_torn = log_shows_loss(self.sound.extra_info)
        if not (runs_on or is_torn):
            return source
        return replace(source, runs_on=runs_on, is_torn=is_torn)

    @property
    def suits_libsndfile(self) -> bool:
        if self.container == "OGG":  # it keeps Ogg's order of channels
            return self.channels <= 2
        # It takes the headers of a VOC file's later blocks for samples.
        return not (
            self.subtype.startswith("MPEG") or self.container == "VOC" or self.source.runs_on
        )

    @cached_property
    def plain_encoding(self) -> str | None:
        """The `Pcm` name of the samples, if they lie in one run from `samples_start`."""
        if self.container not in _PLAIN_CONTAINERS:
            return None
        if self.subtype not in _WORD_ENCODINGS:
            return _BYTE_ENCODINGS.get(self.subtype)
        command = (_SFC_RAW_DATA_NEEDS_ENDSWAP, soundfile._ffi.NULL, 0)
        swapped = bool(soundfile._snd.sf_command(self.sound._file, *command))
        little_endian = swapped != (sys.byteorder == "little")
        return _WORD_ENCODINGS[self.subtype] + ("le" if little_endian else "be")

    @property
    def settings(self) -> dict[str, Any]:
        """With which `write_sndfile` writes a file like this one."""
        names = ("samplerate", "channels", "format", "subtype", "endian")
        return {name: getattr(self.sound, name) for name in names}

    def seek(self, position: int) -> None:
        if self.sound._info.seekable:
            try:
                self.skipped = self.sound.seek(min(position, self.sound.frames))
            except soundfile.LibsndfileError:
                raise SecliError(f"damaged or cut short by {position / self.rate:.2f} s") from None

    def _read(self, length: int) -> Iterator[Samples]:
        stated, done = self.sound.frames, self.skipped
        try:
            while done < stated:
                block = self.sound.read(min(length, stated - done), "float32", always_2d=True)
                if not len(block):
                    break
                done += len(block)
                yield block
        except soundfile.LibsndfileError:
            yield from self._rest_through_ffmpeg(done)
            return
        if self.source.is_torn or (self.seconds is not None and done < stated):
            self._damaged(done, CUT_SHORT)

    def _rest_through_ffmpeg(self, done: int) -> Iterator[Samples]:
        """libsndfile stops at a bad frame, where FFmpeg plays on."""
        from secli.audio.tracks import Track

        with closing(Track(self.source)) as track:
            track.damage = self.damage
            for block in track.blocks():
                if len(rest := block[max(0, done - track.length + len(block)) :]):
                    yield rest

    def close(self) -> None:
        self.sound.close()


def _length(file: BinaryIO) -> int:
    with _Sequential(file) as sound:
        return int(sound.frames)


def check_sndfile(recording: SndfileRecording, target: Path) -> None:
    """Raises unless the target is a file like the recording, with all its samples."""
    old = recording.sound
    try:
        with open(target, "rb", buffering=0) as file, _Sequential(file) as new:
            alike = (new.subtype, new.samplerate, new.channels) == (
                old.subtype,
                old.samplerate,
                old.channels,
            )
            # Some encodings come in whole blocks, and FLAC cannot state a length of 0.
            surplus = new.frames % _UNKNOWN_LENGTH - recording.length
    except soundfile.LibsndfileError:
        alike = False
    is_exact = recording.plain_encoding and not recording.source.is_torn
    if not (alike and 0 <= surplus <= (0 if is_exact else _LONGEST_BLOCK)):
        raise SecliError("would not come back whole: its format or length would change")


def write_sndfile(file: BinaryIO, blocks: Iterable[Any], **settings: Any) -> int:
    """Returns the length. `file` is unbuffered and readable too; `settings` are soundfile's."""
    start, written = file.tell(), 0
    try:
        with _Sequential(file, "w", **settings) as sound:
            for block in blocks:
                sound.write(block)
                written += len(block)
        # A write that fails as the file is closed is not reported.
        file.seek(start)
        complete = not written or written <= _length(file) < _UNKNOWN_LENGTH
    except (soundfile.LibsndfileError, AssertionError) as error:
        cause = getattr(error, "error_string", "a write fell short")
    else:
        if complete:
            return written
        cause = "a write fell short"
    file.seek(0, os.SEEK_END)
    file.write(bytes(4_096))  # raises the system's own error, if that is the cause
    raise SecliError(f"cannot be encoded as {settings['subtype']}: {cause}")
