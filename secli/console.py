"""Messages and progress bars, on stderr."""

import sys
from typing import Any

from tqdm import tqdm


def printable(text: str) -> str:
    """Escape what a terminal would act on, so that a file's name stays text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    tqdm.write(printable(message), file=sys.stderr)


def progress(description: str, total: float | None, unit: str, **options: Any) -> "tqdm[Any]":
    """A bar that shows only on a terminal, and only if the work takes a moment."""
    defaults = {"disable": None, "delay": 0.5, "leave": False}
    return tqdm(desc=description, total=total, unit=unit, **(defaults | options))
