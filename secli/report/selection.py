"""Choosing, ordering and grouping records."""

from collections.abc import Iterable, Sequence

from secli.errors import unknown_name
from secli.manifest import Record
from secli.metrics.summary import UNIT, Mean, mean_of
from secli.report.tables import cell_text, fields_of, is_numeric


def require_fields(records: Sequence[Record], fields: Iterable[str]) -> None:
    known = fields_of(records)
    for field in fields:
        if field not in known:
            raise unknown_name("field", field, known)


def group_key(record: Record, by: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{x:.12g}" if isinstance(x, float) else cell_text(x) for x in map(record.get, by))


def groups_of(records: Iterable[Record], by: Sequence[str]) -> dict[tuple[str, ...], list[Record]]:
    """Records by the text of their values in `by`, in order of first appearance."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(group_key(record, by), []).append(record)
    return groups


def group_means(
    records: Sequence[Record], by: Sequence[str], fields: Sequence[str], unit: str = UNIT
) -> list[Record]:
    """A row for each group: its `count`, the means of numbers, and what else its records share."""
    numeric = {field for field in fields if is_numeric(records, field)}
    rows = []
    for group in groups_of(records, by).values():
        row = {field: group[0].get(field) for field in by} | {"count": len(group)}
        for field in (field for field in fields if field not in by):
            # A null is a figure that could not be had; a record without the field is about others.
            values = [record[field] for record in group if field in record] or [None]
            if all(value == values[0] for value in values):
                row[field] = values[0]
            elif field in numeric:
                row[field] = mean_of(group, field, len(values), unit)
        rows.append(row)
    return rows


def in_order(records: Sequence[Record], key: str) -> list[Record]:
    """By a field, or downwards by '-field'. Records without it come last."""
    field = key.removeprefix("-")
    require_fields(records, [field])
    numeric = is_numeric(records, field)

    def position(record: Record) -> float | str:
        value = record[field]
        return value.value if isinstance(value, Mean) else value if numeric else cell_text(value)

    present = [record for record in records if record.get(field) is not None]
    absent = [record for record in records if record.get(field) is None]
    return sorted(present, key=position, reverse=key != field) + absent
