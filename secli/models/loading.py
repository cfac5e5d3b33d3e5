"""PyTorch models from stored weights, or with random ones."""

from pathlib import Path

import torch

from secli.errors import SecliError
from secli.models.bandnet import BandNet
from secli.models.denoiser import Denoiser, build_model
from secli.models.presets import PRESETS
from secli.tensorfile import Header, Tensors, read_tensors
from secli.weights import find_model

BEST, LAST = "best.safetensors", "last.safetensors"


def weights_of(model: torch.nn.Module) -> Tensors:
    return {name: value.cpu().numpy() for name, value in model.state_dict().items()}


def load_weights(model: torch.nn.Module, tensors: Tensors, source: str | Path) -> None:
    """Tensors that the model has no place for, such as an optimiser's, are passed over."""
    expected = model.state_dict()
    for name, value in expected.items():
        if name not in tensors or tensors[name].shape != value.shape:
            raise SecliError(f"{source}: its weights do not fit this model, starting at {name}")
    model.load_state_dict({name: torch.tensor(tensors[name]) for name in expected})


def start_from(model: torch.nn.Module, tensors: Tensors, source: str | Path) -> None:
    """As `load_weights`, but a BandNet may have more blocks and parts than those stored."""
    if isinstance(model, Denoiser) and isinstance(model.network, BandNet):
        inner = {name.removeprefix("network."): x for name, x in tensors.items()}
        treble = {name: x for name, x in weights_of(model).items() if name.startswith("treble.")}
        grown = {f"network.{name}": x for name, x in model.network.grown(inner).items()}
        tensors = treble | grown | tensors
    load_weights(model, tensors, source)


def read_stored(source: str | Path) -> tuple[Header, Tensors]:
    """Read a shipped model, a model file, a checkpoint, or the best checkpoint of a run."""
    runs = [Path(source, name) for name in (BEST, LAST) if Path(source, name).is_file()]
    return read_tensors(runs[0] if runs else find_model(source))


def load_model(source: str | Path) -> tuple[Denoiser, Header]:
    header, tensors = read_stored(source)
    if not isinstance(header.get("config"), dict):
        raise SecliError(f"{source}: damaged: it has no configuration")
    model = build_model(header["config"])
    load_weights(model, tensors, source)
    return model.eval(), header


def random_model(config: str | Header, seed: int) -> Denoiser:
    """Every weight, bias and statistic is moved off its initial value, so that none hides."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = build_model(PRESETS[config] if isinstance(config, str) else config)
        for name, value in model.state_dict().items():
            if name.endswith("running_var"):
                value.uniform_(0.6, 1.6)
            elif value.is_floating_point():
                constant = bool((value == value.flatten()[0]).all())
                spread = 0.15 if constant else 0.3 * float(value.std())
                value += spread * torch.randn_like(value)
    return model.eval()


def parameter_count(model: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters())
