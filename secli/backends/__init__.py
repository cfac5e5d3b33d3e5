"""What runs a model: the engine, unless the model or the caller needs something else."""

from pathlib import Path
from typing import TYPE_CHECKING

from secli.errors import SecliError

if TYPE_CHECKING:
    from secli.backends.network import Network
    from secli.graph.model_file import ModelFile

BACKENDS = ("engine", "onnx", "pytorch")
PAPER_SCHEMES = ("paper", "paper-no-ssu")


def open_network(
    model: str | Path | ModelFile,
    backend: str = "engine",
    scheme: str | None = None,
    chunk_frames: int = 1,
    live: bool = True,
) -> Network:
    """`model` is anything that `locate` finds. Only PyTorch's streams use `chunk_frames`.

    Unless `live`, a model that has a form for files runs in that form.
    """
    # Nothing is imported before it is needed: `--help` reads this module's names.
    from secli.export.sources import model_file
    from secli.graph.locate import locate
    from secli.graph.model_file import BACKWARD, ModelFile

    if not isinstance(model, ModelFile):
        if (located := locate(model)).kind == "onnx":
            if scheme in PAPER_SCHEMES:
                raise SecliError(f"{model}: the paper's scheme needs a .secli file")
            from secli.backends.onnx import OnnxNetwork

            return OnnxNetwork(located.path.read_bytes(), str(model))
        model = model_file(located)
    if backend == "pytorch" or scheme in PAPER_SCHEMES or model.layers is None:
        from secli.backends.pytorch import torch_network

        return torch_network(model, chunk_frames, selective=scheme != "paper-no-ssu")
    if backend == "onnx":
        from secli.backends.onnx import OnnxNetwork
        from secli.export.onnx_file import to_onnx

        return OnnxNetwork(to_onnx(model), model.name)
    from secli.backends.compiled import CompiledNetwork, FileNetwork

    return CompiledNetwork(model) if live or BACKWARD not in model.parts else FileNetwork(model)
