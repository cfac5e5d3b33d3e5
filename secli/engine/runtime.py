"""Loads compiled code into this process, and runs streams through it."""

import ctypes
from pathlib import Path

import numpy as np
from llvmlite import binding as llvm

from secli.engine.compiled import compile_cached
from secli.engine.graph import Array
from secli.engine.model_file import ModelFile, read_model
from secli.engine.target import Target
from secli.enhance.network import Spectra
from secli.weights import find_model

_CACHE_LINE, _HUGE_PAGE = 64, 2**21
_STEP = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2, ctypes.c_float)


def _aligned_zeros(count: int, boundary: int = _CACHE_LINE) -> Array:
    spare = np.zeros(count + boundary, np.float32)
    start = -spare.ctypes.data % boundary // spare.itemsize
    return spare[start : start + count]


class CompiledNetwork:
    """A `Network` that runs as native code, with the GIL released."""

    def __init__(self, model: ModelFile, target: Target | None = None) -> None:
        target = target or Target.host()
        compiled = compile_cached(model, target)
        self.framing, self.fingerprint = model.framing, model.fingerprint
        self.lookahead_frames, self.state_floats = compiled.lookahead_frames, compiled.state_floats
        # NumPy asks for huge pages for a block this large. On one, the weights fill the cache
        # evenly, where small pages would scatter them and crowd some of its sets.
        self.constants = _aligned_zeros(compiled.constants.size, _HUGE_PAGE)
        self.constants[:] = compiled.constants
        self._loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.code_generator())
        self._loader.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
        self._loader.finalize_object()
        self.step = _STEP(self._loader.get_function_address("step"))

    def start(self) -> CompiledStream:
        return CompiledStream(self)


class CompiledStream:
    def __init__(self, network: CompiledNetwork) -> None:
        self._network, self._frames = network, 0
        self._state = _aligned_zeros(network.state_floats)
        self._memory = (network.constants.ctypes.data, self._state.ctypes.data)
        self._frame_shape = (network.framing.bins,)

    def push(self, spectra: Spectra) -> Spectra:
        return self._run(np.array(spectra, np.complex64, order="C"), live=True)

    def finish(self) -> Spectra:
        shape = (self._network.lookahead_frames, *self._frame_shape)
        return self._run(np.zeros(shape, np.complex64), live=False)

    def _run(self, frames: Spectra, live: bool) -> Spectra:
        """Works in place."""
        if frames.shape[1:] != self._frame_shape:
            raise ValueError(
                f"spectra must be (frames, {self._frame_shape[0]}), not {frames.shape}"
            )
        first = self._frames
        if count := len(frames):
            address = ctypes.addressof(ctypes.c_char.from_buffer(frames.data))
            self._network.step(*self._memory, address, address, first, count, live)
            self._frames += count
        early = self._network.lookahead_frames - first
        return frames[early:] if early > 0 else frames


def load_network(name_or_path: str | Path) -> CompiledNetwork:
    return CompiledNetwork(read_model(find_model(name_or_path)))
