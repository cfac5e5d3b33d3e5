import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from secli.cli.backends import (
    BACKENDS,
    PAPER_SCHEMES,
    is_onnx,
    network_of,
    open_network,
    scheme_option,
)
from secli.cli.shared import PATH, emit, example
from secli.errors import SecliError, unknown_name
from secli.manifest import Record

if TYPE_CHECKING:
    from secli.engine.model_file import ModelFile
    from secli.enhance.network import Network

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
    if any(map(is_onnx, models)) and set(backends) - {"onnx"}:
        raise click.UsageError("an ONNX file runs only with --backend onnx")
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    from secli.enhance.latency import measure

    def records() -> Iterator[Record]:
        for model in models:
            stored = None if is_onnx(model) else _stored_or_random(model)
            if stored and stored.config.get("architecture") == "av-tasnet":
                if set(backends) - {"pytorch"}:
                    raise click.UsageError(f"{model} runs only with --backend pytorch")
                from secli.video.timing import measure_clips

                yield {
                    "model": model,
                    "backend": "pytorch",
                    **measure_clips(stored, seconds, video),
                }
                continue
            for backend, network_for in _networks(model, stored, backends, scheme):
                used = "paper" if (backend, scheme) == ("pytorch", "delayed") else scheme
                for figures in measure(model, network_for, chunk_sizes, seconds):
                    yield {"model": model, "backend": backend, "scheme": used, **figures}

    emit(records(), _COLUMNS)


def _networks(
    model: str, stored: ModelFile | None, backends: list[str], scheme: str
) -> Iterator[tuple[str, Callable[[int], Network]]]:
    """Each back end's name, and its network for a chunk size."""
    if stored is None:
        yield "onnx", partial(open_network, model, scheme)
        return
    for backend in backends or ["pytorch" if scheme in PAPER_SCHEMES else "engine"]:
        yield backend, partial(network_of, stored, backend, scheme)


def _stored_or_random(model: str) -> ModelFile:
    from secli.engine.model_file import read_model
    from secli.models.presets import PRESETS
    from secli.weights import find_model, shipped_models

    shipped = shipped_models()
    if model in shipped or Path(model).is_file():
        return read_model(find_model(model))
    if model not in PRESETS:
        if Path(model).suffix == ".secli":
            raise SecliError(f"{model}: no such file")
        raise unknown_name("model or preset", model, [*shipped, *PRESETS])
    from secli.export.trace import to_model_file
    from secli.models.loading import random_model

    return to_model_file(random_model(model, seed=0), {})
