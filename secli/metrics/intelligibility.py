"""STOI and ESTOI."""

import warnings

from pystoi import stoi

from secli.audio.framing import MODEL_RATE, Samples
from secli.metrics import UnscorableError


def intelligibility(clean: Samples, estimate: Samples, extended: bool) -> float:
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            return float(stoi(clean, estimate, MODEL_RATE, extended))
        except (RuntimeWarning, ValueError):
            raise UnscorableError("less than 0.4 s of speech") from None
