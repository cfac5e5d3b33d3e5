"""Putting a file together from pieces of others, in constant memory."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

_COPY_BYTES = 2**20


class Extent(NamedTuple):
    file: BinaryIO
    start: int
    end: int

    def read(self) -> bytes:
        return read_at(self.file, self.start, self.end - self.start)


type Piece = bytes | Extent


def read_at(file: BinaryIO, start: int, size: int) -> bytes:
    """Leaves the file's position alone, which libsndfile may be relying on."""
    if start < 0 or size <= 0:
        return b""
    if hasattr(os, "pread"):
        return os.pread(file.fileno(), size, start)
    position = os.lseek(number := file.fileno(), 0, os.SEEK_CUR)
    try:
        os.lseek(number, start, os.SEEK_SET)
        return os.read(number, size)
    finally:
        os.lseek(number, position, os.SEEK_SET)


def whole(file: BinaryIO) -> Extent:
    return Extent(file, 0, os.fstat(file.fileno()).st_size)


def size_of(piece: Piece) -> int:
    return piece.end - piece.start if isinstance(piece, Extent) else len(piece)


def write_pieces(output: BinaryIO, pieces: Iterable[Piece]) -> None:
    for piece in pieces:
        if isinstance(piece, Extent):
            for start in range(piece.start, piece.end, _COPY_BYTES):
                output.write(read_at(piece.file, start, min(_COPY_BYTES, piece.end - start)))
        else:
            output.write(piece)


def assemble(target: Path, pieces: Iterable[Piece]) -> None:
    with open(target, "wb") as output:
        write_pieces(output, pieces)


def scratch_beside(target: Path, buffering: int = -1) -> BinaryIO:
    """A private file without a name, on the disk that has room for the target."""
    file = tempfile.TemporaryFile(buffering=buffering, dir=target.parent, prefix=".")  # noqa: SIM115
    return cast(BinaryIO, file)


@contextmanager
def set_aside(target: Path) -> Iterator[Extent]:
    """What the target holds now, so that it can be assembled anew."""
    with scratch_beside(target) as scratch:
        with open(target, "rb") as file:
            shutil.copyfileobj(file, scratch, _COPY_BYTES)
        scratch.flush()
        yield whole(scratch)
