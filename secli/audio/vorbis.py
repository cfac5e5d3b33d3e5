"""Vorbis packets for PyAV, which has no usable encoder for them. libsndfile has."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

import av
import soundfile

from secli.audio.framing import Samples
from secli.audio.sndfile import write_sndfile

_VORBIS_ORDER = ("FL", "FC", "FR", "SL", "SR", "BL", "BR", "BC", "LFE")


def encode_vorbis(
    blocks: Iterator[Samples], rate: int, layout: str, bit_rate: int, output: Any, scratch: BinaryIO
) -> tuple[Any, Iterator[Any]]:
    """Encode into `scratch`, and add a stream to `output`. Returns the stream and its packets."""
    names = [channel.name for channel in av.AudioLayout(layout).channels]
    order = list(range(len(names)))
    if set(names) <= set(_VORBIS_ORDER):
        order.sort(key=lambda index: _VORBIS_ORDER.index(names[index]))
    settings = {"samplerate": rate, "channels": len(names), "format": "OGG", "subtype": "VORBIS"}
    settings["compression_level"] = _compression_level(bit_rate, settings)
    length = write_sndfile(scratch, (b[:, order] for b in blocks if len(b)), **settings)
    scratch.seek(0)
    encoded = av.open(scratch, "r", "ogg")
    stream = output.add_stream_from_template(encoded.streams.audio[0], opaque=True)
    return stream, _packets(encoded, stream, length)


def _packets(encoded: Any, stream: Any, length: int) -> Iterator[Any]:
    """FFmpeg times a file of one page a packet late, so the times are set anew."""
    with encoded:
        late = None
        # The last packet that PyAV gives is an empty one.
        for packet, following in pairwise(encoded.demux()):
            late = packet.pts + packet.duration if late is None else late
            packet.pts = packet.dts = packet.pts - late
            if not following.size:
                packet.duration = length - packet.pts
            packet.stream = stream
            yield packet


def _compression_level(bit_rate: int, settings: dict[str, Any]) -> float:
    """The strongest compression whose nominal bit rate, which the header states, is enough."""
    for level in (0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1):
        with soundfile.SoundFile(trial := io.BytesIO(), "w", compression_level=level, **settings):
            pass
        header = trial.getvalue().partition(b"\x01vorbis")[2]
        if int.from_bytes(header[13:17], "little") >= bit_rate:
            return level
    return 0.0
