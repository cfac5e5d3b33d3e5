"""Every causal preset in the engine, beside this core's peak rate of arithmetic. No FFTs.

    python recipes/benchmarks/engine.py [PRESET…] | secli report -

The peak is that of a loop of nothing but independent multiply-adds, measured beside each model.
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from llvmlite import binding as llvm

from secli.backends.compiled import CompiledNetwork
from secli.engine.assembly import Writer
from secli.engine.target import Target
from secli.export.sources import random_model_file
from secli.graph.locate import list_models
from secli.manifest import format_record

CHUNK_FRAMES = (1, 8, 64)
FRAMES, ROUNDS = 128, 7
CHAINS, TRIPS = 12, 1_000_000


def multiply_adds(target: Target) -> Callable[[], None]:
    writer = Writer()
    chains = [writer.load(writer.pointer("%memory", i), target.lanes) for i in range(CHAINS)]
    with writer.loop(TRIPS, chains):
        chains[:] = [chain * 0.5 + 1 for chain in chains]
    for chain in chains:
        writer.effect(f"store volatile {chain.type} {chain.name}, ptr %memory, align 4")
    head = f'define void @run(ptr %memory) "min-legal-vector-width"="{32 * target.lanes}" {{'
    module = llvm.parse_assembly("\n".join([head, *writer.lines, "ret void", "}"]))
    loader = llvm.create_mcjit_compiler(module, target.code_generator())
    memory = np.ones(CHAINS + target.lanes, np.float32)
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    return lambda: function(loader.get_function_address("run"))(memory.ctypes.data)


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


def push_all(stream, chunks: np.ndarray) -> None:
    for chunk in chunks:
        stream.push(chunk)


def main(names: list[str]) -> None:
    target = Target.host()
    peak_loop = multiply_adds(target)
    for preset in list_models():
        if preset["lookahead_frames"] is None or (names and preset["name"] not in names):
            continue
        network = CompiledNetwork(random_model_file(preset["name"], 0))
        stream, framing = network.start(), network.framing
        noise = np.random.default_rng(0).standard_normal((FRAMES, 2 * framing.bins), np.float32)
        record = {"model": preset["name"]}
        for frames in CHUNK_FRAMES:
            run = partial(
                push_all, stream, noise.view(np.complex64).reshape(-1, frames, framing.bins)
            )
            turns = [(cpu_seconds(run), cpu_seconds(peak_loop)) for _ in range(ROUNDS)]
            seconds, loop_seconds = map(statistics.median, zip(*turns))
            rtf = seconds * framing.rate / (FRAMES * framing.hop)
            peak = CHAINS * TRIPS * target.lanes / loop_seconds
            record[f"rtf_{frames}"] = float(f"{rtf:.3g}")
            record[f"of_peak_{frames}"] = round(preset["macs_per_second"] / rtf / peak, 2)
        print(format_record(record | {"peak_gmacs": round(peak / 1e9)}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
