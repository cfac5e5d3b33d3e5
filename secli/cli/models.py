import click

from secli.cli.shared import emit, example


@click.command(epilog=example("secli models | secli report -"))
def models() -> None:
    """List the presets and the shipped models, with their size, cost and latency."""
    from secli.graph.locate import list_models

    columns = ("name", "parameters", "macs_per_second", "algorithmic_ms", "trained")
    emit(list_models(), columns)
