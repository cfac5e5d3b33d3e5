"""Networks whose right output is plain to see."""

from dataclasses import dataclass, field

import numpy as np

from secli.audio.framing import Framing


@dataclass(frozen=True)
class Gain:
    """Scales every frame, holds `lookahead_frames` back, and adds `echo` of the frame before."""

    gain: float = 1.0
    framing: Framing = field(default_factory=Framing)
    lookahead_frames: int = 0
    echo: float = 0.0
    treble, detects_speech = None, False

    @property
    def fingerprint(self):
        return repr(self)

    def start(self):
        return GainStream(self)


class GainStream:
    def __init__(self, network):
        self.network = network
        self.held = np.zeros((0, network.framing.bins), np.complex64)
        self.last = np.zeros((1, network.framing.bins), np.complex64)

    def push(self, spectra):
        assert spectra.dtype == np.complex64
        joined = np.concatenate([self.last, spectra])
        self.last = joined[-1:]
        mixed = self.network.gain * spectra + self.network.echo * joined[:-1]
        frames = np.concatenate([self.held, mixed])
        ready = max(0, len(frames) - self.network.lookahead_frames)
        self.held = frames[ready:]
        return frames[:ready]

    def finish(self):
        return self.held


@dataclass(frozen=True)
class Mapping:
    """Applies a function to each block of frames. It is its own stream."""

    push: object
    framing: Framing = field(default_factory=Framing)
    lookahead_frames, treble, detects_speech = 0, None, False

    def start(self):
        return self

    def finish(self):
        return np.zeros((0, self.framing.bins), np.complex64)
