"""The tree of boxes that an MP4 or QuickTime file is made of."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from secli.audio.pieces import Extent, read_at

_BRANCHES = {b"moov", b"trak", b"mdia", b"minf", b"stbl", b"udta", b"meta", b"ilst"}
_DEEPEST = 8


class Place(NamedTuple):
    kind: bytes
    start: int
    content: Extent
    is_whole: bool


def places(extent: Extent) -> Iterator[Place]:
    """The boxes that follow one another from the extent's start."""
    position = extent.start
    while position + 8 <= extent.end:
        head = read_at(extent.file, position, 16)
        size, kind = struct.unpack_from(">I4s", head)
        start = position + (16 if size == 1 else 8)
        end = position + (int.from_bytes(head[8:]) if size == 1 else size) if size else extent.end
        if end < start:
            return
        yield Place(
            kind, position, Extent(extent.file, start, min(end, extent.end)), end <= extent.end
        )
        position = end


def header(kind: bytes, content_size: int, wide: bool = False) -> bytes:
    if wide:
        return struct.pack(">I4sQ", 1, kind, 16 + content_size)
    return struct.pack(">I4s", 8 + content_size, kind)


@dataclass
class Box:
    kind: bytes
    data: bytes = b""
    """A leaf's content, or what comes before a branch's children."""
    children: list[Self] = field(default_factory=list)
    rest: bytes = b""
    """What follows the children and is no box."""

    @classmethod
    def read(cls, kind: bytes, content: Extent, depth: int = 0) -> Self:
        if kind not in _BRANCHES or depth > _DEEPEST:
            return cls(kind, content.read())
        box, file = cls(kind), content.file
        # MP4 gives `meta` a version, and QuickTime does not.
        if kind == b"meta" and read_at(file, content.start, 4) == bytes(4):
            box.data = bytes(4)
        end = content.start + len(box.data)
        for place in places(content._replace(start=end)):
            if place.is_whole and any(place.kind):
                box.children.append(cls.read(place.kind, place.content, depth + 1))
                end = place.content.end
        box.rest = content._replace(start=end).read()
        return box

    def __bytes__(self) -> bytes:
        content = b"".join([self.data, *map(bytes, self.children), self.rest])
        return header(self.kind, len(content)) + content

    def __getitem__(self, path: str) -> Self:
        """The first box at a path such as mdia/minf. Raises `LookupError`."""
        kind, _, below = path.partition("/")
        child = self.all(kind)[0]
        return child[below] if below else child

    def all(self, *kinds: str) -> list[Self]:
        return [child for child in self.children if child.kind.decode("latin-1") in kinds]

    def replace(self, kinds: tuple[str, ...], others: list[Self], at: int | None = None) -> None:
        """The `others` go where the first of these kinds was, unless `at` says where."""
        old = list(map(id, self.all(*kinds)))
        at = list(map(id, self.children)).index(old[0]) if at is None else at
        self.children = [child for child in self.children if id(child) not in old]
        self.children[at:at] = others

    def walk(self) -> Iterator[Self]:
        yield self
        for child in self.children:
            yield from child.walk()
