"""A causal model as what a C compiler takes: object files, their weights, and a table of them."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from secli.engine.compiled import Compiled, compiled_part
from secli.engine.driver import compile_driver
from secli.engine.target import Target
from secli.graph.circuit import Part
from secli.graph.model_file import ModelFile
from secli.graph.signal_path import SignalPath

_SHELL = files(__package__) / "shell"
# By the levels of `cpu_level` in secli.c. A named CPU would bring features that it does not test.
_AVX2 = "+avx,+avx2,+fma"
_LEVELS = {
    "x86_64": ["", _AVX2, f"{_AVX2},+avx512f,+avx512dq,+avx512vl"],
    "aarch64": ["+neon"],
    "wasm32": ["+simd128,+bulk-memory"],
}


def header(rates: Sequence[int]) -> str:
    return (_SHELL / "secli.h").read_text().replace("@RATES@", ", ".join(map(str, rates)))


def write_sources(model: ModelFile, rates: Sequence[int], triple: str, folder: Path) -> None:
    for name in ("secli.c", "ladspa.c", "shell.h"):
        (folder / name).write_text((_SHELL / name).read_text())
    (folder / "secli.h").write_text(header(rates))
    family = Target(triple, "generic", "", for_library=True)
    lines, rows = list[str](), list[str]()
    for level, features in reversed(list(enumerate(_LEVELS[family.family]))):
        objects = _Objects(replace(family, features=features), level, folder, lines)
        rows += [objects.path(model, rate, channels) for rate in rates for channels in (1, 2)]
    lines.append(f"static const struct path paths[] = {{{', '.join(rows)}}};\n")
    (folder / "paths.h").write_text("\n".join(lines))


class _Objects:
    """The code for one level of CPU. A part is written once, whichever rates use it."""

    def __init__(self, target: Target, level: int, folder: Path, declarations: list[str]) -> None:
        self._target, self._level, self._folder, self._lines = target, level, folder, declarations
        self._parts: dict[Part, tuple[str, Compiled]] = {}

    def path(self, model: ModelFile, rate: int, channels: int) -> str:
        network = self._compiled(model.part())
        detects_speech = network.output_floats > network.input_floats
        path = SignalPath(model.framing, rate, True, detects_speech, model.treble)
        circuit = path.circuit(
            model.part(),
            network.lookahead_frames,
            lambda x: self._compiled(x).output_floats,
            channels == 2,
        )
        names, parts = zip(*(self._parts[use.part] for use in circuit.uses))
        name = f"secli_run_{self._level}_{rate}_{channels}"
        driver = compile_driver(circuit, parts, self._target, name)
        (self._folder / f"{name}.o").write_bytes(driver.code)
        table = ", ".join(f"(const void *){x}, {x}_constants" for x in names)
        self._lines += [
            f"run_function {name};",
            f"static const void *const {name}_table[] = {{{table}}};",
        ]
        sizes = (path.framing.hop, path.latency(network.lookahead_frames), driver.state_floats)
        fields = (self._level, rate, channels, *sizes, name, f"{name}_table")
        return f"{{{', '.join(map(str, fields))}}}"

    def _compiled(self, part: Part) -> Compiled:
        if part not in self._parts:
            name = f"secli_step_{self._level}_{len(self._parts)}"
            compiled = compiled_part(part, self._target, name)
            self._parts[part] = name, compiled
            (self._folder / f"{name}.o").write_bytes(compiled.code)
            (self._folder / f"{name}_constants.o").write_bytes(
                self._target.data_object(f"{name}_constants", compiled.constants.tobytes())
            )
            self._lines += [
                f"step_function {name};",
                f"extern const float {name}_constants[];",
            ]
        return self._parts[part][1]
