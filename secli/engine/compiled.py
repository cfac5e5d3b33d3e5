"""A compiled model, and the cache that keeps it between runs."""

import hashlib
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import llvmlite
import numpy as np

from secli.atomic import replacing
from secli.cache import cache_folder
from secli.engine.target import Target
from secli.graph.circuit import Part
from secli.graph.nodes import Array
from secli.privacy import Access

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


@cache
def _sources() -> bytes:
    """A digest of all that decides the code, beside the graph and the target."""
    root = Path(__file__).parents[1]
    patterns = ("engine/*.py", "graph/*.py", "audio/framing.py", "audio/treble_bands.py")
    paths = (path for pattern in patterns for path in sorted(root.glob(pattern)))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()


def compiled_part(part: Part, target: Target, name: str = "step") -> Compiled:
    def compile_it() -> Compiled:
        from secli.engine.compiler import compile_part

        return compile_part(part, target, name)

    return compile_cached(f"{part.identity} {name}", compile_it, target)


def compile_cached(identity: str, compile_it: Callable[[], Compiled], target: Target) -> Compiled:
    """An entry that is damaged, or under the wrong name, fails its checksum and is made again."""
    key = hashlib.sha256(f"{identity} {target} {llvmlite.__version__}".encode() + _sources())
    path = cache_folder() / "engine" / key.hexdigest()[:32]

    def checksum(data: bytes) -> bytes:
        return hashlib.sha256(key.digest() + data).digest()

    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == checksum(data := entry[_DIGEST_BYTES:]):
            return Compiled.from_bytes(data)

    compiled = compile_it()
    # It holds the weights, which may have been learnt from private recordings.
    with suppress(OSError), replacing(path, Access(0o700)) as partial:
        partial.write_bytes(checksum(data := compiled.to_bytes()) + data)
    return compiled
