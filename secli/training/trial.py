"""A trial of an outside architecture, so that its faults show before training and not after."""

import copy

import torch

from secli.errors import SecliError
from secli.export.trace import to_model_file
from secli.models.denoiser import Denoiser, Model
from secli.models.outside import fault_in


@torch.no_grad()
def try_out(model: Model) -> None:
    name = model.config.architecture
    if not isinstance(model, Denoiser):
        raise SecliError(f"{name} must be a network from a spectrum to a mask")
    model = copy.deepcopy(model).cpu().eval()
    spectrum = torch.ones(2, 6, model.framing.bins, 2)
    try:
        shape = tuple(model.network(spectrum).shape)
    except Exception as error:
        raise SecliError(f"{name} fails on a spectrum: {fault_in(name, error)}") from None
    if shape != spectrum.shape:
        raise SecliError(f"{name} gives {shape} for a spectrum of {tuple(spectrum.shape)}")
    try:
        to_model_file(model, {})
    except Exception as error:
        advice = "docs/models.md lists what can be"
        raise SecliError(f"{name} cannot be streamed: {fault_in(name, error)}; {advice}") from None
