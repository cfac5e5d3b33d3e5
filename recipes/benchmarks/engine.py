"""Every causal preset in the engine, beside this core's peak rate of arithmetic. No FFTs.

    python recipes/benchmarks/engine.py [PRESET…] | secli report -

The peak is that of a loop of nothing but independent multiply-adds, measured beside each model.
The times with HALO and without look-ahead are shares of the preset's own.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from llvmlite import binding as llvm

from secli.backends.compiled import CompiledNetwork
from secli.engine.assembly import Writer
from secli.engine.target import Target
from secli.export.trace import to_model_file
from secli.graph.locate import list_models
from secli.manifest import format_record
from secli.models.loading import random_model
from secli.models.registry import PRESETS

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


def timed_in_turns(
    configs: dict[str, dict], frames: int, peak_loop
) -> tuple[dict[str, float], float]:
    """Each model's real-time factor at so many frames a call, and the peak loop's seconds."""
    networks = [compiled(json.dumps(config)) for config in configs.values()]
    framing = networks[0].framing
    noise = np.random.default_rng(0).standard_normal((FRAMES, 2 * framing.bins), np.float32)
    chunks = noise.view(np.complex64).reshape(-1, frames, framing.bins)
    runs = [*(partial(push_all, network.start(), chunks) for network in networks), peak_loop]
    *seconds, loop_seconds = np.median([list(map(cpu_seconds, runs)) for _ in range(ROUNDS)], 0)
    return dict(
        zip(configs, np.array(seconds) * framing.rate / (FRAMES * framing.hop))
    ), loop_seconds


@cache
def compiled(config: str) -> CompiledNetwork:
    return CompiledNetwork(to_model_file(random_model(json.loads(config), 0), {}))


def main(names: list[str]) -> None:
    target = Target.host()
    peak_loop = multiply_adds(target)
    for preset in list_models():
        name = preset["name"]
        if preset["lookahead_frames"] is None or name not in (names or PRESETS):
            continue
        record, own = {"model": name}, {name: PRESETS[name]}
        for frames in CHUNK_FRAMES:
            rtfs, loop_seconds = timed_in_turns(own, frames, peak_loop)
            peak = CHAINS * TRIPS * target.lanes / loop_seconds
            record[f"rtf_{frames}"] = float(f"{rtfs[name]:.3g}")
            record[f"of_peak_{frames}"] = round(preset["macs_per_second"] / rtfs[name] / peak, 2)
        variants = {"with_halo": {"halo": {}}} if f"{name}-halo" in PRESETS else {}
        variants |= {"without_lookahead": {"future_share": 0}} if preset["lookahead_frames"] else {}
        rtfs, _ = timed_in_turns(
            own | {k: own[name] | x for k, x in variants.items()}, 1, peak_loop
        )
        record |= {f"time_{key}": round(rtfs[key] / rtfs[name], 2) for key in variants}
        print(format_record(record | {"peak_gmacs": round(peak / 1e9)}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
