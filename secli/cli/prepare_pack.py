from pathlib import Path

import click

from secli.cli.shared import PATH, emit, example, overwrite_option, refuse_existing

_MIB = click.FloatRange(0, 2**30, min_open=True)


@click.command(
    epilog=example(
        "secli prepare-data pack --speech speech/ --noise noise/ --valid valid.jsonl \\",
        "    --total-mib 500 -o parts/",
        "secli train default --parts parts/ --minutes 30 -o run/",
    )
)
@click.option("--speech", type=PATH, multiple=True, required=True, help="A folder or manifest.")
@click.option("--noise", type=PATH, multiple=True, required=True, help="A folder or manifest.")
@click.option("--rooms", type=PATH, multiple=True, help="Room responses.")
@click.option("--valid", type=PATH, help="Held-out pairs, which go into the first part.")
@click.option("-o", "--output", type=PATH, required=True, help="Gets part-001.zip and so on.")
@click.option("--part-mib", type=_MIB, default=35, help="The most that a part may take.")
@click.option("--total-mib", type=_MIB, help="The most that all may take.  [default: no limit]")
@click.option(
    "--rate",
    type=click.Choice([16_000, 48_000]),
    default=16_000,
    help="48000 keeps the treble of the recordings that have any.",
)
@overwrite_option
def pack(
    speech: list[Path],
    noise: list[Path],
    rooms: list[Path],
    valid: Path | None,
    output: Path,
    part_mib: float,
    total_mib: float | None,
    rate: int,
    overwrite: bool,
) -> None:
    """Pack training data into parts, for `train --parts` on another machine.

    Speech and noise are coded as Opus. If not all fit, those that are chosen keep the balance of
    kinds and speakers. Any set of parts that includes the first can be trained on.
    """
    from secli.data import packing
    from secli.data.parts import PATTERN, Role

    for option, size in (("--part-mib", part_mib), ("--total-mib", total_mib)):
        if size is not None and not size > 0:
            raise click.BadParameter("not a number", param_hint=option)
    for path in sorted(output.glob(PATTERN)):
        refuse_existing(path, overwrite)
    sources: dict[Role, list[Path]] = {"speech": speech, "noise": noise, "rooms": rooms}
    emit(packing.pack(sources, valid, output, part_mib, total_mib, rate))
