"""Writing a file that is another file with new sound, and otherwise the same."""

from contextlib import closing
from pathlib import Path

from secli.audio.chunks import LAYOUTS, blank_stale_chunks, keep_chunks
from secli.audio.flac import keep_blocks
from secli.audio.outcome import Rewritten
from secli.audio.pcm import Pcm, Quantiser
from secli.audio.pieces import read_at, write_pieces
from secli.audio.reading import first_sound, open_source
from secli.audio.recording import Process
from secli.audio.sndfile import SndfileRecording, check_sndfile, write_sndfile

_FORMAT_OF_CONTAINER = {"WAVEX": "wav", "RF64": "wav"}
_WITH_CHUNKS = {"WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "SVX"}


def rewrite(path: Path, target: Path, process: Process, format: str | None = None) -> Rewritten:
    """Write the file at `path` to `target` with the sound that `process` gives for each track.

    `format` is a key of `FORMATS`, to convert; the target's name plays no part. The caller makes
    the write atomic. Damage is played through. Raises if the target does not come out whole.
    """
    with open_source(path) as source, closing(first_sound(source)) as recording:
        options = {}
        if isinstance(recording, SndfileRecording) and recording.container != "OGG":
            own = _FORMAT_OF_CONTAINER.get(recording.container, recording.container.lower())
            if format == own and (recording.plain_encoding or own == "flac"):
                format = None
            options = {} if format else _adpcm_options(recording)
            if not (format or options):
                return _through_libsndfile(recording, target, process)
        from secli.audio.repacking import Repacking

        return Repacking(recording.source, target, process, format, options).run(recording)


def _through_libsndfile(recording: SndfileRecording, target: Path, process: Process) -> Rewritten:
    source, recording.damage = recording.source, []
    if (encoding := recording.plain_encoding) and not source.is_torn:
        clipped = _replace_samples(recording, target, process, Pcm(encoding))
        if (magic := source.envelope.magic[:4]) in LAYOUTS:
            blank_stale_chunks(source.body, magic, target)
    else:
        clipped = _encode_alike(recording, target, process)
        if recording.container == "FLAC":
            keep_blocks(source.body, target)
        elif recording.container in _WITH_CHUNKS:
            keep_chunks(source.body, target)
    check_sndfile(recording, target)
    source.envelope.wrap(target)
    return Rewritten.of([recording], clipped)


def _replace_samples(recording: SndfileRecording, target: Path, process: Process, pcm: Pcm) -> int:
    """Every byte around the samples is kept, so tags, markers and layouts of any kind survive."""
    body = recording.source.body
    with closing(process(recording)) as blocks, open(target, "wb") as output:
        write_pieces(output, [body._replace(end=recording.samples_start)])
        for block in blocks:
            output.write(pcm.encode(block))
        write_pieces(output, [body._replace(start=output.tell())])
    return pcm.quantiser.clipped


def _adpcm_options(recording: SndfileRecording) -> dict[str, str]:
    """An ADPCM file is a whole number of blocks, so it keeps its length only with their size."""
    if recording.container != "WAV" or recording.subtype not in ("IMA_ADPCM", "MS_ADPCM"):
        return {}
    head = read_at(recording.source.body.file, 0, recording.samples_start)
    size = int.from_bytes(head.partition(b"fmt ")[2][16:18], "little")
    return {"block_size": str(size)} if size.bit_count() == 1 else {}


def _encode_alike(recording: SndfileRecording, target: Path, process: Process) -> int:
    """FLAC, files that are cut short, and the rarer encodings that only libsndfile writes."""
    quantiser = Quantiser(8 if recording.subtype.endswith("8") else int(recording.depth[1:]))
    with closing(process(recording)) as blocks, open(target, "w+b", buffering=0) as file:
        words = blocks if recording.depth.startswith("f") else map(quantiser.words, blocks)
        write_sndfile(file, words, **recording.settings)
    return quantiser.clipped
