"""DPCRN (Le et al., 2021), as HALO uses it: a convolutional U-Net around dual-path LSTMs."""

import math

import torch
from torch import Tensor, nn

from secli.layers.blocks import DualPath, normed
from secli.layers.channels import PReLU
from secli.layers.conv import Conv
from secli.models.config import Architecture, SpectralConfig
from secli.models.halo import HALO_TRAINING, paired_with_next, with_and_without_halo

BAND_TAPS = (5, 3, 3, 3, 3)
STRIDES = (2, 2, 2, 1, 1)


class Dpcrn(nn.Module):
    """`widths` is the channels of the five encoder layers."""

    def __init__(self, config: SpectralConfig) -> None:
        super().__init__()
        widths = config.widths_for(len(STRIDES))
        window_step = 2 * math.prod(STRIDES)
        if config.window % window_step:
            raise ValueError(f"the window must be a multiple of {window_step}")
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        for outer, inner, taps, stride in zip((2, *widths), widths, BAND_TAPS, STRIDES):
            self.encoder.append(normed(Conv(outer, inner, (2, taps), stride=stride)))
            # The public code crops its transposed convolutions at the top only.
            mirror = Conv(2 * inner, outer, (2, taps), upsample=stride, padding=(taps - 1, 0))
            self.decoder.insert(0, normed(mirror, PReLU if self.decoder else nn.Identity))
        bands = config.window // window_step + 1
        self.middle = nn.Sequential(
            *(DualPath(bands, widths[-1], "lstm", groups=1) for _ in range(config.blocks))
        )

    def forward(self, spectrum: Tensor) -> Tensor:
        x, skips = spectrum, []
        for layer in self.encoder:
            x = layer(x)
            skips.append(x)
        x = self.middle(x)
        for layer in self.decoder:
            x = layer(torch.cat([skips.pop(), x], dim=-1))
        mask: Tensor = x
        return mask


_PRESETS = {
    **with_and_without_halo("dpcrn-ultralight", [8, 8, 8, 12, 20], [8, 8, 8, 20, 30]),
    **with_and_without_halo("dpcrn-light", [8, 8, 8, 16, 32], [8, 8, 8, 24, 48]),
    **with_and_without_halo("dpcrn-middle", [16, 16, 16, 32, 64], [16, 16, 16, 42, 96]),
    **with_and_without_halo("dpcrn-large", [32, 32, 32, 64, 128], [32, 32, 32, 80, 180]),
}
_PRESETS["dpcrn-ultralight-halo-next"] = paired_with_next(_PRESETS["dpcrn-ultralight-halo"])
ARCHITECTURES = [Architecture("dpcrn", Dpcrn, _PRESETS, HALO_TRAINING)]
