"""From a frame graph to object code for

void step(float *constants, float *state, float *in, float *out,
          int64 first_frame, int64 frames, float live)
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from llvmlite import binding as llvm

from secli.engine.assembly import Writer
from secli.engine.compiled import Compiled
from secli.engine.expressions import Buffer
from secli.engine.kernels import Function, aligned, write_stage
from secli.engine.lowering import Program, lower
from secli.engine.memory import SLACK, place_buffers
from secli.engine.schedule import Machine
from secli.engine.target import Target
from secli.graph.causal import make_causal
from secli.graph.nodes import Node
from secli.graph.shapes import require

MAX_STATE_FLOATS = 2**28
_X86_FLUSH_BITS = 0x8040
_ARM_FLUSH_BIT = 1 << 24


def compile_graph(output: Node, target: Target) -> Compiled:
    graph = make_causal(output)
    program = lower(graph, target.lanes)
    machine = Machine(target.lanes, target.registers)
    functions = [write_stage(stage, machine) for stage in program.stages]
    uses = [[buffer for buffer, _ in function.places] for function in functions]
    offsets, state_floats = place_buffers(
        [[program.spectrum, program.live], *uses, [program.output]]
    )
    require(state_floats <= MAX_STATE_FLOATS, f"more than {MAX_STATE_FLOATS} values of state")

    # Stages that differ only in their weights and buffers share their code.
    names: dict[str, str] = {}
    text = []
    for function in functions:
        if function.body not in names:
            names[function.body] = f"@stage{len(names)}"
            pointers = ["ptr %constants", "ptr %next"]
            pointers += [f"ptr %p{i}" for i in range(len(function.places))]
            head = f"define internal void {names[function.body]}({', '.join(pointers)}) #0"
            text.append(f"{head} {{\n{function.body}\nret void\n}}")
    step = _write_step(program, functions, names, offsets, target.family)
    bits = 32 * target.lanes
    text += [
        "define void @step(ptr %constants, ptr %state, ptr %in, ptr %out, i64 %first, i64 %frames,",
        "float %live) #0 {",
        *step.lines,
        "ret void\n}",
        *sorted(step.declarations.union(*(function.declarations for function in functions))),
        f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" }}',
    ]
    module = llvm.parse_assembly("\n".join(text))
    module.triple = target.triple
    arrays = [x for function in functions for x in function.constants]
    padded = [np.pad(x, (0, aligned(x.size) - x.size)) for x in arrays]
    constants = np.concatenate([*padded, np.zeros(SLACK, np.float32)])
    code = target.code_generator().emit_object(module)
    sizes = (program.spectrum.size, program.output.size, state_floats)
    return Compiled(code, constants, *sizes, graph.lookahead_frames)


def _write_step(
    program: Program,
    functions: list[Function],
    names: dict[str, str],
    offsets: dict[Buffer, int],
    family: str,
) -> Writer:
    writer, constants_at = Writer(), 0
    value = writer.value
    writer.declarations.add("declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")

    def address(buffer: Buffer, age: int = 0) -> str:
        base = writer.pointer("%state", offsets[buffer])
        if not buffer.slots:
            return base
        count = value(f"lshr i64 {frame}, {int(buffer.half_rate)}")
        slot = value(f"urem i64 {value(f'add i64 {count}, {buffer.slots - age}')}, {buffer.slots}")
        return writer.pointer(base, value(f"mul i64 {slot}, {aligned(buffer.size)}"))

    def given(pointer: str, buffer: Buffer) -> str:
        return writer.pointer(pointer, value(f"mul i64 {number}, {buffer.size}"))

    def copy(to: str, source: str, buffer: Buffer) -> None:
        size = 4 * buffer.size
        writer.effect(f"call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {source}, i64 {size}, i1 0)")

    with _without_denormals(writer, family), writer.loop("%frames") as number:
        frame = value(f"add i64 %first, {number}")
        # Kernels read whole vectors, so they work on copies with slack, not on the caller's memory.
        copy(address(program.spectrum), given("%in", program.spectrum), program.spectrum)
        writer.effect(f"store float %live, ptr {address(program.live)}")
        even = value(f"icmp eq i64 {value(f'and i64 {frame}, 1')}, 0")
        for half_rate, run in groupby(zip(program.stages, functions), lambda x: x[0].half_rate):
            with writer.when(even if half_rate else "true"):
                for _, function in run:
                    own = constants_at
                    constants_at += sum(aligned(x.size) for x in function.constants)
                    with writer.scope():
                        pointers = [writer.pointer("%constants", at) for at in (own, constants_at)]
                        pointers += [address(*place) for place in function.places]
                    arguments = ", ".join(f"ptr {pointer}" for pointer in pointers)
                    writer.effect(f"call void {names[function.body]}({arguments})")
        copy(given("%out", program.output), address(program.output), program.output)
    return writer


@contextmanager
def _without_denormals(writer: Writer, family: str) -> Iterator[None]:
    """State that decays in silence would otherwise reach values that are slow to compute with."""
    if family == "x86_64":
        slot = writer.fresh("alloca i32")
        writer.declarations |= {f"declare void @llvm.x86.sse.{x}mxcsr(ptr)" for x in ("st", "ld")}
        writer.effect(f"call void @llvm.x86.sse.stmxcsr(ptr {slot})")
        saved = writer.fresh(f"load i32, ptr {slot}")
        flushing = writer.fresh(f"or i32 {saved}, {_X86_FLUSH_BITS}")
        set_mode = f"store i32 {{}}, ptr {slot}\ncall void @llvm.x86.sse.ldmxcsr(ptr {slot})"
    elif family == "aarch64":
        writer.declarations.add("declare i64 @llvm.aarch64.get.fpcr()")
        writer.declarations.add("declare void @llvm.aarch64.set.fpcr(i64)")
        saved = writer.fresh("call i64 @llvm.aarch64.get.fpcr()")
        flushing = writer.fresh(f"or i64 {saved}, {_ARM_FLUSH_BIT}")
        set_mode = "call void @llvm.aarch64.set.fpcr(i64 {})"
    else:
        saved = flushing = set_mode = ""
    writer.effect(set_mode.format(flushing))
    yield
    writer.effect(set_mode.format(saved))
