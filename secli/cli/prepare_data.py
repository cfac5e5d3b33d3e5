from pathlib import Path
from typing import Any

import click

from secli.cli.listing import emit_listing
from secli.cli.prepare_corpora import CORPUS_COMMANDS
from secli.cli.prepare_pack import pack
from secli.cli.prepare_video import VIDEO_COMMANDS
from secli.cli.shared import PATH, emit, example, overwrite_option

_SPLITS = click.Choice(["train", "valid", "test"])


@click.group(
    commands=[*CORPUS_COMMANDS, *VIDEO_COMMANDS, pack],
    epilog=example("secli prepare-data pairs clean/ noisy/ > pairs.jsonl"),
)
def prepare_data() -> None:
    """List a folder or a corpus, or make noisy mixtures: a record for each recording."""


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


@prepare_data.command(
    "import", epilog=example("secli prepare-data import data/dev | secli enhance - -o out/")
)
@click.argument("path", type=PATH)
@click.option("--root", type=PATH, help="Where relative paths start.  [default: beside the list]")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADING",
    help="Take a field from this column; with no heading, leave it out.",
)
def import_(path: Path, root: Path | None, columns: list[str]) -> None:
    """List a Kaldi data folder, a CSV or TSV sheet, or a Lhotse or NeMo manifest.

    A line that holds a command, or whose recording is missing, is named and left out, and makes the
    exit status 1. No command is ever run.
    """
    from secli.data.lists import import_list

    if not all("=" in column for column in columns):
        raise click.BadParameter("takes FIELD=HEADING", param_hint="--column")
    emit_listing(import_list(path, root, dict(column.split("=", 1) for column in columns)))


@prepare_data.command(
    epilog=example("secli prepare-data split train noise/ --by recording > noise-train.jsonl")
)
@click.argument("part", type=_SPLITS, metavar="train|valid|test")
@click.argument("sources", type=PATH, nargs=-1, required=True, metavar="FOLDER_OR_MANIFEST…")
@click.option(
    "--by",
    type=click.Choice(["speaker", "recording"]),
    default="speaker",
    help="What the parts must not share.",
)
def split(part: str, sources: list[Path], by: str) -> None:
    """List one part of some recordings, as `mix --split` divides them.

    'valid' and 'test' each get a twentieth of the speakers or recordings, and at least one.
    """
    from secli.data.splits import list_split

    emit(list_split(sources, part, by))


@prepare_data.command(
    epilog=example(
        "secli prepare-data mix --speech speech/ --noise noise/ --split valid \\",
        "    --count 100 --snr 0 20 -o valid/ > valid.jsonl",
    )
)
@click.option("--speech", type=PATH, multiple=True, required=True, help="A folder or manifest.")
@click.option("--noise", type=PATH, multiple=True, required=True, help="A folder or manifest.")
@click.option("--rooms", type=PATH, multiple=True, help="Room responses.  [default: synthetic]")
@click.option("-o", "--output", type=PATH, required=True, help="Gets noisy/ and clean/.")
@click.option(
    "--preset", default="plain", help="plain, halo (the paper's protocol), wide or world."
)
@click.option("--count", type=click.IntRange(min=1), default=100, help="How many mixtures.")
@click.option("--seconds", type=click.FloatRange(0.05, 600), default=10, help="The length of each.")
@click.option("--rate", type=click.IntRange(8_000, 48_000), default=16_000, help="In hertz.")
@click.option("--snr", "snr_db", type=(float, float), metavar="LOW HIGH", help="In dB.")
@click.option("--level", "level_db", type=(float, float), metavar="LOW HIGH", help="RMS, in dBFS.")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change a mixing setting.")
@click.option("--split", type=_SPLITS, help="Use only this part's speakers, noises and rooms.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Decides every mixture.")
@overwrite_option
def mix(output: Path, preset: str, sets: list[str], **given: Any) -> None:
    """Mix speech with noise, as training does, and write the pairs."""
    from secli.data.mixtures import mix_settings, write_mixtures

    if not given["seconds"] > 0:
        raise click.BadParameter("not a number", param_hint="--seconds")
    sources = {kind: given.pop(kind) for kind in ("speech", "noise", "rooms")}
    options = {name: bounds for name in ("snr_db", "level_db") if (bounds := given.pop(name))}
    if sources["rooms"] and preset == "plain":
        options["rooms"] = 1
    records = write_mixtures(mix_settings(preset, options, sets), sources, output, **given)
    emit(records, ["id", "noisy", "seconds", "snr_db", "level_db"])
