"""The hidden record, in an output folder, of what each output was made from.

A line is written before its output gets its final name, so no output of secli is ever without one.
Lines hold no names: sharing the folder does not share the paths of its inputs.
"""

import json
import os
import platform
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from secli.atomic import own_files
from secli.audio.recording import Damage
from secli.identity import digest
from secli.manifest import Record
from secli.privacy import Access

VERSION = 1
# On Windows an append is a seek and then a write.
_APPENDING = threading.Lock()


class Entry(NamedTuple):
    made_from: str
    """Differs whenever the output could."""
    damage: tuple[Damage, ...]
    findings: Record


class Ledger:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._paths: dict[Access, Path] = {}

    def entry_of(self, name: str) -> Entry | None:
        """How the output `name` was made. None if secli did not write it, or it has changed."""
        try:
            status = os.stat(os.path.join(self._folder, name))
        except OSError:
            return None
        return self._entries.get(_output_key(name, status))

    def add(self, name: str, status: os.stat_result, entry: Entry, access: Access) -> None:
        """The line is no more open than the `access` of its output."""
        line = {"version": VERSION, "output": _output_key(name, status), "recipe": entry.made_from}
        damage = {"damaged": entry.damage} if entry.damage else {}
        if access not in self._paths:
            # A file for each machine, because network file systems do not keep appends apart.
            user = os.getuid() if hasattr(os, "getuid") else os.environ.get("USERNAME")
            mark = digest(platform.node(), user, access)[:8]
            with suppress(FileExistsError):
                access.create(path := Path(self._folder, f".secli-made-{mark}.jsonl"))
            self._paths[access] = path
        with _APPENDING, open(self._paths[access], "ab") as file:
            # The line break comes first, to end any line that a full disk cut short.
            file.write(f"\n{json.dumps(line | damage | {'findings': entry.findings})}".encode())

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        entries = {}
        for name in own_files(self._folder, ".jsonl"):
            # Another user's private outputs are not ours to resume.
            with suppress(PermissionError), open(os.path.join(self._folder, name), "rb") as lines:
                for text in lines:
                    with suppress(ValueError, LookupError, TypeError):
                        if (line := json.loads(text))["version"] == VERSION:
                            spots = line.get("damaged", ())
                            damage = tuple(Damage(float(at), str(why)) for at, why in spots)
                            findings = dict(line.get("findings", {}))
                            entries[line["output"]] = Entry(line["recipe"], damage, findings)
        return entries


def _output_key(name: str, status: os.stat_result) -> str:
    return digest(name, status.st_size, status.st_mtime_ns)
