"""A compiled model, and the cache that keeps it between runs."""

import hashlib
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import llvmlite
import numpy as np

from secli.atomic import replacing
from secli.cache import cache_folder
from secli.engine.target import Target
from secli.graph.nodes import Array, Node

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


def compile_cached(identity: str, graph: Callable[[], Node], target: Target) -> Compiled:
    """`identity` stands for the graph, which is built only if its code is not in the cache.

    An entry that is damaged, or under the wrong name, fails its checksum and is made again.
    """
    key = hashlib.sha256(f"{identity} {target} {llvmlite.__version__}".encode())
    for package in ("engine", "graph"):
        for source in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            key.update(source.read_bytes())
    path = cache_folder() / "engine" / key.hexdigest()[:32]

    def checksum(data: bytes) -> bytes:
        return hashlib.sha256(key.digest() + data).digest()

    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == checksum(data := entry[_DIGEST_BYTES:]):
            return Compiled.from_bytes(data)

    from secli.engine.compiler import compile_graph

    compiled = compile_graph(graph(), target)
    with suppress(OSError), replacing(path) as partial:
        partial.write_bytes(checksum(data := compiled.to_bytes()) + data)
    return compiled
