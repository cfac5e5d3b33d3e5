"""Take the noise out of speech."""

from typing import TYPE_CHECKING, Any

from secli.errors import SecliError
from secli.version import __version__

if TYPE_CHECKING:
    from secli.enhance.enhancer import Enhancer

__all__ = ["Enhancer", "SecliError", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `secli --help` does not wait for NumPy.
    if name == "Enhancer":
        from secli.enhance.enhancer import Enhancer

        return Enhancer
    raise AttributeError(f"module 'secli' has no attribute '{name}'")
