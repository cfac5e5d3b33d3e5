"""How much of a voice a denoiser has erased. Means of quality hide that: noise goes with it."""

import numpy as np

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE, UnscorableError

_FRAME = SCORING_RATE // 20
# A frame is loud down to this far below the 95th percentile, which a click does not move.
_LOUD_DB = 15
_FALL_DB = 10


def lost_share(clean: Samples, estimate: Samples) -> float:
    """The share of the clean recording's loud frames that fall by more than 10 dB."""
    if len(clean) < _FRAME:
        raise UnscorableError("shorter than 50 ms")
    size = len(clean) // _FRAME * _FRAME
    before, after = (x[:size].reshape(-1, _FRAME).var(1, np.float64) for x in (clean, estimate))
    if not before.any():
        raise UnscorableError("the clean recording is silent")
    loud = before >= np.percentile(before[before > 0], 95) / 10 ** (_LOUD_DB / 10)
    return float(np.mean(after[loud] < before[loud] / 10 ** (_FALL_DB / 10)))
