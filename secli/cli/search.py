from pathlib import Path
from typing import Any

import click

from secli.cli.shared import PATH, cluster_option, emit, example, overwrite_option

_COUNT, _POSITIVE = click.IntRange(min=1), click.FloatRange(min=0, min_open=True)


@click.command(
    epilog=example(
        "secli search av-small --speech train.jsonl --valid valid.jsonl -o search/",
        "secli search causal --rtf 0.01 --speech speech/ --noise noise/ \\",
        "    --valid valid.jsonl -o search/",
        "secli train search/winner.toml -o run/",
    )
)
@click.argument("source", metavar="[SPACE_OR_TOML]", default="av")
@click.option("-o", "--output", type=PATH, required=True, help="The search's folder.")
@click.option("--speech", type=PATH, multiple=True, help="Clean speech, or a manifest of videos.")
@click.option("--noise", type=PATH, multiple=True, help="Noise to mix with the speech.")
@click.option("--pairs", type=PATH, multiple=True, help="Fixed noisy and clean pairs: a manifest.")
@click.option("--valid", type=PATH, help="Held-out pairs, which score the candidates.")
@click.option("--parameters", type=_POSITIVE, help="The budget, as a number of parameters.")
@click.option("--rtf", type=_POSITIVE, help="The budget, as a real-time factor on this CPU.")
@click.option(
    "--strategy",
    type=click.Choice(["surrogate", "ppo", "ppo-penalties", "random"]),
    help="How candidates are chosen.  [default: surrogate, or a resumed search's own]",
)
@click.option("--episodes", type=_COUNT, help="Of five steps each.  [default: 35 for PPO]")
@click.option(
    "--candidates",
    type=_COUNT,
    help="Stop after this many distinct candidates.  [default: 20 for the surrogate]",
)
@click.option("--proxy-steps", type=_COUNT, help="Training for each.  [default: ten epochs]")
@click.option(
    "--calibrate",
    type=click.IntRange(min=0),
    help="Train this many fully, at least 3, to predict full scores from short trainings.",
)
@click.option("-j", "--jobs", "workers", type=_COUNT, help="Trainings at once.  [default: 1]")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="Decides the strategy's choices.")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change any setting.")
@click.option("--resume", is_flag=True, help="Go on, with every evaluation that is stored.")
@overwrite_option
@cluster_option
def search(
    source: str,
    output: Path,
    sets: list[str],
    resume: bool,
    overwrite: bool,
    cluster: str | None,
    **given: Any,
) -> None:
    """Find the best architecture within a budget, and write a record for each candidate.

    The spaces are av (the default), av-small, which suits a CPU, and causal. The folder gets
    winner.toml, which `secli train` takes, trajectory.jsonl and search.png.
    """
    if resume and overwrite:
        raise click.UsageError("--resume and --overwrite exclude each other")
    if given["parameters"] and given["rtf"]:
        raise click.UsageError("--parameters and --rtf exclude each other")
    from secli.search.folder import SearchFolder
    from secli.search.run import SearchRun, resolve_search
    from secli.training.piped import data_options

    data = data_options(given, output)
    for measure in ("parameters", "rtf"):
        if budget := given.pop(measure):
            given |= {"measure": measure, "budget": budget}
    options = {name: value for name, value in given.items() if value is not None}
    resumed = SearchFolder(output) if resume else None
    config, settings = resolve_search(source, {"data": data, "search": options}, sets, resumed)
    emit(SearchRun(config, settings, output, resume, overwrite).run(cluster))
