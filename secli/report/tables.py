"""Records as Markdown tables."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from secli.console import printable
from secli.manifest import Record
from secli.metrics.summary import Mean, is_number

# An underscore between letters or digits is plain text in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def fields_of(records: Iterable[Record]) -> list[str]:
    """Every field. One that only some records have follows its neighbour there."""
    fields: list[str] = []
    for layout in dict.fromkeys(tuple(record) for record in records):
        place = len(fields)
        for field in layout:
            if field not in fields:
                fields.insert(place, field)
            place = fields.index(field) + 1
    return fields


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)
    if isinstance(value, float):
        return (
            cell_text(round(value)) if is_number(value) and abs(value) >= 1000 else f"{value:.4g}"
        )
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def is_numeric(records: Iterable[Record], field: str) -> bool:
    values = [record[field] for record in records if record.get(field) is not None]
    return bool(values) and all(is_number(value) or isinstance(value, Mean) for value in values)


def markdown_table(records: Sequence[Record], fields: Sequence[str] | None = None) -> list[str]:
    """The lines of a table that also reads well as plain text."""
    columns = []
    for field in fields or fields_of(records):
        texts = [field, *(cell_text(record.get(field)) for record in records)]
        heading, *cells = (_MARKUP.sub(r"\\\g<0>", printable(text)) for text in texts)
        # One long cell must not pad every row.
        width = min(max(3, len(heading), *map(len, cells)), 60)
        right = is_numeric(records, field)
        rule = "-" * (width - 1) + (":" if right else "-")
        columns.append([(x.rjust if right else x.ljust)(width) for x in (heading, rule, *cells)])
    return [f"| {' | '.join(row)} |" for row in zip(*columns)]
