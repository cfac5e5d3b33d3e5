"""The one loop nest that serves every kernel: a tile of vectors, reduced, finished and stored."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from operator import itemgetter

from secli.engine.assembly import Vector, Writer
from secli.engine.expressions import Axis, Buffer, Call, Expression, Load, Reduce, Stage, walk
from secli.engine.functions import evaluate
from secli.engine.schedule import WIDEST_SHUFFLE, Machine, Tiling, ceil_div, choose_tiling
from secli.graph.nodes import Array

type Place = tuple[Buffer, int]
"""A buffer, and the age of the frame if it is a ring."""
type Point = Mapping[Axis, int]
"""Where a vector lies within its tile."""

ALIGNMENT = 16
_ADDS_IN_FLIGHT = 8
_UNROLLED_PRODUCTS, _LOOP_FOR_EACH_TERM = 32, 16
_LONG_ROWS, _LONG_REDUCTION = 64, 32


@dataclass(frozen=True)
class Function:
    """Takes pointers to its `constants`, to the next function's, and to each of `places`."""

    body: str
    declarations: set[str]
    places: list[Place]
    constants: list[Array]
    """Each starts at a multiple of ALIGNMENT."""


def aligned(floats: int) -> int:
    return ceil_div(floats, ALIGNMENT) * ALIGNMENT


def write_stage(stage: Stage, machine: Machine) -> Function:
    emitter = _Emitter(machine)
    with emitter.writer.loop(stage.steps.size if stage.steps else 1) as step:
        if stage.steps:
            emitter.starts[stage.steps] = step
        for kernel in stage.kernels:
            with emitter.writer.scope():
                emitter.kernel(choose_tiling(kernel, machine))
    writer, constants = (
        emitter.writer,
        [x.values for x in emitter.constants if x.values is not None],
    )
    return Function("\n".join(writer.lines), writer.declarations, list(emitter.places), constants)


@dataclass(frozen=True)
class _Lanes:
    """The axis that vectors lie along, and how many of their lanes hold elements."""

    axis: Axis | None
    used: int

    @property
    def count(self) -> int:
        return 1 << (self.used - 1).bit_length()


