"""CSV and TSV sheets, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from secli.data.lists.columns import Row, names_a_sound, no_sound_column, row_entries
from secli.data.lists.entries import Entry, read_text
from secli.errors import SecliError

_DELIMITERS = "\t,;|"
_MOST_TITLE_LINES = 30
# Common Voice quotes nothing, so a quotation mark opens a cell only where it also closes it.
_TAB_CELL = re.compile(r'(?:"((?:[^"\t]|"")*)"|([^\t\n]*))(\t|\n|\Z)')


def sheet_entries(path: Path, chosen: Mapping[str, str]) -> Iterator[Entry]:
    lines = read_text(path).split("\n")
    first, delimiter = _header(path, lines, chosen)
    text = "\n".join(lines[first:])
    found = _tab_rows(text) if delimiter == "\t" else _quoted_rows(path, text, delimiter, first)
    headings = [heading.strip() for heading in next(found)[1]]
    rows: list[Row] = []
    for number, cells in found:
        place = f"{path}, line {first + number}"
        if any(map(str.strip, cells[len(headings) :])):
            cause = f"has {len(cells)} cells under {len(headings)} headings"
            yield Entry(place, fault=f"{cause}; a cell that holds {delimiter!r} needs quotes")
        elif any(map(str.strip, cells)) and list(map(str.strip, cells)) != headings:
            rows.append((place, dict(zip(headings, cells))))
    yield from row_entries(path, headings, rows, chosen)


def _header(path: Path, lines: list[str], chosen: Mapping[str, str]) -> tuple[int, str]:
    """The index of the headings' line, below any title, and its delimiter."""
    readings = [
        (number, delimiter, next(csv.reader([line[:10_000]], delimiter=delimiter), []))
        for number, line in enumerate(lines[:_MOST_TITLE_LINES])
        for delimiter in _DELIMITERS
    ]
    # The most headings, since a title can be the word 'Audio'.
    readings.sort(key=lambda reading: -sum(map(bool, reading[2])))
    for number, delimiter, headings in readings:
        if names_a_sound(headings, chosen):
            return number, delimiter
    if not readings[0][2]:
        raise SecliError(f"{path}: lists no recordings")
    raise no_sound_column(path, readings[0][2])


def _quoted_rows(
    path: Path, text: str, delimiter: str, lines_above: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        cause = "a cell opens with a quotation mark and does not close with one"
        raise SecliError(f"{path}, line {lines_above + number}: {cause}") from None


def _tab_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    number, breaks, cells = 1, 0, []
    is_common_voice = text.startswith("client_id\t")
    for cell in _TAB_CELL.finditer(text):
        quoted, bare, ending = cell.groups()
        if quoted is not None:
            # There, only a spreadsheet that saved the file again doubles the marks.
            bare = (
                f'"{quoted}"'
                if is_common_voice and '""' not in quoted
                else quoted.replace('""', '"')
            )
        cells.append(bare)
        breaks += cell[0].count("\n")
        if ending != "\t":
            yield number, cells
            number, cells = 1 + breaks, []
