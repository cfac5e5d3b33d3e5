"""A compiled model, and the cache that keeps it between runs."""

import hashlib
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import llvmlite
import numpy as np

from secli.atomic import replacing
from secli.cache import cache_folder
from secli.engine.graph import Array
from secli.engine.model_file import ModelFile
from secli.engine.target import Target
from secli.errors import SecliError

_SIZES = struct.Struct("<5Q")
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Compiled:
    code: bytes
    constants: Array
    input_floats: int
    output_floats: int
    state_floats: int
    lookahead_frames: int

    def to_bytes(self) -> bytes:
        sizes = (self.input_floats, self.output_floats, self.state_floats, self.lookahead_frames)
        return _SIZES.pack(len(self.code), *sizes) + self.code + self.constants.tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> Compiled:
        code_bytes, *sizes = _SIZES.unpack_from(data)
        end = _SIZES.size + code_bytes
        constants = np.frombuffer(data, np.float32, offset=end)
        return Compiled(data[_SIZES.size : end], constants, *sizes)


def compile_cached(model: ModelFile, target: Target, part: str | None = None) -> Compiled:
    """An entry that is damaged, or under the wrong name, fails its checksum and is made again."""
    key = hashlib.sha256(f"{model.fingerprint} {part} {target} {llvmlite.__version__}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    path = cache_folder() / "engine" / key.hexdigest()[:32]

    def checksum(data: bytes) -> bytes:
        return hashlib.sha256(key.digest() + data).digest()

    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == checksum(data := entry[_DIGEST_BYTES:]):
            return Compiled.from_bytes(data)

    from secli.engine.compiler import compile_graph

    if (graph := model.part(part) if part else model.graph) is None:
        raise SecliError(f"{model.name}: needs the whole recording, so the engine cannot run it")
    try:
        compiled = compile_graph(graph, target)
    except ValueError as error:
        raise SecliError(f"{model.name}: cannot be compiled: {error}") from None
    with suppress(OSError), replacing(path) as partial:
        partial.write_bytes(checksum(data := compiled.to_bytes()) + data)
    return compiled
