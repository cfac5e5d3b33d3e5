"""Networks that run as native code: a model's live form, and its form for files."""

from dataclasses import replace

import numpy as np

from secli.backends.network import CausalStream, Spectra
from secli.engine.native import NativeCircuit, NativeGraph, NativeRun, shared_graph
from secli.engine.target import Target
from secli.errors import SecliError
from secli.graph.circuit import Part
from secli.graph.model_file import BACKWARD, ONWARD, ModelFile
from secli.graph.nodes import Array
from secli.graph.signal_path import SignalPath

# The backward pass covers a window, and starts this much after it to gather its bearings.
WINDOW_FRAMES, RUN_UP_FRAMES = 700, 100


def _as_values(spectra: Spectra) -> Array:
    return np.ascontiguousarray(spectra, np.complex64).view(np.float32)


class EngineNetwork:
    """Its streams can be copied. It is pickled as its model file, and compiled where it arrives."""

    def __init__(self, model: ModelFile, target: Target | None, last: str | None) -> None:
        self.framing, self.fingerprint, self.treble = model.framing, model.fingerprint, model.treble
        self._model, self._target = model, target or Target.host()
        self._last = self._load(last)
        self.detects_speech = self._last.compiled.output_floats > 2 * model.framing.bins

    def __reduce__(self) -> tuple[type, tuple[ModelFile]]:
        return type(self), (replace(self._model),)

    def _load(self, name: str | None) -> NativeGraph:
        try:
            return NativeGraph(self._model.part(name), self._target)
        except ValueError as error:
            raise SecliError(f"{self._model.name}: cannot be compiled: {error}") from None


class CompiledNetwork(EngineNetwork):
    def __init__(self, model: ModelFile, target: Target | None = None) -> None:
        super().__init__(model, target, None)
        self.lookahead_frames = self._last.compiled.lookahead_frames
        self._circuits: dict[SignalPath, NativeCircuit] = {}

    def circuit(self, path: SignalPath) -> NativeCircuit:
        """From one channel's samples to samples, in one call."""
        if path not in self._circuits:
            network = self._model.part()

            def load(part: Part) -> NativeGraph:
                return self._last if part == network else shared_graph(part, self._target)

            circuit = path.circuit(
                network, self.lookahead_frames, lambda x: load(x).compiled.output_floats, False
            )
            graphs = [load(use.part) for use in circuit.uses]
            self._circuits[path] = NativeCircuit(circuit, graphs, self._target)
        return self._circuits[path]

    def start(self) -> _LiveStream:
        return _LiveStream(self, self._last)


class _LiveStream(CausalStream):
    def __init__(self, network: CompiledNetwork, graph: NativeGraph) -> None:
        super().__init__(network)
        self._run = NativeRun(graph)

    def _step(self, spectra: Spectra, live: bool) -> Spectra:
        return self._run(_as_values(spectra), live).view(np.complex64)


class FileNetwork(EngineNetwork):
    """Goes on through the recording once, and back through it in overlapping windows."""

    lookahead_frames = None

    def __init__(self, model: ModelFile, target: Target | None = None) -> None:
        super().__init__(model, target, BACKWARD)
        self.fingerprint += "-files"
        self._onward = self._load(ONWARD)

    def start(self) -> _FileStream:
        return _FileStream(self._onward, self._last)


class _FileStream:
    """Windows are counted in frames from the start, so how the audio arrives changes nothing."""

    def __init__(self, onward: NativeGraph, backward: NativeGraph) -> None:
        self._onward, self._backward = NativeRun(onward), backward
        shape = (WINDOW_FRAMES + RUN_UP_FRAMES, onward.compiled.output_floats)
        # Filled from the end, so that the newest frame comes first.
        self._heard, self._room = np.empty(shape, np.float32), shape[0]

    def push(self, spectra: Spectra) -> Spectra:
        ready = [np.empty((0, self._backward.compiled.output_floats // 2), np.complex64)]
        waiting = _as_values(spectra)
        while len(waiting):
            if not self._room:
                ready.append(self._back()[:WINDOW_FRAMES])
                self._heard[WINDOW_FRAMES:] = self._heard[:RUN_UP_FRAMES]
                self._room = WINDOW_FRAMES
            taken, waiting = waiting[: self._room], waiting[self._room :]
            self._heard[self._room - len(taken) : self._room] = self._onward(taken)[::-1]
            self._room -= len(taken)
        return np.concatenate(ready)

    def finish(self) -> Spectra:
        return self._back()

    def _back(self) -> Spectra:
        return NativeRun(self._backward)(self._heard[self._room :]).view(np.complex64)[::-1]
