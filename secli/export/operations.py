"""PyTorch's functions and secli's primitives, by name, in terms of the frame graph.

Each takes the function's own arguments, with nodes for tensors. Axes of size 1 may be left in:
the tracer reshapes every result to the shape that PyTorch gave.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from secli.graph.arithmetic import UNARY
from secli.graph.nodes import Node, concat, node, total

type Axes = int | Sequence[int]

KEEPS_ELEMENTS = {
    *("float", "to", "type_as", "contiguous", "clone", "detach", "dropout"),
    *("reshape", "view", "flatten", "unflatten", "squeeze", "unsqueeze"),
}


def _sum(x: Node, dim: Axes, keepdim: bool = False) -> Node:
    return total(x, [dim] if isinstance(dim, int) else dim)


def _mean(x: Node, dim: Axes, keepdim: bool = False) -> Node:
    summed = _sum(x, dim)
    return summed * (math.prod(summed.shape) / math.prod(x.shape))


def _rsqrt(x: Node) -> Node:
    return 1 / x.apply("sqrt")


def _pow(x: Node, exponent: float) -> Node:
    return x * x if exponent == 2 else (x.apply("log") * exponent).apply("exp")


def _clamp(x: Node, min: float | None = None, max: float | None = None) -> Node:
    x = x if min is None else x.apply("max", min)
    return x if max is None else x.apply("min", max)


def _affine(x: Node, weight: Node | None = None, bias: Node | None = None) -> Node:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _layer_norm(
    x: Node, shape: Sequence[int], weight: Node | None, bias: Node | None, eps: float
) -> Node:
    axes = range(-len(shape), 0)
    centred = x - _mean(x, axes)
    return _affine(centred * _rsqrt(_mean(centred * centred, axes) + eps), weight, bias)


def _batch_norm(x: Node, weight: Node, bias: Node, mean: Node, variance: Node, eps: float) -> Node:
    scale = weight * _rsqrt(variance + eps)
    return _affine(x, scale, bias - mean * scale)


def _softmax(x: Node, dim: int, **_: Any) -> Node:
    raised = (x - node("amax", x, axis=dim)).apply("exp")
    return raised * (1 / _sum(raised, dim))


def _transpose(x: Node, first: int = -1, second: int = -2) -> Node:
    return node("transpose", x, first=first, second=second)


def _index(x: Node, index: Any) -> Node:
    if not isinstance(index, list) or index[0] is not Ellipsis:
        raise NotImplementedError("export records only indices that start with an ellipsis")
    items = [item for item in index[1:] if item is not None]
    for axis, item in enumerate(items, start=-len(items)):
        chosen = range(x.shape[axis])[item]
        kept = range(chosen, chosen + 1) if isinstance(chosen, int) else chosen
        if kept.step != 1:
            raise NotImplementedError("export cannot record a slice with a step")
        x = x.slice(axis, kept.start, kept.stop) if len(kept) < x.shape[axis] else x
    return x


def _split(x: Node, sizes: Axes, dim: int) -> list[Node]:
    length = x.shape[dim]
    starts = list(
        range(0, length, sizes) if isinstance(sizes, int) else accumulate([0, *sizes[:-1]])
    )
    return [x.slice(dim, start, stop) for start, stop in zip(starts, [*starts[1:], length])]


def _stack(parts: Sequence[Node], dim: int) -> Node:
    shape = list(parts[0].shape)
    shape.insert(len(shape) + 1 + dim, 1)
    return concat([part.reshape(shape) for part in parts], dim)


def _pad(x: Node, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Node:
    if mode != "constant" or value:
        raise NotImplementedError("export records only padding with zeros")
    for position, (before, after) in enumerate(zip(pad[::2], pad[1::2])):
        x = node("pad", x, axis=-1 - position, before=before, after=after) if before or after else x
    return x


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: lambda x, *, op=name, inplace=False: x.apply(op) for name in UNARY},
    **{name: partial(node, name) for name in ("add", "sub", "mul", "div", "atan2", "prelu")},
    "minimum": partial(node, "min"),
    "maximum": partial(node, "max"),
    "rsub": lambda x, other: node("sub", other, x),
    "rdiv": lambda x, other: node("div", other, x),
    "reciprocal": lambda x: 1 / x,
    "neg": lambda x: x * -1,
    "square": lambda x: x * x,
    "rsqrt": _rsqrt,
    "pow": _pow,
    "log10": lambda x: x.apply("log") * (1 / math.log(10)),
    "clamp": _clamp,
    "relu": lambda x, inplace=False: x.apply("max", 0),
    "softmax": _softmax,
    "sum": _sum,
    "mean": _mean,
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "linear": lambda x, weight, bias=None: _affine(node("linear", x, weight), bias=bias),
    "mix_bands": lambda x, matrix: _transpose(node("linear", _transpose(x), matrix)),
    "convolve": lambda x, weight, bias, **how: _affine(node("conv", x, weight, **how), bias=bias),
    "getitem": _index,
    "split": _split,
    "chunk": lambda x, chunks, dim: _split(x, -(-x.shape[dim] // chunks), dim),
    "cat": lambda parts, dim: concat(parts, dim),
    "stack": _stack,
    "pad": _pad,
    "transpose": _transpose,
    "recur": partial(node, "recur"),
    "delay": lambda x, frames: node("delay", x, frames=frames),
    "advance": partial(node, "advance"),
    "running_mean": lambda x, decay: node("running_mean", x, decay=decay),
    "decimate": partial(node, "decimate"),
    "restore_rate": lambda even, odd, like: node("restore_rate", even, odd),
}
