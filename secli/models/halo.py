"""HALO (Zhao et al., 2026): runs any mask estimator at half the frame rate.

Frames 2l - 1 and 2l become one; the backbone's mask for it becomes masks for 2l and 2l + 1. No
frame waits for a later one, so latency is unchanged. The pairing "next" merges 2l and 2l + 1
instead, as the authors' code does for an even number of frames, and so waits for one frame.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.channels import PReLU, softmax
from secli.layers.frames import advance, decimate, delay, restore_rate

type Reduction = Literal["gated", "fixed", "decimate"]
type Restoration = Literal["gated", "fixed", "duplicate"]
type Pairing = Literal["previous", "next"]

_KERNELS = 5
_GATE_WIDTH = 8
# An epoch is 10,000 clips, or 1,250 steps. The paper's loss sums the real and imaginary errors.
HALO_TRAINING = {
    "steps": 375_000,
    "validate_every": 1250,
    "data": {"seconds": 10, "batch": 8},
    "mixing": {"preset": "halo"},
    "loss": {"magnitude": 70, "complex": 30, "si_snr": 1},
    "optimiser": {"rate": 1e-3, "gradient_norm": 3},
    "schedule": {"kind": "plateau", "factor": 0.5, "patience": 10},
}


def halo(reduction: Reduction = "gated", restoration: Restoration = "gated") -> dict[str, Any]:
    return {"halo": {"reduction": reduction, "restoration": restoration}}


def with_and_without_halo(
    name: str, widths: list[int], halo_widths: list[int], **framing: Any
) -> dict[str, dict[str, Any]]:
    """A backbone's two presets. `halo_widths` spend what HALO saves."""
    return {
        name: {"widths": widths, **framing},
        f"{name}-halo": {"widths": halo_widths, **framing, **halo()},
    }


def paired_with_next(preset: dict[str, Any]) -> dict[str, Any]:
    return preset | {"halo": preset["halo"] | {"pairing": "next"}}


def _passing_on(inputs: int, frames: int, kernels: int = 1) -> nn.Linear:
    """Starts by copying its last complex input to every frame.

    Random biases would swamp a quiet spectrum, and random maps would scramble a mask.
    """
    layer = nn.Linear(inputs, frames * 2 * kernels)
    copying = functional.pad(torch.eye(2), (inputs - 2, 0)).repeat(frames, 1)
    with torch.no_grad():
        layer.weight.copy_(copying.repeat_interleave(kernels, dim=0))
        layer.bias.zero_()
    return layer


class GatedKernels(nn.Module):
    """Makes `frames` complex values per bin, each from its own softmax mixture of linear maps."""

    def __init__(self, inputs: int, frames: int) -> None:
        super().__init__()
        self.kernels = _passing_on(inputs, frames, _KERNELS)
        self.gate = nn.Sequential(
            nn.Linear(inputs, _GATE_WIDTH, bias=False),
            PReLU(),
            nn.Linear(_GATE_WIDTH, frames * _KERNELS),
        )

    def forward(self, x: Tensor) -> Tensor:
        candidates = self.kernels(x).split(_KERNELS, dim=-1)
        shares = [softmax(logits, -1) for logits in self.gate(x).split(_KERNELS, dim=-1)]
        mixed = [(part * shares[i // 2]).sum(-1) for i, part in enumerate(candidates)]
        return torch.stack(mixed, dim=-1)


class Halo(nn.Module):
    def __init__(
        self, backbone: nn.Module, reduction: Reduction, restoration: Restoration, pairing: Pairing
    ) -> None:
        super().__init__()
        self.backbone, self.pairing = backbone, pairing
        self.reduce = self._operator(reduction, inputs=4, frames=1)
        self.restore = self._operator(restoration, inputs=2, frames=2)

    @staticmethod
    def _operator(kind: str, inputs: int, frames: int) -> nn.Module | None:
        if kind == "gated":
            return GatedKernels(inputs, frames)
        return _passing_on(inputs, frames) if kind == "fixed" else None

    def forward(self, spectrum: Tensor) -> Tensor:
        if self.reduce is None:
            frames = decimate(spectrum)
        else:
            other = advance(spectrum) if self.pairing == "next" else delay(spectrum, 1)
            frames = self.reduce(decimate(torch.cat([other, spectrum], dim=-1)))
        mask = self.backbone(frames)
        even, odd = (mask, mask) if self.restore is None else self.restore(mask).chunk(2, dim=-1)
        return restore_rate(even, odd, spectrum)
