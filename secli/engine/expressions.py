"""Tensors as formulas over loop indices. Nothing is computed until a kernel stores one.

Slices, transposes and broadcasts only change the indices, and element-wise operations only grow
the formula, so all of them fuse into the kernel that needs their result.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import prod

import numpy as np

from secli.graph.arithmetic import Arithmetic
from secli.graph.nodes import Array
from secli.graph.shapes import Shape, require


@dataclass(eq=False)
class Axis:
    size: int


@dataclass(eq=False)
class Buffer:
    """Constants if it has `values`; state, as a ring of frames, if it has `slots`; else scratch."""

    size: int
    values: Array | None = None
    slots: int = 0
    half_rate: bool = False


@dataclass(frozen=True)
class Index:
    """offset + Σ stride × axis"""

    offset: int = 0
    strides: Mapping[Axis, int] = field(default_factory=dict)

    def along(self, axis: Axis | None) -> int:
        return self.strides.get(axis, 0) if axis else 0

    def substituted(self, changes: Mapping[Axis, Index]) -> Index:
        offset, strides = self.offset, dict[Axis, int]()
        for old, stride in self.strides.items():
            new = changes.get(old) or Index(0, {old: 1})
            offset += stride * new.offset
            for axis, step in new.strides.items():
                strides[axis] = strides.get(axis, 0) + stride * step
        return Index(offset, {axis: s for axis, s in strides.items() if s and axis.size > 1})


@dataclass(eq=False)
class Load:
    buffer: Buffer
    index: Index
    age: int = 0
    """Which frame of a ring: 0 is the current one."""

    def check_bounds(self) -> None:
        spans = [stride * (axis.size - 1) for axis, stride in self.index.strides.items()]
        first = self.index.offset + sum(span for span in spans if span < 0)
        last = self.index.offset + sum(span for span in spans if span > 0)
        require(first >= 0 and last < self.buffer.size, "an access outside its buffer")


@dataclass(eq=False)
class Call:
    op: str
    args: tuple[Expression, ...]


@dataclass(eq=False)
class Reduce:
    """`op` (add or max) over every term at every position of `axis`."""

    op: str
    axis: Axis
    args: tuple[Expression, ...]


type Expression = Load | Call | Reduce | float


def walk(expression: Expression, into_reductions: bool = True) -> Iterator[Expression]:
    """Each distinct part, once."""
    seen, stack = set(), [expression]
    while stack:
        part = stack.pop()
        if part not in seen:
            seen.add(part)
            yield part
            if isinstance(part, Call) or (into_reductions and isinstance(part, Reduce)):
                stack += reversed(part.args)


def loads_in(expression: Expression) -> list[Load]:
    return [part for part in walk(expression) if isinstance(part, Load)]


def with_loads(expression: Expression, done: dict[Expression, Expression]) -> Expression:
    """The same formula with other loads: `done` starts as the map from old loads to new."""
    if expression not in done and isinstance(expression, Call | Reduce):
        args = tuple(with_loads(arg, done) for arg in expression.args)
        done[expression] = replace(expression, args=args)
    return done.get(expression, expression)


def substituted(expression: Expression, changes: Mapping[Axis, Index]) -> Expression:
    loads = loads_in(expression)
    return with_loads(
        expression, {x: replace(x, index=x.index.substituted(changes)) for x in loads}
    )


def contiguous(loads: Sequence[Load], axes: Sequence[Axis]) -> bool:
    """Whether one axis could stand for all of `axes` in each of the loads."""
    pairs = list(pairwise(axis for axis in axes if axis.size > 1))
    return all(x.index.along(a) == x.index.along(b) * b.size for x in loads for a, b in pairs)


def row_major(axes: Sequence[Axis]) -> Index:
    return Index(0, {a: prod(b.size for b in axes[i + 1 :]) for i, a in enumerate(axes)})


def new_axes(shape: Sequence[int]) -> tuple[Axis, ...]:
    return tuple(Axis(size) for size in shape)


@dataclass(eq=False)
class Tensor(Arithmetic):
    axes: tuple[Axis, ...]
    formula: Expression

    @staticmethod
    def over(buffer: Buffer, shape: Shape, order: Sequence[int] | None = None) -> Tensor:
        """A whole buffer. `order` lists the axes from the slowest in memory to the fastest."""
        axes = new_axes(shape)
        layout = row_major([axes[i] for i in order] if order else axes)
        return Tensor(axes, Load(buffer, layout.substituted({})))

    @staticmethod
    def of(values: Array) -> Tensor:
        if values.size == 1:
            return Tensor(new_axes(values.shape), float(values.item()))
        return Tensor.over(Buffer(values.size, values.ravel()), values.shape)

    @property
    def shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)

    @property
    def load(self) -> Load:
        assert isinstance(self.formula, Load)
        return self.formula

    def at(self, *positions: Axis | Index) -> Expression:
        """The formula for one element. Surplus leading positions are ignored."""
        indices = [Index(0, {p: 1}) if isinstance(p, Axis) else p for p in positions]
        return substituted(self.formula, dict(zip(reversed(self.axes), reversed(indices))))

    def like(self, value: float) -> Tensor:
        return Tensor((), float(value))

    def apply(self, op: str, *others: Tensor | float) -> Tensor:
        operands = [self, *(x if isinstance(x, Tensor) else self.like(x) for x in others)]
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        # Operands often share a part, which stays shared if they keep their axes.
        axes = next((x.axes for x in operands if x.shape == shape), new_axes(shape))
        call = Call(op, tuple(x._broadcast(axes) for x in operands))
        match call:
            case Call("add", (Reduce("add", axis, terms), Reduce("add", other, more))) if (
                axis.size == other.size
            ):
                moved = (substituted(term, {other: Index(0, {axis: 1})}) for term in more)
                return Tensor(axes, Reduce("add", axis, (*terms, *moved)))
        return Tensor(axes, call)

    def _broadcast(self, axes: tuple[Axis, ...]) -> Expression:
        if axes == self.axes:
            return self.formula
        pairs = zip(self.axes, axes[len(axes) - len(self.axes) :])
        return self.at(*(new if old.size > 1 else Index() for old, new in pairs))

    def slice(self, axis: int, start: int, stop: int) -> Tensor:
        """May reach past either end, into the margins of a buffer."""
        axes = list(self.axes)
        axes[axis] = Axis(stop - start)
        moved = {self.axes[axis]: Index(start, {axes[axis]: 1})}
        return Tensor(tuple(axes), substituted(self.formula, moved))

    def transpose(self, first: int, second: int) -> Tensor:
        axes = list(self.axes)
        axes[first], axes[second] = axes[second], axes[first]
        return Tensor(tuple(axes), self.formula)

    def reshape(self, shape: Sequence[int]) -> Tensor | None:
        """None if it would merge axes that do not lie one after the other in memory."""
        axes, loads = new_axes(shape), loads_in(self.formula)
        old, new = ([axis for axis in side if axis.size > 1] for side in (self.axes, axes))
        changes: dict[Axis, Index] = {}
        while old:
            merged, split = [old.pop()], [new.pop()]
            while difference := prod(a.size for a in merged) - prod(a.size for a in split):
                group, rest = (merged, old) if difference < 0 else (split, new)
                group.insert(0, rest.pop())
            if not contiguous(loads, merged):
                return None
            changes |= dict.fromkeys(merged, Index()) | {merged[-1]: row_major(split)}
        return Tensor(axes, substituted(self.formula, changes))


@dataclass(frozen=True)
class Kernel:
    """For every position of `axes`, store `formula` at `target`."""

    axes: tuple[Axis, ...]
    target: Load
    formula: Expression


@dataclass(frozen=True)
class Stage:
    """Kernels that run in turn, once for each position of `steps`. It becomes one function."""

    kernels: list[Kernel]
    half_rate: bool
    steps: Axis | None = None
