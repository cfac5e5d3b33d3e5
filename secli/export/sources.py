"""A model file from whatever a name leads to. One that is stored as such needs no PyTorch."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from secli.errors import SecliError
from secli.graph.locate import Located
from secli.graph.model_file import ModelFile, parse_model
from secli.tensorfile import Header, read_tensors
from secli.version import __version__

if TYPE_CHECKING:
    from secli.models.denoiser import Model


def model_file(located: Located) -> ModelFile:
    path = located.stored_path()
    if located.kind == "public":
        from secli.export.public import convert_checkpoint

        return _traced(*convert_checkpoint(path))
    header, tensors = read_tensors(path)
    if header["kind"] == "model":
        return parse_model(header, tensors, path)
    from secli.models.loading import restored_model

    if not isinstance(header.get("config"), dict):
        raise SecliError(f"{path}: damaged: it has no configuration")
    stored = _traced(restored_model(header["config"], tensors, path), _origin(header))
    if not stored.is_finite():
        raise SecliError(f"{path}: its weights are not finite")
    return stored


def random_model_file(preset: str, seed: int) -> ModelFile:
    from secli.models.loading import random_model

    return _traced(random_model(preset, seed), {"preset": preset, "random_weights": seed})


def _traced(model: Model, origin: dict[str, Any]) -> ModelFile:
    from secli.export.trace import to_model_file
    from secli.models.loading import parameter_count

    parameters = parameter_count(model)
    return to_model_file(model, {"secli": __version__, "parameters": parameters} | origin)


def _origin(header: Header) -> dict[str, Any]:
    """How the weights were made. People pass model files on, so no path of theirs goes in."""
    training = {key: value for key, value in header["training"].items() if key != "model"}
    training["data"] = {key: training["data"][key] for key in ("seconds", "batch")}
    if training.get("init"):
        training["init"] = Path(training["init"]).name
    return {"training": training, "progress": header["progress"]}
