"""Turns a causal graph into kernels: decides which values get memory, and how it is laid out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod

import numpy as np

from secli.engine import products
from secli.engine.expressions import Axis, Buffer, Call, Kernel, Load, Reduce, Stage, Tensor, walk
from secli.engine.schedule import vector_axis
from secli.graph.arithmetic import BINARY, UNARY
from secli.graph.causal import CausalGraph, fixed_values
from secli.graph.cells import merge_groups
from secli.graph.nodes import Node
from secli.graph.shapes import Shape

_LONGEST_FORMULA = 64
_CHEAP = ("add", "sub", "mul")
_PRODUCTS = ("linear", "conv", "recur")


@dataclass(frozen=True)
class Program:
    stages: list[Stage]
    input: Buffer
    live: Buffer
    output: Buffer


def lower(graph: CausalGraph, lanes: int) -> Program:
    lowering = _Lowering(graph.nodes, lanes)
    *nodes, output = graph.nodes
    shape = next(x.shape for x in nodes if x.op == "input")
    given, live = Tensor.over(Buffer(prod(shape)), shape), Tensor.over(Buffer(1), ())
    for current in nodes:
        lowering.add(current, {"input": given, "live": live}.get(current.op))
    lowering.half_rate = False
    result = lowering.stored(lowering.value(output.inputs[0]), order=range(len(output.shape)))
    return Program(lowering.stages, given.load.buffer, live.load.buffer, result.load.buffer)


class _Lowering:
    def __init__(self, nodes: Sequence[Node], lanes: int) -> None:
        self.lanes, self.half_rate = lanes, False
        self.stages: list[Stage] = []
        self.values: dict[Node, Tensor] = {}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        self.margins: dict[Node, tuple[int, int]] = defaultdict(lambda: (0, 0))
        slots: dict[Node, int] = defaultdict(int)
        for current in nodes:
            for x in dict.fromkeys(current.inputs):
                self.users[x].append(current)
            if current.op == "delay":
                source = current.attrs["source"]
                slots[source] = max(slots[source], current.attrs["frames"] + 1)
            if current.op == "conv":
                for x in current.inputs[:-1]:
                    held = x.attrs["source"] if x.op == "delay" else x
                    low, high = map(max, self.margins[held], products.conv_margins(current))
                    self.margins[held] = (low, high)
        # A ring may be read before it is written, so its layout cannot wait for its formula.
        self.rings = {
            x: self.allocate(x.shape, None, self.margins[x], count, x.half_rate)
            for x, count in slots.items()
        }

    def value(self, x: Node) -> Tensor:
        return self.values[x] if x.array is None else Tensor.of(x.array)

    def add(self, current: Node, given: Tensor | None) -> None:
        self.half_rate = current.half_rate
        if current.op in ("concat", "pad"):
            self.values[current] = self._assemble(current)
            return
        value = given or self._formula(current)
        if current in self.rings:
            self.store(value, self.rings[current])
            value = self.rings[current]
        elif any(self.margins[current]) or self._worth_storing(current, value):
            value = self.stored(value, self.margins[current])
        self.values[current] = value

    def _worth_storing(self, current: Node, value: Tensor) -> bool:
        """Whether leaving it as a formula would compute it more than once."""
        formula, users, size = value.formula, self.users[current], prod(current.shape)
        if not isinstance(formula, Call | Reduce):
            return False
        broadcast = any(x.op in BINARY and prod(x.shape) > size for x in users)
        parts = list(walk(formula, into_reductions=False))
        if broadcast or len(parts) > _LONGEST_FORMULA or any(x.op in _PRODUCTS for x in users):
            return True
        operations = [part for part in parts if isinstance(part, Call | Reduce)]
        if operations == [formula] and isinstance(formula, Call) and formula.op in _CHEAP:
            return False
        return sum(prod(x.shape) if x.op == "slice" else size for x in users) > size

    def _formula(self, current: Node) -> Tensor:
        op, attrs = current.op, current.attrs
        if op == "delay":
            ring = self.rings[attrs["source"]]
            return Tensor(ring.axes, replace(ring.load, age=attrs["frames"]))
        inputs = [self.value(x) for x in current.inputs]
        x = inputs[0]
        if op in UNARY or op in BINARY:
            return x.apply(op, *inputs[1:])
        match op:
            case "slice":
                return x.slice(**attrs)
            case "transpose":
                return x.transpose(**attrs)
            case "reshape":
                return self._reshape(x, current.shape)
            case "sum" | "amax":
                return self._reduce(x, "add" if op == "sum" else "max", attrs["axis"])
            case "linear":
                return products.linear(x, *fixed_values(current.inputs))
            case "conv":
                y = products.convolution(current, inputs[:-1], *fixed_values(current.inputs))
                if attrs["upsample"] == 1:
                    return y
                bands, channels = current.shape
                return self._reshape(y, (prod(y.shape) // channels, channels)).slice(0, 0, bands)
            case "recur":
                return self._recur_along_bands(current, x)
            case "restore_rate":
                return self._restore_rate(*inputs)
        assert op == "decimate"
        return x

    def _reshape(self, x: Tensor, shape: Shape) -> Tensor:
        result = x.reshape(shape) or self.stored(x, order=range(len(x.axes))).reshape(shape)
        assert result is not None
        return result

    def _reduce(self, x: Tensor, op: str, axis: int) -> Tensor:
        if any(isinstance(part, Reduce) for part in walk(x.formula)):
            x = self.stored(x)
        axes, positions = list(x.axes), list(x.axes)
        axes[axis], positions[axis] = Axis(1), Axis(x.shape[axis])
        return Tensor(tuple(axes), Reduce(op, positions[axis], (x.at(*positions),)))

    def _restore_rate(self, even: Tensor, odd: Tensor) -> Tensor:
        """Even frames fill both slots of a ring, so that odd frames find theirs ready."""
        self.half_rate = True
        ring = self.allocate(even.shape, self._layout(even), slots=2)
        self.store(even, ring)
        self.store(odd, Tensor(ring.axes, replace(ring.load, age=1)))
        self.half_rate = False
        return ring

    def _assemble(self, current: Node) -> Tensor:
        """Each part of a concatenation is computed straight into its place."""
        axis, parts = current.attrs["axis"], [self.value(x) for x in current.inputs]
        if current.op == "pad":
            ends = [current.attrs["before"], current.attrs["after"]]
            before, after = (replace(parts[0].slice(axis, 0, size), formula=0.0) for size in ends)
            parts = [part for part in (before, parts[0], after) if part.shape[axis]]
        to_be_merged = any(x.op == "reshape" for x in self.users[current])
        largest = max(parts, key=lambda part: prod(part.shape))
        order = None if to_be_merged else self._layout(largest)
        whole = self.rings.get(current) or self.allocate(
            current.shape, order, self.margins[current]
        )
        for part, end in zip(parts, accumulate(part.shape[axis] for part in parts)):
            self.store(part, whole.slice(axis, end - part.shape[axis], end))
        return whole

    def _recur_along_bands(self, layer: Node, x: Tensor) -> Tensor:
        stacked, bands = fixed_values(layer.inputs), layer.shape[0]
        groups, _, _, hidden = stacked[1].shape
        sides = [merge_groups(stacked, direction) for direction in range(2)]
        weight, bias = (np.stack([side[part] for side in sides]) for part in (0, 2))
        flat = products.linear(x, weight.reshape(bias.size, -1)) + Tensor.of(bias.ravel())
        projected = self._reshape(self.stored(flat, order=(0, 1)), (bands, *bias.shape))
        state_shape = (bands, 2, groups * hidden)
        output, memory = (self.allocate(state_shape, margins=(1, 1)) for _ in range(2))
        steps, kernels = Axis(bands), []
        for direction, side in enumerate(sides):
            kernels += products.scan_bands(
                steps, direction, projected, side[1], side[3], output, memory
            )
        self.stages.append(Stage(kernels, self.half_rate, steps))
        by_group = self._reshape(output, (bands, 2, groups, hidden)).transpose(1, 2)
        return self._reshape(by_group, layer.shape)

    def _layout(self, value: Tensor) -> list[int]:
        """The order of axes that puts the best one to vectorise last."""
        fastest = vector_axis(value.axes, value.formula, self.lanes)
        return sorted(range(len(value.axes)), key=lambda i: value.axes[i] is fastest)

    def allocate(
        self,
        shape: Shape,
        order: Sequence[int] | None = None,
        margins: tuple[int, int] = (0, 0),
        slots: int = 0,
        half_rate: bool = False,
    ) -> Tensor:
        """`margins` are zero bands below and above, which convolutions read as their padding."""
        if not any(margins):
            return Tensor.over(Buffer(prod(shape), None, slots, half_rate), shape, order)
        low, top = margins[0], margins[0] + shape[0]
        whole = self.allocate((top + margins[1], *shape[1:]), order, (0, 0), slots, half_rate)
        for start, stop in ((0, low), (top, whole.shape[0])):
            if start < stop and not slots:
                self.store(whole.like(0), whole.slice(0, start, stop))
        # Built by hand because a single band would otherwise lose its stride.
        inner = whole.slice(0, low, top)
        strides = {**inner.load.index.strides, inner.axes[0]: whole.load.index.along(whole.axes[0])}
        return Tensor(
            inner.axes, replace(inner.load, index=replace(inner.load.index, strides=strides))
        )

    def stored(
        self, value: Tensor, margins: tuple[int, int] = (0, 0), order: Sequence[int] | None = None
    ) -> Tensor:
        target = self.allocate(value.shape, order or self._layout(value), margins)
        self.store(value, target)
        return target

    def store(self, value: Tensor, target: Tensor) -> None:
        place = target.at(*target.axes)
        assert isinstance(place, Load)
        self.stages.append(
            Stage([Kernel(target.axes, place, value.at(*target.axes))], self.half_rate)
        )
