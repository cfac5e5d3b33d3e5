"""Sharing gains between channels that carry the same voice, so that it keeps its place.

The voice that the other channels kept is compared with what this one heard. Where much of it is
here too, each bin gets their gain, if that is higher than its own.
"""

from secli.graph.causal import with_state
from secli.graph.fourier import interleaved, planes
from secli.graph.nodes import Node, total

_DECAY = 0.98
_TINY = 1e-25
# Shares of the others' voice that this channel explains, beyond what chance does.
_APART, _TOGETHER, _CHANCE = 0.05, 0.15, 2
# A bin takes the whole shared gain while the voice in it is less than 6 dB below the rest. So a
# noisy microphone beside a clean one is still cleaned.
_MOST_NOISE_TO_VOICE = 4


def linked(heard: Node, kept: Node, others_heard: Node, others_kept: Node) -> Node:
    """`kept`, with what the other channels show to be voice put back. All are flat spectra."""
    (real, imaginary), (voice_real, voice_imaginary) = planes(heard), planes(others_kept)
    power, voice = _power(heard), _power(others_kept)
    usual_voice = _running(voice)
    cross = (
        real * voice_real + imaginary * voice_imaginary,
        imaginary * voice_real - real * voice_imaginary,
    )
    in_phase, across = (_running(x) / usual_voice for x in cross)
    transfer = in_phase * in_phase + across * across
    all_voice = total(usual_voice, [-1])
    explained = total(transfer * usual_voice / _running(power) * usual_voice, [-1]) / all_voice
    frames = with_state(all_voice, lambda before: before * _DECAY + 1)
    trust = ((explained - _CHANCE / frames - _APART) / (_TOGETHER - _APART)).clamp(0, 1)
    most = (transfer * voice * _MOST_NOISE_TO_VOICE / power).apply("min", 1)
    shared = (voice / _power(others_heard)).apply("min", most).apply("sqrt")
    # Equal channels differ by rounding alone, which must add nothing.
    more = (trust * shared - (_power(kept) / power).apply("sqrt") - 1e-5).apply("max", 0)
    return kept + interleaved(real * more, imaginary * more)


def _power(spectrum: Node) -> Node:
    real, imaginary = planes(spectrum)
    return real * real + imaginary * imaginary + _TINY


def _running(x: Node) -> Node:
    return with_state(x, lambda before: before * _DECAY + x + _TINY)
