"""New sound for a container: which codec, at what quality, and the packets themselves."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, count
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from secli.audio.containers import mark_skips
from secli.audio.framing import Samples
from secli.audio.pcm import Quantiser
from secli.audio.recording import Recording
from secli.audio.tracks import Track
from secli.errors import SecliError

_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus", "amr_nb": "libopencore_amrnb"}
_MP3_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
# Bits a second for each channel: the least, what a lossless recording gets, and the most.
_BIT_RATES = {
    "libmp3lame": (0, 128_000, 320_000),
    "aac": (96_000, 128_000, 320_000),
    "libopus": (32_000, 96_000, 256_000),
    "vorbis": (0, 96_000, 500_000),
}
# A varying rate averages less than it was allowed, and a second encoding adds to the first's loss.
_HEADROOM = 1.5
_LEAST_FOR_WMA = 24_000
_OPUS_LAYOUTS = {"mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1"}
_PACKETS_A_SECOND = 100


def encoder_like(stream: Any) -> str:
    name: str = stream.cctx.codec.canonical_name
    return _ENCODERS.get(name, name)


def layout_for(encoder: str, recording: Recording, stream: Any) -> str:
    own = (
        recording.shape.layout
        if isinstance(recording, Track)
        else stream and stream.cctx.layout.name
    )
    if own and "channels" not in own:
        rear = own.removesuffix("(side)")  # Opus has one name for both
        return str(rear if encoder == "libopus" and rear in _OPUS_LAYOUTS else own)
    count = recording.channels
    usual = av.AudioLayout(f"{count}c").name if count <= 8 else ""
    is_discrete = encoder == "libopus" and (
        usual not in _OPUS_LAYOUTS or (count > 2 and stream and stream.name == "opus")
    )
    return usual if usual and not is_discrete else f"{count} channels"


def bit_rate_for(encoder: str, recording: Recording, original: int | None) -> int:
    """`original` is the bit rate of a lossy recording."""
    if encoder not in _BIT_RATES:
        return max(original or 0, _LEAST_FOR_WMA * encoder.startswith("wma"))
    least, usual, most = (rate * recording.channels for rate in _BIT_RATES[encoder])
    if recording.channels > 2:  # quiet channels pull the average down
        least = usual
    wanted = min(max(round(original * _HEADROOM), least), most) if original else usual
    if encoder != "libmp3lame":
        return wanted
    ceiling = 320 if recording.rate > 24_000 else 160 if recording.rate > 12_000 else 64
    steps = [1_000 * step for step in _MP3_KILOBITS if step <= ceiling]
    if original in steps:
        return original
    return next((step for step in steps if step >= wanted), steps[-1])


class Encoder:
    """Adds a stream to `output`, and gives its packets. Their times count from the first sample."""

    def __init__(
        self,
        output: OutputContainer,
        name: str,
        recording: Recording,
        layout: str,
        bit_rate: int,
        options: dict[str, str],
    ) -> None:
        try:
            codec = av.Codec(name, "w")
        except ValueError:
            codec = None
        if codec is None or codec.experimental:
            raise SecliError(f"there is no encoder for {name}; choose another with --format")
        self._rate, self._layout = recording.rate, layout
        rates = sorted(codec.audio_rates or [self._rate])
        rate = next((rate for rate in rates if rate >= self._rate), rates[-1])
        word = _choose_word(codec, recording.depth)
        if name == "aac":  # it would put synthetic noise in place of noise-like speech sounds
            options = options | {"aac_pns": "0"}
        if name == "libopus" and layout not in _OPUS_LAYOUTS:
            options = options | {"mapping_family": "255"}  # channels without positions
        self.stream: Any = output.add_stream(
            name, rate, options, layout=layout, format=word, bit_rate=bit_rate
        )
        self.stream.cctx.thread_count = 1
        self.stream.cctx.flags |= av.codec.context.Flags.bitexact
        try:
            self.stream.cctx.open()
        except av.FFmpegError:
            audio = f"{recording.channels} channels at {rate} Hz"
            raise SecliError(f"{name} cannot hold {audio}; choose another --format") from None
        bits = {"u8": 8, "s16": 16, "s32": 32 if "32" in name else 24}.get(word.rstrip("p"))
        self.quantiser = Quantiser(bits) if bits else None

    def lead_in(self) -> int:
        """The samples of silence that the encoder puts first."""
        own = self.stream.cctx
        if own.name.startswith("wma"):  # its decoder skips a frame more than was put in
            return -int(own.frame_size)
        return int(own.initial_padding * self._rate // own.rate)

    def packets(self, blocks: Iterator[Samples], skip: int, finely: bool = False) -> Iterator[Any]:
        """The first `skip` samples give way to the lead-in, so that the rest keeps its place.

        Uncompressed sound is cut `finely` to follow a clock, since a packet has one time.
        """
        if finely and not self.stream.cctx.frame_size:
            step = self._rate // _PACKETS_A_SECOND
            blocks = (b[at : at + step] for b in blocks for at in range(0, len(b), step))
        position = min(0, skip)
        for block in chain([np.zeros((-position, self.stream.cctx.channels), np.float32)], blocks):
            position += len(block)
            if len(kept := block[max(0, len(block) - position + skip) :]):
                words = self.quantiser.words(kept) if self.quantiser else kept
                yield from self._encoded(words, position - len(kept))
        if self.stream.name == "libmp3lame":
            yield from self._pushed_out(position)
        else:
            yield from self.stream.encode(None)

    def _encoded(self, words: NDArray[Any], position: int) -> Iterator[Any]:
        lead_in = self.stream.cctx.initial_padding
        for packet in self.stream.encode(self._frame(words, position)):
            # Up to 24 kHz the lead-in spans two packets, but MP3's muxer asks only the first.
            if self.stream.name == "libmp3lame" and packet.pts == -lead_in:
                mark_skips(packet, lead_in, 0)
            yield packet

    def _pushed_out(self, length: int) -> Iterator[Any]:
        """LAME holds back more frames than FFmpeg has room to flush, so silence ends the sound."""
        own = self.stream.cctx
        end = round(length * own.rate / self._rate)
        silence = np.zeros((own.frame_size, own.channels), np.float32)
        for position in count(length, len(silence)):
            for packet in self._encoded(silence, position):
                if (surplus := packet.pts + packet.duration - end) >= 0:
                    packet.duration -= surplus
                    mark_skips(packet, own.initial_padding * (packet.pts < 0), surplus)
                    yield packet
                    return
                yield packet

    def _frame(self, words: NDArray[Any], position: int) -> av.AudioFrame:
        word = {"int16": "s16", "int32": "s32", "float32": "flt"}[words.dtype.name]
        frame = av.AudioFrame(word, self._layout, len(words))
        np.frombuffer(memoryview(frame.planes[0]), words.dtype, words.size)[:] = words.ravel()
        frame.rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), position
        return frame


def _choose_word(codec: av.Codec, depth: str) -> str:
    offered = {word.packed.name: word.name for word in codec.audio_formats or ()}
    integers = ["s16", "s32"] if depth == "s16" else ["s32", "s16"]
    exact = codec.lossless and depth.startswith("s")
    wanted = [*integers, "flt"] if exact else ["flt", *integers]
    return next(offered[word] for word in (*wanted, *offered) if word in offered)
