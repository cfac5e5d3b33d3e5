"""Lhotse's manifests, and those with a flat object for each recording, such as NeMo's."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from secli.data.lists.columns import Row, row_entries
from secli.data.lists.entries import Entries, Entry, read_text
from secli.errors import SecliError
from secli.manifest import Record

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_VISIBLE = re.compile(r"\S")
_SLACK_SECONDS = 0.01


def json_entries(path: Path, columns: Mapping[str, str]) -> Entries:
    rows = _objects(path)
    first = rows[0][1] if rows else {}
    if str(first.get("type")).endswith("Cut"):
        return _each(rows, _of_cut)
    if "recording_id" in first and "audio_filepath" not in first:
        if not (recordings := _sibling(path, "supervisions", "recordings")):
            raise SecliError(f"{path}: needs its recordings beside it, in a file named alike")
        return _supervised(rows, _objects(recordings))
    if "sources" in first:
        if supervisions := _sibling(path, "recordings", "supervisions"):
            return _supervised(_objects(supervisions), rows)
        return _each(rows, lambda one: [{"id": one["id"], "audio": _file(one, None)}])
    return row_entries(path, list(dict.fromkeys(x for _, row in rows for x in row)), rows, columns)


def lhotse_folder_entries(folder: Path) -> Entries:
    for kind in ("cuts", "recordings"):
        paths = sorted(folder.glob(f"*{kind}*.json*"))
        if len(paths) > 1:
            raise SecliError(f"{folder}: holds {paths[0].name} and {paths[1].name}; name one")
        if paths:
            return json_entries(paths[0], {})
    raise SecliError(f"{folder}: holds no wav.scp and no Lhotse manifest; name the list's file")


def _objects(path: Path) -> list[Row]:
    """One after another, in a list, or as SpeechBrain has them, in an object under their ids."""
    text, decoder = read_text(path), json.JSONDecoder()

    rows: list[tuple[str, Any]] = []
    end, line, counted = 0, 1, 0
    while found := _VISIBLE.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise SecliError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
        except RecursionError:
            raise SecliError(f"{path}, line {line}: nested too deeply") from None
        if isinstance(value, list):
            rows += [(f"{path}, item {n}", item) for n, item in enumerate(value, start=1)]
        elif isinstance(value, dict) and all(isinstance(x, dict) for x in value.values()):
            rows += [(f"{path}, '{name}'", {"id": name} | item) for name, item in value.items()]
        else:
            rows.append((f"{path}, line {line}", value))
    for place in (place for place, value in rows if not isinstance(value, dict)):
        raise SecliError(f"{place}: not a JSON object")
    return rows


def _sibling(path: Path, own: str, other: str) -> Path | None:
    sibling = path.with_name(path.name.replace(own, other))
    return sibling if sibling != path and sibling.exists() else None


def _each(rows: Sequence[Row], read: Callable[[Record], list[Record]]) -> Iterator[Entry]:
    for place, row in rows:
        try:
            yield from [Entry(place, fields) for fields in read(row)]
        except SecliError as error:
            yield Entry(place, fault=str(error))
        except LookupError, TypeError, ValueError, AttributeError:
            yield Entry(place, fault="not as Lhotse writes it")


def _supervised(supervisions: Sequence[Row], recordings: Sequence[Row]) -> Entries:
    named = {str(recording.get("id")): recording for _, recording in recordings}

    def read(supervision: Record) -> list[Record]:
        if (name := supervision["recording_id"]) not in named:
            raise SecliError(f"the recordings have no '{name}'")
        return [_part(supervision, named[name]) | _labels(supervision)]

    return _each(supervisions, read)


def _of_cut(cut: Record) -> list[Record]:
    """The cut, or each of its supervisions if it has several."""
    if cut["type"] not in ("MonoCut", "MultiCut", "Cut") or not cut.get("recording"):
        raise SecliError(f"a {cut['type']} that is no part of one file; Lhotse can save it as one")
    # The text of one that runs past the cut has words that the cut lacks.
    inside = [
        one
        for one in cut.get("supervisions", ())
        if -_SLACK_SECONDS <= one["start"] <= cut["duration"] - one["duration"] + _SLACK_SECONDS
    ]
    if len(cut.get("supervisions", ())) > 1 and inside:
        return [_part(one, cut["recording"], cut["start"]) | _labels(one) for one in inside]
    labels = _labels(inside[0]) if inside else {}
    return [_part(cut, cut["recording"]) | labels]


def _part(span: Record, recording: Record, offset: float = 0) -> Record:
    start = max(round(offset + span["start"], 9), 0)
    path = _file(recording, span.get("channel"))
    return {"id": str(span["id"]), "audio": path, "start": start, "duration": span["duration"]}


def _labels(supervision: Record) -> Record:
    return {name: supervision.get(name) for name in ("text", "speaker", "language")}


def _file(recording: Record, channel: int | list[int] | None) -> str:
    for name in {transform["name"] for transform in recording.get("transforms") or ()}:
        if name != "Resample":
            raise SecliError(f"its sound is changed by {name}; Lhotse can save it as a file")
    every = [number for source in recording["sources"] for number in source["channels"]]
    wanted = {channel} if isinstance(channel, int) else set(channel or every)
    for source in (x for x in recording["sources"] if set(x["channels"]) == wanted):
        if source["type"] != "file":
            raise SecliError(f"its source is a {source['type']}, and only files are read")
        return str(source["source"])
    raise SecliError(
        f"channels {sorted(wanted)} are not one whole file; Lhotse can save them as one"
    )
