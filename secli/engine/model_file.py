"""The model file: weights as trained, configuration, framing, frame graph and origin."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from secli.audio.framing import Framing
from secli.engine.graph import Node, constant, in_order, node, number, spectrum_input
from secli.engine.shapes import require
from secli.errors import SecliError
from secli.tensorfile import Tensors, read_tensors, write_tensors

MAX_NODES = 50_000
MAX_TOTAL_ELEMENTS = 2**28

type Layer = list[Any]
"""[operation, indices of earlier layers, attributes]"""


@dataclass(frozen=True)
class ModelFile:
    config: dict[str, Any]
    framing: Framing
    layers: list[Layer] | None
    """The stored form of `graph`."""
    tensors: Tensors
    origin: dict[str, Any]
    name: str = "the model"
    """For messages."""

    @cached_property
    def graph(self) -> Node | None:
        """The output node; None for a model that needs the whole recording."""
        if self.layers is None:
            return None
        try:
            return _build_graph(self.layers, self.tensors, self.framing.bins)
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise SecliError(f"{self.name}: damaged graph: {error}") from None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the output."""
        names = sorted(self.tensors)
        kinds = [(name, self.tensors[name].dtype.str, self.tensors[name].shape) for name in names]
        described = [self.config, asdict(self.framing), self.layers, kinds]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        for name in names:
            digest.update(self.tensors[name].tobytes())
        return digest.hexdigest()

    def is_finite(self) -> bool:
        return all(np.isfinite(tensor).all() for tensor in self.tensors.values())


def store_graph(output: Node) -> tuple[list[Layer], Tensors]:
    """The layers, and the tensors that they need besides the model's weights."""
    nodes = in_order(output, constants=True)
    index = {current: position for position, current in enumerate(nodes)}
    layers = []
    unnamed: Tensors = {}
    for current in nodes:
        attrs = current.attrs
        if current.op == "weight" and current.array is not None and attrs["name"] is None:
            attrs = {"name": f"constant/{len(unnamed)}"}
            unnamed[attrs["name"]] = current.array
        layers.append([current.op, [index[x] for x in current.inputs], attrs])
    return layers, unnamed


def _build_graph(layers: list[Layer], tensors: Tensors, bins: int) -> Node:
    require(0 < len(layers) <= MAX_NODES, f"not 1 to {MAX_NODES} operations")
    spectrum, elements = spectrum_input(bins), 0
    nodes: list[Node] = []
    for op, inputs, attrs in layers:
        require(all(index >= 0 for index in inputs), "a negative index")
        if op == "input":
            nodes.append(spectrum)
        elif op == "weight":
            nodes.append(constant(tensors[attrs["name"]], attrs["name"]))
        elif op == "number":
            nodes.append(number(attrs["value"]))
        else:
            nodes.append(node(op, *(nodes[index] for index in inputs), **attrs))
        elements += int(np.prod(nodes[-1].shape))
        require(elements <= MAX_TOTAL_ELEMENTS, f"more than {MAX_TOTAL_ELEMENTS} values")
    output = nodes[-1]
    is_spectrum = output.shape == spectrum.shape and output.array is None and not output.half_rate
    require(is_spectrum, "the output is not a spectrum")
    return output


def write_model(path: Path, model: ModelFile) -> None:
    header = {
        "config": model.config,
        "framing": asdict(model.framing),
        "graph": model.layers,
        "origin": model.origin,
        "fingerprint": model.fingerprint,
    }
    write_tensors(path, "model", header, model.tensors)


def read_model(path: Path) -> ModelFile:
    header, tensors = read_tensors(path)
    if header["kind"] != "model":
        raise SecliError(f"{path}: a {header['kind']}; `secli export` makes a model file of it")
    try:
        framing = Framing(**header["framing"])
        require(type(framing.window) is type(framing.hop) is int, "fractional framing")
        config, origin = dict(header["config"]), dict(header["origin"])
        model = ModelFile(config, framing, header["graph"], tensors, origin, str(path))
        require(model.fingerprint == header["fingerprint"], "its checksum is wrong")
        require(model.is_finite(), "non-finite weights")
    except (SecliError, ValueError, TypeError, LookupError) as error:
        raise SecliError(f"{path}: damaged model file: {error}") from None
    return model
