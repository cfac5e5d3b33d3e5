"""Messages and progress bars, on stderr."""

import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


def printable(text: str) -> str:
    """Escape what a terminal would act on, so that a file's name stays text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    # tqdm is slow to import, and until it is imported there is no bar to write around.
    write = _bars().write if "tqdm" in sys.modules else print
    write(printable(message), file=sys.stderr)


def progress(description: str, total: float | None, unit: str, **options: Any) -> tqdm[Any]:
    """A bar that shows only on a terminal, and only if the work takes a moment."""
    defaults: dict[str, Any] = {"disable": None, "delay": 0.5, "leave": False}
    return _bars()(desc=description, total=total, unit=unit, **(defaults | options))


@cache
def _bars() -> type[tqdm[Any]]:
    from tqdm import tqdm

    # Its own lock is a semaphore, which takes a process to track, and is reported if we are killed.
    tqdm.set_lock(threading.RLock())
    return tqdm
