"""Records as plots: a panel for each measure, against a field or as its distribution."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from secli.atomic import replacing
from secli.console import printable
from secli.errors import SecliError
from secli.manifest import Record
from secli.metrics.names import METRICS, NOISY_PREFIX
from secli.metrics.summary import is_number, mean_of
from secli.privacy import Access, Sources
from secli.report.selection import groups_of, require_fields
from secli.report.tables import cell_text, fields_of, is_numeric

# What the records of each command are plotted against, and, if not all, what is plotted.
_USUAL_PLOTS: dict[str, tuple[str, ...]] = {
    "chunk_frames": ("rtf",),
    "candidate": (),
    "step": (),
    "name": ("parameters", "macs_per_second", "algorithmic_ms"),
}
_SERIES_FIELDS = ("model", "scheme", "backend", "strategy", "method", "variant", "file")
_MOST_PANELS, _PANELS_ACROSS, _MOST_LABELS, _MOST_BARS = 16, 4, 20, 100
_LOGARITHMIC_RATIO = 30
# Names are text, whatever dollar signs they hold.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "svg.hashsalt": "secli",
}

type Series = dict[str, list[Record]]


@rc_context(_STYLE)
def draw(
    records: Sequence[Record], x: str | None = None, ys: Sequence[str] = (), by: Sequence[str] = ()
) -> Figure:
    """`by` names the fields that tell one line from another. What is not given is chosen."""
    require_fields(records, [*([x] if x else []), *ys, *by])
    fields = fields_of(records)
    x = x or next((field for field in _USUAL_PLOTS if field in fields), None)
    ys = ys or _usual_measures(records, x)
    for y in (y for y in ys if not is_numeric(records, y)):
        raise SecliError(f"'{y}' cannot be plotted: it is not a number in every record")
    by = by or _telling_fields(records, x)
    series = {
        _label(", ".join(filter(None, key))): group for key, group in groups_of(records, by).items()
    }
    bars = len(groups_of(records, [x])) * len(series) if x and not is_numeric(records, x) else 0
    if bars > _MOST_BARS:
        raise SecliError(f"'{x}' gives {bars} bars, and the limit is {_MOST_BARS}")
    rows = -(-len(ys) // _PANELS_ACROSS)
    across = -(-len(ys) // rows)
    width, height = (7, 4.4) if len(ys) == 1 else (3.8, 2.9)
    size = width * across + 1.5 * bool(bars), max(height, 1 + 0.2 * bars) * rows
    figure = Figure(size, layout="constrained")
    for number, y in enumerate(ys):
        axes = figure.add_subplot(rows, across, number + 1)
        if x is None:
            _histograms(axes, series, y)
        elif bars:
            _bars(axes, series, x, y)
            axes.tick_params(labelleft=number % across == 0)
        else:
            _lines(axes, series, x, y)
    _add_legend(figure)
    return figure


def save_figure(figure: Figure, path: Path, made_from: Sources | Access = ()) -> None:
    with replacing(path, made_from) as partial, partial.open("wb") as file:
        write_figure(figure, file, path.suffix[1:].lower())


@rc_context(_STYLE)
def write_figure(figure: Figure, file: BinaryIO, format: str) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=format, dpi=120)


def has_numbers(records: Sequence[Record]) -> bool:
    return len(records) > 1 and any(is_numeric(records, field) for field in fields_of(records))


def _telling_fields(records: Sequence[Record], x: str | None) -> list[str]:
    """The fields that each tell more series apart than those before them."""
    fields: list[str] = []
    for field in (field for field in _SERIES_FIELDS if field != x):
        if len(groups_of(records, [*fields, field])) > len(groups_of(records, fields)):
            fields.append(field)
    return fields


def _usual_measures(records: Sequence[Record], x: str | None) -> list[str]:
    numeric = [f for f in fields_of(records) if f != x and is_numeric(records, f)]
    usual = [f for f in (*_USUAL_PLOTS.get(x or "", ()), *METRICS) if f in numeric]
    usual = usual or [f for f in ("removed_db", "speech_share") if f in numeric]
    measures = usual or [f for f in numeric if (x, f) != ("step", "seconds")]
    if not measures:
        raise SecliError("these records have no numbers to plot")
    return measures[:_MOST_PANELS]


def _label(text: str) -> str:
    return printable(text if len(text) <= 40 else f"…{text[-39:]}")


def _numbers(records: Sequence[Record], *fields: str) -> Any:
    """(fields, records that have them all)."""
    rows = ([record.get(field) for field in fields] for record in records)
    complete = [row for row in rows if all(map(is_number, row))]
    return np.array(complete, float).reshape(-1, len(fields)).T


def _spans_decades(values: Any) -> bool:
    return bool(len(values)) and bool(0 < values.min() * _LOGARITHMIC_RATIO <= values.max())


def _lines(axes: Axes, series: Series, x: str, y: str) -> None:
    for number, (name, records) in enumerate(series.items()):
        xs, ys = _numbers(records, x, y)
        order = np.argsort(xs, kind="stable")
        # Files, and repeats at one position, are points: a line through them would mean nothing.
        joined = len(set(xs)) == len(xs) and "id" not in records[0]
        marker = "os^D"[number // 10 % 4] if len(xs) <= 40 or not joined else ""
        style = "-" if joined else ""
        axes.plot(xs[order], ys[order], linestyle=style, marker=marker, markersize=4, label=name)
    xs, ys = _numbers([record for records in series.values() for record in records], x, y)
    if x in ("step", "candidate"):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    elif _spans_decades(xs):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(lambda value, _: cell_text(float(value)))
        axes.xaxis.set_minor_locator(NullLocator())
        if len(set(xs)) <= 10:
            axes.set_xticks(sorted(set(xs)))
    if _spans_decades(ys) and y not in METRICS and x != "step":
        axes.set_yscale("log")
        if ys.max() < 1_000 * ys.min():
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(lambda value, _: cell_text(float(value)))
    axes.set(xlabel=_label(x), ylabel=_label(y))


def _bars(axes: Axes, series: Series, x: str, y: str) -> None:
    """A bar or a dot for the mean of each name in `x`."""
    everything = [record for records in series.values() for record in records]
    places = {name: place for place, name in enumerate(groups_of(everything, [x]))}
    thickness = 0.8 / len(series)
    drawn: list[float] = []
    for number, (name, records) in enumerate(series.items()):
        found = {key: mean_of(group, y) for key, group in groups_of(records, [x]).items()}
        means = {places[key]: mean.value for key, mean in found.items() if mean}
        centres = np.array(list(means)) - 0.4 + thickness * (number + 0.5)
        if y in METRICS:  # bars from zero would hide the small differences that matter
            axes.plot(list(means.values()), centres, "o", label=name)
        else:
            axes.barh(centres, list(means.values()), thickness, label=name)
        drawn += means.values()
    if _spans_decades(np.array(drawn)) and y not in METRICS:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_yticks(range(len(places)), [_label(name) for (name,) in places])
    axes.set(xlabel=_label(y), ylim=(len(places) - 0.4, -0.6))


def _histograms(axes: Axes, series: Series, y: str) -> None:
    samples = {name or "enhanced": _numbers(records, y)[0] for name, records in series.items()}
    noisy = _numbers(next(iter(series.values())), NOISY_PREFIX + y)[0]
    pooled = np.concatenate([noisy, *samples.values()])
    edges = np.histogram_bin_edges(pooled, min(30, 4 + int(len(pooled) ** 0.5))).tolist()
    if len(noisy):
        axes.hist(noisy, edges, color="0.75", label="noisy")
    for name, values in samples.items():
        shown = name if len(noisy) or len(series) > 1 else None
        axes.hist(values, edges, histtype="step", linewidth=1.8, label=shown)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel=_label(y), ylabel="records")


def _add_legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles))
    if 1 < len(entries) <= _MOST_LABELS:
        across = max(int(figure.get_figwidth() / (0.6 + 0.09 * max(map(len, entries)))), 1)
        figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(entries) // across))
        figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=across, frameon=False
        )
