from pathlib import Path
from typing import TYPE_CHECKING

import click

from secli.cli.prepare_video import VIDEO_COMMANDS
from secli.cli.shared import PATH, emit, example
from secli.errors import SecliError

if TYPE_CHECKING:
    from secli.data.folders import Listing


@click.group(
    commands=VIDEO_COMMANDS, epilog=example("secli prepare-data pairs clean/ noisy/ > pairs.jsonl")
)
def prepare_data() -> None:
    """List a folder or a corpus, or make noisy mixtures: a record for each recording."""


def emit_listing(listing: "Listing") -> None:
    """Faults come first, so that they are seen before the next command starts its work."""
    from secli.console import say

    for fault in listing.faults:
        say(fault)
    emit(listing.records)
    if listing.faults:
        raise SecliError(f"{len(listing.records)} listed, {len(listing.faults)} left out")


@prepare_data.command(epilog=example("secli prepare-data pairs clean/ noisy/ | secli score -"))
@click.argument("clean", type=PATH)
@click.argument("noisy", type=PATH)
def pairs(clean: Path, noisy: Path) -> None:
    """Pair the recordings of two folders by name.

    A name is the path below the folder, without its suffix. Unpaired recordings and pairs of
    unequal length are named and left out, and make the exit status 1.
    """
    from secli.data.folders import pair_folders

    emit_listing(pair_folders(clean, noisy))


@prepare_data.command(
    epilog=example("secli prepare-data scan calls/ --as noisy | secli enhance - -o out/")
)
@click.argument("folder", type=PATH)
@click.option(
    "--as",
    "field",
    type=click.Choice(["audio", "noisy", "clean"]),
    default="audio",
    help="The field that holds each path.",
)
def scan(folder: Path, field: str) -> None:
    """List every recording below a folder."""
    from secli.data.folders import scan_folder

    emit_listing(scan_folder(folder, field))
