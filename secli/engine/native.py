"""Loads compiled graphs into this process, and runs frames through them with the GIL released."""

import copy
import ctypes
import threading
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from llvmlite import binding as llvm

from secli.engine.compiled import Compiled, compile_cached, compiled_part
from secli.engine.target import Target
from secli.graph.circuit import Circuit, Part
from secli.graph.nodes import Array

_CACHE_LINE, _HUGE_PAGE, _LARGE_FLOATS = 64, 2**21, 2**16
_STEP = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int64, ctypes.c_float)
_RUN = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int64, ctypes.c_void_p)
_LOADING = threading.Lock()


def _aligned_zeros(count: int, boundary: int = _CACHE_LINE) -> Array:
    spare = np.zeros(count + boundary, np.float32)
    start = -spare.ctypes.data % boundary // spare.itemsize
    return spare[start : start + count]


def _address(frames: Array) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(frames))


class _Loaded:
    """Code that holds no state. Its first argument is the address of `constants`."""

    constants: np.ndarray
    step: Any

    def __init__(self, compiled: Compiled, target: Target) -> None:
        self.compiled = compiled
        self._loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.code_generator())
        self._loader.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
        self._loader.finalize_object()
        self.entry = self._loader.get_function_address("step")

    def __deepcopy__(self, _: object) -> Self:
        return self


class NativeGraph(_Loaded):
    def __init__(self, part: Part, target: Target) -> None:
        super().__init__(compiled_part(part, target), target)
        # NumPy asks for huge pages for a block this large. On one, the weights fill the cache
        # evenly, where small pages would scatter them and crowd some of its sets.
        floats = self.compiled.constants.size
        self.constants = _aligned_zeros(
            floats, _HUGE_PAGE if floats > _LARGE_FLOATS else _CACHE_LINE
        )
        self.constants[:] = self.compiled.constants
        self.step = _STEP(self.entry)


class NativeCircuit(_Loaded):
    def __init__(self, circuit: Circuit, graphs: list[NativeGraph], target: Target) -> None:
        """`graphs` has the code of each use."""

        def compile_it() -> Compiled:
            from secli.engine.driver import compile_driver

            return compile_driver(circuit, [x.compiled for x in graphs], target)

        identity = str([(use.part.identity, use.wires) for use in circuit.uses])
        super().__init__(compile_cached(identity, compile_it, target), target)
        self._graphs, self.step = graphs, _RUN(self.entry)
        self.constants = np.array([(x.entry, x.constants.ctypes.data) for x in graphs], np.uintp)


_shared_graph = lru_cache(maxsize=128)(NativeGraph)


def shared_graph(part: Part, target: Target) -> NativeGraph:
    """Loaded once for all who ask, even at the same moment."""
    with _LOADING:
        return _shared_graph(part, target)


class NativeRun:
    """The state of a graph or a circuit, as it goes through the frames of one recording."""

    def __init__(self, code: NativeGraph | NativeCircuit) -> None:
        self._code, self._state = code, _aligned_zeros(code.compiled.state_floats)
        self._memory = (code.constants.ctypes.data, self._state.ctypes.data)
        self._given, self._made = code.compiled.input_floats, code.compiled.output_floats
        # Copying one frame in and out is quicker than finding the addresses of two arrays.
        self._in, self._out = (np.empty((1, x), np.float32) for x in (self._given, self._made))
        self._step_once = partial(
            code.step, *self._memory, *map(_address, (self._in, self._out)), 1
        )

    def __deepcopy__(self, _: object) -> Self:
        twin = copy.copy(self)
        NativeRun.__init__(twin, self._code)
        twin._state[:] = self._state
        return twin

    def __call__(self, frames: Array, last: int = True) -> Array:
        """(frames, values), in and out. `last` is `live`, or a circuit's address of controls."""
        count = len(frames)
        if frames.shape != (count, self._given) or frames.dtype != np.float32:
            raise ValueError(f"frames need {self._given} values, not {frames.shape[1:]}")
        if count == 1:
            self._in[...] = frames
            self._step_once(last)
            return self._out.copy()
        output = np.empty((count, self._made), np.float32)
        if count:
            given = frames if frames.flags.carray else frames.copy()
            self._code.step(*self._memory, _address(given), _address(output), count, last)
        return output
