"""Taking a DC offset out of a channel before the model hears it."""

import numpy as np

from secli.graph.causal import earlier, with_state
from secli.graph.nodes import Node, constant, total

_MEMORY_HOPS = 100
# An offset this small a share of the signal's power does not trouble a model.
_HARMLESS_SHARE = 0.002


def without_offset(hop: Node, filled: Node) -> Node:
    """Subtracts the running mean, but only where it stands out: other audio passes unchanged.

    The estimate moves once a hop and uses no later hop, so it adds no delay. Only the first
    `filled` samples are the recording's; a hop that is not full leaves the estimate alone.
    """
    (size,) = hop.shape
    mean, power = (total(x, [-1]) * (1 / size) for x in (hop, hop * hop))
    one, is_full = mean.like(1), filled - (size - 1)
    # Digital silence has no offset, and must stay silent.
    counts = one.only_if(power).only_if(is_full)
    count = with_state(mean, lambda before: (before + counts).apply("min", _MEMORY_HOPS))
    weight = counts / count.apply("max", 1)

    def running(x: Node) -> Node:
        return with_state(x, lambda before: before + weight * (x - before))

    usual = running(mean)
    steady = usual * usual
    # Rumble and a few hops of speech also have a mean, but not a steady one.
    wander, sound = running(mean * mean) - steady, running(power) - steady
    doubt = wander * 2 + sound * (weight * weight * 2 + _HARMLESS_SHARE)
    estimate = usual * (steady / doubt.apply("max", 1e-30) - 1).clamp(0, 1)
    end = with_state(mean, lambda before: either(is_full, estimate, before).only_if(power))
    start = either(count - 1, earlier(end), end).only_if(power)
    places = np.arange(size)
    offset = start + (end - start) * constant((places + 1) / size)
    return (hop - offset).only_if(filled - constant(places))


def either(condition: Node, yes: Node, no: Node) -> Node:
    """By a whole number: `yes` where it is above zero."""
    return yes.only_if(condition) + no.only_if(1 - condition)
