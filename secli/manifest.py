"""Records: the JSON Lines that commands read and write."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from secli.errors import SecliError

Record = dict[str, Any]

PATH_FIELDS = ("noisy", "clean", "enhanced", "video", "audio", "mouths", "checkpoint")


def read_records(source: str | Path) -> Iterator[Record]:
    """Read a manifest, or stdin for '-'. Paths come out absolute."""
    if str(source) == "-":
        yield from _parse(sys.stdin.buffer, "stdin", Path.cwd())
        return
    with open(source, "rb") as lines:
        yield from _parse(lines, str(source), Path(source).absolute().parent)


def _parse(lines: Iterable[bytes], name: str, folder: Path) -> Iterator[Record]:
    for number, line in enumerate(lines, start=1):
        try:
            text = line.decode("utf-8-sig")
            if not text.strip():
                continue
            record = json.loads(text)
        except UnicodeDecodeError:
            raise SecliError(f"{name}, line {number}: not UTF-8 text") from None
        except json.JSONDecodeError as error:
            cause = f"{error.msg}, column {error.colno}"
            raise SecliError(f"{name}, line {number}: not JSON ({cause})") from None
        if not isinstance(record, dict):
            raise SecliError(f"{name}, line {number}: a record must be a JSON object")
        for field in PATH_FIELDS:
            if record.get(field) is None:
                continue
            if not isinstance(record[field], str):
                raise SecliError(f"{name}, line {number}: '{field}' must be a path")
            record[field] = os.fspath(folder / record[field])
        yield record


def format_record(record: Record) -> str:
    return json.dumps(record, default=os.fspath)
