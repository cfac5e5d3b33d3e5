"""`python -m secli.export.catalogue [NAME…]` rewrites the table of `secli models`, or some rows."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from secli.export.trace import to_model_file
from secli.graph.causal import make_causal
from secli.graph.locate import CATALOGUE, shipped_models
from secli.graph.model_file import read_model
from secli.manifest import Record
from secli.models.cost import file_macs_per_second, macs_per_second
from secli.models.loading import parameter_count
from secli.models.registry import PRESETS, build_model


def describe(name: str, config: dict[str, Any]) -> Record:
    model = build_model(config).eval()
    graph = to_model_file(model, {}).graph
    lookahead = None if graph is None else make_causal(graph).lookahead_frames
    for_files = file_macs_per_second(model)
    return {
        "name": name,
        "architecture": config["architecture"],
        "parameters": parameter_count(model),
        "macs_per_second": macs_per_second(model),
        **({"file_macs_per_second": for_files} if for_files else {}),
        "lookahead_frames": lookahead,
        "algorithmic_ms": None if lookahead is None else model.framing.algorithmic_ms(lookahead),
    }


def table_text(only: Sequence[str] = ()) -> str:
    kept = {
        x["name"]: x for x in json.loads(CATALOGUE.read_bytes()) if only and x["name"] not in only
    }
    shipped = {name: read_model(path).config for name, path in shipped_models().items()}
    # A name that is given twice keeps its first place.
    configs = {"default": shipped["default"]} | PRESETS | shipped
    rows = [kept.get(name) or describe(name, config) for name, config in configs.items()]
    return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"


if __name__ == "__main__":
    CATALOGUE.write_text(table_text(sys.argv[1:]))
