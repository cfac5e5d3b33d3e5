from collections.abc import Iterator

import click

from secli.cli.shared import cluster_option, emit, example, jobs_option
from secli.errors import SecliError
from secli.manifest import Record, read_records
from secli.metrics.names import METRICS, parse_metrics


def _metrics(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    try:
        return None if text is None else parse_metrics(text)
    except SecliError as error:
        raise click.BadParameter(str(error)) from None


@click.command(
    epilog=example(
        "secli prepare-data pairs clean/ noisy/ | secli enhance - -o out/ |",
        "    secli score - --metrics pesq,stoi,dnsmos > scores.jsonl",
    )
)
@click.argument("manifest")
@click.option(
    "--metrics",
    callback=_metrics,
    metavar="NAME,…",
    help=f"Any of {', '.join(METRICS)}; 'dnsmos' for its three; or 'all'."
    "  [default: DNSMOS for a record without 'clean', otherwise all the others but lost]",
)
@click.option("--align", is_flag=True, help="Shift and trim an estimate that is late or cut short.")
@click.option(
    "--skip-noisy", is_flag=True, help="Score 'enhanced' without its input, in half the time."
)
@jobs_option
@cluster_option
def score(
    manifest: str,
    metrics: tuple[str, ...] | None,
    align: bool,
    skip_noisy: bool,
    jobs: int | None,
    cluster: str | None,
) -> None:
    """Score each record's 'enhanced' recording, or else its 'noisy' one.

    Writes each record again with its scores, and their means to stderr. A score that cannot be
    had is null, with its reason under 'unscored', and makes the exit status 1.
    """
    from secli.console import progress, say
    from secli.metrics.records import score_records
    from secli.metrics.summary import summarise, unit_note
    from secli.report.tables import markdown_table

    # A file is read first, so that a bad line stops the run before any work.
    records = read_records(manifest) if manifest == "-" else list(read_records(manifest))
    scored: list[Record] = []

    def announced() -> Iterator[Record]:
        with progress(
            "scoring", len(records) if isinstance(records, list) else None, "file"
        ) as bar:
            for record in score_records(records, metrics, align, skip_noisy, jobs, cluster):
                scored.append(record)
                for reason in dict.fromkeys(record.get("unscored", {}).values()):
                    say(f"{record.get('id', f'record {len(scored)}')}: not scored: {reason}")
                bar.update()
                yield record

    emit(announced(), ["id", *METRICS])
    if not scored:
        raise SecliError(f"{'stdin' if manifest == '-' else manifest}: no records")
    if 0 < (plain := sum("enhanced" not in record for record in scored)) < len(scored):
        say(f"{plain} records have no 'enhanced'; the means below include their noisy input")
    for line in markdown_table(summarise(scored)) + unit_note(scored):
        say(line)
    if failed := sum("unscored" in record for record in scored):
        raise SecliError(f"{failed} of {len(scored)} files could not be scored in full")
