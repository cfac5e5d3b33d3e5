"""Manifests that arrive on a pipe. A run keeps a copy, so that its configuration can name one."""

import hashlib
import os
from pathlib import Path
from typing import Any

from secli.atomic import replacing
from secli.errors import SecliError
from secli.manifest import PATH_FIELDS, format_record, is_stored, read_records, source_name
from secli.training.resolve import SOURCE_KEYS


def data_options(given: dict[str, Any], run: Path) -> dict[str, Any]:
    """Take the sources out of a command's options, as a [data] table."""
    data: dict[str, Any] = {}
    for name in SOURCE_KEYS:
        if paths := given.pop(name, None):
            data[name] = [kept_source(path, run) for path in paths]
    if valid := given.pop("valid"):
        data["valid"] = kept_source(valid, run)
    return data


def kept_source(source: Path, run: Path) -> Path:
    if is_stored(source):
        return source.absolute()
    if "LOCAL_RANK" in os.environ:
        raise SecliError("the processes of torchrun cannot share a pipe; save the manifest first")
    records = list(read_records(source))
    text = "".join(format_record(record) + "\n" for record in records).encode()
    if not text:
        raise SecliError(f"{source_name(source)}: no records")
    copy = run.absolute() / f"piped-{hashlib.sha256(text).hexdigest()[:12]}.jsonl"
    named = (record[field] for record in records for field in PATH_FIELDS if record.get(field))
    with replacing(copy, made_from=filter(os.path.exists, named)) as partial:
        partial.write_bytes(text)
    return copy
