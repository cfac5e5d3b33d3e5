"""Naming files by where they lie among one another."""

from collections.abc import Sequence
from os import path


def below_common_folder(files: Sequence[str]) -> tuple[str, list[str]]:
    """The deepest folder that holds all these absolute paths, and each one's path below it.

    Files on several of Windows' drives share no folder, so their paths start with the drive's name.
    """
    try:
        root = path.commonpath({path.dirname(file) for file in files})
    except ValueError:
        return "", [_with_drive_as_folder(file) for file in files]
    return root, [file[len(root) :].lstrip(path.sep) for file in files]


def _with_drive_as_folder(file: str) -> str:
    drive, rest = path.splitdrive(file)
    return drive.strip("\\?.").replace(":", "") + rest
