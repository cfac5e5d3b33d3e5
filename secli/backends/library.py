"""Calling a library that `export` made, as a C program would."""

import ctypes
from pathlib import Path

import numpy as np

from secli.audio.framing import Samples


def through_library(path: Path, samples: Samples, rate: int) -> Samples:
    """(samples, channels), in and out, as late as the library says."""
    library, cleaned = ctypes.CDLL(str(path.absolute())), np.array(samples, np.float32, order="C")
    library.secli_create.restype = ctypes.c_void_p
    denoiser = ctypes.c_void_p(library.secli_create(rate, samples.shape[1]))
    if not denoiser:
        raise ValueError(f"{path.name} refuses {samples.shape[1]} channels at {rate} Hz")
    address = ctypes.c_void_p(cleaned.ctypes.data)
    library.secli_process(denoiser, address, address, ctypes.c_size_t(len(cleaned)))
    library.secli_destroy(denoiser)
    return cleaned
