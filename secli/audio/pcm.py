"""Uncompressed samples as bytes, and rounding to integers."""

import io

import numpy as np
from numpy.typing import NDArray

from secli.audio.framing import Samples

_COMPANDED = {"mulaw": "ULAW", "alaw": "ALAW"}


class Quantiser:
    """Rounds to integers of `bits`, and counts the samples that it had to clip."""

    def __init__(self, bits: int) -> None:
        self._scale: NDArray[np.floating] = np.array(2 ** (bits - 1), "f4" if bits <= 24 else "f8")
        self._lowest, self._highest = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        self._bits = bits
        self.clipped = 0

    def rounded(self, samples: Samples) -> NDArray[np.floating]:
        rounded: NDArray[np.floating] = np.rint(samples * self._scale)
        lowest, highest, each = self._lowest, self._highest, rounded.ravel("K")
        # These two searches cost a live frame far less than `clip` does.
        if (
            len(each)
            and not lowest <= each.item(each.argmin()) <= each.item(each.argmax()) <= highest
        ):
            self.clipped += int(np.count_nonzero((each < lowest) | (each > highest)))
            rounded.clip(lowest, highest, out=rounded)
        return rounded

    def words(self, samples: Samples) -> NDArray[np.signedinteger]:
        """In the top bits of 16- or 32-bit words, as the codec libraries take them."""
        word = np.dtype(np.int16 if self._bits <= 16 else np.int32)
        return self.rounded(samples).astype(word, order="C") << (8 * word.itemsize - self._bits)


class Pcm:
    """One encoding, by FFmpeg's name for it: u8, s16le, s24be, f32le, mulaw and so on."""

    def __init__(self, name: str) -> None:
        self._companding = _COMPANDED.get(name)
        layout = "s16le" if self._companding else name
        self._kind, bits = layout[0], int(layout[1:].rstrip("lbe"))
        self.width = 1 if self._companding else bits // 8
        big_endian = layout.endswith("be")
        size = 4 if bits == 24 else bits // 8
        self._word = np.dtype(f"{'>' if big_endian else '<'}{self._kind.replace('s', 'i')}{size}")
        self._top_bytes = slice(0, 3) if big_endian else slice(1, 4)
        self._step = np.array(2.0 ** (1 - 8 * size), np.float32)
        self.quantiser = Quantiser(bits)

    def decode(self, data: bytes) -> Samples:
        """Channels stay interleaved."""
        if self._companding:
            words = self._expanded(data)
        elif self.width == 3:
            padded = np.zeros((len(data) // 3, 4), np.uint8)
            padded[:, self._top_bytes] = np.frombuffer(data, np.uint8).reshape(-1, 3)
            words = padded.view(self._word).ravel()
        else:
            words = np.frombuffer(data, self._word)
        samples = words.astype(np.float32)
        if self._kind != "f":
            samples *= self._step
        return samples - 1 if self._kind == "u" else samples

    def encode(self, samples: Samples) -> bytes:
        if self._kind == "f":
            return samples.astype(self._word).tobytes()
        if self._companding:
            return self._compressed(self.quantiser.words(samples).ravel())
        if self.width == 3:
            return self._packed(self.quantiser.words(samples).astype(self._word, copy=False))
        rounded = self.quantiser.rounded(samples)
        return (rounded + 128 if self._kind == "u" else rounded).astype(self._word).tobytes()

    def _packed(self, words: NDArray[np.signedinteger]) -> bytes:
        columns = words.reshape(-1, 1).view(np.uint8)[:, self._top_bytes].T
        # A column at a time is several times as quick as three bytes at a time.
        return np.stack(tuple(columns), axis=1).tobytes()

    def _expanded(self, data: bytes) -> NDArray[np.generic]:
        import soundfile

        raw = {"format": "RAW", "subtype": self._companding, "samplerate": 8000, "channels": 1}
        return np.asarray(soundfile.read(io.BytesIO(data), dtype="int16", **raw)[0])

    def _compressed(self, words: NDArray[np.signedinteger]) -> bytes:
        import soundfile

        soundfile.write(data := io.BytesIO(), words, 8000, self._companding, format="RAW")
        return data.getvalue()
