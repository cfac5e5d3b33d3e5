"""The table that best sums up some records."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from secli.errors import SecliError
from secli.manifest import NOISY_FIELDS, Record, read_records, recording_in, source_name
from secli.metrics.names import METRICS, NOISY_PREFIX
from secli.metrics.summary import UNIT, summarise, unit_note
from secli.report.comparison import Comparison, UnpairedError
from secli.report.selection import group_means, groups_of, in_order, require_fields
from secli.report.tables import fields_of


class Overview(NamedTuple):
    rows: list[Record]
    records: Sequence[Record]
    """Those that the rows cover."""
    notes: Sequence[str] = ()


def read_all(sources: Sequence[str]) -> list[Record]:
    """With several sources, `file` tells their records apart."""
    stems = [Path(source_name(source)).stem for source in sources]
    labels = stems if len(set(stems)) == len(stems) else sources
    records: list[Record] = []
    for source, label in zip(sources, labels):
        own = list(read_records(source))
        if not own:
            raise SecliError(f"{source_name(source)}: no records")
        records += [{"file": label} | record for record in own] if len(sources) > 1 else own
    return records


def scores_in(records: Sequence[Record]) -> list[str]:
    """The metrics, if these are the records of scored recordings."""
    fields = fields_of(records)
    of_recordings = {"id", "noisy", "enhanced", "audio"}.intersection(fields)
    return [metric for metric in METRICS if metric in fields] if of_recordings else []


def overview(
    records: Sequence[Record],
    columns: Sequence[str] = (),
    by: Sequence[str] = (),
    sort: str | None = None,
    each: bool = False,
    compare: str | None = None,
    unit: str = UNIT,
) -> Overview:
    """Scores give their means, unless `each` is asked for. Other records give a row each.

    `compare` is 'field' or 'field=baseline'. For several files of scores, it is 'file'.
    """
    metrics = scores_in(records)
    if compare and not metrics:
        raise SecliError("--compare needs the records of `secli score`")
    of_means = bool(metrics) and not each and set(columns) <= {*metrics, "count"}
    if not compare and of_means and len(groups_of(records, ["file"])) > 1:
        compare = "file"
    if compare or (by and not each):
        table = _groups(records, columns, by, compare, unit)
    elif of_means and not sort and "count" not in columns:
        rows = [row for row in summarise(records, unit) if row["metric"] in (columns or metrics)]
        return Overview(rows, records, unit_note(records, unit))
    else:
        return Overview(_each(records, columns, sort), records)
    return table._replace(rows=in_order(table.rows, sort)) if sort else table


def _each(records: Sequence[Record], columns: Sequence[str], sort: str | None) -> list[Record]:
    require_fields(records, columns)
    if not columns and (metrics := scores_in(records)):
        columns = [f for f in fields_of(records) if f in ("file", "id", "unscored", *metrics)]
    rows = in_order(records, sort) if sort else list(records)
    return [{field: row.get(field) for field in columns} for row in rows] if columns else rows


def _groups(
    records: Sequence[Record],
    columns: Sequence[str],
    by: Sequence[str],
    compare: str | None,
    unit: str,
) -> Overview:
    metrics, shown = scores_in(records), [field for field in columns if field != "count"]
    field, _, first = (compare or "").partition("=")
    by = [field, *by] if field and field not in by else by
    require_fields(records, [*shown, *by])
    comparison, notes = None, []
    if field:
        try:
            comparison = Comparison.of(records, field, first or None, by)
            records, notes = list(filter(comparison.covers, records)), list(comparison.notes())
        except UnpairedError as error:
            notes = [f"no differences are given: {error}"]
    rows = group_means(records, by, shown or metrics or fields_of(records), unit)
    of_scores = bool(metrics) and set(shown) <= set(metrics)
    if shown and not (of_scores or "count" in columns):
        rows = [{name: row[name] for name in row if name != "count"} for row in rows]
    if comparison:
        groups = groups_of(records, by).values()
        rows = [comparison.added_to(row, group, unit) for row, group in zip(rows, groups)]
    if of_scores and list(by) == ["file"]:
        rows = _noisy_row(records, shown or metrics, unit) + rows
    return Overview(rows, records, notes + (unit_note(records, unit) if unit not in by else []))


def _noisy_row(records: Sequence[Record], metrics: Sequence[str], unit: str) -> list[Record]:
    """The scores of the input, if every file's records were made from the same one."""
    files = list(groups_of(records, ["file"]).values())
    inputs = [{recording_in(record, NOISY_FIELDS) for record in file} for file in files]
    known = fields_of(files[0])
    before = [metric for metric in metrics if NOISY_PREFIX + metric in known]
    if not before or any(paths != inputs[0] for paths in inputs):
        return []
    renamed = [
        record | {"file": "noisy input"} | {x: record.get(NOISY_PREFIX + x) for x in metrics}
        for record in files[0]
    ]
    return group_means(renamed, ["file"], metrics, unit)
