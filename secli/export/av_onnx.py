"""An audio-visual model as one ONNX file, from samples and mouths to samples."""

import logging
from copy import deepcopy

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import fold_constants, remove_unused_nodes
from torch import Tensor, nn
from torch.nn import functional

from secli.export.onnx_file import IR_VERSION, OPSET
from secli.models.architectures.av_tasnet import AvTasNet, FourierBasis
from secli.video import SAMPLES_PER_PICTURE

_TRACED_PICTURES = 4


class _ConvolvedFourierBasis(nn.Module):
    """`FourierBasis`, with its transforms as convolutions, which every runtime has."""

    def __init__(self, basis: FourierBasis) -> None:
        super().__init__()
        self.basis, framing = basis, basis.framing
        self.hop = framing.hop
        forward = np.fft.rfft(np.diag(framing.analysis_window())).T
        each_bin = np.vstack([np.eye(framing.bins), 1j * np.eye(framing.bins)])
        backward = np.fft.irfft(each_bin) * framing.synthesis_window()
        self.analysis = torch.tensor(np.vstack([forward.real, forward.imag])).float()[:, None]
        self.synthesis = torch.tensor(backward).float()[:, None]

    def encode(self, noisy: Tensor) -> tuple[Tensor, Tensor]:
        parts = functional.conv1d(noisy[:, None], self.analysis, None, self.hop, self.hop)
        return self.basis.features(torch.stack(parts.transpose(1, 2).chunk(2, -1), -1)), parts

    def decode(self, mask: Tensor, encoded: Tensor, noisy: Tensor) -> Tensor:
        parts = encoded * self.basis.gains(mask).repeat(1, 1, 2).transpose(1, 2)
        return functional.conv_transpose1d(parts, self.synthesis, None, self.hop, self.hop)[:, 0]


class _Samples(nn.Module):
    def __init__(self, model: AvTasNet) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        samples: Tensor = self.model(*inputs).samples
        return samples


@torch.no_grad()
def av_to_onnx(model: AvTasNet) -> bytes:
    model, traced = deepcopy(model), model.made_up_inputs(_TRACED_PICTURES * SAMPLES_PER_PICTURE)
    if isinstance(model.basis, FourierBasis):
        model.add_module("basis", _ConvolvedFourierBasis(model.basis))
    lengths = {"noisy": "samples", "mouths": "pictures"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision
    program = torch.onnx.export(
        _Samples(model).eval(),
        tuple(traced.values()),
        input_names=list(traced),
        output_names=["enhanced"],
        dynamic_shapes=(tuple({1: lengths[name]} for name in traced),),
        opset_version=OPSET,
        optimize=False,  # it takes a tiny constant for zero, and drops it from a sum
        verbose=False,
    )
    assert program is not None
    fold_constants(program.model, onnx_shape_inference=True)
    remove_unused_nodes(program.model)
    ClearMetadataAndDocStringPass()(program.model)  # each node's stack trace, with our paths
    proto = program.model_proto
    proto.ir_version = IR_VERSION
    proto.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "samples"
    return bytes(proto.SerializeToString())
