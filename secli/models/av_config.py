"""The sizes of the audio-visual network. Importing this does not import PyTorch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from secli.settings import Settings
from secli.video import SAMPLES_PER_PICTURE

type Channels = Annotated[int, Field(ge=1, le=4096)]
type Factor = Annotated[float, Field(gt=0, le=8)]


class AudioVisualConfig(Settings):
    """The first six sizes are the paper's E, B, R, X, H/B and V; the defaults, its baseline."""

    architecture: Literal["av-tasnet"]
    encoder: Channels = 256
    bottleneck: Channels = 256
    repeats: Annotated[int, Field(ge=1, le=16)] = 4
    blocks: Annotated[int, Field(ge=1, le=12)] = 8
    expansion: Factor = 2.5
    visual: Literal[0, 128, 256] = 256
    """Chooses the lip encoder: none, the separable one, or ResNet-18."""
    width: Factor = 1
    """Multiplies every number of channels."""
    visual_width: Factor = 1
    """Multiplies those of the lip encoder once more."""
    kernel: Annotated[int, Field(ge=2)] = 40
    """Samples in a frame. Frames overlap by half."""
    basis: Literal["learned", "fourier"] = "learned"
    mouth_pooling: Annotated[int, Field(ge=1, le=4)] = 1
    """Averages squares of this many pixels. With more, the last stride would meet one pixel,
    where PyTorch's bfloat16 gradient on a CPU is not finite."""

    @model_validator(mode="after")
    def _frames_fit_pictures(self) -> Self:
        if self.kernel % 4 or SAMPLES_PER_PICTURE % (self.kernel // 2):
            whole = 2 * SAMPLES_PER_PICTURE
            raise ValueError(f"kernel must be a multiple of 4 that divides {whole}")
        return self

    def scaled(self, channels: float) -> int:
        return max(1, round(channels * self.width))
