"""A Kaldi data folder: wav.scp, and any of segments, text and utt2spk."""

import re
from collections.abc import Iterator
from pathlib import Path

from secli.data.lists.entries import Entry, read_text
from secli.errors import SecliError

type _Table = dict[str, tuple[str, str]]
"""For each key, its line's place and the rest of that line."""


def kaldi_entries(folder: Path) -> Iterator[Entry]:
    sounds = _table(folder / "wav.scp")
    labels = {"text": _table(folder / "text"), "speaker": _table(folder / "utt2spk")}
    is_cut = (folder / "segments").exists()
    for name, (place, rest) in (_table(folder / "segments") if is_cut else sounds).items():
        entry = _segment(place, rest, sounds) if is_cut else Entry(place, {"audio": rest})
        entry.fields |= {"id": name} | {x: own[name][1] for x, own in labels.items() if name in own}
        if re.search(r"\.ark:\d+$", entry.fields.get("audio", "")):
            entry.fault = "lies in a Kaldi archive; save it as a file"
        yield entry


def _segment(place: str, line: str, sounds: _Table) -> Entry:
    try:
        recording, start, end = line.split()
        # An end of -1 is the recording's.
        times = {"start": float(start), "end": None if float(end) == -1 else float(end)}
    except ValueError:
        return Entry(place, fault="not an utterance, a recording, a start and an end")
    if recording not in sounds:
        return Entry(place, fault=f"wav.scp has no '{recording}'")
    sound_place, path = sounds[recording]
    return Entry(f"{place} and {sound_place}", {"audio": path} | times)


def _table(path: Path) -> _Table:
    table: _Table = {}
    for number, line in enumerate(read_text(path).split("\n") if path.exists() else (), start=1):
        if words := line.split(maxsplit=1):
            if words[0] in table:
                raise SecliError(f"{path}, line {number}: '{words[0]}' is listed twice")
            table[words[0]] = f"{path}, line {number}", "".join(words[1:]).strip()
    return table
