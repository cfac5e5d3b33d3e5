"""The frame graph's stateless operations, as ONNX nodes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from secli.graph.causal import fixed_values
from secli.graph.cells import merge_groups
from secli.graph.nodes import Node

type Operand = Node | str | float | list[int] | NDArray[Any]
"""A node, the name of an ONNX value, or a constant."""

# Where each of ONNX's gates is among PyTorch's.
_GATE_ORDER = {"gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}


class Builder:
    """Collects ONNX nodes and constants, and remembers the name of each frame-graph node."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.names: dict[Node, str] = {}
        self._made = 0

    def name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, Node):
            if operand not in self.names:
                self.names[operand] = self.name(fixed_values((operand,))[0])
            return self.names[operand]
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def __call__(self, op: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        self._made += 1
        output = output or f"v{self._made}"
        inputs = [self.name(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def lower(self, node: Node) -> str:
        if node.op in _SAME:
            return self(_SAME[node.op], *node.inputs)
        return _COMPOSED[node.op](self, *node.inputs, **node.attrs)


def _atan2(onnx: Builder, y: Node, x: Node) -> str:
    divisor = onnx("Where", onnx("Equal", x, 0.0), 1e-37, x)
    half_turn = onnx("Where", onnx("Less", y, 0.0), -math.pi, math.pi)
    turn = onnx("Where", onnx("Less", x, 0.0), half_turn, 0.0)
    return onnx("Add", onnx("Atan", onnx("Div", y, divisor)), turn)


def _transpose(onnx: Builder, x: Node, first: int, second: int) -> str:
    order = list(range(len(x.shape)))
    order[first], order[second] = order[second], order[first]
    return onnx("Transpose", x, perm=order)


def _pad(onnx: Builder, x: Node, axis: int, before: int, after: int) -> str:
    return onnx("Pad", x, [before, after], "", [axis])


def _conv(onnx: Builder, *inputs: Node, stride: int, upsample: int, padding: list[int]) -> str:
    taps, (kernel,) = inputs[:-1], fixed_values(inputs[-1:])
    (bands, channels), (outputs, group_inputs, frames, width) = taps[0].shape, kernel.shape
    groups, (low, high) = channels // group_inputs, padding
    if frames == width == groups == stride == upsample == 1:
        return onnx("MatMul", taps[0], kernel[..., 0, 0].T)
    stacked = onnx("Reshape", onnx("Concat", *taps, axis=0), [1, frames, bands, channels])
    image = onnx("Transpose", stacked, perm=[0, 3, 1, 2])
    if upsample == 1:
        pads = [0, low, 0, high]
        result = onnx("Conv", image, kernel, group=groups, strides=[1, stride], pads=pads)
    else:
        by_input = kernel.reshape(groups, -1, *kernel.shape[1:]).swapaxes(1, 2)[..., ::-1, ::-1]
        flipped = by_input.reshape(channels, -1, frames, width)
        pads = [frames - 1, width - 1 - low, frames - 1, width - 1 - high]
        result = onnx(
            "ConvTranspose", image, flipped, group=groups, strides=[1, upsample], pads=pads
        )
    return onnx("Transpose", onnx("Reshape", result, [outputs, -1]), perm=[1, 0])


def _recur(onnx: Builder, x: Node, *weights: Node, cell: str, along: str) -> str:
    """Along the bands: those along time have become delays by now."""
    bands, (groups, directions, _, hidden) = x.shape[0], weights[1].shape
    merged = [merge_groups(fixed_values(weights), direction) for direction in range(directions)]
    from_input, from_hidden, *biases = (
        np.stack([np.concatenate(gates[_GATE_ORDER[cell]]) for gates in pair])
        for pair in zip(*merged)
    )
    steps = onnx(
        cell.upper(),
        onnx("Reshape", x, [bands, 1, -1]),
        from_input,
        from_hidden,
        np.concatenate(biases, axis=1),
        direction="bidirectional",
        hidden_size=groups * hidden,
        linear_before_reset=1 if cell == "gru" else None,
    )
    by_direction = onnx("Reshape", steps, [bands, directions, groups, hidden])
    return onnx("Reshape", onnx("Transpose", by_direction, perm=[0, 2, 1, 3]), [bands, -1])


_SAME = {
    **{op: op.title() for op in ("abs", "round", "sqrt", "exp", "log", "sin", "cos", "tanh")},
    **{op: op.title() for op in ("sigmoid", "mish", "add", "sub", "mul", "div", "min", "max")},
    "prelu": "PRelu",
    "decimate": "Identity",
}
_COMPOSED: dict[str, Callable[..., str]] = {
    "silu": lambda onnx, x: onnx("Mul", x, onnx("Sigmoid", x)),
    "gate": lambda onnx, x, is_open: onnx("Where", onnx("Greater", is_open, 0.0), x, 0.0),
    "linear": lambda onnx, x, weight: onnx("MatMul", x, weight.array.T),
    "sum": lambda onnx, x, axis: onnx("ReduceSum", x, [axis]),
    "amax": lambda onnx, x, axis: onnx("ReduceMax", x, [axis]),
    "slice": lambda onnx, x, axis, start, stop: onnx("Slice", x, [start], [stop], [axis]),
    "concat": lambda onnx, *parts, axis: onnx("Concat", *parts, axis=axis),
    "reshape": lambda onnx, x, shape: onnx("Reshape", x, list(shape)),
    "atan2": _atan2,
    "transpose": _transpose,
    "pad": _pad,
    "conv": _conv,
    "recur": _recur,
}
