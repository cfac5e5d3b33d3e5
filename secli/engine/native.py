"""Loads a compiled graph into this process, and runs frames through it with the GIL released."""

import ctypes

import numpy as np
from llvmlite import binding as llvm

from secli.engine.compiled import Compiled
from secli.engine.target import Target
from secli.graph.nodes import Array

_CACHE_LINE, _HUGE_PAGE = 64, 2**21
_STEP = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2, ctypes.c_float)


def _aligned_zeros(count: int, boundary: int = _CACHE_LINE) -> Array:
    spare = np.zeros(count + boundary, np.float32)
    start = -spare.ctypes.data % boundary // spare.itemsize
    return spare[start : start + count]


def _address(frames: Array) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(frames.data))


class NativeGraph:
    """It holds no state. If it `skips_silence`, a frame of zeros gives zeros and is not run."""

    def __init__(self, compiled: Compiled, target: Target, skips_silence: bool) -> None:
        self.compiled, self.skips_silence = compiled, skips_silence
        # NumPy asks for huge pages for a block this large. On one, the weights fill the cache
        # evenly, where small pages would scatter them and crowd some of its sets.
        self.constants = _aligned_zeros(compiled.constants.size, _HUGE_PAGE)
        self.constants[:] = compiled.constants
        self._loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.code_generator())
        self._loader.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
        self._loader.finalize_object()
        self.step = _STEP(self._loader.get_function_address("step"))


class NativeRun:
    """A graph's state, as it goes through the frames of one recording."""

    def __init__(self, graph: NativeGraph) -> None:
        self._graph, self._frames = graph, 0
        self._state = _aligned_zeros(graph.compiled.state_floats)
        self._memory = (graph.constants.ctypes.data, self._state.ctypes.data)

    def __call__(self, frames: Array, live: bool = True) -> Array:
        """(frames, values), in and out."""
        compiled, count = self._graph.compiled, len(frames)
        if frames.shape != (count, compiled.input_floats) or frames.dtype != np.float32:
            raise ValueError(f"frames need {compiled.input_floats} values, not {frames.shape[1:]}")
        # One value of each frame is enough to rule out silence, nearly always.
        if self._graph.skips_silence and np.count_nonzero(frames[:, 0]) < count:
            sounding = frames.any(axis=1)
            output = np.zeros((count, compiled.output_floats), np.float32)
            output[sounding] = self._run(frames[sounding], live)
            return output
        return self._run(frames, live)

    def _run(self, frames: Array, live: bool) -> Array:
        count = len(frames)
        output = np.empty((count, self._graph.compiled.output_floats), np.float32)
        if count:
            given = frames if frames.flags.carray else frames.copy()
            addresses = _address(given), _address(output)
            self._graph.step(*self._memory, *addresses, self._frames, count, live)
            self._frames += count
        return output
