import os
import sys
from contextlib import suppress

import click

from secli.backends import open_network
from secli.cli.enhance import limit_option, separate_option
from secli.cli.shared import example, importing, model_option, scheme_option
from secli.errors import SecliError

_WORDS = [
    f"{word}{order}" for order in ("le", "be") for word in ("s16", "s24", "s32", "f32", "f64")
]


@click.command(
    epilog=example(
        "arecord -f S16_LE -r 48000 | secli stream | aplay",
        "secli stream --raw --rate 8000 --encoding mulaw < call.ul > clean.ul",
    )
)
@model_option
@limit_option
@separate_option
@click.option(
    "--chunk-frames",
    type=click.IntRange(1, 4_096),
    help="Frames to gather before each step.  [default: whatever has arrived]",
)
@click.option("--raw", is_flag=True, help="The input is bare samples, not WAV.")
@click.option("--rate", type=click.IntRange(min=1), metavar="HZ", help="Of raw input.")
@click.option("--channels", type=click.IntRange(min=1), help="Of raw input.  [default: 1]")
@click.option(
    "--encoding",
    type=click.Choice([*_WORDS, "u8", "s8", "mulaw", "alaw"], case_sensitive=False),
    help="Of raw input.  [default: s16le]",
)
@scheme_option
def stream(
    model: str,
    limit_db: float | None,
    separate_channels: bool,
    chunk_frames: int | None,
    raw: bool,
    rate: int | None,
    channels: int | None,
    encoding: str | None,
    scheme: str,
) -> None:
    """Clean audio live, from stdin to stdout.

    The output has the input's format and length. A closed pipe or Ctrl-C ends it quietly.
    """
    if raw and not rate:
        raise click.UsageError("--raw needs --rate")
    if not raw and (rate or channels or encoding):
        raise click.UsageError("--rate, --channels and --encoding go with --raw; a WAV has its own")
    if sys.stdin.isatty() or sys.stdout.isatty():
        raise click.UsageError("audio comes from stdin and goes to stdout; redirect both")
    live = None
    with suppress(KeyboardInterrupt):
        with importing():
            from secli.audio.wav_pipe import PipedAudio, read_header
            from secli.enhance.live import LiveCleaner

        network = open_network(model, "engine", scheme, chunk_frames or 1)
        if network.lookahead_frames is None:
            raise SecliError(f"{model} needs the whole recording; use `secli enhance`")
        source = sys.stdin.buffer
        try:
            audio = (
                PipedAudio(rate, channels or 1, encoding or "s16le")
                if rate
                else read_header(source)
            )
            live = LiveCleaner(network, audio, limit_db, chunk_frames, separate_channels)
            live.run(source, sys.stdout.buffer)
        except SecliError as error:
            raise SecliError(f"stdin: {error}") from None
        except BrokenPipeError:
            # Python would otherwise try to write the rest as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if live and live.clipped:
        from secli.console import say

        say(f"clipped {live.clipped:,} samples")
