"""The errors that users see as one line, without a traceback."""

import difflib
from collections.abc import Iterable


class SecliError(Exception):
    """Something the user can put right. The message names the thing and the cause."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> SecliError:
    """An error for a mistyped name that offers the nearest right one."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    return SecliError(f"unknown {kind} '{name}'{hint}")


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, SecliError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return f"unexpected {type(error).__name__}: {error}"
