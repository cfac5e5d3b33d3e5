"""Writing a file that is another file with new sound, and otherwise the same."""

import shutil
from contextlib import closing
from pathlib import Path

from secli.audio.flac import write_flac
from secli.audio.pcm import Pcm, Quantiser
from secli.audio.reading import open_recording
from secli.audio.recording import Process
from secli.audio.sndfile import SndfileRecording, write_sndfile

_FORMAT_OF_CONTAINER = {"WAVEX": "wav", "RF64": "wav"}


def rewrite(source: Path, target: Path, process: Process, format: str | None = None) -> int:
    """Write `source` to `target` with the sound that `process` gives for each sound track.

    `format` is a key of `FORMATS`, to convert; the target's name plays no part. The caller makes
    the write atomic. Returns the number of samples that were clipped.
    """
    with open_recording(source) as recording:
        options = {}
        if isinstance(recording, SndfileRecording):
            own_format = _FORMAT_OF_CONTAINER.get(recording.container, recording.container.lower())
            if format in (None, own_format) and (encoding := recording.plain_encoding):
                return _replace_samples(recording, target, process, Pcm(encoding))
            format = None if format == own_format == "flac" else format
            options = {} if format else _adpcm_options(recording)
            if not (format or options or recording.container == "OGG"):
                return _encode_alike(recording, target, process)
        from secli.audio.remux import remux

        return remux(recording, target, process, format, **options)


def _replace_samples(recording: SndfileRecording, target: Path, process: Process, pcm: Pcm) -> int:
    """Every byte around the samples is kept, so tags, markers and layouts of any kind survive."""
    blocks = process(recording)
    with closing(blocks), open(recording.path, "rb") as source, open(target, "wb") as output:
        output.write(source.read(recording.samples_start))
        for block in blocks:
            output.write(pcm.encode(block))
        source.seek(output.tell())
        shutil.copyfileobj(source, output)
    return pcm.quantiser.clipped


def _adpcm_options(recording: SndfileRecording) -> dict[str, str]:
    """An ADPCM file is a whole number of blocks, so it keeps its length only with their size."""
    if recording.container != "WAV" or recording.subtype not in ("IMA_ADPCM", "MS_ADPCM"):
        return {}
    with open(recording.path, "rb") as file:
        description = file.read(recording.samples_start).partition(b"fmt ")[2]
    size = int.from_bytes(description[16:18], "little")
    return {"block_size": str(size)} if size.bit_count() == 1 else {}


def _encode_alike(recording: SndfileRecording, target: Path, process: Process) -> int:
    """FLAC, and the rarer encodings that only libsndfile writes."""
    quantiser = Quantiser(8 if recording.subtype.endswith("8") else int(recording.depth[1:]))
    with closing(process(recording)) as blocks, open(target, "w+b", buffering=0) as file:
        words = blocks if recording.depth.startswith("f") else map(quantiser.words, blocks)
        if recording.container == "FLAC":
            write_flac(recording, words, file)
        else:
            write_sndfile(file, words, recording.sound.copy_metadata(), **recording.settings)
    return quantiser.clipped
