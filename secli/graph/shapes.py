"""The shape that each operation gives, or why it cannot be done. Axes count from the end."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from secli.graph.arithmetic import BINARY, UNARY

type Shape = tuple[int, ...]

MAX_ELEMENTS = 2**24
MAX_FRAMES = 4096
MAX_TAPS = 512
GATES = {"gru": 3, "lstm": 4}


def require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _whole(low: int, high: int, *values: int) -> None:
    for value in values:
        require(type(value) is int and low <= value <= high, f"{value!r} is not in {low}…{high}")


def _resized(x: Shape, axis: int, size: Callable[[int], int]) -> Shape:
    _whole(-len(x), -1, axis)
    sizes = list(x)
    sizes[axis] = size(x[axis])
    return tuple(sizes)


def _linear(x: Shape, weight: Shape) -> Shape:
    require(len(weight) == 2 and x[-1:] == weight[1:], f"linear of {x} by {weight}")
    return (*x[:-1], weight[0])


def _conv(
    x: Shape,
    weight: Shape,
    stride: int,
    upsample: int,
    dilation: int,
    future: int,
    padding: Sequence[int],
) -> Shape:
    (bands, channels), (outputs, group_inputs, frames, width), (low, high) = x, weight, padding
    require(
        channels % group_inputs == outputs % (channels // group_inputs or MAX_ELEMENTS) == 0,
        f"conv of {x} by {weight}",
    )
    _whole(1, MAX_TAPS, stride, upsample, dilation, frames * width)
    _whole(0, MAX_FRAMES, (frames - 1) * dilation)
    _whole(0, (frames - 1) * dilation, future)
    _whole(0, width - 1, low, high)
    require(stride == 1 or upsample == 1, "conv both strides and upsamples")
    require(outputs * channels * frames * width * upsample <= MAX_ELEMENTS, "an oversized conv")
    span = (bands - 1) * upsample + 1 + low + high - width
    require(span >= 0, "conv of too few bands")
    return (span // stride + 1, outputs)


def _recur(
    x: Shape,
    input_weight: Shape,
    hidden_weight: Shape,
    input_bias: Shape,
    hidden_bias: Shape,
    cell: str,
    along: str,
) -> Shape:
    (bands, channels), (groups, directions, rows, hidden) = x, hidden_weight
    require(cell in GATES and along in ("time", "bands"), "an unknown recurrence")
    require(
        directions == (1 if along == "time" else 2)
        and rows == GATES[cell] * hidden
        and channels % groups == 0
        and input_weight == (groups, directions, rows, channels // groups)
        and input_bias == hidden_bias == (groups, directions, rows)
        and groups * max(prod(input_weight), prod(hidden_weight), bands * rows) <= MAX_ELEMENTS,
        f"{cell} of {x} by {input_weight} and {hidden_weight}",
    )
    return (bands, groups * directions * hidden)


def _slice(x: Shape, axis: int, start: int, stop: int) -> Shape:
    shape = _resized(x, axis, lambda _: stop - start)
    _whole(0, x[axis], start, stop)
    require(start < stop, "an empty slice")
    return shape


def _concat(first: Shape, *others: Shape, axis: int) -> Shape:
    rest = {_resized(x, axis, lambda _: 0) for x in (first, *others)}
    require(len(rest) == 1, f"concat of {first} and {others}")
    return _resized(first, axis, lambda size: size + sum(x[axis] for x in others))


def _pad(x: Shape, axis: int, before: int, after: int) -> Shape:
    _whole(0, MAX_ELEMENTS, before, after)
    return _resized(x, axis, lambda size: before + size + after)


def _reshape(x: Shape, shape: Sequence[int]) -> Shape:
    _whole(1, MAX_ELEMENTS, *shape)
    require(prod(shape) == prod(x), f"reshape of {x} to {shape}")
    return tuple(shape)


def _transpose(x: Shape, first: int, second: int) -> Shape:
    _whole(-len(x), -1, first, second)
    return _resized(_resized(x, first, lambda _: x[second]), second, lambda _: x[first])


def _delay(x: Shape, frames: int) -> Shape:
    _whole(1, MAX_FRAMES, frames)
    return x


def _running_mean(x: Shape, decay: float) -> Shape:
    require(0 <= decay < 1, "a running mean that does not decay")
    return x


def _restore_rate(even: Shape, odd: Shape) -> Shape:
    require(even == odd, f"restore_rate of {even} and {odd}")
    return even


RULES: dict[str, Callable[..., Shape]] = {
    **dict.fromkeys([*UNARY, "advance", "decimate"], lambda x: x),
    **dict.fromkeys(BINARY, lambda a, b: np.broadcast_shapes(a, b)),
    **dict.fromkeys(["sum", "amax"], lambda x, axis: _resized(x, axis, lambda _: 1)),
    "linear": _linear,
    "conv": _conv,
    "recur": _recur,
    "slice": _slice,
    "concat": _concat,
    "pad": _pad,
    "reshape": _reshape,
    "transpose": _transpose,
    "delay": _delay,
    "running_mean": _running_mean,
    "restore_rate": _restore_rate,
}
