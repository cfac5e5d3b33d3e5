"""The table of presets and shipped models, which `secli.models.cost` generates."""

import json
from pathlib import Path

from secli.manifest import Record
from secli.weights import shipped_models

TABLE = Path(__file__).with_name("catalogue.json")


def list_models() -> list[Record]:
    """Those with weights come first."""
    shipped = shipped_models()
    rows = [row | {"trained": row["name"] in shipped} for row in json.loads(TABLE.read_bytes())]
    return sorted(rows, key=lambda row: not row["trained"])
