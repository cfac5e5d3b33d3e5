"""An export is written only once it has given the engine's output here, if it can run here."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secli.atomic import replacing
from secli.audio.framing import Samples
from secli.backends import open_network
from secli.backends.compiled import CompiledNetwork
from secli.backends.network import AudioVisualNetwork, Network, Spectra
from secli.engine.native import NativeRun
from secli.errors import SecliError
from secli.graph.model_file import ModelFile
from secli.graph.signal_path import SignalPath

TOLERANCE = 1e-3
_CHECKED_FRAMES = 25
_OWN_SUFFIX = {"linux": ".so", "darwin": ".dylib", "win32": ".dll"}.get(sys.platform)


def write_onnx(model: ModelFile, path: Path, rate: int | None = None) -> float:
    """With a `rate`, it takes samples. Returns the RMS difference, relative to the output."""
    from secli.backends.onnx import OnnxNetwork, through_samples_file
    from secli.export.onnx_file import to_onnx, to_onnx_of_samples

    network = open_network(model)
    actual: NDArray[Any]
    expected: NDArray[Any]
    if rate:
        content = to_onnx_of_samples(model, rate)
        hops, expected = _engine_on_noise(network, rate)
        actual = through_samples_file(content, hops)[-len(expected) :]
    elif isinstance(network, AudioVisualNetwork):
        content, actual, expected = network.tried_as_onnx()
    else:
        content = to_onnx(model)
        actual, expected = (_on_noise(x) for x in (OnnxNetwork(content, str(path)), network))
    error = _checked(actual, expected, path)
    with replacing(path) as partial:
        partial.write_bytes(content)
    return error


def write_library(
    model: ModelFile, path: Path, header_path: Path | None, rates: Sequence[int]
) -> float | None:
    """None if it is for another system."""
    from secli.backends.library import through_library
    from secli.export.library import build_library
    from secli.export.library_sources import header

    content, errors = build_library(model, path.name, rates), []
    if path.suffix.lower() == _OWN_SUFFIX:
        network = open_network(model)
        # Windows cannot delete a library that is loaded.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            (tried := Path(scratch, f"tried{_OWN_SUFFIX}")).write_bytes(content)
            for rate in rates:
                hops, expected = _engine_on_noise(network, rate)
                actual = through_library(tried, np.vstack([hops, hops[:1]]).reshape(-1, 1), rate)
                errors.append(
                    _checked(actual.reshape(-1, hops.shape[1])[-len(expected) :], expected, path)
                )
    with replacing(path) as partial:
        partial.write_bytes(content)
        if header_path:
            with replacing(header_path) as partial_header:
                partial_header.write_text(header(rates))
    return max(errors, default=None)


def _checked(actual: NDArray[Any], expected: NDArray[Any], path: Path) -> float:
    error = float(np.linalg.norm(np.subtract(actual, expected)) / (np.linalg.norm(expected) + 1e-6))
    if not error <= TOLERANCE:
        raise SecliError(f"{path}: not written: its output is off by {error:.2%}")
    return error


def _engine_on_noise(network: Network, rate: int) -> tuple[Samples, Samples]:
    """Hops of noise, and the last hops that come of them."""
    assert isinstance(network, CompiledNetwork)
    path = SignalPath(network.framing, rate, True, network.detects_speech, network.treble)
    hop = path.framing.hop
    shape = (_CHECKED_FRAMES + path.latency(network.lookahead_frames) // hop, hop)
    hops = np.random.default_rng(0).normal(0, 0.05, shape).astype(np.float32)
    controls = path.usual_controls()
    return hops, NativeRun(network.circuit(path))(hops, controls.ctypes.data)[
        -_CHECKED_FRAMES:, :hop
    ]


def _on_noise(network: Network) -> Spectra:
    bins = network.framing.bins
    shape = (_CHECKED_FRAMES + (network.lookahead_frames or 0), 2 * bins)
    noise, stream = np.random.default_rng(0).standard_normal(shape, "f4"), network.start()
    return np.concatenate([stream.push(noise.view(np.complex64)), stream.finish()])[:, :bins]
