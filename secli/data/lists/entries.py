"""From what a list says of each recording to checked records."""

import gzip
import os
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from secli.audio.reading import open_recording
from secli.audio.segments import Segment
from secli.data.folders import Listing
from secli.errors import SecliError, describe
from secli.manifest import Record
from secli.paths import below_common_folder

SOUND_FIELDS = ("audio", "noisy", "clean", "enhanced")
FIELDS = ("id", *SOUND_FIELDS, "start", "end", "duration", "text", "speaker", "language")
# SpeechBrain's stand-in for the corpus's folder.
_PLACEHOLDER = re.compile(r"^(\$\w+|\{\w+\})/")


@dataclass
class Entry:
    place: str
    """Where the list has it."""
    fields: Record = field(default_factory=dict)
    """Of `FIELDS`, with paths as they are written."""
    fault: str | None = None
    counts_samples: bool = False
    """Whether `start` and `end` do, instead of seconds."""


type Entries = Iterable[Entry]


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            return str(file.read())
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SecliError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise SecliError(f"{path}: not a whole gzip file") from None


def listing_of(entries: Entries, roots: Sequence[Path]) -> Listing:
    """A relative path starts at the first of `roots` that holds it."""
    listing, made = Listing(), []
    header = cache(_header)
    for entry in entries:
        try:
            if entry.fault:
                raise SecliError(entry.fault)
            record = {x: entry.fields[x] for x in FIELDS if entry.fields.get(x) not in (None, "")}
            if not (sides := [side for side in SOUND_FIELDS if side in record]):
                raise SecliError("names no recording")
            record |= {side: _located(str(record[side]), roots) for side in sides}
            if "start" in record or "end" in record:
                _settle_times(record, entry.counts_samples, *header(record[sides[0]]))
            Segment.of(record)
            made.append((entry.place, record, record[sides[0]]))
        except (SecliError, OSError) as error:
            listing.faults.append(f"{entry.place}: {describe(error)}")
    names = _names([path for *_, path in made])
    places: dict[str, str] = {}
    for (place, record, _), name in zip(made, names):
        record = {"id": Segment(record.get("start"), None).name_after(name)} | record
        if record["id"] in places:
            listing.faults.append(f"{place}: '{record['id']}' is also at {places[record['id']]}")
        else:
            places[record["id"]] = place
            listing.records.append({name: record[name] for name in FIELDS if name in record})
    return listing


def _located(written: str, roots: Sequence[Path]) -> str:
    if written.endswith("|") or written.startswith(("|", "pipe:")):
        raise SecliError("holds a command, and none is ever run; save its output as a file")
    plain = os.path.expanduser(_PLACEHOLDER.sub("", written.replace("\\", "/")))
    # macOS and Linux spell accents differently.
    spellings = [written, *(unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))]
    for path in (root / spelling for root in roots for spelling in spellings):
        if os.path.isfile(path):
            return str(path)
    advice = "" if os.path.isabs(plain) else f" in {roots[0]}; --root names another folder"
    raise SecliError(f"{written}: no such file{advice}")


def _header(path: str) -> tuple[int, float | None]:
    with open_recording(Path(path)) as recording:
        return recording.rate, recording.seconds


def _settle_times(record: Record, counts_samples: bool, rate: int, seconds: float | None) -> None:
    """Leave a `start` and a `duration` in seconds."""
    scale = rate if counts_samples else 1
    start = record["start"] = record.get("start", 0) / scale
    if (end := record.pop("end", None)) is not None:
        if end / scale <= start:
            raise SecliError(f"ends at {end / scale:g} s, which is not after its start")
        record["duration"] = round(end / scale - start, 9)
    if (segment := Segment.of(record)) and seconds:
        segment.seconds_within(seconds)


def _names(paths: Sequence[str]) -> list[str]:
    """As `scan` names them."""
    _, names = below_common_folder(list(map(os.path.abspath, paths)))
    stems = {path: os.path.splitext(x.replace(os.sep, "/")) for path, x in zip(paths, names)}
    counts = Counter(stem for stem, _ in stems.values())
    return [stems[x][0] if counts[stems[x][0]] == 1 else "".join(stems[x]) for x in paths]
