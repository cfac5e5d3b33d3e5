"""One page, with everything inside it, for judging results by ear and eye."""

import io
import os
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from secli.atomic import replacing
from secli.audio.segments import Segment
from secli.console import printable
from secli.errors import SecliError, describe
from secli.manifest import Record
from secli.metrics.names import LOWER_IS_BETTER, NOISY_PREFIX
from secli.metrics.summary import is_number
from secli.report.clips import LOUDEST_DB, QUIETEST_DB, make_clip, read_opening
from secli.report.overview import Overview, overview, scores_in
from secli.report.plots import write_figure
from secli.report.selection import in_order
from secli.report.tables import cell_text, fields_of, is_numeric

_VERSIONS = ("noisy", "audio", "enhanced", "removed", "clean")
_OUTPUTS = ("enhanced", "removed")
"""These hold only their record's segment."""
_FINDINGS = ("removed_db", "speech_share", "seconds")
_RANKED_BY = ("pesq", "dnsmos_ovrl")


def write_page(
    path: Path,
    summary: Overview,
    figure: Figure | None,
    *,
    sort: str | None,
    shown: int,
    seconds: float,
) -> list[str]:
    """Returns a line for each recording that could not be read. The page names them too."""
    records, metrics = summary.records, scores_in(summary.records)
    if sort:
        records, order = in_order(records, sort), f"By {sort}"
    elif metrics:
        metric = next(name for name in (*_RANKED_BY, *metrics) if name in metrics)
        records = sorted(records, key=lambda record: _rank(record.get(metric), metric))
        order = f"Worst first, by {metric}"
    elif is_numeric(records, "removed_db"):
        records, order = in_order(records, "-removed_db"), "Most changed first"
    else:
        order = "Recordings"
    audible = list(filter(_files, records))
    cards = [_card(record, metrics, seconds) for record in audible[:shown]]
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    everything = overview(records, each=True).rows if metrics else None
    if cards and not metrics and summary.rows == summary.records:
        # A row for each file would push the players far down the page.
        everything = [_those(record, ("file", "id", *_FINDINGS)) for record in records]
        summary = summary._replace(rows=[{"recordings": len(records)}])
    page = environment.from_string(template).generate(
        summary=_table(summary.rows),
        notes=summary.notes,
        plot=_png(figure) if figure else None,
        order=order,
        cards=cards,
        count=len(audible),
        scale=(QUIETEST_DB, LOUDEST_DB),
        has_means=bool(metrics),
        everything=_table(everything) if everything else None,
    )
    heard = [source for card in cards for source in card["sources"]]
    with replacing(path, made_from=heard) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(page)
    return [fault for card in cards for fault in card["faults"]]


def _those(record: Record, fields: Sequence[str]) -> Record:
    return {name: record[name] for name in fields if name in record}


def _rank(score: Any, metric: str) -> float:
    if not is_number(score):
        return float("-inf")
    return -score if metric in LOWER_IS_BETTER else score


def _files(record: Record) -> dict[str, str]:
    """Paths are absolute by now. Any other `removed` is a field of the user's own."""
    given = _those(record, _VERSIONS).items()
    return {name: path for name, path in given if isinstance(path, str) and os.path.isabs(path)}


def _card(record: Record, metrics: Sequence[str], seconds: float) -> Record:
    paths, openings, faults = _files(record), {}, []
    for version, path in paths.items():
        try:
            segment = None if version in _OUTPUTS else Segment.of(record)
            openings[version] = read_opening(Path(path), segment, seconds)
        except (SecliError, OSError) as error:
            faults.append(describe(error))
    sources = [paths[version] for version in openings]
    given = openings.get("noisy") or openings.get("audio")
    if not metrics and given and "enhanced" in openings and "removed" not in paths:
        openings["removed"] = given.less(openings["enhanced"])
    rows = [{"": "scores"} | {metric: record.get(metric) for metric in metrics}]
    if not metrics:
        rows = [_those(record, _FINDINGS)]
    if any(NOISY_PREFIX + metric in record for metric in metrics):
        before = {metric: record.get(NOISY_PREFIX + metric) for metric in metrics}
        rows = [{"": "noisy"} | before, rows[0] | {"": "enhanced"}]
    reasons = record["unscored"].values() if isinstance(record.get("unscored"), dict) else ()
    name = record.get("id") or next(iter(paths.values()))
    return {
        "name": f"{record['file']}: {name}" if "file" in record else name,
        "scores": _table(rows) if rows[0] else None,
        "reasons": list(dict.fromkeys(map(str, reasons))),
        "faults": faults,
        "clips": {name: make_clip(openings[name]) for name in _VERSIONS if name in openings},
        "sources": sources,
    }


def _table(rows: Sequence[Record]) -> Record:
    fields = fields_of(rows)
    return {
        "fields": fields,
        "numeric": [is_numeric(rows, field) for field in fields],
        "rows": [[cell_text(row.get(field)) for field in fields] for row in rows],
    }


def _png(figure: Figure) -> str:
    write_figure(figure, data := io.BytesIO(), "png")
    return b64encode(data.getvalue()).decode()
