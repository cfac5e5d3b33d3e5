import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from secli.backends import BACKENDS, PAPER_SCHEMES, open_network
from secli.cli.shared import PATH, emit, example, scheme_option
from secli.manifest import Record

_COLUMNS = (
    *("model", "backend", "chunk_frames", "algorithmic_ms", "measured_delay_ms", "buffering_ms"),
    *("median_ms", "p99_ms", "worst_ms", "rtf", "mouth_rtf", "missed_deadlines"),
)


def _list_of(item: click.ParamType[Any]) -> Callable[..., list[Any]]:
    def parse(ctx: click.Context, option: click.Parameter, text: str | None) -> list[Any]:
        parts = [] if text is None else text.split(",")
        return [item.convert(part.strip(), option, ctx) for part in parts]

    return parse


@click.command(
    "measure-latency",
    epilog=example(
        "secli measure-latency -m laco-12.5ms --chunk-frames 1,2,4,8 --backend engine,onnx"
    ),
)
@click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    default=["default"],
    help="A shipped model, a model file, or a preset, which gets random weights. Can be repeated.",
)
@click.option(
    "--chunk-frames",
    "chunk_sizes",
    default="1",
    metavar="C,…",
    callback=_list_of(click.IntRange(1, 4096)),
    help="Frames in each chunk.",
)
@click.option(
    "--backend",
    "backends",
    metavar="NAME,…",
    callback=_list_of(click.Choice(BACKENDS)),
    help="Any of engine, onnx and pytorch, which uses the paper's scheme.  [default: engine]",
)
@scheme_option
@click.option(
    "--seconds",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=5.0,
    help="Audio to time for each record.",
)
@click.option("--video", type=PATH, help="For audio-visual models: time mouth finding on this.")
def measure_latency(
    models: list[str],
    chunk_sizes: list[int],
    backends: list[str],
    scheme: str,
    seconds: float,
    video: Path | None,
) -> None:
    """Measure a model's delay and speed on one core, in a record for each chunk size.

    An audio-visual model is not causal, and gets one record, for whole clips of 3 s in PyTorch.
    """
    if math.isnan(seconds):
        raise click.BadParameter("nan is not a duration", param_hint="--seconds")
    if scheme in PAPER_SCHEMES and set(backends) - {"pytorch"}:
        raise click.UsageError(f"--scheme {scheme} runs only with --backend pytorch")
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    from secli.backends.network import AudioVisualNetwork
    from secli.enhance.latency import measure
    from secli.export.sources import model_file, random_model_file
    from secli.graph.locate import locate

    def records(name: str) -> Iterator[Record]:
        if (located := locate(name)).kind == "onnx":
            if set(backends) - {"onnx"}:
                raise click.UsageError("an ONNX file runs only with --backend onnx")
            opened, chosen = partial(open_network, name), ["onnx"]
        else:
            stored = random_model_file(name, 0) if located.kind == "preset" else model_file(located)
            opened = partial(open_network, stored)
            chosen = backends or ["pytorch" if scheme in PAPER_SCHEMES else "engine"]
            if stored.layers is None and isinstance(network := opened(), AudioVisualNetwork):
                if set(backends) - {"pytorch"}:
                    raise click.UsageError(f"{name} runs only with --backend pytorch")
                yield {"model": name, "backend": "pytorch", **network.time_clips(seconds, video)}
                return
        for backend in chosen:
            used = "paper" if (backend, scheme) == ("pytorch", "delayed") else scheme
            for figures in measure(name, partial(opened, backend, scheme), chunk_sizes, seconds):
                yield {"model": name, "backend": backend, "scheme": used, **figures}

    emit((record for name in models for record in records(name)), _COLUMNS)
