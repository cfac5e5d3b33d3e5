"""The hidden record, in an output folder, of what each output was made from.

A line is written before its output gets its final name, so no output of secli is ever without one.
Lines hold digests only: sharing the folder does not share the paths of its inputs.
"""

import hashlib
import json
import os
import platform
from functools import cached_property

from secli.atomic import own_files

VERSION = 1


def digest(*facts: object) -> str:
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=12).hexdigest()


def file_stamp(path: str) -> tuple[str, int, int, int]:
    """Changes whenever the file is changed or replaced, even by one with its size and date."""
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Ledger:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        # A file for each machine, because network file systems do not keep appends apart.
        self._path = os.path.join(folder, f".secli-made-{digest(platform.node())[:8]}.jsonl")

    def recipe_of(self, name: str) -> str | None:
        """How the output `name` was made. None if secli did not write it, or it has changed."""
        try:
            status = os.stat(os.path.join(self._folder, name))
        except OSError:
            return None
        return self._recipes.get(_output_key(name, status))

    def add(self, name: str, status: os.stat_result, recipe: str) -> None:
        entry = {"version": VERSION, "output": _output_key(name, status), "recipe": recipe}
        with open(self._path, "ab") as file:
            # The line break comes first, to end any line that a full disk cut short.
            file.write(f"\n{json.dumps(entry)}".encode())

    @cached_property
    def _recipes(self) -> dict[str, str]:
        recipes = {}
        for name in own_files(self._folder, ".jsonl"):
            with open(os.path.join(self._folder, name), "rb") as lines:
                for line in lines:
                    try:
                        entry = json.loads(line)
                        if entry["version"] == VERSION:
                            recipes[entry["output"]] = entry["recipe"]
                    except ValueError, LookupError, TypeError:
                        continue
        return recipes


def _output_key(name: str, status: os.stat_result) -> str:
    return digest(name, status.st_size, status.st_mtime_ns)
