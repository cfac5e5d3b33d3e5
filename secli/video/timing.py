"""The real-time factors of the audio-visual models on whole clips, and of mouth finding."""

import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from secli.audio.framing import MODEL_RATE
from secli.engine.model_file import ModelFile
from secli.manifest import Record
from secli.models.denoiser import Denoiser, build_model
from secli.models.loading import load_weights
from secli.video import MOUTH_PIXELS, PICTURE_RATE
from secli.video.mouths import find_mouths, no_face

CLIP_SECONDS = 3
_FEWEST_CLIPS = 3


def measure_clips(stored: ModelFile, seconds: float, video: Path | None) -> Record:
    model = build_model(stored.config).eval()
    load_weights(model, stored.tensors, stored.name)
    mouths = time_mouths(video) if video and model.lips else {}
    return time_clips(model, seconds) | mouths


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
def time_clips(model: Denoiser, seconds: float) -> Record:
    """The network alone, on the paper's 3 s clips. What is in them makes no difference."""
    generator, pictures = torch.Generator().manual_seed(0), CLIP_SECONDS * PICTURE_RATE
    noisy = torch.randn(1, CLIP_SECONDS * MODEL_RATE, generator=generator)
    shape = (1, pictures, MOUTH_PIXELS, MOUTH_PIXELS)
    mouths = torch.randint(256, shape, generator=generator, dtype=torch.uint8)
    count = max(round(seconds / CLIP_SECONDS), _FEWEST_CLIPS)
    model(noisy, mouths)
    wall, cpu = _timed(lambda: model(noisy, mouths), count)
    return {
        "chunk_frames": len(noisy[0]) // model.framing.hop,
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
