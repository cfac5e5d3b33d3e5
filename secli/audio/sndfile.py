"""Reading and writing through libsndfile, which starts sooner than PyAV."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import soundfile

from secli.audio.completeness import log_shows_loss, ogg_is_chained, wav_runs_on
from secli.audio.framing import Samples
from secli.audio.recording import Recording, cut_short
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
_SFC_RAW_DATA_NEEDS_ENDSWAP = 0x1110


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile otherwise seeks after every read, which is slow and upsets lossy decoders."""

    def __init__(self, file: BinaryIO, *settings: Any, **options: Any) -> None:
        # libsndfile closes the descriptor when it fails, even if told not to, so it gets a copy.
        super().__init__(os.dup(file.fileno()), *settings, **options)

    def seekable(self) -> bool:
        return False


class SndfileRecording(Recording):
    def __init__(self, path: Path, file: BinaryIO) -> None:
        """`file` is unbuffered and at its start. Raises `soundfile.LibsndfileError`."""
        self.path, self._file, self.sound = path, file, _Sequential(file)
        self.samples_start = file.tell()
        self.rate, self.channels = self.sound.samplerate, self.sound.channels
        self.container, self.subtype = self.sound.format, self.sound.subtype
        self.depth = _DEPTHS.get(self.subtype, "s16")
        known = self.sound.frames != _UNKNOWN_LENGTH
        self.seconds = self.sound.frames / self.rate if known else None
        self.runs_on = self.is_cut_short = False
        # libsndfile takes the headers of a VOC file's later blocks for samples.
        self.suits_libsndfile = not self.subtype.startswith("MPEG") and self.container != "VOC"
        self._inspect()
        file.seek(self.samples_start)

    def _inspect(self) -> None:
        file, start = self._file, self.samples_start
        file_size = os.fstat(file.fileno()).st_size
        file.seek(max(0, start - 8))
        chunk = file.read(8)
        if self.container == "OGG":
            # libsndfile stops after the first of chained streams, and keeps Ogg's channel order.
            self.suits_libsndfile = not ogg_is_chained(file, file_size) and self.channels <= 2
        elif self.container in ("WAV", "WAVEX") and chunk.startswith(b"data"):
            size = int.from_bytes(chunk[4:], "big" if self.sound.endian == "BIG" else "little")
            self.runs_on = wav_runs_on(file, start, size, file_size)
            # Some writers count the header in.
            self.is_cut_short = size > file_size and not self.runs_on
        else:
            unclosed = not self.sound.frames and file_size > start + 4_096
            self.runs_on = self.container == "RF64" and unclosed
            self.is_cut_short = log_shows_loss(self.sound.extra_info)

    @property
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

    def _read(self, length: int) -> Iterator[Samples]:
        stated, done = self.sound.frames, 0
        try:
            while done < stated:
                block = self.sound.read(min(length, stated - done), "float32", always_2d=True)
                if not len(block):
                    break
                done += len(block)
                yield block
        except soundfile.LibsndfileError as error:
            cause = error.error_string.removeprefix("Error : ").rstrip(".")
            raise SecliError(f"damaged or cut short ({cause})") from None
        if self.seconds is not None and done < stated:
            raise cut_short(done / self.rate, self.seconds)

    def close(self) -> None:
        self.sound.close()


def _length(file: BinaryIO) -> int:
    with _Sequential(file) as sound:
        return int(sound.frames)


def write_sndfile(
    file: BinaryIO, blocks: Iterable[Any], tags: dict[str, str], **settings: Any
) -> int:
    """Returns the length. `file` is unbuffered and readable too; `settings` are soundfile's."""
    start, written = file.tell(), 0
    try:
        with _Sequential(file, "w", **settings) as sound:
            for name, text in tags.items():
                with suppress(soundfile.LibsndfileError):  # read, but not written
                    setattr(sound, name, text)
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
