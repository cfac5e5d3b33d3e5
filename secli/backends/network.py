"""What `Enhancer` needs of a model, whichever back end runs it."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from secli.audio.framing import Framing, Samples
from secli.graph.circuit import Part
from secli.manifest import Record

type Spectra = NDArray[np.complex64]
"""(frames, bins), of one channel."""


class Stream(Protocol):
    """One channel's state. Both calls together return exactly one frame for each frame pushed."""

    def push(self, spectra: Spectra) -> Spectra:
        """Take any number of frames, and return the enhanced frames that are now ready."""

    def finish(self) -> Spectra:
        """Return the frames that look-ahead was holding back."""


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
