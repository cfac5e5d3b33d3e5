"""The options and the output that commands have in common."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from secli.backends import PAPER_SCHEMES
from secli.errors import SecliError
from secli.manifest import Record, format_record

PATH = click.Path(path_type=Path, readable=False)
_TERMINAL_ROWS = 40


def _complete_model(ctx: click.Context, param: click.Parameter, typed: str) -> list[Any]:
    from secli.graph.locate import shipped_models

    names = [name for name in shipped_models() if name.startswith(typed)]
    return names or PATH.shell_complete(ctx, param, typed)


def _allow(ctx: click.Context, param: click.Parameter, name: str | None) -> None:
    if name and not ctx.resilient_parsing:
        from secli.models.registry import allow_architecture

        allow_architecture(name)


architecture_option = click.option(
    "--architecture",
    metavar="MODULE:CLASS",
    callback=_allow,
    expose_value=False,
    help="Import this class, to open a checkpoint of an outside architecture.",
)
_model_option = click.option(
    "-m",
    "--model",
    default="default",
    shell_complete=_complete_model,
    help="A shipped model's name, or a model file.",
)
scheme_option = click.option(
    "--scheme",
    type=click.Choice(("delayed", *PAPER_SCHEMES)),
    default="delayed",
    help="How look-ahead is streamed. LaCo-SENet's own scheme, with or without its selective "
    "state update, is for the paper's tables, and runs in PyTorch.",
)
jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(min=1), help="Jobs at once.  [default: all cores]"
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Hand the jobs to the Dask scheduler at this address."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")


def model_option[F: Callable[..., Any]](command: F) -> F:
    return _model_option(architecture_option(command))


def example(*lines: str) -> str:
    """The epilog of a command's help."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


@contextmanager
def importing() -> Iterator[None]:
    """Imports make no garbage, yet looking for it would take a twelfth of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # all is now in the oldest generation, which is seldom searched
        gc.enable()


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise SecliError(f"{path} exists; --overwrite replaces it")


def emit(records: Iterable[Record], columns: Iterable[str] | None = None) -> None:
    """Write each record as it comes; on a terminal, a table of `columns` at the end."""
    if not sys.stdout.isatty():
        for record in records:
            print(format_record(record), flush=True)
        return
    shown, hidden = list[Record](), 0
    for record in records:
        if len(shown) < _TERMINAL_ROWS:
            shown.append(record)
        else:
            hidden += 1
    _print_table(shown, hidden, columns)


def _print_table(records: list[Record], hidden: int, columns: Iterable[str] | None) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from secli.console import printable

    def cell(value: Any) -> Text:
        text = f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)
        return Text(printable(text), overflow="fold")

    present = dict.fromkeys(key for record in records for key in record)
    names = [name for name in columns or present if name in present]
    caption = f"and {hidden:,} more; redirect the output to keep them all" if hidden else None
    table = Table(box=None, caption=caption, caption_justify="left")
    for name in names:
        table.add_column(cell(name), overflow="fold")
    for record in records:
        table.add_row(*(cell(record.get(name)) for name in names))
    if records:
        Console().print(table)
