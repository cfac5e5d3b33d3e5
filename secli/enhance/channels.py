"""Running the signal path over a recording's channels, a whole number of hops at a time.

Both ways give (frames, hop + 1, channels): a hop of samples, then the probability of speech.
"""

import copy
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import repeat
from operator import call
from typing import Any

import numpy as np

from secli.backends.compiled import CompiledNetwork, EngineNetwork
from secli.backends.network import Network, Spectra
from secli.engine.native import NativeRun, shared_graph
from secli.engine.target import Target
from secli.graph.circuit import Part
from secli.graph.nodes import Array
from secli.graph.signal_path import FILLED, KEPT_SHARE, LIVE, Judged, SignalPath

# Few enough samples that a block's rows stay in the CPU's cache.
_BLOCK_SAMPLES = 49_152

type Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class OneCall:
    """One channel through a causal compiled network, without a return to Python."""

    def __init__(self, network: CompiledNetwork, path: SignalPath, controls: Array) -> None:
        self._run, self._hop = NativeRun(network.circuit(path)), path.framing.hop
        self._controls, self._address = controls, controls.ctypes.data
        self._lookahead = network.lookahead_frames
        self.late_frames = path.framing.overlap // self._hop + self._lookahead

    def push(self, samples: Array) -> Array:
        return self._run(samples.reshape(-1, self._hop), self._address)[..., None]

    def finish(self) -> Array:
        self._controls[LIVE] = 0
        return self.push(np.zeros(self._lookahead * self._hop, np.float32))


class InStages:
    """Any network, between the two halves. Channels cost one's time while they are equal."""

    def __init__(
        self,
        network: Network,
        path: SignalPath,
        controls: Array,
        count: int,
        linked: bool,
        each: Map,
    ) -> None:
        self._path, self._controls, self._count = path, controls, count
        self._linked, self._each = linked and count > 1, each
        distinct = 1 if isinstance(network, EngineNetwork) else count
        self._channels = [_Channel(network, path) for _ in range(distinct)]
        self._hop = path.framing.hop
        self._block = max(1, _BLOCK_SAMPLES // self._hop) * self._hop
        self.late_frames = path.framing.overlap // self._hop

    def push(self, samples: Array) -> Array:
        columns, ready = samples.reshape(len(samples), -1), []
        for start in range(0, len(columns), self._block):
            block = columns[start : start + self._block].T
            if len(self._channels) < self._count and (block[1:] != block[0]).any():
                self._channels += map(copy.deepcopy, self._channels * (self._count - 1))
            self._for_each(_Channel.hear, block, repeat(self._controls[FILLED]))
            ready += self._ready()
        return self._joined(ready)

    def finish(self) -> Array:
        self._for_each(_Channel.finish)
        return self._joined(self._ready())

    def _ready(self) -> list[Array]:
        """A network may give many frames at once. They go on in the blocks that they came in."""
        channels, ready = self._channels, []
        while count := min(map(_Channel.ready_frames, channels)):
            judged = self._for_each(_Channel.judge, repeat(count))
            others = self._others(judged) if self._linked else [None] * len(judged)
            spoken = self._for_each(
                _Channel.speak, judged, others, repeat(self._controls[KEPT_SHARE])
            )
            ready.append(np.stack(spoken * (self._count // len(channels)), axis=2))
        return ready

    def _for_each[T](self, method: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        jobs = [partial(method, *own) for own in zip(self._channels, *arguments)]
        return list((self._each if len(jobs) > 1 else map)(call, jobs))

    def _others(self, judged: list[Judged[Array]]) -> list[list[Array]]:
        own = [[channel.heard, channel.kept] for channel in judged]
        every = own * (self._count // len(own))
        if self._count == 2:
            return every[::-1]
        totals = [reduce(np.add, spectra) for spectra in zip(*every)]
        return [list(map(np.subtract, totals, spectra)) for spectra in own]

    def _joined(self, ready: list[Array]) -> Array:
        if len(ready) == 1:
            return ready[0]
        return np.concatenate([np.empty((0, self._hop + 1, self._count), np.float32), *ready])


class _Channel:
    def __init__(self, network: Network, path: SignalPath) -> None:
        self._path, self._stream = path, network.start()
        self._runs: dict[Part, NativeRun] = {}
        self._heard, self._enhanced = deque[Array](), deque[Array]()

    def _run(self, part: Part, *inputs: Array) -> Array:
        if part not in self._runs:
            self._runs[part] = NativeRun(shared_graph(part, Target.host()))
        return self._runs[part](np.concatenate(inputs, axis=1))

    def hear(self, samples: Array, filled: float) -> None:
        hops = samples.reshape(-1, self._path.framing.hop)
        heard, spectra = self._path.hear(self._run, hops, _column(filled, len(hops)))
        self._heard.append(heard)
        self._keep(self._stream.push(spectra.copy().view(np.complex64)))

    def finish(self) -> None:
        self._keep(self._stream.finish())

    def _keep(self, enhanced: Spectra) -> None:
        if len(enhanced):
            self._enhanced.append(np.ascontiguousarray(enhanced, np.complex64).view(np.float32))

    def ready_frames(self) -> int:
        return min(len(self._heard[0]), len(self._enhanced[0])) if self._enhanced else 0

    def judge(self, count: int) -> Judged[Array]:
        return self._path.judge(
            self._run, _taken(self._heard, count), _taken(self._enhanced, count)
        )

    def speak(self, judged: Judged[Array], others: list[Array] | None, kept_share: float) -> Array:
        if others is not None:
            judged = self._path.link(self._run, judged, others)
        return self._path.speak(self._run, judged, _column(kept_share, len(judged.hop)))


def _column(value: float, rows: int) -> Array:
    return np.full((rows, 1), value, np.float32)


def _taken(blocks: deque[Array], count: int) -> Array:
    if len(block := blocks.popleft()) > count:
        blocks.appendleft(block[count:])
    return block[:count]
