"""The [search] table. PPO's defaults are the paper's, or ours where it gives none."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from secli.data.mix_settings import Share
from secli.settings import Settings

type Number = int | float
type Strategy = Literal["surrogate", "ppo", "ppo-penalties", "random"]

_SURROGATE_CANDIDATES = 20


class Constraint(Settings):
    """The product of some dimensions is at most a number, or another dimension."""

    product: tuple[str, ...]
    at_most: Number | str


class ControllerSettings(Settings):
    units: PositiveInt = 256
    layers: PositiveInt = 2
    rate: NonNegativeFloat = 3e-4
    weight_decay: NonNegativeFloat = 1e-2
    epsilon: Share = 0.3
    """The share of exploration, which is uniform over the allowed actions."""
    clip: Share = 0.2
    discount: Share = 0.99
    gae_lambda: Share = 0.95
    passes: PositiveInt = 4
    value_weight: NonNegativeFloat = 0.5
    entropy_weight: NonNegativeFloat = 0.01
    gradient_norm: PositiveFloat = 0.5


class RewardSettings(Settings):
    quality: NonNegativeFloat = 1
    overrun: NonNegativeFloat = 0.7
    violation: NonNegativeFloat = 10
    floor_db: PositiveFloat = 1
    """Scores are divided by the baseline's, or by this if that is less."""


class SearchSettings(Settings):
    dimensions: dict[str, tuple[Number, ...]]
    """Settings of [model], and their rising options. "widths.0" is the first of `widths`."""
    constraints: dict[str, Constraint] = Field(default_factory=dict)
    baseline: dict[str, Number] = Field(default_factory=dict)
    """Where the search starts. A dimension that is not named starts at its largest option."""
    scales: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Divide the controller's inputs. The default is each dimension's largest option."""
    measure: Literal["parameters", "rtf"] = "parameters"
    budget: PositiveFloat
    chunk_frames: PositiveInt = 1
    """For the real-time factor of a causal model."""
    strategy: Strategy = "surrogate"
    episodes: PositiveInt = 35
    episode_steps: PositiveInt = 5
    candidates: PositiveInt | None = None
    """Stop after this many distinct ones."""
    workers: PositiveInt = 1
    seed: NonNegativeInt = 0
    proxy_epochs: PositiveFloat = 10
    proxy_steps: PositiveInt | None = None
    """Instead of `proxy_epochs`."""
    calibrate: NonNegativeInt = 0
    """Architectures to train fully, for the line that predicts full scores from proxy scores."""
    controller: ControllerSettings = ControllerSettings()
    reward: RewardSettings = RewardSettings()

    @property
    def most_candidates(self) -> int:
        if self.candidates:
            return self.candidates
        if self.strategy == "surrogate" and "episodes" not in self.model_fields_set:
            return max(_SURROGATE_CANDIDATES, self.calibrate)
        return self.episodes * self.episode_steps * self.workers + max(self.calibrate, 1)

    @model_validator(mode="after")
    def _can_calibrate(self) -> Self:
        if self.calibrate in (1, 2):
            raise ValueError("calibrate needs at least 3 architectures")
        if self.candidates and self.calibrate > self.candidates:
            raise ValueError("calibrate cannot be more than candidates")
        return self
