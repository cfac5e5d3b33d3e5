"""Finding the recordings in a folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from secli.audio.formats import AUDIO_SUFFIXES


def has_audio_suffix(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in AUDIO_SUFFIXES


def walk(
    folder: str, leave_out: Sequence[str] = (), with_hidden: bool = False
) -> Iterator[str | OSError]:
    """The path below `folder` of every file, or the error of a folder that cannot be listed.

    The folders `leave_out` are passed over, and so are hidden names; `with_hidden` gives those, but
    nothing below them. Links are followed, except those that lead back up.
    """
    left_out = set(map(os.path.realpath, leave_out))

    def descend(relative: str, above: tuple[str, ...]) -> Iterator[str | OSError]:
        try:
            with os.scandir(os.path.join(folder, relative)) as entries:
                listed = sorted(
                    (e.name, _is_folder(e)) for e in entries if with_hidden or e.name[0] != "."
                )
        except OSError as error:
            yield error
            return
        for name, is_folder in listed:
            path = os.path.join(relative, name)
            if not is_folder or name[0] == ".":
                yield path
                continue
            real = os.path.realpath(os.path.join(folder, path))
            if real not in left_out and not any(
                Path(outer).is_relative_to(real) for outer in above
            ):
                yield from descend(path, (*above, real))

    return descend("", (os.path.realpath(folder),))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def find_audio(folder: Path, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    """Every recording below `folder`, sorted. A folder that cannot be listed raises, or is told."""
    found = []
    for path in walk(str(folder)):
        if isinstance(path, OSError):
            if on_error is None:
                raise path
            on_error(path)
        elif has_audio_suffix(path):
            found.append(folder / path)
    return found
