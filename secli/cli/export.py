from pathlib import Path

import click

from secli.cli.shared import PATH, emit, example, overwrite_option, refuse_existing
from secli.errors import SecliError
from secli.manifest import read_records


@click.command(
    epilog=example("secli export run/ -o mine.secli", "secli export default -o default.onnx")
)
@click.argument("source")
@click.option("-o", "--output", type=PATH, required=True, help="A .secli or .onnx file.")
@click.option(
    "--random-weights",
    type=click.IntRange(0, 2**32 - 1),
    metavar="SEED",
    help="SOURCE is a preset: give it random weights, for tests and timings.",
)
@overwrite_option
def export(source: str, output: Path, random_weights: int | None, overwrite: bool) -> None:
    """Write a model file that the engine runs, or an ONNX file.

    SOURCE is a run's folder, a checkpoint, a model, a public GTCRN or UL-UNAS checkpoint, or '-'
    for the record that `train` writes.
    """
    from secli.export.sources import model_file, random_model_file
    from secli.graph.locate import locate
    from secli.graph.model_file import write_model

    if output.suffix.lower() not in (".secli", ".onnx"):
        raise click.BadParameter("must end in .secli or .onnx", param_hint="--output")
    # Read first: ending early would break the pipe under a `train` that is still at work.
    if source == "-":
        checkpoints = [x["checkpoint"] for x in read_records("-") if x.get("checkpoint")]
        if len(checkpoints) != 1:
            raise SecliError(f"stdin: {len(checkpoints)} records have a 'checkpoint', not one")
        source = checkpoints[0]
    refuse_existing(output, overwrite)
    if random_weights is None:
        model = model_file(locate(source, runs_first=True))
    else:
        model = random_model_file(source, random_weights)
    record = {"model": output.absolute(), "parameters": model.origin.get("parameters")}
    if output.suffix.lower() == ".onnx":
        from secli.backends.checked_export import write_onnx

        record["relative_error"] = write_onnx(model, output)
    else:
        write_model(output, model)
    emit([record])
