import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from secli.cli.shared import cluster_option, emit, example, jobs_option
from secli.errors import SecliError
from secli.manifest import Record, read_records, source_name
from secli.metrics.names import DEFAULT_ASR, METRICS, parse_metrics


def _metrics(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else parse_metrics(text)
    except SecliError as error:
        raise click.BadParameter(str(error)) from None


def _listed(sources: Sequence[str]) -> tuple[Iterable[Record], list[str]]:
    """The records, and a line for each recording that was left out."""
    from secli.audio.find import has_audio_suffix
    from secli.data.folders import pair_estimates

    first, *others = sources
    if len(others) == 1:
        listing = pair_estimates(Path(first), Path(others[0]))
        return listing.records, listing.faults
    if others or os.path.isdir(first) or has_audio_suffix(first):
        raise click.UsageError("give one manifest, or two files or two folders: CLEAN ENHANCED")
    # A file is read first, so that a bad line stops the run before any work.
    return read_records(first) if first == "-" else list(read_records(first)), []


@click.command(
    epilog=example(
        "secli prepare-data pairs clean/ noisy/ | secli enhance - -o out/ |",
        "    secli score - --metrics pesq,stoi,dnsmos > scores.jsonl",
        "secli score clean/ out/ --metrics pesq,wer",
    )
)
@click.argument("sources", nargs=-1, required=True, metavar="MANIFEST | CLEAN ENHANCED")
@click.option(
    "--metrics",
    callback=_metrics,
    metavar="NAME,…",
    help=f"Any of {', '.join(METRICS)}; 'dnsmos' for its three; or 'all', which leaves out"
    " wer and cer."
    "  [default: DNSMOS for a record without 'clean', otherwise those from pesq to covl]",
)
@click.option("--align", is_flag=True, help="Shift and trim an estimate that is late or cut short.")
@click.option(
    "--skip-noisy", is_flag=True, help="Score 'enhanced' without its input, in half the time."
)
@click.option(
    "--asr",
    default=DEFAULT_ASR,
    metavar="MODEL",
    help="Whisper, for wer and cer: a hub name or a folder.",
)
@click.option("--language", help="For wer and cer.  [default: the record's, or else as heard]")
@jobs_option
@cluster_option
def score(
    sources: tuple[str, ...],
    metrics: tuple[str, ...] | None,
    asr: str,
    jobs: int | None,
    cluster: str | None,
    **options: Any,
) -> None:
    """Score each record's 'enhanced' recording, or else its 'noisy' one.

    CLEAN and ENHANCED are two files, or two folders whose recordings are paired by name.

    Writes each record again with its scores, and their means to stderr. A score that cannot be
    had is null, with its reason under 'unscored', and makes the exit status 1.
    """
    from secli.console import progress, say
    from secli.metrics.records import score_records
    from secli.metrics.summary import summarise, unit_note
    from secli.report.tables import markdown_table

    records, faults = _listed(sources)
    for fault in faults:
        say(fault)
    if os.path.exists(asr) or asr.startswith("."):
        asr = os.path.abspath(asr)
    scored: list[Record] = []

    def announced() -> Iterator[Record]:
        with progress(
            "scoring", len(records) if isinstance(records, list) else None, "file"
        ) as bar:
            for record in score_records(records, metrics, jobs, cluster, asr=asr, **options):
                scored.append(record)
                for reason in dict.fromkeys(record.get("unscored", {}).values()):
                    say(f"{record.get('id', f'record {len(scored)}')}: not scored: {reason}")
                bar.update()
                yield record

    emit(announced(), ["id", *METRICS])
    if not scored:
        raise SecliError(f"{source_name(sources[0])}: no records")
    if 0 < (plain := sum("enhanced" not in record for record in scored)) < len(scored):
        say(f"{plain} records have no 'enhanced'; the means below include their noisy input")
    for line in markdown_table(summarise(scored)) + unit_note(scored):
        say(line)
    if failed := sum("unscored" in record for record in scored):
        raise SecliError(f"{failed} of {len(scored)} files could not be scored in full")
    if faults:
        raise SecliError(f"{len(scored)} scored, {len(faults)} left out")
