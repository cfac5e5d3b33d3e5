"""Keeping two processes from writing the same thing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor

from secli.errors import SecliError

# Whoever the umask lets write beside it can take it, and nobody else can open it to hold it.
_MODE = 0o622


@contextmanager
def locked(path: Path, refusal: str | None = None) -> Iterator[None]:
    """If taken, raises the `refusal`, or without one waits. The lock ends with its process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, _MODE), "wb") as file:
        if not lock_descriptor(file.fileno(), blocking=not refusal):
            raise SecliError(refusal)
        yield
