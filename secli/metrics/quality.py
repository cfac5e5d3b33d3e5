"""PESQ (ITU-T P.862), within the limits of the `pesq` package."""

from importlib.util import find_spec
from itertools import pairwise
from typing import Literal

import numpy as np

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE, UnscorableError

# The ITU code writes past its table at the 51st utterance. An utterance and the gap after it take
# at least 0.388 s, so no piece of this length can hold that many.
LONGEST_SECONDS = 19
_PIECE_SECONDS, _LEEWAY_SECONDS = 15, 2
NARROW_RATE = 8_000
# PESQ raises every reference to one level, and would judge a long pause's faint hiss as speech.
_SPEECHLESS_POWER = 1e-3
_WORST = 1.0


def perceptual_quality(
    clean: Samples, estimate: Samples, mode: Literal["wb", "nb"], rate: int = SCORING_RATE
) -> float:
    """MOS-LQO. A long pair is cut at pauses, and its pieces with speech count by their length."""
    from pesq import PesqError, pesq

    if len(clean) < rate // 4:
        raise UnscorableError("shorter than 0.25 s")
    pieces = [slice(start, end) for start, end in pairwise(_cuts(clean, rate))]
    powers = [np.square(clean[piece]).mean() for piece in pieces]
    floor, scores, lengths = _SPEECHLESS_POWER * np.mean(powers), [], []
    for piece in (piece for piece, power in zip(pieces, powers) if power > floor):
        score = pesq(rate, clean[piece], estimate[piece], mode, PesqError.RETURN_VALUES)
        if np.isnan(score):  # the estimate is silent here
            score = _WORST
        if score > 0:
            scores.append(score)
            lengths.append(piece.stop - piece.start)
    if not scores:
        raise UnscorableError("PESQ finds no speech in the clean recording")
    return float(np.average(scores, weights=lengths))


def _cuts(clean: Samples, rate: int) -> list[int]:
    if len(clean) <= LONGEST_SECONDS * rate:
        return [0, len(clean)]
    count = -(-len(clean) // (_PIECE_SECONDS * rate))
    leeway, pause = _LEEWAY_SECONDS * rate, rate // 10
    cuts = [0]
    for number in range(1, count):
        start = number * len(clean) // count - leeway
        nearby = clean[start : start + 2 * leeway].reshape(-1, pause)
        cuts.append(start + int(np.square(nearby).sum(axis=1).argmin()) * pause + pause // 2)
    return [*cuts, len(clean)]


def has_pesq() -> bool:
    return find_spec("pesq") is not None
