"""Each preset's loss on one fixed batch, before and after a few steps of its own recipe.

Usage: python recipes/benchmarks/every_preset_learns.py PAIRS.jsonl [PRESET...]

The batch is the middle quarter second of the first pair; audio-visual models get a still picture.
"""

import json
import sys
import time
from pathlib import Path

import torch

from secli.data.pairs import Pairs
from secli.models.registry import PRESETS
from secli.training.hardware import ProcessGroup
from secli.training.learner import Learner
from secli.training.resolve import resolve_config
from secli.video import MOUTH_PIXELS, SAMPLES_PER_PICTURE

STEPS, PICTURES = 20, 7

pairs, length = Pairs([Path(sys.argv[1])]), PICTURES * SAMPLES_PER_PICTURE
noisy, clean = pairs.read(0, int(pairs.lengths[0] - length) // 2, length)
for preset in sys.argv[2:] or PRESETS:
    config = resolve_config(preset, {}, [])
    learner, began = Learner(config, group := ProcessGroup(config)), time.process_time()
    batch = {"noisy": torch.from_numpy(noisy)[None], "clean": torch.from_numpy(clean)[None]}
    if config.video:
        picture = torch.randint(256, (MOUTH_PIXELS, MOUTH_PIXELS), dtype=torch.uint8)
        batch["mouths"] = picture.repeat(1, PICTURES, 1, 1)
    with group.assembled(), learner.stepping():
        losses = [learner.step(batch, n, config.optimiser.rate)["loss"] for n in range(STEPS)]
    row = {"name": preset, "first_loss": float(losses[0]), "last_loss": float(losses[-1])}
    print(json.dumps(row | {"cpu_seconds": time.process_time() - began}), flush=True)
