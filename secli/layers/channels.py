"""PyTorch's per-channel layers, for channels on the last axis."""

import torch
from torch import Tensor, nn

from secli.layers.primitive import primitive


@primitive
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    if x.requires_grad:  # on a CPU, the gradient of PyTorch's own takes ten times as long
        return torch.lerp(x.relu(), x, slope.to(x.dtype))
    return torch.prelu(x.reshape(-1, x.shape[-1]), slope.to(x.dtype)).reshape(x.shape)


@primitive
def softmax(x: Tensor, dim: int) -> Tensor:
    """On a CPU, a short axis is ten times as fast when it comes first."""
    return x.movedim(dim, 0).softmax(0).movedim(0, dim)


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
