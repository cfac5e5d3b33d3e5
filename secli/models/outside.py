"""Architectures in users' own packages, named as 'module:Class'."""

import os
import pkgutil
import re
import sys
import traceback

from pydantic import PositiveInt
from torch import nn

from secli.errors import SecliError
from secli.models.config import Architecture, SpectralConfig
from secli.models.halo import HALO_TRAINING

_TRAINING = HALO_TRAINING | {"data": {"seconds": 2, "batch": 8}, "mixing": {"preset": "wide"}}


class NetworkSettings(SpectralConfig):
    """The [model] table of an outside architecture. Its subclasses add keys of their own."""

    widths: tuple[PositiveInt, ...] = ()


def is_outside(name: object) -> bool:
    return isinstance(name, str) and ":" in name


def imported(name: str) -> Architecture:
    """This runs the module's code, so `name` must come from the user, never from a stored file."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise SecliError(f"'{name}' is not of the form my_package.nets:MyNet")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that it hides no installed package
    try:
        network = pkgutil.resolve_name(name)
    except Exception as error:
        raise SecliError(f"cannot import {name}: {fault_in(name, error)}") from None
    if not (isinstance(network, type) and issubclass(network, nn.Module)):
        raise SecliError(f"{name} is not a subclass of torch.nn.Module")
    settings = getattr(network, "Settings", NetworkSettings)
    if not (isinstance(settings, type) and issubclass(settings, SpectralConfig)):
        raise SecliError(f"{name}.Settings is not a subclass of secli.nets.NetworkSettings")

    def build(config: SpectralConfig) -> nn.Module:
        try:
            return network(config)
        except Exception as error:
            raise SecliError(f"{name}(settings) failed: {fault_in(name, error)}") from None

    return Architecture(name, build, {}, _TRAINING, settings)


def fault_in(name: str, error: Exception) -> str:
    """The error, and the last line of the user's package that led to it."""
    package = re.split("[.:]", name)[0]
    places = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
