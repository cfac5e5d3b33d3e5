"""The table that best sums up some records."""

from collections.abc import Sequence
from pathlib import Path

from secli.errors import SecliError
from secli.manifest import Record, read_records, source_name
from secli.metrics.names import METRICS, NOISY_PREFIX
from secli.metrics.summary import summarise
from secli.report.selection import group_means, groups_of, in_order, require_fields
from secli.report.tables import fields_of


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
) -> list[Record]:
    """Scores give their means, unless `each` is asked for. Other records give a row each."""
    counted = bool(by) and not each and "count" in columns
    columns = [field for field in columns if not (counted and field == "count")]
    require_fields(records, [*columns, *by])
    metrics = scores_in(records)
    summed = bool(metrics) and not each and set(columns) <= set(metrics)
    if summed and len(groups_of(records, ["file"])) > 1 and "file" not in by:
        by = ["file", *by]
    if by and not each:
        rows = group_means(records, by, columns or metrics or fields_of(records))
        if columns and not (summed or counted):
            rows = [{field: row[field] for field in row if field != "count"} for row in rows]
        if summed and list(by) == ["file"]:
            rows = _noisy_row(records, columns or metrics) + rows
        return in_order(rows, sort) if sort else rows
    if summed and not sort:
        return [row for row in summarise(records) if row["metric"] in (columns or metrics)]
    if metrics and not columns:
        columns = [f for f in fields_of(records) if f in ("file", "id", "unscored", *metrics)]
    rows = in_order(records, sort) if sort else list(records)
    return [{field: row.get(field) for field in columns} for row in rows] if columns else rows


def _noisy_row(records: Sequence[Record], metrics: Sequence[str]) -> list[Record]:
    """The scores of the input, if every file's records were made from the same one."""
    files = list(groups_of(records, ["file"]).values())
    inputs = [{record.get("noisy") for record in file} for file in files]
    known = fields_of(files[0])
    before = [metric for metric in metrics if NOISY_PREFIX + metric in known]
    if not before or any(paths != inputs[0] for paths in inputs):
        return []
    renamed = [
        {"file": "noisy input"} | {metric: record.get(NOISY_PREFIX + metric) for metric in metrics}
        for record in files[0]
    ]
    return group_means(renamed, ["file"], metrics)
