"""A causal model as one ONNX file. Needs no PyTorch."""

import json
from collections.abc import Mapping
from functools import cache
from math import prod

from onnx import GraphProto, checker, helper

from secli.errors import SecliError
from secli.export.onnx_graph import circuit_graph, onnx_graph
from secli.graph.causal import CausalGraph
from secli.graph.model_file import ONNX_VERSION, ModelFile
from secli.graph.signal_path import SignalPath
from secli.version import __version__

OPSET, IR_VERSION = 18, 8


def to_onnx(model: ModelFile) -> bytes:
    causal = _causal(model)
    metadata = {
        "sample_rate": model.framing.rate,
        **model.framing.stored(),
        "lookahead_frames": causal.lookahead_frames,
    }
    return _file(onnx_graph(causal, model.framing.bins, model.skips_silence), model, metadata)


def to_onnx_of_samples(model: ModelFile, rate: int) -> bytes:
    network = _causal(model)
    causal = cache(lambda part: network if part == model.part() else part.build())
    detects_speech = network.nodes[-1].shape[0] > model.framing.bins
    path = SignalPath(model.framing, rate, True, detects_speech, model.treble)
    circuit = path.circuit(
        model.part(), network.lookahead_frames, lambda x: prod(causal(x).nodes[-1].shape), False
    )
    hop = path.framing.hop
    metadata = {
        "sample_rate": rate,
        "hop": hop,
        "latency": path.latency(network.lookahead_frames) - hop,
    }
    return _file(circuit_graph(circuit, causal, path.usual_controls()), model, metadata)


def _causal(model: ModelFile) -> CausalGraph:
    if model.layers is None:
        raise SecliError(f"{model.name} needs the whole recording, so it has no such ONNX form")
    return model.part().build()


def _file(graph: GraphProto, model: ModelFile, metadata: Mapping[str, object]) -> bytes:
    proto = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="secli",
        producer_version=__version__,
    )
    about = {"config": json.dumps(model.config), "origin": json.dumps(model.origin)}
    every = {"secli_format": ONNX_VERSION, **metadata, **about}
    helper.set_model_props(proto, {key: str(value) for key, value in every.items()})
    checker.check_model(proto)
    return bytes(proto.SerializeToString())
