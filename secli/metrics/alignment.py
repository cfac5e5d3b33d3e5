"""Whether an estimate lines up with its reference."""

import numpy as np
from scipy import fft

from secli.audio.framing import Samples
from secli.metrics import SCORING_RATE, UnscorableError

_EXCERPT = 30 * SCORING_RATE
_LONGEST_DELAY = 2 * SCORING_RATE
# Resampling can leave a length this many samples out.
_ROUNDING = 2


def find_delay(clean: Samples, estimate: Samples) -> int:
    """Samples by which `estimate` is late; 0 unless it plainly is the same sound, shifted."""
    start = max(int(np.abs(clean).argmax()) - _EXCERPT // 2, 0)
    clean, estimate = clean[start : start + _EXCERPT], estimate[start : start + _EXCERPT]
    if not estimate.any():
        return 0
    reach = min(_LONGEST_DELAY, len(clean) // 2)
    size = fft.next_fast_len(max(len(clean), len(estimate)) + reach, real=True)
    cross = fft.rfft(estimate, size) * fft.rfft(clean, size).conj()
    # Whitened, the peak stays at zero through a filter that only turns the bass's phase.
    sharp = np.abs(fft.irfft(cross / (np.abs(cross) + 1e-20), size))
    sharp[reach + 1 : size - reach] = 0
    lag = (int(sharp.argmax()) + reach) % size - reach
    if lag == 0:
        return 0
    plain = np.abs(fft.irfft(cross, size)) / np.linalg.norm(clean) / np.linalg.norm(estimate)
    return lag if plain[lag] > max(0.2, 1.02 * plain[0]) and sharp[lag] > 2 * sharp[0] else 0


def line_up(clean: Samples, estimate: Samples, shift: bool) -> tuple[Samples, Samples, int]:
    """Both at one length, and the delay taken out. Without `shift`, a mismatch is unscorable."""
    delay, surplus = find_delay(clean, estimate), len(estimate) - len(clean)
    faults = []
    if delay:
        faults.append(f"{'delayed' if delay > 0 else 'early'} by {_milliseconds(delay)}")
    if abs(surplus) > _ROUNDING:
        faults.append(f"{'longer' if surplus > 0 else 'shorter'} by {_milliseconds(surplus)}")
    if faults and not shift:
        raise UnscorableError(f"{' and '.join(faults)}; --align scores the part that matches")
    clean, estimate = clean[max(-delay, 0) :], estimate[max(delay, 0) :]
    return clean[: len(estimate)], estimate[: len(clean)], delay


def _milliseconds(samples: int) -> str:
    return f"{abs(samples) * 1000 / SCORING_RATE:g} ms"
