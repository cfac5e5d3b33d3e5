"""What `Enhancer` needs of a model, whichever back end runs it."""

from typing import Protocol

from secli.audio.framing import Framing
from secli.audio.stft import Spectra as Spectra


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
        """None if the model needs the whole recording."""

    @property
    def fingerprint(self) -> str:
        """Differs between models whose output can differ."""

    def start(self) -> Stream: ...
