"""What a model's configuration may hold."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from secli.audio.framing import Framing
from secli.models.halo import Reduction, Restoration
from secli.settings import Settings


class HaloConfig(Settings):
    reduction: Reduction = "gated"
    restoration: Restoration = "gated"


class SpectralConfig(Settings):
    architecture: str
    widths: tuple[PositiveInt, ...]
    blocks: PositiveInt = 2
    window: int = 512
    hop: int = 256
    taper: str = "sqrt-hann"
    future_share: Annotated[float, Field(ge=0, le=1)] = 0
    halo: HaloConfig | None = None
    backward_blocks: NonNegativeInt | None = None
    """BandNet's second form, for files, goes back through time in this many more blocks."""
    detects_speech: bool | None = None
    """BandNet also gives each frame's probability of speech."""
    treble_width: NonNegativeInt | None = None
    """The channels of a small network that gives the gains above 8 kHz."""
    skips_silence: bool | None = None
    """Frames of digital silence pass the network by, and leave its state as it was."""

    @property
    def framing(self) -> Framing:
        return Framing(self.window, self.hop, self.taper)

    def widths_for(self, count: int) -> tuple[int, ...]:
        if len(self.widths) != count:
            raise ValueError(f"it takes {count} widths, not {len(self.widths)}")
        return self.widths
