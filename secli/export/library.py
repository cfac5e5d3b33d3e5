"""A causal model as a shared library with LADSPA plug-ins, or as WebAssembly."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from secli.engine.target import Target
from secli.errors import SecliError
from secli.export.library_sources import write_sources
from secli.graph.model_file import ModelFile


class _System(NamedTuple):
    platform: str
    """`sys.platform` where the system's own compiler serves."""
    triple: str
    zig_target: str
    options: tuple[str, ...]


_WASM_EXPORTS = ("-rdynamic", "-Wl,--export=malloc,--export=free")
_SYSTEMS = {
    ".so": _System("linux", "{}-unknown-linux-gnu", "{}-linux-gnu", ("-shared", "-fPIC", "-lm")),
    ".dylib": _System("darwin", "{}-apple-macosx11.0", "{}-macos", ("-shared", "-fPIC")),
    ".dll": _System("", "{}-w64-windows-gnu", "{}-windows-gnu", ("-shared",)),
    ".wasm": _System(
        "",
        "wasm32-unknown-wasi",
        "wasm32-wasi",
        ("-mexec-model=reactor", "-msimd128", *_WASM_EXPORTS),
    ),
}


def build_library(model: ModelFile, name: str, rates: Sequence[int]) -> bytes:
    """The suffix of `name` chooses the system. The kind of CPU is this machine's."""
    if model.layers is None:
        raise SecliError(f"{model.name} needs the whole recording, so it cannot run live")
    suffix, family = Path(name).suffix.lower(), Target.host().family
    system = _SYSTEMS[suffix]
    compiler = _compiler(system, family)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            write_sources(model, rates, system.triple.format(family), folder)
        except ValueError as error:
            raise SecliError(f"{model.name}: cannot be compiled: {error}") from None
        inputs = ["secli.c", *(["ladspa.c"] * (suffix != ".wasm"))]
        inputs += sorted(path.name for path in folder.glob("*.o"))
        # Windows and macOS store a library's name in it.
        made = folder / "made" / name
        made.parent.mkdir()
        own_name = ["-install_name", f"@rpath/{name}"] * (suffix == ".dylib")
        options = ["-O2", "-s", "-fvisibility=hidden", *system.options, *own_name]
        command = [*compiler, *inputs, *options, "-o", str(made)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise SecliError(f"{shlex.join(compiler)} failed: {done.stderr.strip()[-600:]}")
        return made.read_bytes()


def _compiler(system: _System, family: str) -> list[str]:
    own = shlex.split(os.environ.get("CC") or "cc")
    if sys.platform == system.platform and shutil.which(own[0]):
        return own
    if not find_spec("ziglang"):
        raise ModuleNotFoundError(name="ziglang")
    return [sys.executable, "-m", "ziglang", "cc", "-target", system.zig_target.format(family)]
