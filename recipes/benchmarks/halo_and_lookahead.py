"""What look-ahead costs and HALO saves in the engine, at one frame per call, in CPU time.

    python recipes/benchmarks/halo_and_lookahead.py

The models of a comparison take turns, so that a busy machine slows them alike.
"""

import json
import time

import numpy as np

from secli.backends.compiled import CompiledNetwork
from secli.export.trace import to_model_file
from secli.models.loading import random_model
from secli.models.registry import PRESETS

ROUNDS = 9


def compare(configs: dict[str, dict], frames: int) -> None:
    """Prints each model's real-time factor without the FFTs, and its ratio to the first's."""
    networks = [CompiledNetwork(to_model_file(random_model(x, 0), {})) for x in configs.values()]
    framing, streams = networks[0].framing, [network.start() for network in networks]
    noise = np.random.default_rng(0).standard_normal((frames, 1, 2 * framing.bins), np.float32)
    seconds = np.empty((1 + ROUNDS, len(streams)))
    for round_, model in np.ndindex(seconds.shape):
        began = time.thread_time()
        for frame in noise.view(np.complex64):
            streams[model].push(frame)
        seconds[round_, model] = time.thread_time() - began
    rtfs = np.median(seconds[1:], axis=0) * framing.rate / (frames * framing.hop)
    for name, rtf in zip(configs, rtfs):
        print(
            json.dumps({"model": name, "cpu_rtf": round(rtf, 5), "ratio": round(rtf / rtfs[0], 3)})
        )


if __name__ == "__main__":
    compare({name: PRESETS[name] for name in PRESETS if name.startswith("laco-")}, frames=40)
    for name in [name for name in PRESETS if f"{name}-halo" in PRESETS]:
        compare({name: PRESETS[name], f"{name} + HALO": PRESETS[name] | {"halo": {}}}, frames=200)
