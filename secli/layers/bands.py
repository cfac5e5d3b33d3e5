"""Layers that work across the bands of one frame."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.audio.framing import Framing
from secli.layers.primitive import primitive


@primitive
def mix_bands(x: Tensor, matrix: Tensor) -> Tensor:
    """`matrix @ x`, as a batched product, which spares PyTorch two transposed copies."""
    frames = x.flatten(0, 1)
    mixed = torch.bmm(matrix.to(x.dtype).expand(len(frames), -1, -1), frames)
    return torch.unflatten(mixed, 0, x.shape[:2])


class ErbBands(nn.Module):
    """Keeps the 65 lowest bins of 257, and merges the others into 64 triangular ERB bands."""

    KEPT, MERGED, BINS = 65, 64, 257
    triangles: Tensor

    def __init__(self) -> None:
        super().__init__()
        hertz_per_bin = Framing.rate / 2 / (self.BINS - 1)
        ends = np.log10(1 + 0.00437 * hertz_per_bin * np.array([self.KEPT, self.BINS - 1]))
        spaced = np.logspace(ends[0], ends[1], self.MERGED)
        centres = np.round((spaced - 1) / 0.00437 / hertz_per_bin)
        bins = np.arange(self.KEPT, self.BINS)
        triangles = np.stack([np.interp(bins, centres, peak) for peak in np.eye(self.MERGED)])
        self.register_buffer("triangles", torch.from_numpy(triangles).float(), persistent=False)

    def merge(self, x: Tensor) -> Tensor:
        """(…, 257) to (…, 129)."""
        high = functional.linear(x[..., self.KEPT :], self.triangles)
        return torch.cat([x[..., : self.KEPT], high], dim=-1)

    def split(self, x: Tensor) -> Tensor:
        """(…, 129) to (…, 257)."""
        high = functional.linear(x[..., self.KEPT :], self.triangles.transpose(-1, -2))
        return torch.cat([x[..., : self.KEPT], high], dim=-1)
