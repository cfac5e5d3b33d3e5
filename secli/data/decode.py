"""Whole recordings as one channel at the models' rate, for training and scoring."""

from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from secli.audio.framing import MODEL_RATE, Samples
from secli.audio.reading import open_recording


def decode_mono(path: Path) -> Samples:
    with open_recording(Path(path)) as recording:
        blocks = [block.mean(axis=1) for block in recording.blocks()]
    samples = np.concatenate(blocks) if blocks else np.zeros(0, np.float32)
    return np.asarray(resample_poly(samples, MODEL_RATE, recording.rate), dtype=np.float32)
