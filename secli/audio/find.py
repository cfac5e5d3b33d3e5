"""Finding the recordings in a folder."""

import os
from pathlib import Path

AUDIO_SUFFIXES = frozenset(
    [".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".aif", ".caf", ".w64", ".rf64", ".au"]
)


def find_audio(folder: Path) -> list[Path]:
    """Every recording below `folder`, sorted. Hidden files and folders are passed over."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in AUDIO_SUFFIXES]
    return sorted(found)
