"""The visual stream: a vector for each picture of a mouth."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_STEM_PICTURES = 5
_PROJECTION_GROUPS = 8


def _convolution(inputs: int, outputs: int, size: int, stride: int, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, 1)
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(functional.relu(self.first(x))) + self.shortcut(x))


class _Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.depthwise = _convolution(inputs, inputs, 3, stride, groups=inputs)
        self.pointwise = _convolution(inputs, outputs, 1, 1)
        # With no shortcut, PyTorch's smaller default would let nothing through untrained.
        for weight in (weight for weight in self.parameters() if weight.ndim > 1):
            nn.init.kaiming_normal_(weight)
        # The ReLUs start mostly open. Otherwise a narrow trunk begins as noise, and is ignored.
        for norm in (part for part in self.modules() if isinstance(part, nn.BatchNorm2d)):
            nn.init.ones_(norm.bias)

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, this gradient is many times slower in bfloat16.
        with torch.autocast("cpu", enabled=False):
            x = self.depthwise(x.float())
        return functional.relu(self.pointwise(functional.relu(x)))


# V: (the unit, the channels of the stem and of each unit, the units' strides)
_TRUNKS = {
    128: (_Separable, (16, 32, 32, 64, 64, 128, 128, 256), (1, 1, 2, 1, 2, 1, 2)),
    256: (_Residual, (64, 64, 64, 128, 128, 256, 256, 512, 512), (1, 1, 2, 1, 2, 1, 2, 1)),
}


class LipEncoder(nn.Module):
    """`size` is the paper's V. `scaled` gives the channels that stand for the paper's."""

    def __init__(self, size: int, pooling: int, scaled: Callable[[float], int]) -> None:
        super().__init__()
        unit, channels, strides = _TRUNKS[size]
        groups = _PROJECTION_GROUPS if unit is _Residual else 1
        *widths, self.width = (groups * scaled(count / groups) for count in (*channels, size))
        self.pooling = pooling
        # The 5×7×7 convolution, with neighbouring pictures as channels: 3-D kernels are slow.
        self.stem = _convolution(_STEM_PICTURES, widths[0], 7, 2)
        units = (unit(*sides, stride) for sides, stride in zip(pairwise(widths), strides))
        self.trunk = nn.Sequential(*units)
        self.project = nn.Conv2d(widths[-1], self.width, 1, groups=groups, bias=False)

    def forward(self, mouths: Tensor) -> Tensor:
        """(batch, pictures, 88, 88) grey levels to (batch, pictures, width)."""
        x = functional.avg_pool2d(mouths.float(), self.pooling)
        # What moves is kept, and what the talker and the light look like is taken out.
        x = x - x.mean(1, keepdim=True)
        x = x * (x.square().mean((1, 2, 3), keepdim=True) + 1).rsqrt()
        reach, count = _STEM_PICTURES // 2, x.shape[1]
        x = functional.pad(x, (0, 0, 0, 0, reach, reach))
        x = torch.stack([x[:, lag : lag + count] for lag in range(_STEM_PICTURES)], dim=-1)
        x = self.stem(x.flatten(0, 1).permute(0, 3, 1, 2))
        x = self.trunk(functional.relu(functional.max_pool2d(x, 3, 2, 1)))
        vectors: Tensor = self.project(x.mean((2, 3), keepdim=True))
        return vectors.reshape(-1, count, self.width)
