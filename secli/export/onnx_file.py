"""Writes a model as one ONNX file, after checking it against the engine. Needs no PyTorch."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from onnx import checker, helper

from secli import __version__
from secli.atomic import replacing
from secli.audio.framing import MODEL_RATE
from secli.engine.causal import make_causal
from secli.engine.model_file import ModelFile
from secli.engine.runtime import CompiledNetwork
from secli.enhance.network import Network, Spectra
from secli.enhance.onnx_network import FORMAT_VERSION, OnnxNetwork
from secli.errors import SecliError
from secli.export.onnx_graph import onnx_graph

OPSET, IR_VERSION = 18, 8
TOLERANCE = 1e-3
_CHECKED_FRAMES = 25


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
        "secli_format": FORMAT_VERSION,
        "sample_rate": MODEL_RATE,
        **asdict(model.framing),
        "lookahead_frames": causal.lookahead_frames,
        "config": json.dumps(model.config),
        "origin": json.dumps(model.origin),
    }
    helper.set_model_props(proto, {key: str(value) for key, value in metadata.items()})
    checker.check_model(proto)
    return bytes(proto.SerializeToString())


def write_onnx(model: ModelFile, path: Path) -> float:
    """Returns the RMS difference between ONNX Runtime and the engine, relative to the output."""
    if model.config.get("architecture") == "av-tasnet":
        from secli.export.av_onnx import write_av_onnx

        return write_av_onnx(model, path)
    content = to_onnx(model)
    error = _difference(OnnxNetwork(content, str(path)), CompiledNetwork(model))
    if not error <= TOLERANCE:
        raise SecliError(f"{path}: not written: ONNX Runtime's output is off by {error:.2%}")
    with replacing(path) as partial:
        partial.write_bytes(content)
    return error


def _difference(network: Network, reference: Network) -> float:
    frames = _CHECKED_FRAMES + (reference.lookahead_frames or 0)
    noise = np.random.default_rng(0).standard_normal((frames, 2 * reference.framing.bins), "f4")
    actual, expected = (_run(x, noise.view(np.complex64)) for x in (network, reference))
    return float(np.linalg.norm(actual - expected) / (np.linalg.norm(expected) + 1e-6))


def _run(network: Network, spectra: Spectra) -> Spectra:
    stream = network.start()
    return np.concatenate([stream.push(spectra), stream.finish()])
