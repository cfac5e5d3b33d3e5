"""An audio-visual model as one ONNX file, from samples and mouths to samples."""

import logging
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import fold_constants, remove_unused_nodes
from torch import Tensor, nn
from torch.nn import functional

from secli.atomic import replacing
from secli.engine.model_file import ModelFile
from secli.errors import SecliError
from secli.export.onnx_file import IR_VERSION, OPSET
from secli.models.av_tasnet import FourierBasis
from secli.models.denoiser import Denoiser, build_model
from secli.models.loading import load_weights
from secli.video import MOUTH_PIXELS, SAMPLES_PER_PICTURE

_TOLERANCE = 1e-3
_TRACED_PICTURES, _CHECKED_PICTURES = 4, 7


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
    def __init__(self, model: Denoiser) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        samples: Tensor = self.model(*inputs).samples
        return samples


def _inputs(model: Denoiser, pictures: int) -> dict[str, Tensor]:
    rng = np.random.default_rng(0)
    noisy = rng.standard_normal((1, pictures * SAMPLES_PER_PICTURE), np.float32)
    mouths = rng.integers(256, size=(1, pictures, MOUTH_PIXELS, MOUTH_PIXELS), dtype=np.uint8)
    seen = {"mouths": torch.from_numpy(mouths)} if model.lips else {}
    return {"noisy": torch.from_numpy(noisy), **seen}


@torch.no_grad()
def write_av_onnx(stored: ModelFile, path: Path) -> float:
    """Returns the RMS difference between ONNX Runtime and PyTorch, relative to the output."""
    model = build_model(stored.config).eval()
    load_weights(model, stored.tensors, stored.name)
    traced, checked = _inputs(model, _TRACED_PICTURES), _inputs(model, _CHECKED_PICTURES)
    expected = model(**checked).samples.numpy()
    if isinstance(model.basis, FourierBasis):
        model.basis = _ConvolvedFourierBasis(model.basis)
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
    content = proto.SerializeToString()
    session = onnxruntime.InferenceSession(content)
    (actual,) = session.run(None, {name: x.numpy() for name, x in checked.items()})
    error = float(np.linalg.norm(actual - expected) / (np.linalg.norm(expected) + 1e-6))
    if not error <= _TOLERANCE:
        raise SecliError(f"{path}: not written: ONNX Runtime's output is off by {error:.2%}")
    with replacing(path) as partial:
        partial.write_bytes(content)
    return error
