from collections.abc import Callable
from pathlib import Path

import click

from secli.cli.listing import comma_list
from secli.cli.shared import PATH, example, overwrite_option, refuse_existing
from secli.errors import SecliError

type Command = Callable[..., None]

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _fields_option(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, callback=comma_list, metavar="FIELD,…", help=help)


@click.command(
    epilog=example(
        "secli score enhanced.jsonl | secli report - --html report.html",
        "secli measure-latency --chunk-frames 1,4,16 | secli report - --plot rtf.png",
    )
)
@click.argument("sources", nargs=-1, required=True, metavar="RECORDS…")
@_fields_option("--columns", "The table's columns.")
@_fields_option("--by", "A row of means, and a line in the plot, for each value of these.")
@click.option(
    "--compare",
    metavar="FIELD[=VALUE]",
    help="Give paired differences from this value, or the first.  [default: of the files]",
)
@click.option(
    "--unit",
    metavar="FIELD",
    help="What the intervals take as independent; 'id' is each recording.  [default: speaker]",
)
@click.option("--sort", metavar="[-]FIELD", help="Order the rows; with '-', downwards.")
@click.option("--each", is_flag=True, help="A row for each record, even of scores.")
@click.option("--plot", type=PATH, help="Also draw a plot: .png, .svg or .pdf.")
@click.option("--x", metavar="FIELD", help="What to plot against.  [default: by the records]")
@_fields_option("--y", "What to plot, a panel for each.  [default: by the records]")
@click.option("--html", type=PATH, help="Also write a page with spectrograms and players.")
@click.option("--worst", type=click.IntRange(0, 500), default=20, help="Recordings on the page.")
@click.option("--seconds", type=click.IntRange(1, 600), default=15, help="Of each, on the page.")
@overwrite_option
def report(
    sources: list[str],
    columns: list[str],
    by: list[str],
    compare: str | None,
    unit: str | None,
    sort: str | None,
    each: bool,
    plot: Path | None,
    x: str | None,
    y: list[str],
    html: Path | None,
    worst: int,
    seconds: int,
    overwrite: bool,
) -> None:
    """Print any command's records as a Markdown table.

    Scores give their means with 95% confidence intervals; several files of them, a row each,
    with the paired differences from the first file on the ids that they share.
    """
    from secli.console import say
    from secli.metrics.summary import UNIT
    from secli.report.overview import overview, read_all
    from secli.report.selection import require_fields
    from secli.report.tables import markdown_table

    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise click.BadParameter(f"must end in {', '.join(_PLOT_SUFFIXES)}", param_hint="--plot")
    if (x or y) and not (plot or html):
        raise click.UsageError("--x and --y need --plot or --html")
    if compare and each:
        raise click.UsageError("--compare and --each exclude each other")
    for output in filter(None, (plot, html)):
        refuse_existing(output, overwrite)
        if any(output.resolve() == Path(source).resolve() for source in sources):
            raise SecliError(f"{output} is also an input")
    records = read_all(sources)
    require_fields(records, [unit] if unit else [])
    order = None if html and not each else sort
    summary = overview(records, columns, by, order, each, compare, unit or UNIT)
    click.echo("\n".join(markdown_table(summary.rows)))
    for note in summary.notes:
        say(note)
    if not (plot or html):
        return
    from secli.report.plots import draw, has_numbers, save_figure

    figure = draw(summary.records, x, y, by) if plot or x or y or has_numbers(records) else None
    if plot and figure:
        save_figure(figure, plot)
    if html:
        from secli.report.page import write_page

        faults = write_page(html, summary, figure, sort=sort, shown=worst, seconds=seconds)
        for fault in faults:
            say(fault)
        if faults:
            raise SecliError(f"{html} lacks {len(faults)} recordings that could not be read")
