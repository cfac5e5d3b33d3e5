"""Everything that decides a training run."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from secli.data.mix_settings import MixSettings, Range, Share
from secli.data.talkers import VideoSettings
from secli.settings import Settings

Decay = Annotated[float, Field(ge=0, lt=1)]


class DataSettings(Settings):
    """Sources are folders or manifests; `pairs` and `valid` are manifests of noisy and clean."""

    speech: tuple[Path, ...] = ()
    noise: tuple[Path, ...] = ()
    rooms: tuple[Path, ...] = ()
    pairs: tuple[Path, ...] = ()
    valid: Path | None = None
    seconds: Annotated[float, Field(ge=0.05, le=600)] = 2
    batch: PositiveInt = 8
    """Over all processes together."""
    gain_db: Range = (0, 0)
    """Applied to each example from `pairs`."""
    rate: Literal[16_000, 48_000] = 16_000
    """At the higher one, the treble's gains learn too."""
    long_every: NonNegativeInt = 0
    """One step in this many has a quarter of the mixtures, each four times as long."""
    mixers: NonNegativeInt = 0
    """Processes that mix ahead, on the CPU. With none, mixing takes turns with the network."""


class LossWeights(Settings):
    magnitude: NonNegativeFloat = 0
    complex: NonNegativeFloat = 0
    lost: NonNegativeFloat = 0
    erased: NonNegativeFloat = 0
    waveform: NonNegativeFloat = 0
    si_snr: NonNegativeFloat = 0
    snr: NonNegativeFloat = 0
    perceptual: NonNegativeFloat = 0
    phase: NonNegativeFloat = 0
    consistency: NonNegativeFloat = 0
    metric: NonNegativeFloat = 0
    speech: NonNegativeFloat = 0
    treble: NonNegativeFloat = 0
    resynthesised: bool = False
    """Judge the spectrum of the output waveform, not the one that the network made."""
    zero_mean: bool = False
    """Remove each waveform's mean before `si_snr`."""

    def used(self) -> dict[str, float]:
        weights = self.model_dump(exclude={"resynthesised", "zero_mean"})
        return {name: weight for name, weight in weights.items() if weight}


class OptimiserSettings(Settings):
    kind: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat = 1e-3
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    weight_decay: NonNegativeFloat = 0
    gradient_norm: PositiveFloat = 5


class ScheduleSettings(Settings):
    kind: Literal["constant", "exponential", "plateau"] = "constant"
    warmup_steps: NonNegativeInt = 0
    factor: Share = 0.5
    """Multiplies the rate every `every` steps, or after `patience` validations with no gain."""
    every: PositiveInt = 1000
    patience: PositiveInt = 10
    cooldown: Share = 0
    """Over this last share of the budget, the rate falls in a line to zero."""


class TrainConfig(Settings):
    model: dict[str, Any]
    init: str | None = None
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    device: str = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    workers: NonNegativeInt | Literal["auto"] = "auto"
    """Processes that score validations and prepare pairs and videos, for each training process."""
    replay: bool = False
    """On one GPU, record a step as a CUDA graph and replay it."""
    compile: bool = False
    """Fuse the operations of the network's blocks."""
    validate_every: PositiveInt = 1000
    select_by: Literal["pesq", "si_snr", "loss"] = "pesq"
    checkpoint_seconds: NonNegativeFloat = 60
    data: DataSettings = DataSettings()
    mixing: MixSettings = MixSettings()
    video: VideoSettings | None = None
    """For the audio-visual models only."""
    loss: LossWeights
    optimiser: OptimiserSettings = OptimiserSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    search: dict[str, Any] | None = None
    """For `secli search` only."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not (self.steps or self.minutes):
            raise ValueError("training needs 'steps' or 'minutes'")
        if not self.loss.used():
            raise ValueError("every weight of the loss is zero")
        if self.loss.metric and self.data.seconds < 0.25:
            raise ValueError("loss.metric is PESQ, which needs data.seconds of 0.25 or more")
        if self.data.rate != 16_000 and not self.model.get("treble_width"):
            raise ValueError("data.rate is for a model with a 'treble_width'")
        if self.replay and self.loss.metric:
            raise ValueError("replay cannot record loss.metric, which waits for PESQ")
        return self
