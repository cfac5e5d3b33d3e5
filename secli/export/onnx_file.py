"""A causal model as one ONNX file. Needs no PyTorch."""

import json

from onnx import checker, helper

from secli.errors import SecliError
from secli.export.onnx_graph import onnx_graph
from secli.graph.causal import make_causal
from secli.graph.model_file import ONNX_VERSION, ModelFile
from secli.version import __version__

OPSET, IR_VERSION = 18, 8


def to_onnx(model: ModelFile) -> bytes:
    if model.graph is None:
        raise SecliError(f"{model.name} needs the whole recording, so it has no ONNX form")
    causal = make_causal(model.graph)
    proto = helper.make_model(
        onnx_graph(causal, model.framing.bins, model.skips_silence),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="secli",
        producer_version=__version__,
    )
    metadata = {
        "secli_format": ONNX_VERSION,
        "sample_rate": model.framing.rate,
        **model.framing.stored(),
        "lookahead_frames": causal.lookahead_frames,
        "config": json.dumps(model.config),
        "origin": json.dumps(model.origin),
    }
    helper.set_model_props(proto, {key: str(value) for key, value in metadata.items()})
    checker.check_model(proto)
    return bytes(proto.SerializeToString())
