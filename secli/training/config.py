"""Everything that decides a training run, and each architecture's defaults."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from secli.data.mixing import MIX_PRESETS, MixSettings, Share
from secli.data.talkers import VideoSettings
from secli.errors import SecliError, unknown_name
from secli.models.presets import PRESETS
from secli.settings import Settings, merged


class DataSettings(Settings):
    """Sources are folders or manifests; `pairs` and `valid` are manifests of noisy and clean."""

    speech: tuple[Path, ...] = ()
    noise: tuple[Path, ...] = ()
    rooms: tuple[Path, ...] = ()
    pairs: tuple[Path, ...] = ()
    valid: Path | None = None
    seconds: PositiveFloat = 2
    batch: PositiveInt = 8
    """Over all processes together."""


class LossWeights(Settings):
    magnitude: NonNegativeFloat = 0
    complex: NonNegativeFloat = 0
    waveform: NonNegativeFloat = 0
    si_snr: NonNegativeFloat = 0
    snr: NonNegativeFloat = 0
    perceptual: NonNegativeFloat = 0
    phase: NonNegativeFloat = 0
    consistency: NonNegativeFloat = 0
    metric: NonNegativeFloat = 0
    resynthesised: bool = False
    """Judge the spectrum of the output waveform, not the one that the network made."""
    zero_mean: bool = False
    """Remove each waveform's mean before `si_snr`."""


class OptimiserSettings(Settings):
    kind: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat = 1e-3
    betas: tuple[Share, Share] = (0.9, 0.999)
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
    seed: NonNegativeInt = 0
    device: str = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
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


_OURS = {
    "steps": 50_000,
    "validate_every": 2500,
    "data": {"seconds": 3, "batch": 12},
    "mixing": MIX_PRESETS["wide"] | {"level_db": (-26, -24)},
    "loss": {"magnitude": 0.7, "complex": 0.3, "snr": 0.008, "perceptual": 0.012}
    | {"resynthesised": True},
    "optimiser": {"kind": "muon", "rate": 4e-3, "weight_decay": 0.03, "gradient_norm": 0.1},
    "schedule": {"warmup_steps": 100, "cooldown": 0.8},
}
# An epoch is 10,000 clips, or 1,250 steps. The paper's loss sums the real and imaginary errors.
_HALO_PAPER = {
    "steps": 375_000,
    "validate_every": 1250,
    "data": {"seconds": 10, "batch": 8},
    "mixing": MIX_PRESETS["halo"],
    "loss": {"magnitude": 70, "complex": 30, "si_snr": 1},
    "optimiser": {"rate": 1e-3, "gradient_norm": 3},
    "schedule": {"kind": "plateau", "factor": 0.5, "patience": 10},
}
_LACO_PAPER = {
    "steps": 400_000,
    "validate_every": 5000,
    "data": {"seconds": 1, "batch": 8},
    "mixing": {"level_db": (-45, -10)},
    "loss": {"magnitude": 0.9, "phase": 0.3, "complex": 0.1, "consistency": 0.05, "metric": 0.05},
    "optimiser": {"rate": 5e-4, "betas": (0.8, 0.99), "weight_decay": 0.01, "gradient_norm": 5},
    "schedule": {"kind": "exponential", "factor": 0.99, "every": 1447},
}
_AVSE_PAPER = {
    "steps": 400_000,
    "validate_every": 2500,
    "select_by": "si_snr",
    "data": {"seconds": 3, "batch": 8},
    "mixing": {"snr_db": (-5, 5)},
    "video": {},
    "loss": {"si_snr": 10, "zero_mean": True},
    "optimiser": {"rate": 1e-3, "gradient_norm": 5},
}
_RECIPES: dict[str, Mapping[str, Any]] = {
    "bandnet": _OURS,
    "av-tasnet": _AVSE_PAPER,
    **dict.fromkeys(("gtcrn", "dpcrn", "lisennet", "ul-unas"), _HALO_PAPER),
    **dict.fromkeys(("laco-senet", "primek-net"), _LACO_PAPER),
}


def resolve_config(source: str, options: Mapping[str, Any], sets: Iterable[str]) -> TrainConfig:
    """Later ones win: the architecture's defaults, a preset or TOML file, options, `--set`."""
    layers = [_read_source(source), options, *map(_parse_assignment, sets)]
    chosen: dict[str, Any] = {}
    for layer in layers:
        if "steps" in layer or "minutes" in layer:
            layer = {"steps": None, "minutes": None, **layer}
        chosen = merged(chosen, layer)
    model = chosen.get("model")
    if not isinstance(model, dict) or "architecture" not in model:
        raise SecliError(f"{source}: needs a 'preset', or a [model] table with an 'architecture'")
    if str(model["architecture"]) not in _RECIPES:
        raise unknown_name("architecture", str(model["architecture"]), _RECIPES)
    return TrainConfig.parse(merged(_RECIPES[model["architecture"]], chosen))


def _preset(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return {"model": PRESETS[name]}


def _read_source(source: str) -> dict[str, Any]:
    path = Path(source)
    if source in PRESETS or (path.suffix.lower() != ".toml" and not path.is_file()):
        return _preset(source)
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SecliError(f"{path}: not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise SecliError(f"{path}: {error}") from None
    if isinstance(values.get("data"), dict):
        values["data"] = _source_paths(values["data"], path.absolute().parent)
    return merged(_preset(str(values.pop("preset"))), values) if "preset" in values else values


def _source_paths(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Start relative paths at `folder`, and take one path for a list of one."""
    data = dict(data)
    for key in data.keys() & {"speech", "noise", "rooms", "pairs"}:
        paths = data[key] if isinstance(data[key], list) else [data[key]]
        data[key] = [folder / str(path) for path in paths]
    if "valid" in data:
        data["valid"] = folder / str(data["valid"])
    return data


def _parse_assignment(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise SecliError(f"--set takes key=value, not '{assignment}'")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    if isinstance(value.get("data"), dict):
        value["data"] = _source_paths(value["data"], Path.cwd())
    return dict(value)
