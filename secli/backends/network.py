"""What `Enhancer` needs of a model, whichever back end runs it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from secli.audio.framing import Framing, Samples
from secli.graph.circuit import Part
from secli.manifest import Record

if TYPE_CHECKING:
    from secli.models.denoiser import Model

type Spectra = NDArray[np.complex64]
"""(frames, bins), of one channel."""


class Stream(Protocol):
    """One channel's state. Both calls together return exactly one frame for each frame pushed."""

    def push(self, spectra: Spectra) -> Spectra:
        """Take any number of frames, and return the enhanced frames that are now ready."""

    def finish(self) -> Spectra:
        """Return the frames that look-ahead was holding back."""


class CausalStream(ABC):
    """Around a graph that gives a frame for each, late by its look-ahead."""

    def __init__(self, network: Network) -> None:
        self._early_frames = network.lookahead_frames or 0
        self._flush = np.zeros((self._early_frames, network.framing.bins), np.complex64)

    @abstractmethod
    def _step(self, spectra: Spectra, live: bool) -> Spectra: ...

    def push(self, spectra: Spectra, live: bool = True) -> Spectra:
        early, self._early_frames = self._early_frames, max(0, self._early_frames - len(spectra))
        return self._step(spectra, live)[early:]

    def finish(self) -> Spectra:
        return self.push(self._flush, live=False)


class Network(Protocol):
    """Holds no state, so threads can share it."""

    @property
    def framing(self) -> Framing: ...

    @property
    def lookahead_frames(self) -> int | None:
        """None if the model cannot keep up with a live stream, as it needs what comes later."""

    @property
    def fingerprint(self) -> str:
        """Differs between models whose output can differ."""

    @property
    def treble(self) -> Part | None:
        """None if the treble is to follow the gain of the model's top bands."""

    @property
    def detects_speech(self) -> bool:
        """Whether its frames end with one more bin: the probability of speech."""

    def start(self) -> Stream: ...


@dataclass(frozen=True)
class TorchNetwork[M: Model]:
    model: M
    fingerprint: str
    treble, detects_speech = None, False

    @property
    def framing(self) -> Framing:
        return self.model.framing


class AudioVisualNetwork(ABC):
    """A `Network` that works on whole clips. If it `needs_pictures`, only `watching` can start."""

    @property
    @abstractmethod
    def needs_pictures(self) -> bool: ...

    @abstractmethod
    def watching(self, video: Path, rate: int, channels: int) -> Network:
        """For one recording of this sample rate."""

    @abstractmethod
    def time_clips(self, seconds: float, video: Path | None = None) -> Record:
        """Its speed, and with a `video` that of finding the mouths."""

    @abstractmethod
    def tried_as_onnx(self) -> tuple[bytes, Samples, Samples]:
        """The file, its output on noise, and the network's own."""
