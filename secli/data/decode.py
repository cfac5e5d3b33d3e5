"""Whole recordings as one channel at the models' rate, for training and scoring."""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from secli.audio.framing import MODEL_RATE, Samples
from secli.errors import SecliError


def decode_mono(path: Path) -> Samples:
    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise SecliError(f"{path}: {error.error_string}") from None
    return np.asarray(resample_poly(samples.mean(axis=1), MODEL_RATE, rate), dtype=np.float32)
