"""Take the noise out of speech."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from secli.errors import SecliError
from secli.version import __version__

if TYPE_CHECKING:
    from secli.enhance.denoise import denoise, denoise_file
    from secli.enhance.enhancer import Enhancer

__all__ = ["Enhancer", "SecliError", "__version__", "denoise", "denoise_file"]
_HOMES = {"Enhancer": "enhancer", "denoise": "denoise", "denoise_file": "denoise"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `secli --help` does not wait for NumPy.
    if name not in _HOMES:
        raise AttributeError(f"module 'secli' has no attribute '{name}'")
    return getattr(import_module(f"secli.enhance.{_HOMES[name]}"), name)
