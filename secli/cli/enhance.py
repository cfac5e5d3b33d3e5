import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from secli.audio.formats import FORMATS
from secli.backends import open_network
from secli.cli.shared import (
    cluster_option,
    emit,
    example,
    importing,
    jobs_option,
    model_option,
    overwrite_option,
    scheme_option,
)
from secli.enhance.options import Options, Ranges, parse_ranges
from secli.errors import SecliError


def _checked(check: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    def callback(_: click.Context, __: click.Parameter, value: Any) -> Any:
        try:
            return check(value)
        except SecliError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _parse_shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("it must be I/N with I from 1 to N, such as 2/8")
    return int(match[1]), int(match[2])


limit_option = click.option(
    "--limit-db",
    type=float,
    callback=_checked(lambda limit_db: Options(limit_db).limit_db),
    metavar="DB",
    help="Lower the noise by at most this much, to leave some room tone.",
)
separate_option = click.option(
    "--separate-channels", is_flag=True, help="Share no gains between channels with the same voice."
)


@click.command(
    epilog=example("secli enhance noisy/ -o enhanced/", "secli enhance talk.mp3 -o talk-clean.mp3")
)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("-o", "--output", required=True, metavar="PATH", help="A folder, or one file.")
@click.option("--removed", metavar="PATH", help="Also write the input minus the output, here.")
@model_option
@click.option("--video", metavar="FILE", help="The talker's pictures, for an audio-visual model.")
@click.option(
    "--live", is_flag=True, help="Use nothing that comes later, exactly as `stream` does."
)
@limit_option
@click.option(
    "--spare",
    multiple=True,
    callback=_checked(parse_ranges),
    metavar="A-B,…",
    help="Leave these times as they were, such as 0-12.5,41:05-42:30.",
)
@click.option(
    "--loudness",
    type=float,
    callback=_checked(lambda lufs: Options(loudness=lufs).loudness),
    metavar="LUFS",
    help="Bring each output to this loudness, such as -16, with true peaks under -1 dB.",
)
@separate_option
@click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="Convert to this format.  [default: each input's own]",
)
@jobs_option
@cluster_option
@click.option("--resume", is_flag=True, help="Keep the outputs that are done, and do the rest.")
@overwrite_option
@click.option("--shard", callback=_parse_shard, metavar="I/N", help="Do the Ith of N equal parts.")
@scheme_option
@click.option(
    "--chunk-frames", type=click.IntRange(1, 4_096), default=1, help="For the paper's schemes."
)
def enhance(
    inputs: tuple[str, ...],
    output: str,
    removed: str | None,
    model: str,
    video: str | None,
    live: bool,
    limit_db: float | None,
    spare: Ranges,
    loudness: float | None,
    separate_channels: bool,
    format: str | None,
    jobs: int | None,
    cluster: str | None,
    resume: bool,
    overwrite: bool,
    shard: tuple[int, int],
    scheme: str,
    chunk_frames: int,
) -> None:
    """Clean recordings, folders of them, or those of a manifest ('-' is stdin).

    An output keeps its input's name, format, rate, channels, length and tags. Inputs are never
    written to. Each recording's record is written, with the output under `enhanced`.
    """
    if {output, removed} & {"-", ""}:
        raise click.UsageError("an output is a file or a folder; `secli stream` writes to a pipe")
    with importing():
        from secli import allocator
        from secli.batch.plan import make_plan
        from secli.batch.run import Batch
        from secli.console import say
        from secli.enhance.files import needs_pictures
        from secli.graph.locate import shipped_models

    allocator.keep_audio_blocks()
    plan = make_plan(inputs, output, format, shard, video, removed)
    batch = Batch(
        plan, Options(limit_db, spare, loudness, separate_channels), overwrite, resume, jobs
    )
    located = model if model in shipped_models() or not cluster else Path(model).absolute()
    reopen = partial(open_network, located, "engine", scheme, chunk_frames, live)
    network = reopen()
    if video is not None and not needs_pictures(network):
        raise click.UsageError(f"--video needs an audio-visual model, and {model} is not one")
    emit(
        batch.run(network, reopen, cluster),
        columns=("id", "enhanced", "seconds", "removed_db", "speech_share"),
    )
    for line in batch.tally.lines():
        say(line)
    if batch.tally.failed or batch.tally.damaged:
        raise click.exceptions.Exit(1)
