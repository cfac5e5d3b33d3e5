"""CPU time of a training step on 4 pieces of 2 s, in float32 and in bfloat16.

Usage: OMP_NUM_THREADS=1 python recipes/benchmarks/training_step.py PRESET...

With MALLOC_TRIM_THRESHOLD_=131072 in the environment, secli leaves glibc's allocator alone.
"""

import json
import sys
import time

import torch

from secli.training.hardware import ProcessGroup
from secli.training.learner import Learner
from secli.training.resolve import resolve_config

clean = 0.05 * torch.randn(4, 32_000)
batch = {"clean": clean, "noisy": clean + 0.02 * torch.randn_like(clean)}
for preset in sys.argv[1:]:
    row = {"name": preset}
    for precision in ("float32", "bfloat16"):
        config = resolve_config(preset, {"precision": precision, "device": "cpu"}, [])
        learner, times = Learner(config, group := ProcessGroup(config)), []
        with group.assembled(), learner.stepping():
            for step in range(3):
                began = time.process_time()
                learner.step(batch, step, config.optimiser.rate)
                times.append(time.process_time() - began)
        row[f"{precision}_seconds"] = min(times)
    print(json.dumps(row), flush=True)
