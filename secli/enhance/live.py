"""Cleaning a pipe as it flows."""

import os
import shutil
from collections.abc import Iterator
from io import BufferedIOBase
from typing import BinaryIO, cast

from secli.audio.limits import check_channels
from secli.audio.pcm import Pcm
from secli.audio.recording import cut_short
from secli.audio.wav_pipe import PipedAudio
from secli.backends.network import Network
from secli.enhance.enhancer import Enhancer

_LARGEST_READ = 2**18


class LiveCleaner:
    """Each chunk is written as soon as it is ready, in the encoding that it came in.

    A chunk is `chunk_frames` hops. Without that, it is whatever has arrived: a live source gets
    the least delay, and a backlog is worked off in large steps.
    """

    def __init__(
        self,
        network: Network,
        audio: PipedAudio,
        limit_db: float | None = None,
        chunk_frames: int | None = None,
        separate_channels: bool = False,
    ) -> None:
        check_channels(audio.channels)
        self._audio, self._pcm = audio, Pcm(audio.encoding)
        self._enhancer = Enhancer(
            network, audio.rate, limit_db, separate_channels=separate_channels
        )
        self._sample_bytes = self._pcm.width * audio.channels
        self._chunk_bytes = (chunk_frames or 0) * self._enhancer.framing.hop * self._sample_bytes

    @property
    def clipped(self) -> int:
        return self._pcm.quantiser.clipped

    def run(self, source: BinaryIO, sink: BinaryIO) -> None:
        """`source` is buffered, and its header has been read."""
        audio, pcm, enhancer = self._audio, self._pcm, self._enhancer
        shape = (-1, audio.channels) if audio.channels > 1 else (-1,)
        start = sink.tell() if sink.seekable() else None
        sink.write(audio.header)
        sink.flush()
        try:
            received = 0
            for chunk in self._chunks(source):
                received += len(chunk)
                sink.write(pcm.encode(enhancer.feed(pcm.decode(chunk).reshape(shape))))
                sink.flush()
            sink.write(pcm.encode(enhancer.flush()))
            shutil.copyfileobj(source, sink)  # the tags that follow the samples
            sink.flush()
        finally:
            if audio.header and audio.size is None and start is not None:
                self._close_header(sink, start)
        if audio.size and received + self._sample_bytes <= audio.size:
            per_second = audio.rate * self._sample_bytes
            raise cut_short(received / per_second, audio.size / per_second)

    def _chunks(self, source: BinaryIO) -> Iterator[bytes]:
        """Whole samples of every channel, though a read may end within one."""
        read = source.read if self._chunk_bytes else cast(BufferedIOBase, source).read1
        size, left, split = self._chunk_bytes or _LARGEST_READ, self._audio.size or 2**62, b""
        while left and (data := read(size if size < left else left)):
            left -= len(data)
            data = split + data
            whole = len(data) - len(data) % self._sample_bytes
            split = data[whole:]
            yield data[:whole]

    def _close_header(self, sink: BinaryIO, start: int) -> None:
        """Output that goes to a file gets its true length, even after Ctrl-C."""
        end, header = sink.tell(), self._audio.header
        if end < start + len(header):  # /dev/null
            return
        sink.seek(start)
        sink.write(self._audio.closed_header(end - start - len(header)))
        sink.flush()
        if sink.seek(0, os.SEEK_END) == end + len(header):  # `>>` writes only at the end
            sink.truncate(end)
