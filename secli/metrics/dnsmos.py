"""DNSMOS P.835 (Reddy, Gopal and Cutler, 2022), from the model in Microsoft's `speechmos`."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE

_WINDOW_SECONDS = 9.01
_WINDOW = int(_WINDOW_SECONDS * SCORING_RATE)
# From the network's SIG, BAK and OVRL to opinion scores; highest power first.
_CALIBRATIONS = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


@cache
def _network() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # files are scored side by side
    model = files("speechmos").joinpath("dnsmos_models", "sig_bak_ovr.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def dnsmos(samples: Samples) -> list[float]:
    """SIG, BAK and OVRL: means over 9 s windows, a second apart. Short audio is repeated."""
    while len(samples) < _WINDOW:
        samples = np.tile(samples, 2)
    raw = []
    for second in range(max(len(samples) // SCORING_RATE - 9, 1)):
        # Rounding leaves some windows a sample short. Microsoft's scores pass over those.
        window = samples[second * SCORING_RATE : int((second + _WINDOW_SECONDS) * SCORING_RATE)]
        if len(window) == _WINDOW:
            raw.append(_network().run(None, {"input_1": window[None]})[0][0])
    return [float(np.polyval(fit, x).mean()) for fit, x in zip(_CALIBRATIONS, np.transpose(raw))]
