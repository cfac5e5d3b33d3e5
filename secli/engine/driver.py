"""From a circuit to object code that calls its parts in turn:

void run(void **table, float *state, float *in, float *out, int64 frames, float *controls)

For each use, the table holds its part's `step` and then its constants.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from secli.engine.assembly import Writer
from secli.engine.compiled import Compiled
from secli.engine.kernels import aligned
from secli.engine.target import Target
from secli.graph.circuit import CONTROLS, SAMPLES, Circuit, Wire
from secli.graph.signal_path import LIVE


def compile_driver(
    circuit: Circuit, parts: Sequence[Compiled], target: Target, name: str = "step"
) -> Compiled:
    """`parts` has the code of each use."""
    sizes = [(part.input_floats, part.output_floats, part.state_floats) for part in parts]
    *starts, state_floats = accumulate((aligned(x) for own in sizes for x in own), initial=0)
    output_floats, writer = sum(len(wire.span) for wire in circuit.outputs), Writer()

    def gather(wires: Sequence[Wire], into: str) -> None:
        for wire, at in zip(wires, accumulate((len(x.span) for x in wires), initial=0)):
            source = writer.pointer(sources[wire.source], wire.span.start)
            writer.copy(writer.pointer(into, at), source, len(wire.span))

    live = writer.value(f"load float, ptr {writer.pointer('%controls', LIVE)}")
    with writer.loop("%frames") as frame:
        sources = {SAMPLES: writer.row("%in", frame, circuit.input_floats), CONTROLS: "%controls"}
        for index, (use, part) in enumerate(zip(circuit.uses, parts)):
            given, made, state = (writer.pointer("%state", at) for at in starts[3 * index :][:3])
            gather(use.wires, given)
            step, constants = (
                writer.fresh(
                    f"load ptr, ptr {writer.value(f'getelementptr ptr, ptr %table, i64 {at}')}"
                )
                for at in (2 * index, 2 * index + 1)
            )
            pointers = ", ".join(f"ptr {x}" for x in (constants, state, given, made))
            flag = live if part.lookahead_frames else "1.0"
            writer.effect(f"call void {step}({pointers}, i64 1, float {flag})")
            sources[index] = made
        gather(circuit.outputs, writer.row("%out", frame, output_floats))
    arguments = "ptr %table, ptr %state, ptr %in, ptr %out, i64 %frames, ptr %controls"
    text = [
        f"define {target.visibility} void @{name}({arguments}) nounwind {{",
        *writer.lines,
        "ret void\n}",
    ]
    code = target.object_code([*text, *writer.declarations])
    lookahead = max(part.lookahead_frames for part in parts)
    floats = (circuit.input_floats, output_floats, state_floats)
    return Compiled(code, np.zeros(0, np.float32), *floats, lookahead)
