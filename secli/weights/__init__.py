"""The models that ship with secli."""

from pathlib import Path

from secli.errors import SecliError, unknown_name
from secli.models.presets import PRESETS


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.secli"))}


def find_model(name_or_path: str | Path) -> Path:
    """A shipped model's name wins over a file of that name, which './name' reaches."""
    shipped, path = shipped_models(), Path(name_or_path)
    if name_or_path in shipped:
        return shipped[str(name_or_path)]
    if name_or_path in PRESETS and not path.is_file():
        raise SecliError(f"'{name_or_path}' ships without weights; `secli train` makes some")
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        raise unknown_name("model", str(name_or_path), shipped)
    return path
