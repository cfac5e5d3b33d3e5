"""Whether an estimate lines up with its reference."""

import numpy as np
from scipy import fft

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE, UnscorableError

_EXCERPT = 30 * SCORING_RATE
_LONGEST_DELAY = 2 * SCORING_RATE
# Resampling can leave a length this many samples out.
_ROUNDING = 2
# Correlations. Two stretches of one voice can pass the first by chance, but not the second.
_ALIKE, _SURELY_THE_SAME = 0.2, 0.5


def find_delay(clean: Samples, estimate: Samples) -> int:
    """Samples by which `estimate` is late; 0 unless it plainly is the same sound, shifted."""
    delay, likeness = _best_match(clean, estimate, min(_LONGEST_DELAY, len(clean) // 2))
    if likeness > _SURELY_THE_SAME:
        return delay
    far, far_likeness = _best_match(clean, estimate, max(len(clean), len(estimate)))
    return far if far_likeness > 1.5 * likeness else delay


def _best_match(clean: Samples, estimate: Samples, reach: int) -> tuple[int, float]:
    """A delay of up to `reach` either way, and the correlation at that delay."""
    start = max(int(np.abs(clean).argmax()) - _EXCERPT // 2, 0)
    excerpt, first = clean[start : start + _EXCERPT], max(start - reach, 0)
    searched = estimate[first : start + len(excerpt) + reach]
    if not searched.any():
        return 0, 0.0
    size = fft.next_fast_len(max(len(searched), start - first) + len(excerpt), real=True)
    cross = fft.rfft(searched, size)
    cross *= fft.rfft(excerpt, size).conj()
    # Whitened, the peak stays at zero through a filter that only turns the bass's phase.
    cross /= np.abs(cross) + 1e-20
    earliest = max(-reach, 1 - start - len(excerpt))
    count = max(min(reach, len(estimate) - start - 1), 0) - earliest + 1
    sharp = np.abs(np.roll(fft.irfft(cross, size), first - start - earliest)[:count])
    lag = int(sharp.argmax()) + earliest

    def likeness(delay: int) -> float:
        skipped = max(-start - delay, 0)
        other = estimate[start + delay + skipped : start + delay + len(excerpt)]
        product = abs(excerpt[skipped : skipped + len(other)] @ other)
        return float(product / (np.linalg.norm(excerpt) * np.linalg.norm(other) + 1e-20))

    in_place, shifted = likeness(0), likeness(lag)
    if shifted > max(_ALIKE, 1.02 * in_place) and sharp.max() > 2 * sharp[-earliest]:
        return lag, shifted
    return 0, in_place


def line_up(clean: Samples, estimate: Samples, shift: bool) -> tuple[Samples, Samples, int]:
    """Both at one length, and the delay taken out. Without `shift`, a mismatch is unscorable."""
    delay, surplus = find_delay(clean, estimate), len(estimate) - len(clean)
    faults = []
    if delay:
        faults.append(f"{'delayed' if delay > 0 else 'early'} by {_milliseconds(delay)}")
    if abs(delay) > _LONGEST_DELAY:
        raise UnscorableError(f"{faults[0]}; --align reaches {_milliseconds(_LONGEST_DELAY)}")
    if abs(surplus) > _ROUNDING:
        faults.append(f"{'longer' if surplus > 0 else 'shorter'} by {_milliseconds(surplus)}")
    if faults and not shift:
        raise UnscorableError(f"{' and '.join(faults)}; --align scores the part that matches")
    return *shared_part(clean, estimate, delay), delay


def shared_part(clean: Samples, estimate: Samples, delay: int) -> tuple[Samples, Samples]:
    clean, estimate = clean[max(-delay, 0) :], estimate[max(delay, 0) :]
    return clean[: len(estimate)], estimate[: len(clean)]


def _milliseconds(samples: int) -> str:
    return f"{abs(samples) * 1000 / SCORING_RATE:g} ms"
