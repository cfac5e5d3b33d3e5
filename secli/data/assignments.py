"""Settings as `--set` gives them."""

import tomllib
from typing import Any

from secli.errors import SecliError


def parse_assignment(assignment: str) -> dict[str, Any]:
    """'a.b=1' gives {'a': {'b': 1}}. Values are TOML; quotes and a list's brackets are optional."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise SecliError(f"--set takes key=value, not '{assignment}'")
    value = _parse_value(text.strip())
    for part in reversed(key.strip().replace("-", "_").split(".")):
        value = {part: value}
    return dict(value)


def _parse_value(text: str) -> Any:
    for spelling in (text, f"[{text}]"):
        try:
            return tomllib.loads(f"value = {spelling}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    return text
