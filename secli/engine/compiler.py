"""From a frame graph to object code for

void step(float *constants, float *state, float *in, float *out, int64 frames, float live)

The state starts as zeros. Its first eight bytes count the frames.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby

import numpy as np

from secli.engine.assembly import Writer
from secli.engine.compiled import Compiled
from secli.engine.expressions import Buffer
from secli.engine.kernels import ALIGNMENT, Function, aligned, write_stage
from secli.engine.lowering import Program, lower
from secli.engine.memory import SLACK, place_buffers
from secli.engine.schedule import Machine
from secli.engine.target import Target
from secli.graph.circuit import Part
from secli.graph.shapes import require

MAX_STATE_FLOATS = 2**28
_X86_FLUSH_BITS = 0x8040
_ARM_FLUSH_BIT = 1 << 24
# Whether any float of a row is not zero. The first one nearly always settles it.
_SOUNDS = """define internal i1 @sounds(ptr %row, i64 %size) nounwind {
entry: br label %look
look:
%at = phi i64 [0, %entry], [%following, %look]
%place = getelementptr float, ptr %row, i64 %at
%value = load float, ptr %place
%found = fcmp une float %value, 0.0
%following = add i64 %at, 1
%ended = icmp eq i64 %following, %size
%stop = or i1 %found, %ended
br i1 %stop, label %done, label %look
done: ret i1 %found
}"""


def compile_part(part: Part, target: Target, name: str = "step") -> Compiled:
    graph = part.build()
    program = lower(graph, target.lanes)
    machine = Machine(target.lanes, target.registers)
    functions = [write_stage(stage, machine) for stage in program.stages]
    uses = [[buffer for buffer, _ in function.places] for function in functions]
    offsets, state_floats = place_buffers([[program.input, program.live], *uses, [program.output]])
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
    step = _write_step(
        program, functions, names, offsets, target.family, part.skips_silence, graph.phase
    )
    bits = 32 * target.lanes
    text += [
        _SOUNDS,
        f"define {target.visibility} void @{name}(ptr %constants, ptr %state, ptr %in,",
        "ptr %out, i64 %frames, float %live) #0 {",
        *step.lines,
        "ret void\n}",
        *sorted(step.declarations.union(*(function.declarations for function in functions))),
        f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" }}',
    ]
    arrays = [x for function in functions for x in function.constants]
    padded = [np.pad(x, (0, aligned(x.size) - x.size)) for x in arrays]
    constants = np.concatenate([*padded, np.zeros(SLACK, np.float32)])
    code = target.object_code(text)
    sizes = (program.input.size, program.output.size, ALIGNMENT + state_floats)
    return Compiled(code, constants, *sizes, graph.lookahead_frames)


def _write_step(
    program: Program,
    functions: list[Function],
    names: dict[str, str],
    offsets: dict[Buffer, int],
    family: str,
    skips_silence: bool,
    phase: int,
) -> Writer:
    writer, constants_at = Writer(), 0
    value = writer.value

    def address(buffer: Buffer, age: int = 0) -> str:
        base = writer.pointer("%state", ALIGNMENT + offsets[buffer])
        if not buffer.slots:
            return base
        count = value(f"lshr i64 {frame}, {int(buffer.half_rate)}")
        slot = value(f"urem i64 {value(f'add i64 {count}, {buffer.slots - age}')}, {buffer.slots}")
        return writer.pointer(base, value(f"mul i64 {slot}, {aligned(buffer.size)}"))

    size = program.input.size
    with _without_denormals(writer, family), writer.loop("%frames") as number, ExitStack() as stack:
        given, made = (
            writer.row("%in", number, size),
            writer.row("%out", number, program.output.size),
        )
        if skips_silence:
            writer.clear(made, program.output.size)
            stack.enter_context(
                writer.when(writer.fresh(f"call i1 @sounds(ptr {given}, i64 {size})"))
            )
        frame = writer.fresh("load i64, ptr %state")
        writer.effect(f"store i64 {value(f'add i64 {frame}, 1')}, ptr %state")
        frame = value(f"add i64 {frame}, {phase}")
        # Kernels read whole vectors, so they work on copies with slack, not on the caller's memory.
        writer.copy(address(program.input), given, size)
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
        writer.copy(made, address(program.output), program.output.size)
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
