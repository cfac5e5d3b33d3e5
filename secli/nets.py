"""The public parts for an architecture of your own; see docs/models.md."""

from secli.layers.bands import ErbBands
from secli.layers.blocks import DualPath, TimeGate
from secli.layers.channels import BatchNorm, PReLU
from secli.layers.conv import Conv
from secli.layers.frames import delay, running_mean
from secli.layers.recurrence import Recurrence
from secli.layers.spectra import power, raise_magnitude, real_mask
from secli.models.outside import NetworkSettings

__all__ = [
    "BatchNorm",
    "Conv",
    "DualPath",
    "ErbBands",
    "NetworkSettings",
    "PReLU",
    "Recurrence",
    "TimeGate",
    "delay",
    "power",
    "raise_magnitude",
    "real_mask",
    "running_mean",
]
