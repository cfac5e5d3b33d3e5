"""Files that appear whole or not at all."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and rename it to `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".secli-{_mark(path.name)}-{os.urandom(8).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clear_leftovers(paths: Iterable[str]) -> None:
    """Remove what a killed `replacing` of these paths left. Another shard's files stay."""
    marks = defaultdict(set)
    for folder, name in map(os.path.split, paths):
        marks[folder].add(_mark(name))
    for folder, own in marks.items():
        for partial in Path(folder).glob(".secli-*-*.partial"):
            if partial.name.split("-")[1] in own:
                partial.unlink(missing_ok=True)


def _mark(name: str) -> str:
    encoded = os.fsencode(name)
    return f"{zlib.crc32(encoded):08x}{zlib.crc32(encoded[::-1]):08x}"
