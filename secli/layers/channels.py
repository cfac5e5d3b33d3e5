"""PyTorch's per-channel layers, for channels on the last axis."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.primitive import primitive


@primitive
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    return functional.prelu(x.reshape(-1, x.shape[-1]), slope.to(x.dtype)).reshape(x.shape)


@primitive
def batch_norm(
    x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, eps: float
) -> Tensor:
    return (x - mean) * torch.rsqrt(variance + eps) * weight + bias


class PReLU(nn.PReLU):
    def forward(self, input: Tensor) -> Tensor:
        return prelu(input, self.weight)


class BatchNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        assert self.running_mean is not None and self.running_var is not None
        statistics = (self.running_mean, self.running_var)
        return batch_norm(input, self.weight, self.bias, *statistics, eps=self.eps)


class InstanceNorm(nn.InstanceNorm2d):
    """Needs the whole recording."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, affine=True)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Shuffle(nn.Module):
    """Interleaves the two halves of the channels."""

    def forward(self, x: Tensor) -> Tensor:
        return interleave(*x.chunk(2, dim=-1))


def interleave(even: Tensor, odd: Tensor) -> Tensor:
    """Alternate the channels of two tensors."""
    return torch.stack([even, odd], dim=-1).flatten(-2)
