"""Lists, in the options and the output of commands."""

from typing import TYPE_CHECKING

import click

from secli.cli.shared import emit
from secli.errors import SecliError

if TYPE_CHECKING:
    from secli.data.folders import Listing


def comma_list(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def emit_listing(listing: Listing) -> None:
    """Faults come first, so that they are seen before the next command starts its work."""
    from secli.console import say

    for fault in listing.faults:
        say(fault)
    emit(listing.records)
    if listing.faults:
        raise SecliError(f"{len(listing.records)} listed, {len(listing.faults)} left out")
