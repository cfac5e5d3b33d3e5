"""Fits a kernel to the CPU: which axis goes in the vector lanes, and what tile in the registers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from secli.engine.expressions import (
    Axis,
    Buffer,
    Call,
    Expression,
    Index,
    Kernel,
    Load,
    Reduce,
    contiguous,
    loads_in,
    row_major,
    substituted,
    walk,
    with_loads,
)

WIDEST_SHUFFLE = 4
"""Up to this stride, lanes are picked out of whole vectors; beyond it they move one by one."""
_WIDEST_TILE = 16
_PLAIN_TILE = 4


@dataclass(frozen=True)
class Machine:
    lanes: int
    registers: int


@dataclass(frozen=True)
class Tiling:
    """Tiles of `rows` × `width` elements, for each position of the `outer` axes.

    Where tiles do not fit evenly the last one moves back and overlaps its neighbour. With no
    `column_axis`, vectors run along the reductions instead, and are then summed across.
    """

    kernel: Kernel
    outer: list[Axis]
    row_axis: Axis | None
    rows: int
    column_axis: Axis | None
    width: int


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _access_cost(load: Load, axis: Axis | None, lanes: int) -> float:
    stride = load.index.along(axis)
    if axis is None or stride in (0, 1) or load.buffer.values is not None:
        return 0.5
    return 2 * stride if 0 < stride <= WIDEST_SHUFFLE else 2 * min(lanes, axis.size)


def _work(formula: Expression, axis: Axis | None, lanes: int) -> float:
    """Roughly the instructions for one vector along `axis`, or with None for one element."""
    work = 0.0
    for part in walk(formula, into_reductions=False):
        if isinstance(part, Load):
            work += _access_cost(part, axis, lanes)
        elif isinstance(part, Call):
            work += 1 if len(part.args) == 2 else 10
        elif isinstance(part, Reduce):
            trips = part.axis.size if axis else ceil_div(part.axis.size, lanes)
            work += trips * sum(_work(term, axis or part.axis, lanes) for term in part.args)
            work += 0 if axis else 16
    return work


def vector_axis(
    axes: Sequence[Axis], formula: Expression, lanes: int, target: Load | None = None
) -> Axis | None:
    def cost(axis: Axis | None) -> float:
        vectors = ceil_div(axis.size, lanes) / axis.size if axis else 1
        work = _work(formula, axis, lanes) + 2 * (
            _access_cost(target, axis, lanes) if target else 1
        )
        # Rings and most later layers want the last axis fastest, so others must be clearly better.
        return vectors * work * (1 if axis and axis is axes[-1] else 1.5)

    return min([*(axis for axis in reversed(axes) if axis.size > 1), None], key=cost)


def _changed(kernel: Kernel, axes: Sequence[Axis], changes: dict[Axis, Index]) -> Kernel:
    target = replace(kernel.target, index=kernel.target.index.substituted(changes))
    return Kernel(tuple(axes), target, substituted(kernel.formula, changes))


def _merge_axes(kernel: Kernel) -> Kernel:
    """As few axes as will do, from the slowest in the target to the fastest."""
    axes = [axis for axis in kernel.axes if axis.size > 1]
    axes.sort(key=lambda axis: -kernel.target.index.along(axis))
    for i in reversed(range(len(axes) - 1)):
        outer, inner = axes[i : i + 2]
        if contiguous([kernel.target, *loads_in(kernel.formula)], [outer, inner]):
            axes[i : i + 2] = [Axis(outer.size * inner.size)]
            kernel = _changed(kernel, axes, {outer: Index(), inner: Index(0, {axes[i]: 1})})
    return replace(kernel, axes=tuple(axes))


def _tile(
    formula: Expression, row: Axis | None, column: Axis | None, machine: Machine
) -> tuple[int, int]:
    """The rows and vectors that take fewest cycles, at two products and two loads a cycle."""
    row_count, vector_count = (
        row.size if row else 1,
        ceil_div(column.size, machine.lanes) if column else 1,
    )
    reductions = [part for part in walk(formula) if isinstance(part, Reduce)]
    longest = max(reductions, key=lambda part: part.axis.size * len(part.args), default=None)
    operands = loads_in(longest.args[0]) if longest else []

    def cycles(tile: tuple[int, int]) -> tuple[float, int]:
        rows, vectors = tile
        loads = sum(
            (rows if x.index.along(row) else 1) * (vectors if x.index.along(column) else 1)
            for x in operands
        )
        each = max(rows * vectors, loads) + 0.5 * loads + 2
        return ceil_div(row_count, rows) * ceil_div(vector_count, vectors) * each, rows * vectors

    room = machine.registers - 2 if longest and column else _PLAIN_TILE + 2
    tiles = [
        (rows, vectors)
        for vectors in range(1, min(vector_count, _WIDEST_TILE) + 1)
        for rows in range(1, min(row_count, 12) + 1)
        if rows * vectors + min(rows, vectors) <= room
    ]
    if any(x.age and x.index.along(column) for x in operands):
        # Past frames come from far caches, which deliver whole rows in order fastest.
        widest = max(vectors for _, vectors in tiles if vector_count % vectors == 0)
        tiles = [tile for tile in tiles if tile[1] == widest]
    return min(tiles, key=cycles)


def _pack(load: Load, order: Sequence[Axis]) -> Load:
    """A constant's values, copied into the order in which the loops read them."""
    assert load.buffer.values is not None
    axes = [axis for axis in order if load.index.along(axis)]
    positions = np.ix_(*(np.arange(axis.size) * load.index.along(axis) for axis in axes))
    values = np.ravel(load.buffer.values[sum(positions, load.index.offset)])
    return Load(Buffer(prod(axis.size for axis in axes), values), row_major(axes))


def choose_tiling(kernel: Kernel, machine: Machine) -> Tiling:
    kernel = _merge_axes(kernel)
    column = vector_axis(kernel.axes, kernel.formula, machine.lanes, kernel.target)
    outer = [axis for axis in kernel.axes if axis is not column]
    row = max(outer, key=lambda axis: axis.size, default=None)
    outer = [axis for axis in outer if axis is not row]
    rows, vectors = _tile(kernel.formula, row, column, machine)
    width = min(vectors * machine.lanes, column.size) if column else 1
    if column and column.size > width and column.size % width == 0:
        # With the panels as an axis of their own, each panel's weights lie together.
        panel, inner = Axis(column.size // width), Axis(width)
        kernel = _changed(kernel, kernel.axes, {column: row_major([panel, inner])})
        outer, column = [*outer, panel], inner
    reduced = dict.fromkeys(part.axis for part in walk(kernel.formula) if isinstance(part, Reduce))
    order = [*outer, *reduced, row, column] if column else [*outer, row, *reduced]
    loads = loads_in(kernel.formula)
    for load in (kernel.target, *loads):
        load.check_bounds()
    packed: dict[Expression, Expression] = {
        load: _pack(load, [axis for axis in order if axis])
        for load in loads
        if load.buffer.values is not None
    }
    kernel = replace(kernel, formula=with_loads(kernel.formula, packed))
    return Tiling(kernel, outer, row, rows, column, width)
