"""Networks that run as native code: a model's live form, and its form for files."""

from functools import cached_property, partial

import numpy as np

from secli.backends.network import Spectra, Treble
from secli.engine.compiled import compile_cached
from secli.engine.native import NativeGraph, NativeRun
from secli.engine.target import Target
from secli.errors import SecliError
from secli.graph.model_file import BACKWARD, ONWARD, TREBLE, ModelFile
from secli.graph.nodes import Array

# The backward pass covers a window, and starts this much after it to gather its bearings.
WINDOW_FRAMES, RUN_UP_FRAMES = 700, 100


def _as_values(spectra: Spectra) -> Array:
    return np.ascontiguousarray(spectra, np.complex64).view(np.float32)


class _Compiled:
    def __init__(self, model: ModelFile, target: Target | None) -> None:
        self.framing, self.fingerprint = model.framing, model.fingerprint
        self._model, self._target = model, target or Target.host()

    def _load(self, part: str | None) -> NativeGraph:
        model, target = self._model, self._target
        try:
            code = compile_cached(f"{model.fingerprint} {part}", partial(model.part, part), target)
        except ValueError as error:
            raise SecliError(f"{model.name}: cannot be compiled: {error}") from None
        return NativeGraph(code, target, model.skips_silence)

    @cached_property
    def treble(self) -> Treble | None:
        """Loaded when first asked for, so that audio without treble pays nothing for it."""
        return partial(NativeRun, self._load(TREBLE)) if TREBLE in self._model.parts else None


class CompiledNetwork(_Compiled):
    def __init__(self, model: ModelFile, target: Target | None = None) -> None:
        super().__init__(model, target)
        self._graph = self._load(None)
        self.lookahead_frames = self._graph.compiled.lookahead_frames

    def start(self) -> _LiveStream:
        return _LiveStream(self._graph)


class _LiveStream:
    def __init__(self, graph: NativeGraph) -> None:
        self._run, self._compiled = NativeRun(graph), graph.compiled
        self._early_frames = graph.compiled.lookahead_frames

    def push(self, spectra: Spectra) -> Spectra:
        return self._on_time(self._run(_as_values(spectra)))

    def finish(self) -> Spectra:
        shape = (self._compiled.lookahead_frames, self._compiled.input_floats)
        return self._on_time(self._run(np.zeros(shape, np.float32), live=False))

    def _on_time(self, frames: Array) -> Spectra:
        if early := min(self._early_frames, len(frames)):
            self._early_frames -= early
            frames = frames[early:]
        return frames.view(np.complex64)


class FileNetwork(_Compiled):
    """Goes on through the recording once, and back through it in overlapping windows."""

    lookahead_frames = None

    def __init__(self, model: ModelFile, target: Target | None = None) -> None:
        super().__init__(model, target)
        self.fingerprint += "-files"
        self._onward, self._backward = self._load(ONWARD), self._load(BACKWARD)

    def start(self) -> _FileStream:
        return _FileStream(self._onward, self._backward)


class _FileStream:
    """Windows are counted in frames from the start, so how the audio arrives changes nothing."""

    def __init__(self, onward: NativeGraph, backward: NativeGraph) -> None:
        self._onward, self._backward = NativeRun(onward), backward
        shape = (WINDOW_FRAMES + RUN_UP_FRAMES, onward.compiled.output_floats)
        # Filled from the end, so that the newest frame comes first.
        self._heard, self._room = np.empty(shape, np.float32), shape[0]

    def push(self, spectra: Spectra) -> Spectra:
        ready, waiting = [spectra[:0]], _as_values(spectra)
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
