"""Converts the checkpoints that the authors of GTCRN and UL-UNAS publish.

Their layers come in the same order as ours, so each of ours takes the next few tensors.
"""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from secli.errors import SecliError
from secli.layers.conv import Conv
from secli.layers.recurrence import Recurrence
from secli.models.architectures.ul_unas import AffinePReLU
from secli.models.denoiser import Model
from secli.models.registry import PRESETS, build_model
from secli.tensorfile import Header

_PRESET_WITH_LAYER = {".tra.att_gru.": "gtcrn", ".ta_gru.": "ul-unas"}
_RECURRENT_NAMES = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def convert_checkpoint(path: Path) -> tuple[Model, Header]:
    """The model, and a note of its origin for the model file."""
    tensors = _read_weights(path)
    found = [name for mark, name in _PRESET_WITH_LAYER.items() if any(mark in k for k in tensors)]
    if not found:
        raise SecliError(f"{path}: holds neither GTCRN's nor UL-UNAS's weights")
    preset = found[0]
    model = build_model(PRESETS[preset])
    # The ERB matrices are constants, which our networks compute for themselves.
    source = iter([item for item in tensors.items() if "erb_fc." not in item[0]])
    try:
        for name, layer in model.get_submodule("network").named_modules():
            _fill(layer, source, transposed=_is_transposed(preset, name, layer))
        if surplus := next(source, None):
            raise ValueError(f"it has an extra {surplus[0]}")
    except ValueError as error:
        raise SecliError(f"{path}: not the published {preset}: {error}") from None
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return model.eval(), {"converted_from": path.name, "sha256": digest}


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        # With `weights_only`, a pickle that names anything but tensors and containers is refused.
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # a damaged pickle can raise nearly anything
        raise SecliError(f"{path}: damaged, or holds code that secli will not run") from None
    weights = saved.get("model", saved) if isinstance(saved, Mapping) else None
    items = weights.items() if isinstance(weights, Mapping) else ()
    return {str(name): value for name, value in items if isinstance(value, Tensor)}


def _is_transposed(preset: str, name: str, layer: nn.Module) -> bool:
    if not (isinstance(layer, Conv) and name.startswith("decoder.")):
        return False
    return preset == "gtcrn" or layer.weight.shape[2:] != (1, 1)


def _take(source: Iterator[tuple[str, Tensor]], ending: str, *shape: int) -> Tensor:
    name, value = next(source, ("the end", torch.empty(0)))
    if not name.endswith(ending) or value.shape != shape or not value.isfinite().all():
        raise ValueError(f"expected a finite {ending} of shape {shape} at {name}")
    return value


@torch.no_grad()
def _fill(layer: nn.Module, source: Iterator[tuple[str, Tensor]], transposed: bool) -> None:
    """Fill the layer's own tensors, but not its children's."""
    own = {name: value for name, value in layer.state_dict().items() if "." not in name}
    if isinstance(layer, Recurrence):
        groups, directions = layer.hidden_weight.shape[:2]
        for group in range(groups):
            for direction, suffix in enumerate(("", "_reverse")[:directions]):
                for name, value in zip(_RECURRENT_NAMES, own.values()):
                    value[group, direction] = _take(source, name + suffix, *value.shape[2:])
        return
    for name, value in own.items():
        if isinstance(layer, Conv) and name == "weight":
            value.copy_(_kernel(layer, source, transposed))
        elif isinstance(layer, AffinePReLU):
            value.copy_(_take(source, name, *value.T.shape).T)
        else:
            value.copy_(_take(source, name, *value.shape))


def _kernel(conv: Conv, source: Iterator[tuple[str, Tensor]], transposed: bool) -> Tensor:
    outputs, group_inputs, frames, bands = conv.weight.shape
    if (frames, bands) == (1, 3):
        # GTCRN's 1×1 layer over three stacked bands.
        group_inputs, bands = 3 * group_inputs, 1
    if transposed:
        shape = (conv.groups * group_inputs, outputs // conv.groups, frames, bands)
        by_group = torch.unflatten(_take(source, "weight", *shape), 0, (conv.groups, -1))
        kernel = by_group.transpose(1, 2).flatten(0, 1).flip(2, 3)
    else:
        kernel = _take(source, "weight", outputs, group_inputs, frames, bands)
    return kernel.reshape(conv.weight.shape)
