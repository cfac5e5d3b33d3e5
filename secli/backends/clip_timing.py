"""The real-time factors of the audio-visual models on whole clips, and of mouth finding."""

import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from secli.manifest import Record
from secli.models.denoiser import Model
from secli.video import PICTURE_RATE
from secli.video.mouths import find_mouths, no_face

CLIP_SECONDS = 3
_FEWEST_CLIPS = 3


def _timed(work: Callable[[], object], count: int) -> tuple[float, float]:
    """The median seconds of `work`, by the clock and of the CPU."""
    rows = []
    for _ in range(count):
        began = time.perf_counter(), time.process_time()
        work()
        rows.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    wall, cpu = np.median(rows, axis=0)
    return float(wall), float(cpu)


@torch.inference_mode()
def time_clips(model: Model, seconds: float) -> Record:
    """The network alone, on the paper's 3 s clips. What is in them makes no difference."""
    inputs = model.made_up_inputs(CLIP_SECONDS * model.framing.rate)
    count = max(round(seconds / CLIP_SECONDS), _FEWEST_CLIPS)
    model(**inputs)
    wall, cpu = _timed(lambda: model(**inputs), count)
    return {
        "chunk_frames": len(inputs["noisy"][0]) // model.framing.hop,
        "algorithmic_ms": None,
        "measured_delay_ms": None,
        "chunk_ms": 1000 * CLIP_SECONDS,
        "median_ms": round(1000 * wall, 3),
        "rtf": round(wall / CLIP_SECONDS, 6),
        "cpu_rtf": round(cpu / CLIP_SECONDS, 6),
        "chunks": count,
    }


def time_mouths(video: Path) -> Record:
    """Decoding, face finding and cropping, over the first 3 s of `video`."""

    def find() -> list[bool]:
        return [x is not None for x in islice(find_mouths(video), CLIP_SECONDS * PICTURE_RATE)]

    seen = find()
    if not any(seen):
        raise no_face(video)
    wall, cpu = (round(x * PICTURE_RATE / len(seen), 6) for x in _timed(find, _FEWEST_CLIPS))
    return {"mouth_rtf": wall, "mouth_cpu_rtf": cpu}
