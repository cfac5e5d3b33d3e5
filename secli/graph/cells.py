"""The equations of the GRU and the LSTM, as PyTorch defines them, for any kind of value."""

from collections.abc import Callable, Sequence

import numpy as np

from secli.graph.arithmetic import Arithmetic
from secli.graph.nodes import Array


def block_diagonal(blocks: Array) -> Array:
    """(groups, rows, columns, …) as (groups × rows, groups × columns, …)."""
    groups, rows, columns, *rest = blocks.shape
    dense = np.zeros((groups, rows, groups, columns, *rest), np.float32)
    dense[np.arange(groups), :, np.arange(groups)] = blocks
    return dense.reshape(groups * rows, groups * columns, *rest)


def merge_groups(weights: Sequence[Array], direction: int) -> list[Array]:
    """One direction's four weights as those of a single wide cell, each as (gates, hidden, …)."""
    hidden = weights[1].shape[-1]
    by_gate = [np.split(w[:, direction], w.shape[2] // hidden, axis=1) for w in weights]
    return [
        np.stack([block_diagonal(gate) if gate.ndim == 3 else gate.ravel() for gate in gates])
        for gates in by_gate
    ]


def next_hidden[V: Arithmetic](
    from_input: Sequence[V],
    from_hidden: Sequence[V],
    hidden: V,
    update_memory: Callable[[Callable[[V], V]], V],
) -> V:
    """Three gates make a GRU. Four make an LSTM, which passes `update_memory` its rule."""
    gates = [a + b for a, b in zip(from_input, from_hidden)]
    first, second = (gate.apply("sigmoid") for gate in gates[:2])
    if len(gates) == 3:
        candidate = (from_input[2] + first * from_hidden[2]).apply("tanh")
        return candidate + second * (hidden - candidate)
    memory = update_memory(lambda old: second * old + first * gates[2].apply("tanh"))
    return gates[3].apply("sigmoid") * memory.apply("tanh")
