"""A FLAC file's metadata blocks: tags, pictures, cue sheet and layout."""

from collections.abc import Iterator
from pathlib import Path

from secli.audio.pieces import Extent, assemble, read_at, set_aside
from secli.audio.stale import fresh_comments

MARKER = b"fLaC"
_STREAM_INFO, _SEEK_TABLE, _COMMENTS, _INVALID = 0, 3, 4, 127
_LAST = 0x80


def keep_blocks(source: Extent, target: Path) -> None:
    """Give the target the source's blocks, but for those that describe its frames."""
    kept = [
        (kind, fresh_comments(content.read()) if kind == _COMMENTS else content.read())
        for kind, content in _blocks(source)
        if kind not in (_STREAM_INFO, _SEEK_TABLE)
    ]
    with set_aside(target) as made:
        own = list(_blocks(made))
        # libsndfile writes nothing for no samples.
        blocks = [(_STREAM_INFO, (own or list(_blocks(source)))[0][1].read()), *kept]
        framed = [
            bytes([kind | _LAST * (number == len(blocks))]) + len(content).to_bytes(3) + content
            for number, (kind, content) in enumerate(blocks, start=1)
        ]
        assemble(target, [MARKER, *framed, made._replace(start=own[-1][1].end if own else 0)])


def _blocks(body: Extent) -> Iterator[tuple[int, Extent]]:
    end, is_last = body.start + len(MARKER), False
    while not is_last and len(head := read_at(body.file, end, 4)) == 4:
        kind, is_last = head[0] & ~_LAST, bool(head[0] & _LAST)
        start, end = end + 4, end + 4 + int.from_bytes(head[1:])
        if kind == _INVALID or end > body.end:
            return
        yield kind, Extent(body.file, start, end)
