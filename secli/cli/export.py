from pathlib import Path

import click

from secli.audio.limits import MAX_RATE, MIN_RATE
from secli.cli.shared import (
    PATH,
    architecture_option,
    emit,
    example,
    overwrite_option,
    refuse_existing,
)
from secli.errors import SecliError
from secli.manifest import read_records

_LIBRARIES = (".so", ".dylib", ".dll", ".wasm")
_USUAL_RATES = [16_000, 44_100, 48_000]


def _parse_rates(ctx: click.Context, param: click.Parameter, text: str | None) -> list[int]:
    kind = click.IntRange(MIN_RATE, MAX_RATE)
    return sorted({kind(x, param, ctx) for x in text.split(",")}) if text is not None else []


@click.command(
    epilog=example(
        "secli export run/ -o mine.secli",
        "secli export default -o secli.so",
        "secli export default --rate 48000 -o default.onnx",
    )
)
@click.argument("source")
@click.option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    help="A .secli, .onnx, .so, .dylib, .dll or .wasm file.",
)
@click.option(
    "--rate",
    "rates",
    callback=_parse_rates,
    metavar="HZ,…",
    help="The rates that a library takes, or the one at which an ONNX file takes samples in place "
    "of spectra.  [default for a library: 16000,44100,48000]",
)
@click.option(
    "--random-weights",
    type=click.IntRange(0, 2**32 - 1),
    metavar="SEED",
    help="SOURCE is a preset: give it random weights, for tests and timings.",
)
@architecture_option
@overwrite_option
def export(
    source: str, output: Path, rates: list[int], random_weights: int | None, overwrite: bool
) -> None:
    """Write a model file, an ONNX file, a C library with LADSPA plug-ins, or WebAssembly.

    SOURCE is a run's folder, a checkpoint, a model, a public GTCRN or UL-UNAS checkpoint, or '-'
    for the record that `train` writes.
    """
    from secli.export.sources import model_file, random_model_file
    from secli.graph.locate import locate
    from secli.graph.model_file import write_model

    if (suffix := output.suffix.lower()) not in (kinds := (".secli", ".onnx", *_LIBRARIES)):
        raise click.BadParameter(f"must end in one of {', '.join(kinds)}", param_hint="--output")
    if len(rates) > {".secli": 0, ".onnx": 1}.get(suffix, len(rates)):
        raise click.UsageError("an ONNX file has one --rate, and a model file runs at any")
    header = output.with_suffix(".h") if suffix in _LIBRARIES and suffix != ".wasm" else None
    # Read first: ending early would break the pipe under a `train` that is still at work.
    if source == "-":
        checkpoints = [x["checkpoint"] for x in read_records("-") if x.get("checkpoint")]
        if len(checkpoints) != 1:
            raise SecliError(f"stdin: {len(checkpoints)} records have a 'checkpoint', not one")
        source = checkpoints[0]
    for path in filter(None, (output, header)):
        refuse_existing(path, overwrite)
    if random_weights is None:
        model = model_file(locate(source, runs_first=True))
    else:
        model = random_model_file(source, random_weights)
    record = {"model": output.absolute(), "parameters": model.origin.get("parameters")}
    if suffix in _LIBRARIES:
        from secli.backends.checked_export import write_library

        record |= {"header": header.absolute()} if header else {}
        record["relative_error"] = write_library(model, output, header, rates or _USUAL_RATES)
    elif suffix == ".onnx":
        from secli.backends.checked_export import write_onnx

        record["relative_error"] = write_onnx(model, output, *rates)
    else:
        write_model(output, model)
    emit([record])
