"""Streams an hour, a hop for each call, to show that time and memory stay flat.

    python recipes/benchmarks/hour_of_frames.py MODEL…

Ten minutes of noise alternate with ten of digital silence. Prints a record for each stretch.
"""

import json
import resource
import sys
import time

import numpy as np

from secli import Enhancer

STRETCH_SECONDS = 600


def stream_an_hour(model: str) -> None:
    enhancer = Enhancer(model)
    hop = enhancer.framing.hop
    noise = 0.05 * np.random.default_rng(0).standard_normal((1000, hop), np.float32)
    calls = STRETCH_SECONDS * enhancer.rate // hop
    for kind, hops in [("noise", noise), ("silence", np.zeros_like(noise))] * 3:
        began = time.thread_time()
        for call in range(calls):
            enhancer.feed(hops[call % len(hops)])
        microseconds = round(1e6 * (time.thread_time() - began) / calls, 1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps({"model": model, "input": kind, "cpu_us": microseconds, "peak_kb": peak}))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        stream_an_hour(name)
