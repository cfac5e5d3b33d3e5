"""The commands of `prepare-data` for the papers' speech and noise corpora."""

from pathlib import Path

import click

from secli.cli.listing import comma_list, emit_listing
from secli.cli.shared import PATH, example


@click.command(epilog=example("secli prepare-data voicebank DS_10283/ --split valid > valid.jsonl"))
@click.argument("root", type=PATH)
@click.option(
    "--split", type=click.Choice(["train", "valid", "test"]), default="train", help="What to list."
)
@click.option("--speakers", type=click.Choice([28, 56]), default=28, help="Which training set.")
@click.option(
    "--valid-speakers",
    callback=comma_list,
    metavar="NAME,…",
    help="Held out of training.  [default: the first and last; of the 28, p226 and p287]",
)
def voicebank(root: Path, split: str, speakers: int, valid_speakers: list[str]) -> None:
    """List the pairs of VoiceBank+DEMAND, at 48 or 16 kHz."""
    from secli.data import corpora

    emit_listing(corpora.voicebank(root, split, speakers, valid_speakers))


@click.command(epilog=example("secli prepare-data dns DNS-Challenge/ --part noise > noise.jsonl"))
@click.argument("root", type=PATH)
@click.option(
    "--part",
    type=click.Choice(["speech", "noise", "rooms", "test", "test-reverb"]),
    default="speech",
    help="What to list. The tests are the synthetic pairs.",
)
def dns(root: Path, part: str) -> None:
    """List a part of the DNS Challenge's data."""
    from secli.data import corpora

    emit_listing(corpora.dns(root, part))


@click.command(epilog=example("secli prepare-data didispeech DiDiSpeech/ > mandarin.jsonl"))
@click.argument("root", type=PATH)
def didispeech(root: Path) -> None:
    """List the speech of DiDiSpeech."""
    from secli.data import corpora

    emit_listing(corpora.didispeech(root))


CORPUS_COMMANDS = (voicebank, dns, didispeech)
