"""What a model's name means, in every command."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

from secli.errors import SecliError, unknown_name
from secli.manifest import Record

SHIPPED = Path(__file__).parents[1] / "weights"
CATALOGUE = SHIPPED / "catalogue.json"
"""A row for each preset and shipped model, which `secli.export.catalogue` generates."""
BEST, LAST = "best.safetensors", "last.safetensors"


class Located(NamedTuple):
    kind: Literal["stored", "onnx", "public", "preset"]
    """`stored` is our model file or checkpoint; `public`, one that `torch.save` wrote."""
    path: Path
    """A preset has only its name."""

    def stored_path(self) -> Path:
        if self.kind == "preset":
            raise SecliError(f"'{self.path}' ships without weights; `secli train` makes some")
        return self.path


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.secli"))}


def list_models() -> list[Record]:
    """Those with weights come first."""
    shipped = shipped_models()
    rows = [row | {"trained": row["name"] in shipped} for row in json.loads(CATALOGUE.read_bytes())]
    return sorted(rows, key=lambda row: not row["trained"])


def locate(name: str | Path, runs_first: bool = False) -> Located:
    """A shipped model, a file, a run's best checkpoint, or a preset, in that order.

    './name' reaches a file with a shipped model's name. `runs_first` is for the commands that
    follow a training, whose folder may well be named after its preset.
    """
    shipped, path = shipped_models(), Path(name)
    checkpoints = [path / file for file in (BEST, LAST) if (path / file).is_file()]
    if checkpoints and (runs_first or name not in shipped):
        return Located("stored", checkpoints[0])
    if name in shipped:
        return Located("stored", shipped[str(name)])
    if not path.is_file():
        known = [row["name"] for row in list_models()]
        if name in known:
            return Located("preset", path)
        if not path.exists() and len(path.parts) == 1 and not path.suffix[1:2].isalpha():
            raise unknown_name("model", str(name), known)
    if path.suffix.lower() == ".onnx":
        return Located("onnx", path)
    with path.open("rb") as file:
        return Located("public" if file.read(4) == b"PK\x03\x04" else "stored", path)
