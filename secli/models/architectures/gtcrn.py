"""GTCRN (Rong et al., 2024): grouped temporal convolutions around two dual-path blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from secli.layers.bands import ErbBands
from secli.layers.blocks import DualPath, TimeGate, normed, with_added_skips
from secli.layers.channels import interleave
from secli.layers.conv import Conv
from secli.layers.spectra import power
from secli.models.config import Architecture, SpectralConfig
from secli.models.halo import HALO_TRAINING, halo, paired_with_next, with_and_without_halo

CORE_BANDS = 33
DILATIONS = (1, 2, 5)


class TemporalBlock(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        half = channels // 2
        # The paper stacks three neighbouring bands before a 1×1 layer: that is a (1, 3) kernel.
        self.expand = normed(Conv(half, channels, (1, 3)))
        self.filter = normed(Conv(channels, channels, (3, 3), dilation=dilation, groups=channels))
        self.shrink = normed(Conv(channels, half), nn.Identity)
        self.gate = TimeGate(half)

    def forward(self, x: Tensor) -> Tensor:
        changed, kept = x.chunk(2, dim=-1)
        changed = self.shrink(self.filter(self.expand(changed)))
        return interleave(changed * self.gate(changed), kept)


class Gtcrn(nn.Module):
    """`widths` is the channels of the outer layers, then of the rest."""

    def __init__(self, config: SpectralConfig) -> None:
        super().__init__()
        outer, width = config.widths_for(2)
        if config.framing.bins != ErbBands.BINS:
            raise ValueError("the window must be 512")
        self.erb = ErbBands()
        self.encoder = nn.ModuleList(
            [
                normed(Conv(9, outer, (1, 5), stride=2)),
                normed(Conv(outer, width, (1, 5), stride=2, groups=2)),
                *(TemporalBlock(width, dilation) for dilation in DILATIONS),
            ]
        )
        self.middle = nn.Sequential(
            *(DualPath(CORE_BANDS, width, "gru", groups=2) for _ in range(config.blocks))
        )
        self.decoder = nn.ModuleList(
            [
                *(TemporalBlock(width, dilation) for dilation in reversed(DILATIONS)),
                normed(Conv(width, outer, (1, 5), upsample=2, groups=2)),
                normed(Conv(outer, 2, (1, 5), upsample=2), nn.Tanh),
            ]
        )

    def forward(self, spectrum: Tensor) -> Tensor:
        features = (power(spectrum).sqrt(), spectrum[..., 0], spectrum[..., 1])
        padded = [functional.pad(self.erb.merge(feature), (1, 1)) for feature in features]
        bands = padded[0].shape[-1] - 2
        x = torch.stack([row[..., at : at + bands] for row in padded for at in range(3)], dim=-1)
        x = with_added_skips(x, self.encoder, self.middle, self.decoder)
        return torch.stack([self.erb.split(x[..., 0]), self.erb.split(x[..., 1])], dim=-1)


_PRESETS = {
    **with_and_without_halo("gtcrn", [16, 16], [20, 24]),
    **with_and_without_halo("gtcrn-overlap75", [16, 16], [20, 24], hop=128),
    "gtcrn-halo-unwidened": {"widths": [16, 16], **halo()},
    "gtcrn-no-overlap": {"widths": [24, 24], "hop": 512, "taper": "rectangular"},
    "gtcrn-fixed-fixed": {"widths": [24, 24], **halo("fixed", "fixed")},
    "gtcrn-decimate-fixed": {"widths": [24, 24], **halo("decimate", "fixed")},
    "gtcrn-decimate-duplicate": {"widths": [24, 24], **halo("decimate", "duplicate")},
}
_PRESETS["gtcrn-halo-next"] = paired_with_next(_PRESETS["gtcrn-halo"])
ARCHITECTURES = [Architecture("gtcrn", Gtcrn, _PRESETS, HALO_TRAINING)]
