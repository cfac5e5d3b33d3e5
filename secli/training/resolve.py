"""From a preset or a TOML file, options and `--set`, to one checked configuration."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from secli.console import say
from secli.data.assignments import parse_assignment
from secli.data.mix_settings import MIX_PRESETS, MixSettings
from secli.errors import SecliError, unknown_name
from secli.graph.locate import locate, shipped_models
from secli.metrics.quality import has_pesq
from secli.models.loading import load_weights
from secli.models.outside import is_outside
from secli.models.registry import PRESETS, allow_architecture, architecture_of, build_model
from secli.settings import Settings, merged
from secli.tensorfile import read_tensors
from secli.training.config import TrainConfig

SOURCE_KEYS = ("speech", "noise", "rooms", "pairs")
FINE_TUNING_RATE_SHARE = 0.2


def resolve_config(
    source: str,
    options: Mapping[str, Any],
    sets: Iterable[str],
    resumed: Mapping[str, Any] | None = None,
) -> TrainConfig:
    """Later ones win: the architecture's defaults, a preset or TOML file, options, `--set`.

    Defaults and `default` change between releases, so a `resumed` run's settings stand for them.
    """
    here = [_with_paths(layer, Path.cwd()) for layer in (options, *map(parse_assignment, sets))]
    chosen: dict[str, Any] = {}
    for layer in (_read_source(source), *here):
        if "steps" in layer or "minutes" in layer:
            layer = {"steps": None, "minutes": None, **layer}
        chosen = merged(chosen, layer)
    preset = chosen.pop("preset", None)
    _refuse_unknown_keys(chosen)
    # Only here is it sure that the name is the user's own, and not that of a stored file.
    if isinstance(own := chosen.get("model"), dict) and is_outside(own.get("architecture")):
        allow_architecture(own["architecture"])
    earlier = (resumed or {}).get("model", {})
    model = _choose_model(preset, chosen.get("model", {}), None if earlier else chosen.get("init"))
    still_default = preset == "default" and earlier.get("architecture") == model["architecture"]
    if earlier and (still_default or chosen.get("init")):
        model = merged(earlier, chosen.get("model", {}))
    if "architecture" not in model:
        raise SecliError(f"{source}: needs a 'preset', or a [model] table with an 'architecture'")
    defaults = dict(architecture_of(model).training)
    defaults["mixing"] = _spelt_out(defaults.get("mixing", {}))
    if isinstance(mixing := chosen.get("mixing"), dict) and "preset" in mixing:
        chosen["mixing"] = MixSettings().model_dump() | _spelt_out(mixing)
    if resumed:
        defaults = {key: value for key, value in resumed.items() if key != "model"}
    elif chosen.get("init"):
        rate = defaults["optimiser"]["rate"] * FINE_TUNING_RATE_SHARE
        defaults = merged(defaults, {"optimiser": {"rate": rate}})
    config = TrainConfig.parse(values := merged(defaults, chosen | {"model": model}))
    return config if has_pesq() else TrainConfig.parse(merged(values, _without_pesq(config)))


def _spelt_out(mixing: Mapping[str, Any]) -> dict[str, Any]:
    changes = dict(mixing)
    if (name := str(changes.pop("preset", "plain"))) not in MIX_PRESETS:
        raise unknown_name("mixing.preset", name, MIX_PRESETS)
    return MIX_PRESETS[name] | changes


def _without_pesq(config: TrainConfig) -> dict[str, Any]:
    """It has no wheels, so a machine without a C compiler lacks it."""
    changes: dict[str, Any] = {}
    if config.select_by == "pesq" and config.data.valid:
        changes["select_by"] = "si_snr"
        say("pesq is not installed, so SI-SNR chooses the best checkpoint")
    if config.loss.metric:
        changes["loss"] = {"metric": 0}
        say("pesq is not installed, so the loss leaves out its metric discriminator")
    return changes


def _choose_model(preset: Any, changes: Any, init: Any) -> dict[str, Any]:
    """The preset's, unless only the configuration stored with `init` fits its weights."""
    if not isinstance(changes, dict):
        raise SecliError("'model' must be a table; 'preset' names a preset")
    if preset is not None and str(preset) not in PRESETS:
        raise unknown_name("preset", str(preset), PRESETS)
    asked = merged(PRESETS.get(preset, {}), changes)
    if not isinstance(init, str) or "architecture" in changes:
        return asked
    header, tensors = read_tensors(locate(init, runs_first=True).stored_path())
    stored = header.get("config")
    if not isinstance(stored, dict):
        raise SecliError(f"{init}: damaged: it has no configuration")
    if asked.get("architecture") == stored.get("architecture"):
        with suppress(SecliError):
            model = build_model(asked)
            load_weights(model, model.grown(tensors), init)
            if "blocks" not in asked or asked["blocks"] >= stored.get("blocks", 0):
                return asked
        # Look-ahead changes no weight's shape, and is what tells LaCo's presets apart.
        stored |= {key: asked[key] for key in asked.keys() & {"future_share"}}
    if preset:
        say(f"the weights of {init} do not fit '{preset}': training its own configuration")
    return merged(stored, changes)


def _refuse_unknown_keys(values: Mapping[str, Any]) -> None:
    """A key outside its table, such as 'rate', is offered its full name."""
    inner = {
        key: f"{table}.{key}"
        for table, field in TrainConfig.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings)
        for key in field.annotation.model_fields
    }
    known = [*TrainConfig.model_fields, "preset"]
    for key in (key for key in values if key not in known):
        raise unknown_name("key", key, [inner[key]] if key in inner else [*known, *inner.values()])


def _read_source(source: str) -> dict[str, Any]:
    path = Path(source)
    if source in PRESETS or (path.suffix.lower() != ".toml" and not path.exists()):
        return {"preset": source}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SecliError(f"{path}, line {line}: not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise SecliError(f"{path}: {error}") from None
    return _with_paths(values, path.absolute().parent)


def _with_paths(layer: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Start relative paths at `folder`, and take one path for a list of one."""

    def located(path: Any) -> Path:
        return folder / Path(str(path)).expanduser()

    layer = dict(layer)
    if isinstance(init := layer.get("init"), str) and init not in shipped_models():
        layer["init"] = str(located(init)) if located(init).exists() else init
    if isinstance(layer.get("data"), dict):
        data = layer["data"] = dict(layer["data"])
        for key in data.keys() & SOURCE_KEYS:
            paths = data[key] if isinstance(data[key], list | tuple) else [data[key]]
            data[key] = [located(path) for path in paths]
        if data.get("valid"):
            data["valid"] = located(data["valid"])
    return layer
