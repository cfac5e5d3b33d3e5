"""The PyTorch back ends: LaCo-SENet's chunk scheme, and whole recordings for non-causal models.

The paper's scheme gives each part a chunk and its look-ahead, and keeps only the chunk, so
look-ahead frames are computed again next time. With selective state update (SSU) the layers
remember the chunk alone. Without it they also remember the look-ahead, and meet it again as their
past.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from secli.audio.framing import Framing
from secli.backends.network import Network, Spectra, TorchNetwork
from secli.errors import SecliError
from secli.graph.causal import make_causal
from secli.graph.model_file import ModelFile
from secli.layers.memory import Memory
from secli.models.architectures.av_tasnet import AvTasNet
from secli.models.denoiser import Denoiser
from secli.models.loading import restored_model

MAX_WHOLE_SECONDS = 30
"""PrimeK-Net needs about 115 MB for each second that it sees at once."""

type Frames = tuple[Tensor, ...]
"""The spectrum and then each earlier part's output, over the same frames."""


def torch_network(stored: ModelFile, chunk_frames: int = 1, selective: bool = True) -> Network:
    model = restored_model(stored.config, stored.tensors, stored.name)
    if isinstance(model, AvTasNet):
        from secli.backends.audiovisual import WindowedNetwork

        return WindowedNetwork(model, stored.fingerprint)
    assert isinstance(model, Denoiser)
    if stored.graph is None:
        return WholeNetwork(model, stored.fingerprint)
    lookahead = make_causal(stored.graph).lookahead_frames
    fingerprint = stored.fingerprint if selective else f"{stored.fingerprint}-no-ssu-{chunk_frames}"
    return ChunkedNetwork(model, fingerprint, lookahead, chunk_frames, selective)


def _to_tensor(spectra: Spectra) -> Tensor:
    return torch.view_as_real(torch.tensor(spectra, dtype=torch.complex64))[None]


def _to_spectra(parts: list[Tensor], framing: Framing) -> Spectra:
    joined = torch.cat([torch.empty(1, 0, framing.bins, 2), *parts], dim=1)
    return torch.view_as_complex(joined[0]).numpy()


@dataclass(frozen=True)
class ChunkedNetwork(TorchNetwork[Denoiser]):
    lookahead_frames: int
    chunk_frames: int
    selective: bool

    def start(self) -> _ChunkedStream:
        return _ChunkedStream(self)


class _QueuedPart:
    def __init__(self, network: ChunkedNetwork, run: Callable[..., Tensor], lookahead: int) -> None:
        self._run, self._lookahead, self._chunk = run, lookahead, network.chunk_frames
        self._also_kept = 0 if network.selective else lookahead
        self._period = 2 if network.model.config.halo else 1
        self._memory = Memory()
        self._queue: Frames = ()
        # HALO must start on a whole pair, so a chunk can leave a finished frame in the queue.
        self._finished = 0

    def advance(self, arrivals: list[Frames], ending: bool) -> list[Frames]:
        if arrivals:
            parts = [self._queue, *arrivals] if self._queue else arrivals
            self._queue = tuple(torch.cat(column, dim=1) for column in zip(*parts))
        ready = []
        while self._waiting() >= self._chunk + self._lookahead:
            ready.append(self._step(self._chunk))
        if ending and self._waiting():
            ready.append(self._step(self._waiting()))
        return ready

    def _waiting(self) -> int:
        return self._queue[0].shape[1] - self._finished if self._queue else 0

    def _step(self, frames: int) -> Frames:
        start, end = self._finished, self._finished + frames
        self._finished = end % self._period
        consumed = end - self._finished
        seen = [x[:, : end + self._lookahead] for x in self._queue]
        self._queue = tuple(x[:, consumed:] for x in self._queue)
        length = seen[0].shape[1]
        with self._memory.chunk(length, min(consumed + self._also_kept, length)):
            output = self._run(*seen)
        return tuple(x[:, start:end] for x in (*seen, output))


class _ChunkedStream:
    def __init__(self, network: ChunkedNetwork) -> None:
        model = network.model
        whole = [(model.enhance_spectrum, network.lookahead_frames)]
        parts = getattr(model.network, "queued_parts", lambda: whole)()
        self._parts = [_QueuedPart(network, run, lookahead) for run, lookahead in parts]
        self._framing = model.framing

    def push(self, spectra: Spectra) -> Spectra:
        return self._advance([(_to_tensor(spectra),)], ending=False)

    def finish(self) -> Spectra:
        return self._advance([], ending=True)

    @torch.inference_mode()
    def _advance(self, chunks: list[Frames], ending: bool) -> Spectra:
        for part in self._parts:
            chunks = part.advance(chunks, ending)
        return _to_spectra([chunk[-1] for chunk in chunks], self._framing)


class WholeNetwork(TorchNetwork[Denoiser]):
    lookahead_frames = None

    def start(self) -> _WholeStream:
        return _WholeStream(self.model)


class _WholeStream:
    def __init__(self, model: Denoiser) -> None:
        self._model = model
        self._held: list[Spectra] = []
        self._room = model.framing.frame_count(MAX_WHOLE_SECONDS * model.framing.rate)

    def push(self, spectra: Spectra) -> Spectra:
        self._room -= len(spectra)
        if self._room < 0:
            name = self._model.config.architecture
            raise SecliError(f"{name} is not causal, and takes at most {MAX_WHOLE_SECONDS} s")
        if len(spectra):
            self._held.append(spectra.copy())
        return spectra[:0]

    @torch.inference_mode()
    def finish(self) -> Spectra:
        whole = [_to_tensor(np.concatenate(self._held))] if self._held else []
        return _to_spectra([self._model.enhance_spectrum(x) for x in whole], self._model.framing)
