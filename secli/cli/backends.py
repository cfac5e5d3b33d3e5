"""Chooses what runs a model: the engine, unless the model or the scheme needs something else."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from secli.engine.model_file import ModelFile
    from secli.enhance.network import Network

PAPER_SCHEMES = ("paper", "paper-no-ssu")

scheme_option = click.option(
    "--scheme",
    type=click.Choice(("delayed", *PAPER_SCHEMES)),
    default="delayed",
    help="How look-ahead is streamed. LaCo-SENet's own scheme, with or without its selective "
    "state update, is for the paper's tables, and runs in PyTorch.",
)


def open_network(model: str | Path, scheme: str | None = None, chunk_frames: int = 1) -> "Network":
    """`model` is a shipped model's name or a file. Only the paper's schemes use `chunk_frames`."""
    from secli.engine.model_file import read_model
    from secli.weights import find_model

    return network_of(read_model(find_model(model)), scheme, chunk_frames)


def network_of(model_file: "ModelFile", scheme: str | None, chunk_frames: int) -> "Network":
    if model_file.graph is None or scheme in PAPER_SCHEMES:
        from secli.models.streaming import torch_network

        return torch_network(model_file, chunk_frames, selective=scheme != "paper-no-ssu")
    from secli.engine.runtime import CompiledNetwork

    return CompiledNetwork(model_file)
