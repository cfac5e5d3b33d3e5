"""Rows with named columns: which column is which field, and how its times are spelled."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from secli.data.lists.entries import SOUND_FIELDS, Entry
from secli.errors import SecliError, unknown_name
from secli.manifest import Record

type Row = tuple[str, Record]
"""Its place in the list, and its cells by their headings."""

# Without case, spaces or punctuation. Those after the bar count only if none before it is there.
_HEADINGS = {
    "id": "id uttid utteranceid segmentid | key",
    "audio": "audio audiofilepath audiopath audiofile wav wavpath wavfile wavfilename path filepath"
    " file filename | recording clip",
    "noisy": "noisy noisywav noisypath noisyfile noisyfilepath",
    "clean": "clean cleanwav cleanpath cleanfile cleanfilepath",
    "enhanced": "enhanced",
    "start": "start starttime offset begin",
    "end": "end endtime stop",
    "duration": "duration | length",
    "text": "text sentence transcript transcription wrd words | utterance",
    "speaker": "speaker speakerid spkid spk clientid | talker",
    "language": "language lang locale",
}
_TIMES = ("start", "end", "duration")
_UNITS = {"": 1, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "min": 60, "minutes": 60}
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?|[.,]\d+)\s*s?")
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _unit(heading: str, names: Sequence[str]) -> float | None:
    """The seconds in one, if the heading is one of these names with a unit or none."""
    plain = _plain(heading)
    rests = (plain.removeprefix(name) for name in names if plain.startswith(name))
    return next((_UNITS[rest] for rest in rests if rest in _UNITS), None)


def _candidates(field: str, headings: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    if field in chosen:
        return [x for x in headings if _plain(x) == _plain(chosen[field])]
    taken = set(map(_plain, chosen.values()))
    free = [x for x in headings if _plain(x) not in taken]
    for names in map(str.split, _HEADINGS[field].split("|")):
        if found := [
            x for x in free if _plain(x) in names or (field in _TIMES and _unit(x, names))
        ]:
            return found
    return []


def names_a_sound(headings: Sequence[str], chosen: Mapping[str, str]) -> bool:
    return any(_candidates(field, headings, chosen) for field in SOUND_FIELDS)


def no_sound_column(path: Path, headings: Sequence[str]) -> SecliError:
    shown = ", ".join(f"'{heading[:40]}'" for heading in headings[:12])
    advice = "head it 'audio', or give --column audio=HEADING"
    return SecliError(f"{path}: none of the columns {shown} names the recordings; {advice}")


def row_entries(
    path: Path, headings: Sequence[str], rows: Sequence[Row], chosen: Mapping[str, str]
) -> Iterator[Entry]:
    if rows and not names_a_sound(headings, chosen):
        raise no_sound_column(path, headings)
    columns = _columns(path, headings, chosen)
    times = [field for field in _TIMES if field in columns]
    _require_one_decimal_mark([(at, row.get(columns[x])) for at, row in rows for x in times])
    entries = [_entry(place, row, columns) for place, row in rows]
    counts_samples = _is_speechbrains(columns, entries)
    for entry in entries:
        entry.counts_samples = counts_samples
        start, end, duration = map(entry.fields.get, _TIMES)
        if end and duration and not counts_samples and abs(end - (start or 0) - duration) > 0.02:
            advice = "--column duration= leaves a column out"
            entry.fault = f"its start and its end are not its duration apart; {advice}"
        yield entry


def _columns(path: Path, headings: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    for field in (field for field in chosen if field not in _HEADINGS):
        raise unknown_name("field", field, _HEADINGS)
    columns = {}
    for field in (field for field in _HEADINGS if chosen.get(field) != ""):
        found = _candidates(field, headings, chosen)
        if len(found) > 1:
            both = f"both '{found[0]}' and '{found[1]}' could be the {field}"
            same = _plain(found[0]) == _plain(found[1])
            advice = "rename one" if same else f"--column {field}=HEADING chooses"
            raise SecliError(f"{path}: {both}; {advice}")
        if found:
            columns[field] = found[0]
        elif field in chosen:
            raise unknown_name("column", chosen[field], headings)
    return columns


def _entry(place: str, row: Record, columns: Mapping[str, str]) -> Entry:
    entry = Entry(place)
    for field, heading in columns.items():
        if (cell := row.get(heading)) is None or not (text := str(cell).strip()):
            continue
        if isinstance(cell, list | dict):
            entry.fault = f"its '{heading}' is not one value"
        elif field not in _TIMES:
            # One speaker must not become two by the way that an accent is stored.
            entry.fields[field] = unicodedata.normalize("NFC", text) if field == "speaker" else text
        elif clock := _CLOCK.fullmatch(text):
            hours, minutes, seconds = (float(x.replace(",", ".")) for x in clock.groups("0"))
            unit = 1 if ":" in text else _unit(heading, _HEADINGS[field].split()) or 1
            entry.fields[field] = round((3600 * hours + 60 * minutes + seconds) * unit, 9)
        else:
            entry.fault = f"its {heading}, '{text}', is not seconds, M:SS or H:MM:SS"
    return entry


def _require_one_decimal_mark(cells: Sequence[tuple[str, Any]]) -> None:
    """1,250 is a fraction only where another time shows that commas mark fractions."""
    texts = [(place, cell.strip()) for place, cell in cells if isinstance(cell, str)]
    sure = [x for _, x in texts if _CLOCK.fullmatch(x) and not _MAY_BE_THOUSANDS.fullmatch(x)]
    has_commas, has_points = (any(mark in text for text in sure) for mark in ",.")
    for place, text in texts:
        is_sure = has_commas and not has_points if "," in text else has_points or not has_commas
        if _MAY_BE_THOUSANDS.fullmatch(text) and not is_sure:
            advice = "write times with a decimal point, and without thousands separators"
            raise SecliError(f"{place}: '{text}' could be a fraction or thousands; {advice}")


def _is_speechbrains(columns: Mapping[str, str], entries: Sequence[Entry]) -> bool:
    """Its `start` and `stop` count samples, and its `duration` may be the whole file's."""
    if [_plain(columns.get(field, "")) for field in _TIMES] != ["start", "stop", "duration"]:
        return False
    times = [[x.fields[name] for name in _TIMES] for x in entries if x.fields.keys() >= {*_TIMES}]
    return bool(times) and all(
        start % 1 == end % 1 == 0 and end - start > duration + 1 for start, end, duration in times
    )
