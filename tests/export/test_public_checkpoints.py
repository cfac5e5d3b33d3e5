"""These checkpoints hold random weights in PyTorch's own layers, laid out as the authors'."""

import pytest
import torch
from torch import nn

from secli import SecliError
from secli.export.public import convert_checkpoint
from secli.graph.locate import locate
from secli.layers.conv import Conv
from secli.layers.recurrence import Recurrence
from secli.models.architectures.ul_unas import AffinePReLU
from secli.models.loading import random_model


def their_convolution(conv, transposed):
    outputs, group_inputs, frames, bands = conv.weight.shape
    inputs = group_inputs * conv.groups
    stacked = (frames, bands) == (1, 3)
    layer = (nn.ConvTranspose2d if transposed else nn.Conv2d)(
        3 * inputs if stacked else inputs,
        outputs,
        1 if stacked else (frames, bands),
        stride=(1, conv.stride * conv.upsample),
        padding=(conv.time_padding if transposed else 0, 0 if stacked else bands // 2),
        dilation=(conv.dilation, 1),
        groups=conv.groups,
    )

    def run(x):
        x = nn.functional.pad(x.permute(0, 3, 1, 2), (0, 0, conv.time_padding, 0))
        if stacked:
            x = nn.functional.unfold(x, (1, 3), padding=(0, 1)).unflatten(-1, x.shape[2:])
        return layer(x).permute(0, 2, 3, 1)

    return [layer], run


def their_recurrence(layer):
    groups, directions, _, hidden = layer.hidden_weight.shape
    inputs, axis = layer.input_weight.shape[-1], 1 if layer.along == "time" else 2
    cells = [nn.GRU(inputs, hidden, bidirectional=directions == 2) for _ in range(groups)]

    def run(x):
        parts = x[0].movedim(axis - 1, 0).chunk(groups, -1)
        return torch.cat([c(part)[0] for c, part in zip(cells, parts)], -1).movedim(0, axis - 1)[
            None
        ]

    return cells, run


def their_model(preset):
    """Our network with its convolutions and GRUs swapped for PyTorch's, and its checkpoint."""
    model, tensors = random_model(preset, seed=0), {"erb.erb_fc.weight": torch.zeros(64, 192)}
    gate = {"gtcrn": "tra.att_gru", "ul-unas": "ta_gru"}[preset]
    torch.manual_seed(0)
    for name, layer in model.network.named_modules():
        parts = [layer]
        if isinstance(layer, Conv):
            pointwise = preset == "ul-unas" and layer.weight.shape[2:] == (1, 1)
            parts, layer.forward = their_convolution(layer, "decoder" in name and not pointwise)
        elif isinstance(layer, Recurrence):
            parts, layer.forward = their_recurrence(layer)
        for index, part in enumerate(parts):
            for key, value in part.state_dict().items():
                if "." not in key:
                    full = f"{name.replace('memory', gate)}.{index}.{key}"
                    tensors[full] = value.T if isinstance(layer, AffinePReLU) else value
    return model, tensors


@pytest.mark.parametrize("preset", ["gtcrn", "ul-unas"])
def test_a_converted_model_computes_what_the_original_does(preset, tmp_path):
    theirs, tensors = their_model(preset)
    torch.save({"epoch": 3, "model": tensors}, tmp_path / "model.tar")
    assert locate(tmp_path / "model.tar").kind == "public"
    ours, origin = convert_checkpoint(tmp_path / "model.tar")
    noisy = 0.1 * torch.randn(1, 3000)
    with torch.no_grad():
        torch.testing.assert_close(ours(noisy).samples, theirs(noisy).samples, atol=1e-6, rtol=1e-4)
    assert origin["converted_from"] == "model.tar"


def test_pickled_code_is_not_run(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": MakesAFile()}, tmp_path / "model.tar")
    with pytest.raises(SecliError, match="will not run"):
        convert_checkpoint(tmp_path / "model.tar")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda tensors: [1, 2], "neither"),
        (lambda tensors: dict(list(tensors.items())[:-1]), "at the end"),
        (lambda tensors: tensors | {"more": torch.ones(1)}, "an extra more"),
        (lambda tensors: {name: x * torch.nan for name, x in tensors.items()}, "finite"),
    ],
)
def test_other_checkpoints_are_refused(tmp_path, damage, cause):
    torch.save(damage(their_model("gtcrn")[1]), tmp_path / "model.tar")
    with pytest.raises(SecliError, match=cause):
        convert_checkpoint(tmp_path / "model.tar")
