"""Writes LLVM's text form. Equal instructions are written once."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from secli.graph.arithmetic import Arithmetic

# `contract` lets LLVM fuse a multiply and an add where the CPU can.
_INSTRUCTIONS = {name: f"f{name} contract" for name in ("add", "sub", "mul", "div")}


class Writer:
    """The body of one function."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self._block, self._known = "entry", dict[str, str]()

    def effect(self, instruction: str) -> None:
        self.lines.append(instruction)

    def fresh(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def value(self, instruction: str) -> str:
        if instruction not in self._known:
            self._known[instruction] = self.fresh(instruction)
        return self._known[instruction]

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed inside is not reused after, so it does not hold on to a register."""
        outside = dict(self._known)
        yield
        self._known = outside

    def pointer(self, base: str, floats: int | str) -> str:
        return (
            self.value(f"getelementptr inbounds float, ptr {base}, i64 {floats}")
            if floats
            else base
        )

    def row(self, base: str, number: str, floats: int) -> str:
        return self.pointer(base, self.value(f"mul i64 {number}, {floats}"))

    def copy(self, to: str, source: str, floats: int) -> None:
        self.declarations.add("declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")
        arguments = f"ptr {to}, ptr {source}, i64 {4 * floats}, i1 0"
        self.effect(f"call void @llvm.memcpy.p0.p0.i64({arguments})")

    def clear(self, pointer: str, floats: int) -> None:
        self.declarations.add("declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)")
        self.effect(f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {4 * floats}, i1 0)")

    @contextmanager
    def loop(self, count: int | str, carried: list[Vector] | None = None) -> Iterator[str]:
        """Run the block at least once, and yield its counter.

        `carried` holds the values for the first pass; the block replaces them with the next.
        """
        if count == 1:
            yield "0"
            return
        carried, label, before = carried or [], f"loop{len(self.lines)}", self._block
        self.lines += [f"br label %{label}", f"{label}:"]
        first, header, self._block = list(carried), len(self.lines), label
        counter = self.fresh("phi i64")
        carried[:] = [Vector(self, self.fresh(f"phi {x.type}"), x.lanes) for x in first]
        with self.scope():
            yield counter
        following = self.fresh(f"add nuw nsw i64 {counter}, 1")
        starts, ends = ["0", *(x.name for x in first)], [following, *(x.name for x in carried)]
        for line, (start, end) in enumerate(zip(starts, ends), start=header):
            self.lines[line] += f" [{start}, %{before}], [{end}, %{self._block}]"
        done, self._block = self.fresh(f"icmp eq i64 {following}, {count}"), f"{label}.end"
        self.lines += [f"br i1 {done}, label %{self._block}, label %{label}", f"{self._block}:"]

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        label = f"if{len(self.lines)}"
        self.lines += [f"br i1 {condition}, label %{label}, label %{label}.end", f"{label}:"]
        self._block = label
        with self.scope():
            yield
        self._block = f"{label}.end"
        self.lines += [f"br label %{self._block}", f"{self._block}:"]

    def number(self, value: float, lanes: int) -> Vector:
        with np.errstate(over="ignore"):
            bits = struct.pack(">d", float(np.float32(value))).hex()
        return Vector(self, f"splat (float 0x{bits})", lanes)

    def prefetch(self, base: str, floats: str) -> None:
        """Only a hint, so the address may lie outside any buffer."""
        pointer = self.value(f"getelementptr float, ptr {base}, i64 {floats}")
        self.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        self.effect(f"call void @llvm.prefetch.p0(ptr {pointer}, i32 0, i32 2, i32 1)")

    def load(self, pointer: str, lanes: int, reuse: bool = True) -> Vector:
        instruction = f"load <{lanes} x float>, ptr {pointer}, align 4"
        return Vector(self, (self.value if reuse else self.fresh)(instruction), lanes)


@dataclass(frozen=True)
class Vector(Arithmetic):
    writer: Writer
    name: str
    lanes: int

    @property
    def type(self) -> str:
        return f"<{self.lanes} x float>"

    def like(self, value: float) -> Vector:
        return self.writer.number(value, self.lanes)

    def _operand(self, other: Vector | float) -> str:
        return (other if isinstance(other, Vector) else self.like(other)).name

    def _result(self, instruction: str, lanes: int | None = None) -> Vector:
        return Vector(self.writer, self.writer.value(instruction), lanes or self.lanes)

    def apply(self, op: str, *others: Vector | float) -> Vector:
        """Only what is one instruction: arithmetic, min, max, abs and sqrt."""
        if op in _INSTRUCTIONS:
            return self._result(
                f"{_INSTRUCTIONS[op]} {self.type} {self.name}, {self._operand(*others)}"
            )
        if op == "min":
            return self.if_below(others[0], self, others[0])
        if op == "max":
            return self.choose(self.compare("ogt", others[0]), self, others[0])
        name = {"abs": "fabs", "sqrt": "sqrt"}[op]
        function = f"{self.type} @llvm.{name}.v{self.lanes}f32"
        self.writer.declarations.add(f"declare {function}({self.type})")
        return self._result(f"call {function}({self.type} {self.name})")

    def compare(self, relation: str, other: Vector | float) -> str:
        return self.writer.value(f"fcmp {relation} {self.type} {self.name}, {self._operand(other)}")

    def choose(self, mask: str, yes: Vector | float, no: Vector | float) -> Vector:
        sides = ", ".join(f"{self.type} {self._operand(side)}" for side in (yes, no))
        return self._result(f"select <{self.lanes} x i1> {mask}, {sides}")

    def if_below(self, bound: Vector | float, yes: Vector | float, no: Vector | float) -> Vector:
        return self.choose(self.compare("olt", bound), yes, no)

    def bits(self, op: str, other: Vector | int) -> Vector:
        """An integer instruction on the floats' bits."""
        whole = f"<{self.lanes} x i32>"

        def as_whole(x: Vector | int) -> str:
            if isinstance(x, int):
                return f"splat (i32 {x})"
            return self.writer.value(f"bitcast {self.type} {x.name} to {whole}")

        result = self.writer.value(f"{op} {whole} {as_whole(self)}, {as_whole(other)}")
        return self._result(f"bitcast {whole} {result} to {self.type}")

    def shuffle(self, picks: Sequence[int], other: Vector | None = None) -> Vector:
        """Lanes by number; those of `other` follow this one's."""
        if list(picks) == list(range(self.lanes)):
            return self
        sources = f"{self.type} {self.name}, {self.type} {other.name if other else 'poison'}"
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        return self._result(f"shufflevector {sources}, <{len(picks)} x i32> <{mask}>", len(picks))

    def store(self, pointer: str) -> None:
        self.writer.effect(f"store {self.type} {self.name}, ptr {pointer}, align 4")
