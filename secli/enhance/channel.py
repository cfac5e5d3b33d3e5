"""One channel's way through a model: frames, the network, overlap-add."""

import numpy as np

from secli.audio.framing import Samples
from secli.audio.stft import Analyser, Synthesiser
from secli.backends.network import Network
from secli.enhance.bandwidth import fit_stream
from secli.enhance.offset import OffsetRemover

# Few enough samples that a block's frames and spectra stay in the CPU's cache.
_BLOCK_SAMPLES = 49_152


class Channel:
    def __init__(self, network: Network, rate: int, remove_offset: bool) -> None:
        model = network.framing
        self._framing = framing = model.at_rate(rate)
        self._remover = OffsetRemover(framing.hop) if remove_offset else None
        self._analyser, self._synthesiser = Analyser(model, rate), Synthesiser(model, rate)
        self._stream = fit_stream(network, framing.bins)
        self._block = max(1, _BLOCK_SAMPLES // framing.hop) * framing.hop

    def push(self, samples: Samples) -> Samples:
        """Take a whole number of hops, at least one, and return the samples that are ready."""
        if len(samples) > self._block:
            starts = range(0, len(samples), self._block)
            return np.concatenate([self.push(samples[at : at + self._block]) for at in starts])
        if self._remover:
            samples = self._remover.push(np.ascontiguousarray(samples))
        return self._enhance(samples)

    def finish(self, rest: Samples) -> Samples:
        """Take less than a hop, and return all that is left, with some padding after it."""
        framing = self._framing
        padded = np.zeros(framing.frame_count(len(rest)) * framing.hop, np.float32)
        padded[: len(rest)] = rest - self._remover.offset if self._remover and rest.any() else rest
        last = self._enhance(padded) if len(padded) else padded
        return np.concatenate((last, self._synthesiser.push(self._stream.finish())))

    def _enhance(self, samples: Samples) -> Samples:
        return self._synthesiser.push(self._stream.push(self._analyser.push(samples)))
