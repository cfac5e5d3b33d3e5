"""Chooses what runs a model: the engine, unless the model or the scheme needs something else."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from secli.errors import SecliError

if TYPE_CHECKING:
    from secli.engine.model_file import ModelFile
    from secli.enhance.network import Network

BACKENDS = ("engine", "onnx", "pytorch")
PAPER_SCHEMES = ("paper", "paper-no-ssu")

scheme_option = click.option(
    "--scheme",
    type=click.Choice(("delayed", *PAPER_SCHEMES)),
    default="delayed",
    help="How look-ahead is streamed. LaCo-SENet's own scheme, with or without its selective "
    "state update, is for the paper's tables, and runs in PyTorch.",
)


def is_onnx(model: str | Path) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def open_network(
    model: str | Path, scheme: str | None = None, chunk_frames: int = 1, live: bool = True
) -> Network:
    """`model` is a shipped model's name or a file. Only the paper's schemes use `chunk_frames`.

    Unless `live`, a model that has a form for files runs in that form.
    """
    if is_onnx(model):
        if scheme in PAPER_SCHEMES:
            raise SecliError(f"{model}: the paper's scheme needs a .secli file")
        from secli.enhance.onnx_network import OnnxNetwork

        return OnnxNetwork(Path(model).read_bytes(), str(model))
    from secli.engine.model_file import BACKWARD, read_model
    from secli.weights import find_model

    stored, backend = (
        read_model(find_model(model)),
        "pytorch" if scheme in PAPER_SCHEMES else "engine",
    )
    if backend == "engine" and not live and BACKWARD in stored.parts:
        from secli.engine.runtime import FileNetwork

        return FileNetwork(stored)
    return network_of(stored, backend, scheme, chunk_frames)


def network_of(
    stored: ModelFile, backend: str, scheme: str | None = None, chunk_frames: int = 1
) -> Network:
    if backend == "pytorch" or stored.layers is None:
        from secli.models.streaming import torch_network

        return torch_network(stored, chunk_frames, selective=scheme != "paper-no-ssu")
    if backend == "onnx":
        from secli.enhance.onnx_network import OnnxNetwork
        from secli.export.onnx_file import to_onnx

        return OnnxNetwork(to_onnx(stored), stored.name)
    from secli.engine.runtime import CompiledNetwork

    return CompiledNetwork(stored)
