"""Records: the JSON Lines that commands read and write."""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from secli.errors import SecliError

type Record = dict[str, Any]

PATH_FIELDS = ("noisy", "clean", "enhanced", "video", "audio", "mouths", "checkpoint")
_SNIFFED_BYTES = 64
# A sound file's first letters, or bytes that no text has. UTF-16 is text.
_BINARY = re.compile(rb"RIFF|OggS|fLaC|FORM|ID3|\xff[\xe0-\xfd]|(?!\xff\xfe|\xfe\xff).*[\0-\x08]")
# Which field is the recording, to those who want it with its noise, without, or as it comes.
NOISY_FIELDS, CLEAN_FIELDS = ("noisy", "audio", "video"), ("audio", "clean")
ANY_FIELDS = (*CLEAN_FIELDS, "noisy", "video")


def recording_in(record: Record, fields: Sequence[str]) -> str | None:
    return next(filter(None, map(record.get, fields)), None)


def read_records(source: str | Path, required: Sequence[str] = ()) -> Iterator[Record]:
    """Read a manifest, or stdin for '-'. Paths come out absolute.

    Each record must have one of the fields in `required`, if there are any.
    """
    path = Path(source)
    folder = path.absolute().parent if is_stored(source) else Path.cwd()
    with nullcontext(sys.stdin.buffer) if str(source) == "-" else path.open("rb") as lines:
        # Audio may never reach the end of a line.
        if _BINARY.match(start := lines.readline(_SNIFFED_BYTES)):
            hint = "`secli stream` cleans audio in a pipe"
            raise SecliError(
                f"{source_name(source)} holds audio or other data, not records; {hint}"
            )
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>`
            start, lines = b"", io.BytesIO(_from_utf16(start + lines.read(), source))
        first = start if start.endswith(b"\n") else start + lines.readline()
        for number, line in enumerate(chain([first], lines), start=1):
            try:
                record = _parse(line, folder, required)
            except ValueError as error:
                raise SecliError(f"{source_name(source)}, line {number}: {error}") from None
            if record is not None:
                yield record


def _from_utf16(data: bytes, source: str | Path) -> bytes:
    try:
        return data.decode("utf-16").encode()
    except UnicodeDecodeError:
        raise SecliError(f"{source_name(source)}: starts as UTF-16 text, but is not") from None


def is_stored(source: str | Path) -> bool:
    """Whether `source` can be read again: stdin and other pipes cannot."""
    return str(source) != "-" and not Path(source).is_fifo()


def source_name(source: str | Path) -> str:
    return "stdin" if str(source) == "-" else str(source)


def _parse(line: bytes, folder: Path, required: Sequence[str]) -> Record | None:
    try:
        text = line.decode("utf-8-sig")
        if not text.strip():
            return None
        record = json.loads(text.rstrip())
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, column {error.colno}"
        raise ValueError(f"not one JSON object on a line of its own ({cause})") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError("a record must be a JSON object")
    for field in PATH_FIELDS:
        if (path := record.get(field)) is None:
            continue
        if not isinstance(path, str) or not path or b"\0" in os.fsencode(path):
            raise ValueError(f"'{field}' must be a path")
        record[field] = os.fspath(folder / path)
    if required and not any(record.get(field) for field in required):
        raise ValueError(f"the record has no {' or '.join(map(repr, required))}")
    return record


def format_record(record: Record) -> str:
    return json.dumps(record, default=os.fspath)
