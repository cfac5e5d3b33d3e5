"""The architectures and presets, as the files of `architectures` declare them."""

import shlex
from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from secli.errors import SecliError, unknown_name
from secli.models import architectures
from secli.models.config import Architecture
from secli.models.denoiser import Denoiser, Model
from secli.models.outside import imported, is_outside

ARCHITECTURES: dict[str, Architecture] = {
    architecture.name: architecture
    for file in iter_modules(architectures.__path__, f"{architectures.__name__}.")
    for architecture in import_module(file.name).ARCHITECTURES
}
PRESETS = {
    name: {"architecture": architecture.name, **settings}
    for architecture in ARCHITECTURES.values()
    for name, settings in architecture.presets.items()
}


_ALLOWED: dict[str, Architecture] = {}


def allow_architecture(name: str) -> None:
    """Import a 'module:Class' that the user named, so that configurations can name it too."""
    _ALLOWED[name] = imported(name)


def architecture_of(config: Mapping[str, Any]) -> Architecture:
    """Imports nothing: the configuration may be a stranger's."""
    name, known = str(config.get("architecture")), ARCHITECTURES | _ALLOWED
    if name in known:
        return known[name]
    if is_outside(name):
        advice = f"if you trust that code, add --architecture {shlex.quote(name)}"
        raise SecliError(f"this model is of an outside architecture; {advice}")
    raise unknown_name("architecture", name, ARCHITECTURES)


def build_model(config: Mapping[str, Any]) -> Model:
    architecture = architecture_of(config)
    settings = architecture.settings.parse(config)
    try:
        built = architecture.build(settings)
    except ValueError as error:
        raise SecliError(f"these settings do not fit {architecture.name}: {error}") from None
    return built if isinstance(built, Model) else Denoiser(settings, built)
