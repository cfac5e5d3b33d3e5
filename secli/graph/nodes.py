"""The frame graph: what a model does to one frame. `docs/formats.md` lists the operations.

Making a node checks it, so a graph that exists has consistent shapes. Nodes that depend only on
weights are evaluated as they are made.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secli.graph.arithmetic import BINARY, UNARY, Arithmetic
from secli.graph.shapes import MAX_ELEMENTS, RULES, Shape, require

type Array = NDArray[np.float32]


@dataclass(eq=False, repr=False)
class Node(Arithmetic):
    op: str
    inputs: tuple[Node, ...]
    attrs: dict[str, Any]
    shape: Shape
    half_rate: bool = False
    array: Array | None = field(default=None)
    """The value, if it is the same for every frame."""

    def apply(self, op: str, *others: Node | float) -> Node:
        return node(op, self, *others)

    def like(self, value: float) -> Node:
        return number(value)

    def slice(self, axis: int, start: int, stop: int) -> Node:
        return node("slice", self, axis=axis, start=start, stop=stop)

    def reshape(self, shape: Sequence[int]) -> Node:
        """One size may be -1, for what the others leave."""
        sizes = [math.prod(self.shape) // -math.prod(shape) if x == -1 else x for x in shape]
        return self if tuple(sizes) == self.shape else node("reshape", self, shape=sizes)

    def flat(self) -> Node:
        return self.reshape([-1])

    def clamp(self, low: float, high: float) -> Node:
        return self.apply("max", low).apply("min", high)

    def only_if(self, condition: Node) -> Node:
        """Zero unless the condition is above zero."""
        return self.apply("gate", condition)


def frame_input(shape: Sequence[int]) -> Node:
    return Node("input", (), {}, RULES["reshape"](shape, shape))


def constant(array: NDArray[Any], name: str | None = None) -> Node:
    """A weight of the model, or without a name, a value that the architecture fixes."""
    values = np.asarray(array, np.float32)
    require(0 < values.size <= MAX_ELEMENTS and values.ndim <= 6, "an empty or oversized tensor")
    return Node("weight", (), {"name": name}, values.shape, array=values)


def number(value: float) -> Node:
    return Node("number", (), {"value": float(value)}, (), array=np.asarray(value, np.float32))


def _pad(x: Array, axis: int, before: int, after: int) -> Array:
    widths = [(0, 0)] * x.ndim
    widths[axis] = (before, after)
    return np.pad(x, widths)


_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **UNARY,
    **BINARY,
    "linear": lambda x, weight: x @ weight.T,
    "sum": lambda x, axis: x.sum(axis, keepdims=True),
    "amax": lambda x, axis: x.max(axis, keepdims=True),
    "slice": lambda x, axis, start, stop: x.take(np.arange(start, stop), axis),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "pad": _pad,
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, first, second: x.swapaxes(first, second),
}
_WEIGHTED = ("linear", "conv", "recur")


def node(op: str, *operands: Node | float, **attrs: Any) -> Node:
    """Raises ValueError or TypeError if the operation does not fit its operands."""
    inputs = tuple(x if isinstance(x, Node) else number(x) for x in operands)
    require(op in RULES, f"unknown operation {op!r}")
    shape = RULES[op](*(x.shape for x in inputs), **attrs)
    require(0 < math.prod(shape) <= MAX_ELEMENTS and len(shape) <= 6, f"{op} gives {shape}")
    if op in _WEIGHTED:
        require(all(x.array is not None for x in inputs[1:]), f"{op} needs fixed weights")
    rates = {x.half_rate for x in inputs if x.array is None}
    if not rates:
        require(op in _ON_CONSTANTS, f"{op} of a constant")
        with np.errstate(all="ignore"):
            array = _ON_CONSTANTS[op](*(x.array for x in inputs), **attrs)
        return Node(op, inputs, attrs, shape, array=np.asarray(array, np.float32))
    require(len(rates) == 1, f"{op} mixes frame rates")
    half_rate = rates.pop()
    if op in ("decimate", "restore_rate"):
        require(half_rate == (op == "restore_rate"), f"{op} at the wrong frame rate")
        half_rate = not half_rate
    return Node(op, inputs, attrs, shape, half_rate)


def concat(parts: Sequence[Node], axis: int) -> Node:
    return parts[0] if len(parts) == 1 else node("concat", *parts, axis=axis)


def total(x: Node, axes: Sequence[int]) -> Node:
    """The sum over `axes`, which are kept, with size 1."""
    return reduce(lambda partial, axis: node("sum", partial, axis=axis), sorted(axes), x)


def in_order(output: Node, constants: bool = False) -> list[Node]:
    """The nodes that `output` needs, each after its inputs."""
    order, seen, stack = [], {output}, [(output, iter(output.inputs))]
    while stack:
        current, inputs = stack[-1]
        unseen = next((x for x in inputs if x not in seen and (constants or x.array is None)), None)
        if unseen is None:
            order.append(current)
            stack.pop()
        else:
            seen.add(unseen)
            stack.append((unseen, iter(unseen.inputs)))
    return order
