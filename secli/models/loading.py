"""PyTorch models from stored weights, or with random ones."""

from pathlib import Path

import torch

from secli.errors import SecliError, unknown_name
from secli.models.denoiser import Model
from secli.models.registry import PRESETS, build_model
from secli.tensorfile import Header, Tensors


def weights_of(model: torch.nn.Module) -> Tensors:
    return {name: value.cpu().numpy() for name, value in model.state_dict().items()}


def load_weights(model: torch.nn.Module, tensors: Tensors, source: str | Path) -> None:
    """Tensors that the model has no place for, such as an optimiser's, are passed over."""
    expected = model.state_dict()
    for name, value in expected.items():
        if name not in tensors or tensors[name].shape != value.shape:
            raise SecliError(f"{source}: its weights do not fit this model, starting at {name}")
    model.load_state_dict({name: torch.tensor(tensors[name]) for name in expected})


def restored_model(config: Header, tensors: Tensors, source: str | Path) -> Model:
    model = build_model(config)
    load_weights(model, tensors, source)
    return model.eval()


def random_model(config: str | Header, seed: int) -> Model:
    """Every weight, bias and statistic is moved off its initial value, so that none hides."""
    if isinstance(config, str) and config not in PRESETS:
        raise unknown_name("preset", config, PRESETS)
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
