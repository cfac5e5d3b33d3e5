from pathlib import Path
from typing import Any

import click

from secli.cli.shared import PATH, architecture_option, emit, example, overwrite_option


@click.command(
    epilog=example(
        "secli train default --speech speech/ --noise noise/ --valid valid.jsonl \\",
        "    -o run/ --minutes 30 | secli export - -o mine.secli",
    )
)
@click.argument("source", metavar="PRESET_OR_TOML")
@click.option("-o", "--output", type=PATH, required=True, help="The run's folder.")
@click.option("--speech", type=PATH, multiple=True, help="Clean speech: a folder or manifest.")
@click.option("--noise", type=PATH, multiple=True, help="Noise to mix with the speech.")
@click.option("--rooms", type=PATH, multiple=True, help="Room responses.  [default: synthetic]")
@click.option("--pairs", type=PATH, multiple=True, help="Fixed noisy and clean pairs: a manifest.")
@click.option("--valid", type=PATH, help="Held-out pairs, which choose the best checkpoint.")
@click.option(
    "--parts", type=PATH, help="A folder from `prepare-data pack`, for all that it holds."
)
@click.option("--steps", type=click.IntRange(min=1), help="Stop after this many steps.")
@click.option(
    "--minutes", type=click.FloatRange(min=0, min_open=True), help="Stop after this much training."
)
@click.option("--init", help="Start from this model, checkpoint or run, at a lower rate.")
@architecture_option
@click.option(
    "--seed", type=click.IntRange(min=0), help="Decides the first weights and every example."
)
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change any setting.")
@click.option("--resume", is_flag=True, help="Go on from the run's last checkpoint.")
@overwrite_option
def train(
    source: str, output: Path, sets: list[str], resume: bool, overwrite: bool, **given: Any
) -> None:
    """Train a model, and write a record with its best checkpoint.

    It learns from --speech mixed with --noise, or from fixed --pairs. The run's folder keeps the
    configuration, the log, the curves and the checkpoints. For several GPUs, start it with
    `torchrun --nproc-per-node N -m secli train`.
    """
    if resume and overwrite:
        raise click.UsageError("--resume and --overwrite exclude each other")
    from secli.training.loop import Trainer
    from secli.training.piped import data_options
    from secli.training.resolve import resolve_config
    from secli.training.run_folder import stored_settings

    if parts := given.pop("parts"):
        given |= _unpacked(parts, given)
    data = data_options(given, output)
    options = {name: value for name, value in given.items() if value is not None}
    config = resolve_config(
        source, options | {"data": data}, sets, stored_settings(output) if resume else None
    )
    trainer = Trainer(config, output, resume, overwrite)
    record = trainer.run()
    if trainer.group.leads:
        emit([record])


def _unpacked(parts: Path, given: dict[str, Any]) -> dict[str, Any]:
    from secli.data.parts import unpack

    manifests = unpack(parts)
    for name in (name for name in manifests if given[name]):
        raise click.UsageError(f"--parts already stands for --{name}")
    return {name: path if name == "valid" else [path] for name, path in manifests.items()}