class _Emitter:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.writer = machine, Writer()
        self.starts: dict[Axis, str] = {}
        self.places: dict[Place, str] = {}
        self.constants: dict[Buffer, int] = {}

    def kernel(self, tiling: Tiling) -> None:
        lanes = _Lanes(tiling.column_axis, min(tiling.width, self.machine.lanes))
        columns = [min(at, tiling.width - lanes.used) for at in range(0, tiling.width, lanes.used)]
        tile_axes = (tiling.row_axis, tiling.column_axis)
        points = [
            {axis: at for axis, at in zip(tile_axes, (row, column)) if axis}
            for row in range(tiling.rows)
            for column in columns
        ]
        if len(columns) > tiling.rows and tiling.column_axis:
            # The operands of the inner direction stay in registers, so it is the shorter one.
            points.sort(key=itemgetter(tiling.column_axis))
        formula, self.tiling = tiling.kernel.formula, tiling
        with ExitStack() as loops:
            # With rows outermost, a tile's inputs stay in the nearest cache as weights stream by.
            between = [(axis, 1) for axis in tiling.outer]
            for axis, size in [
                (tiling.row_axis, tiling.rows),
                *between,
                (tiling.column_axis, tiling.width),
            ]:
                if axis:
                    self._open_loop(loops, axis, size)
            reductions = [part for part in walk(formula) if isinstance(part, Reduce)]
            totals = {part: self._reduce(part, points, lanes) for part in reductions}
            for number, point in enumerate(points):
                known: dict[Expression, Vector] = {x: totals[x][number] for x in reductions}
                self._store(
                    tiling.kernel.target, point, lanes, self._value(formula, point, lanes, known)
                )

    def _open_loop(self, loops: ExitStack, axis: Axis, tile: int) -> None:
        value, counter = (
            self.writer.value,
            loops.enter_context(self.writer.loop(ceil_div(axis.size, tile))),
        )
        start = value(f"mul nsw i64 {counter}, {tile}") if counter != "0" else counter
        if axis.size % tile:
            last = axis.size - tile
            start = value(
                f"select i1 {value(f'icmp slt i64 {start}, {last}')}, i64 {start}, i64 {last}"
            )
        self.starts[axis] = start

    def _reduce(self, part: Reduce, points: Sequence[Point], lanes: _Lanes) -> list[Vector]:
        totals: list[Vector] = []
        if lanes.axis:
            # In one loop, LLVM would hold a convolution's inputs for its next tap, and spill.
            apart = len(points) >= _ADDS_IN_FLIGHT and part.axis.size >= _LOOP_FOR_EACH_TERM
            for terms in zip(part.args) if apart else [part.args]:
                own = replace(part, args=terms)
                totals = self._accumulate(own, points, lanes, part.axis.size, 1, totals)
            return totals
        lanes = _Lanes(part.axis, self.machine.lanes)
        whole, rest = divmod(part.axis.size, lanes.used)
        totals = self._accumulate(part, points, lanes, whole, lanes.used, totals)
        if rest:
            self.starts[part.axis] = "0"
            neutral = self._neutral(part, lanes)
            picks = [lane if lane < rest else lanes.count for lane in range(lanes.count)]
            for term in part.args:
                for number, point in enumerate(points):
                    tail = self._value(term, {**point, part.axis: whole * lanes.used}, lanes, {})
                    totals[number] = totals[number].apply(part.op, tail.shuffle(picks, neutral))
        return [self._across_lanes(part.op, total) for total in totals]

    def _neutral(self, part: Reduce, lanes: _Lanes) -> Vector:
        return self.writer.number(-0.0 if part.op == "add" else float("-inf"), lanes.count)

    def _accumulate(
        self,
        part: Reduce,
        points: Sequence[Point],
        lanes: _Lanes,
        trips: int,
        step: int,
        so_far: list[Vector],
    ) -> list[Vector]:
        count, neutral = len(points), self._neutral(part, lanes)
        if not trips:
            return [neutral] * count
        most = max(1, _UNROLLED_PRODUCTS // (count * len(part.args)))
        unroll = max(size for size in range(1, most + 1) if trips % size == 0)
        passes = [(term, at * step) for at in range(unroll) for term in part.args]
        # A small tile keeps several running totals, so that additions need not wait on each other.
        copies = max(1, min(_ADDS_IN_FLIGHT // count, ceil_div(len(passes), 2)))
        totals = so_far + [neutral] * (count * copies - len(so_far))
        with self.writer.loop(trips // unroll, totals) as counter:
            self.starts[part.axis] = self.writer.value(f"mul nsw i64 {counter}, {unroll * step}")
            self._fetch_next_weights(part.axis)
            for turn, (term, at) in enumerate(passes):
                with self.writer.scope():
                    for slot, point in enumerate(points, start=turn % copies * count):
                        value = self._value(term, {**point, part.axis: at}, lanes, {})
                        totals[slot] = totals[slot].apply(part.op, value)
        while len(totals) > count:
            merged = [a.apply(part.op, b) for a, b in zip(totals, totals[count : 2 * count])]
            totals = totals[2 * count :] + merged
        return totals

    def _fetch_next_weights(self, reduced: Axis) -> None:
        """A long product leaves the far caches idle, so each pass asks them for a few floats."""
        value, row = self.writer.value, self.tiling.row_axis
        if row and row.size >= _LONG_ROWS and reduced.size >= _LONG_REDUCTION:
            by_tiles = value(f"mul i64 {self.starts[row]}, {reduced.size}")
            by_passes = value(f"mul i64 {self.starts[reduced]}, {self.tiling.rows}")
            self.writer.prefetch("%next", value(f"add i64 {by_tiles}, {by_passes}"))

    @staticmethod
    def _across_lanes(op: str, x: Vector) -> Vector:
        while x.lanes > 1:
            half = x.lanes // 2
            x = x.shuffle(range(half)).apply(op, x.shuffle(range(half, x.lanes)))
        return x

    def _value(
        self, part: Expression, point: Point, lanes: _Lanes, known: dict[Expression, Vector]
    ) -> Vector:
        if isinstance(part, float):
            return self.writer.number(part, lanes.count)
        if isinstance(part, Load):
            return self._load(part, point, lanes)
        if part not in known:
            assert isinstance(part, Call)
            known[part] = evaluate(
                part.op, *(self._value(x, point, lanes, known) for x in part.args)
            )
        return known[part]

    def _address(self, access: Load, point: Point, extra: int = 0) -> str:
        writer, buffer = self.writer, access.buffer
        offset = access.index.offset + extra
        if buffer.values is None:
            base = self.places.setdefault((buffer, access.age), f"%p{len(self.places)}")
        else:
            if buffer not in self.constants:
                self.constants[buffer] = sum(aligned(x.size) for x in self.constants)
            base, offset = "%constants", offset + self.constants[buffer]
        for axis, stride in access.index.strides.items():
            offset += stride * point.get(axis, 0)
            if self.starts[axis] != "0":
                base = writer.pointer(
                    base, writer.value(f"mul nsw i64 {self.starts[axis]}, {stride}")
                )
        return writer.pointer(base, offset)

    def _load(self, access: Load, point: Point, lanes: _Lanes) -> Vector:
        """Whole vectors are read, even past the last element: every buffer has slack after it."""
        stride = access.index.along(lanes.axis)
        if 0 <= stride <= WIDEST_SHUFFLE:
            span = lanes.count * (1 << (stride - 1).bit_length()) if stride else 1
            wide = self.writer.load(self._address(access, point), span)
            return wide.shuffle([lane * stride for lane in range(lanes.count)])
        offsets = [min(lane, lanes.used - 1) * stride for lane in range(lanes.count)]
        parts = [self.writer.load(self._address(access, point, offset), 1) for offset in offsets]
        while len(parts) > 1:
            parts = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(parts[::2], parts[1::2])]
        return parts[0]

    def _store(self, access: Load, point: Point, lanes: _Lanes, value: Vector) -> None:
        stride = access.index.along(lanes.axis)
        if stride in (0, 1):
            value.shuffle(range(lanes.used)).store(self._address(access, point))
        elif stride == 2:
            # Interleaving is common, and blending into what is there beats a store for each lane.
            pointer, span = self._address(access, point), 2 * lanes.count
            spread = value.shuffle([lane // 2 for lane in range(span)])
            picks = [i if i % 2 == 0 and i < 2 * lanes.used else span + i for i in range(span)]
            spread.shuffle(picks, self.writer.load(pointer, span, reuse=False)).store(pointer)
        else:
            for lane in range(lanes.used):
                value.shuffle([lane]).store(self._address(access, point, lane * stride))
