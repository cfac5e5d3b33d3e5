"""Convolution over time and bands, with LaCo-SENet's split of the time padding."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.memory import claim_slot, with_past
from secli.layers.primitive import primitive

_LONGEST_FAST_FILTER = 11


@primitive
def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    stride: int,
    upsample: int,
    dilation: int,
    future: int,
    padding: tuple[int, int],
) -> Tensor:
    """Keeps the number of frames. See `Conv` for the arguments."""
    _, group_inputs, frames, bands = weight.shape
    groups = x.shape[-1] // group_inputs
    if (frames, bands, groups, stride, upsample, padding) == (1, 1, 1, 1, 1, (0, 0)):
        return functional.linear(x, weight.flatten(1), bias)
    past = (frames - 1) * dilation - future
    remembered = 0
    if past and (slot := claim_slot(x)):
        x, remembered, past = with_past(x, past, slot), past, 0
    if upsample > 1:
        # A transposed convolution skips the inserted zeros instead of multiplying them.
        by_input = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(2, 3)
        full = functional.conv_transpose2d(
            x.permute(0, 3, 1, 2), by_input, bias, (1, upsample), 0, 0, groups, (dilation, 1)
        ).permute(0, 2, 3, 1)
        low, high = (bands - 1 - side for side in padding)
        return full[:, future + remembered : future + x.shape[1], low : full.shape[2] - high]
    shared = min(padding)
    if past or future or padding[0] != padding[1]:
        x = functional.pad(x, (0, 0, padding[0] - shared, padding[1] - shared, past, future))
    # oneDNN has no fast gradient for depthwise filters that are dilated, or long in the last axis.
    reshaped = group_inputs == 1 and stride == 1 and x.is_cpu and x.requires_grad
    if reshaped and dilation > 1:
        return _filter_interleaved(x, weight, bias, shared, dilation)
    if reshaped and bands > _LONGEST_FAST_FILTER:
        return functional.conv2d(
            x.permute(0, 3, 2, 1), weight.transpose(2, 3), bias, 1, (shared, 0), 1, groups
        ).permute(0, 3, 2, 1)
    return functional.conv2d(
        x.permute(0, 3, 1, 2), weight, bias, (1, stride), (0, shared), (dilation, 1), groups
    ).permute(0, 2, 3, 1)


def _filter_interleaved(
    x: Tensor, weight: Tensor, bias: Tensor | None, padding: int, dilation: int
) -> Tensor:
    """A dilated depthwise filter, as a plain one on `dilation` interleaved sequences."""
    length = x.shape[1] - (weight.shape[2] - 1) * dilation
    if spare := -x.shape[1] % dilation:
        x = functional.pad(x, (0, 0, 0, 0, 0, spare))
    sequences = torch.unflatten(x, 1, (-1, dilation)).transpose(1, 2).flatten(0, 1)
    filtered = functional.conv2d(
        sequences.permute(0, 3, 1, 2), weight, bias, 1, (0, padding), 1, x.shape[-1]
    ).permute(0, 2, 3, 1)
    return torch.unflatten(filtered, 0, (-1, dilation)).transpose(1, 2).flatten(1, 2)[:, :length]


class Conv(nn.Module):
    """A (time, bands) convolution whose weight is laid out as `nn.Conv2d`'s.

    `stride` skips bands; `upsample` instead puts zeros between them, as a transposed convolution
    does. `padding` is the zero bands below and above, half a kernel each by default. `dilation`
    spreads the kernel over time. Time padding is all in the past until `look_ahead` moves some of
    it to the future, which an `always_causal` layer ignores.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int] = (1, 1),
        *,
        stride: int = 1,
        upsample: int = 1,
        dilation: int = 1,
        groups: int = 1,
        padding: tuple[int, int] | None = None,
        bias: bool = True,
        always_causal: bool = False,
    ) -> None:
        super().__init__()
        if inputs % groups or outputs % groups:
            raise ValueError(f"{inputs} and {outputs} channels do not split into {groups} groups")
        bound = 1 / math.sqrt(inputs // groups * math.prod(kernel))
        weight = torch.empty(outputs, inputs // groups, *kernel)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound)) if bias else None
        self.stride, self.upsample, self.dilation, self.groups = stride, upsample, dilation, groups
        self.padding = padding or (kernel[1] // 2, kernel[1] // 2)
        self.always_causal = always_causal
        self.time_padding = (kernel[0] - 1) * dilation
        self.future = 0

    def look_ahead(self, future_share: float) -> None:
        if not self.always_causal:
            self.future = self.time_padding - round(self.time_padding * (1 - future_share))

    def forward(self, x: Tensor) -> Tensor:
        return convolve(
            x,
            self.weight,
            self.bias,
            stride=self.stride,
            upsample=self.upsample,
            dilation=self.dilation,
            future=self.future,
            padding=self.padding,
        )
