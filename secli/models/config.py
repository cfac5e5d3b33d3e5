"""What a model's configuration may hold, and what an architecture declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import nn

from secli.audio.framing import Framing
from secli.models.halo import Pairing, Reduction, Restoration
from secli.settings import Settings


class HaloConfig(Settings):
    reduction: Reduction = "gated"
    restoration: Restoration = "gated"
    pairing: Pairing = "previous"

    @model_validator(mode="after")
    def _check_pairing(self) -> Self:
        if self.pairing == "next" and self.reduction == "decimate":
            raise ValueError("the reduction 'decimate' pairs no frames, so it takes no 'pairing'")
        return self


class SpectralConfig(Settings):
    architecture: str
    widths: tuple[PositiveInt, ...]
    blocks: PositiveInt = 2
    window: int = 512
    hop: int = 256
    taper: str = "sqrt-hann"
    future_share: Annotated[float, Field(ge=0, le=1)] = 0
    halo: HaloConfig | None = None
    treble_width: NonNegativeInt | None = None
    """The channels of a small network that gives the gains above 8 kHz."""
    skips_silence: bool | None = None
    """Frames of digital silence pass the network by, and leave its state as it was."""

    @property
    def framing(self) -> Framing:
        return Framing(self.window, self.hop, self.taper)

    @property
    def looks_ahead(self) -> bool:
        return bool(self.future_share or (self.halo and self.halo.pairing == "next"))

    def widths_for(self, count: int) -> tuple[int, ...]:
        if len(self.widths) != count:
            raise ValueError(f"it takes {count} widths, not {len(self.widths)}")
        return self.widths


@dataclass(frozen=True)
class Architecture:
    name: str
    build: Callable[[Any], nn.Module]
    """From its `settings`, a whole `Model`, or just the network of a `Denoiser`."""
    presets: Mapping[str, Mapping[str, Any]]
    training: Mapping[str, Any]
    """Its defaults for a run. In `mixing`, the key `preset` names settings to start from."""
    settings: type[Any] = SpectralConfig
    dense: bool = False
    """Mostly dense products, which gain by bfloat16 on a CPU. Narrow and depthwise filters lose,
    and for some long ones oneDNN never finishes compiling."""
