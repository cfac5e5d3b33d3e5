"""Model files from everything that `export` takes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from secli import __version__
from secli.engine.model_file import ModelFile, read_model, write_model
from secli.errors import SecliError, unknown_name
from secli.manifest import Record
from secli.models.presets import PRESETS
from secli.tensorfile import Header, read_tensors
from secli.weights import find_model

if TYPE_CHECKING:
    from secli.models.denoiser import Denoiser

SUFFIXES = (".secli", ".onnx")


def random_model_file(preset: str, seed: int) -> ModelFile:
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    from secli.models.loading import random_model

    return _traced(random_model(preset, seed), {"preset": preset, "random_weights": seed})


def stored_model_file(source: str) -> ModelFile:
    """From a run, a checkpoint of ours or of a paper's authors, or a model file."""
    if source.lower().endswith(".secli") or not Path(source).exists():
        path = find_model(source)
        if read_tensors(path)[0]["kind"] == "model":
            return read_model(path)
    from secli.export.public import convert_checkpoint, is_public_checkpoint
    from secli.models.loading import load_model

    if Path(source).is_file() and is_public_checkpoint(Path(source)):
        model, origin = convert_checkpoint(Path(source))
    else:
        model, header = load_model(source)
        origin = _origin(header)
    return _traced(model, origin)


def _traced(model: Denoiser, origin: dict[str, Any]) -> ModelFile:
    from secli.export.trace import to_model_file
    from secli.models.loading import parameter_count

    parameters = parameter_count(model)
    return to_model_file(model, {"secli": __version__, "parameters": parameters} | origin)


def _origin(header: Header) -> dict[str, Any]:
    """How the weights were made. People pass model files on, so no path of theirs goes in."""
    if header["kind"] == "model":
        return dict(header.get("origin", {}))
    training = {key: value for key, value in header["training"].items() if key != "model"}
    training["data"] = {key: training["data"][key] for key in ("seconds", "batch")}
    if training.get("init"):
        training["init"] = Path(training["init"]).name
    return {"training": training, "progress": header["progress"]}


def write_export(model: ModelFile, path: Path) -> Record:
    record: Record = {"model": path.absolute(), "parameters": model.origin.get("parameters")}
    if path.suffix.lower() == ".onnx":
        from secli.export.onnx_file import write_onnx

        return record | {"relative_error": write_onnx(model, path)}
    if not model.is_finite():
        raise SecliError(f"{path}: not written, as the weights are not finite")
    write_model(path, model)
    return record
