"""The model file: weights as trained, configuration, framing, frame graph and origin."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from secli.audio.framing import Framing
from secli.audio.treble_bands import TrebleBands
from secli.errors import SecliError
from secli.graph.causal import make_causal
from secli.graph.circuit import Part
from secli.graph.nodes import Node, constant, frame_input, in_order, node, number
from secli.graph.shapes import Shape, require
from secli.tensorfile import Header, Tensors, read_tensors, write_tensors

MAX_NODES = 50_000
MAX_TOTAL_ELEMENTS = 2**28
ONNX_VERSION = 1
"""Of the ports and the metadata of a model that is exported as ONNX."""
ONWARD, BACKWARD, TREBLE = "onward", "backward", "treble"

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
    parts: dict[str, list[Layer]] = field(default_factory=dict)
    """More graphs: the two passes of the form for files, and the gains of the treble."""

    @property
    def skips_silence(self) -> bool:
        return bool(self.config.get("skips_silence"))

    @cached_property
    def graph(self) -> Node | None:
        """The output node; None for a model that needs the whole recording."""
        return None if self.layers is None else self.named_graph(None)

    def part(self, name: str | None = None) -> Part:
        """One of `parts`, or with no name the live form."""
        identity = f"{self.fingerprint} {name}"
        return Part(identity, lambda: make_causal(self.named_graph(name)), self.skips_silence)

    @property
    def treble(self) -> Part | None:
        return self.part(TREBLE) if TREBLE in self.parts else None

    def named_graph(self, name: str | None) -> Node:
        spectrum, bands = (self.framing.bins, 2), TrebleBands(self.framing)
        # One more bin holds the probability of speech.
        outputs = (spectrum, (self.framing.bins + 1, 2))
        if name is None:
            return self._built(self.layers or [], spectrum, *outputs)
        if name == TREBLE:
            return self._built(self.parts[name], (sum(bands.input_bins), 2), (bands.high,))
        onward = self._built(self.parts.get(ONWARD, []), spectrum)
        return onward if name == ONWARD else self._built(self.parts[name], onward.shape, *outputs)

    def _built(self, layers: list[Layer], given: Shape, *wanted: Shape) -> Node:
        try:
            output = _build_graph(layers, self.tensors, given)
            require(output.shape in wanted or not wanted, f"an output of shape {output.shape}")
            return output
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise SecliError(f"{self.name}: damaged graph: {error}") from None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the output."""
        names = sorted(self.tensors)
        kinds = [(name, self.tensors[name].dtype.str, self.tensors[name].shape) for name in names]
        described = [
            self.config,
            self.framing.stored(),
            self.layers,
            kinds,
            *sorted(self.parts.items()),
        ]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        for name in names:
            digest.update(self.tensors[name].tobytes())
        return digest.hexdigest()

    def is_finite(self) -> bool:
        return all(np.isfinite(tensor).all() for tensor in self.tensors.values())


def store_graph(output: Node, prefix: str = "constant") -> tuple[list[Layer], Tensors]:
    """The layers, and the tensors that they need besides the model's weights."""
    nodes = in_order(output, constants=True)
    index = {current: position for position, current in enumerate(nodes)}
    layers = []
    unnamed: Tensors = {}
    for current in nodes:
        attrs = current.attrs
        if current.op == "weight" and current.array is not None and attrs["name"] is None:
            attrs = {"name": f"{prefix}/{len(unnamed)}"}
            unnamed[attrs["name"]] = current.array
        layers.append([current.op, [index[x] for x in current.inputs], attrs])
    return layers, unnamed


def _build_graph(layers: list[Layer], tensors: Tensors, given: Shape) -> Node:
    require(0 < len(layers) <= MAX_NODES, f"not 1 to {MAX_NODES} operations")
    frame, elements = frame_input(given), 0
    nodes: list[Node] = []
    for op, inputs, attrs in layers:
        require(all(index >= 0 for index in inputs), "a negative index")
        if op == "input":
            nodes.append(frame)
        elif op == "weight":
            nodes.append(constant(tensors[attrs["name"]], attrs["name"]))
        elif op == "number":
            nodes.append(number(attrs["value"]))
        else:
            nodes.append(node(op, *(nodes[index] for index in inputs), **attrs))
        elements += int(np.prod(nodes[-1].shape))
        require(elements <= MAX_TOTAL_ELEMENTS, f"more than {MAX_TOTAL_ELEMENTS} values")
    require(nodes[-1].array is None and not nodes[-1].half_rate, "no output for each frame")
    return nodes[-1]


def write_model(path: Path, model: ModelFile) -> None:
    header = {
        "config": model.config,
        "framing": model.framing.stored(),
        "graph": model.layers,
        "parts": model.parts,
        "origin": model.origin,
        "fingerprint": model.fingerprint,
    }
    write_tensors(path, "model", header, model.tensors)


def read_model(path: Path) -> ModelFile:
    return parse_model(*read_tensors(path), path)


def parse_model(header: Header, tensors: Tensors, path: Path) -> ModelFile:
    try:
        framing = Framing(*(header["framing"][key] for key in Framing().stored()))
        require(type(framing.window) is type(framing.hop) is int, "fractional framing")
        config, origin = dict(header["config"]), dict(header["origin"])
        parts = dict(header.get("parts", {}))
        model = ModelFile(config, framing, header["graph"], tensors, origin, str(path), parts)
        require(model.fingerprint == header["fingerprint"], "its checksum is wrong")
        require(model.is_finite(), "non-finite weights")
    except (SecliError, ValueError, TypeError, LookupError) as error:
        raise SecliError(f"{path}: damaged model file: {error}") from None
    return model
