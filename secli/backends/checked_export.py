"""An ONNX file is written only once ONNX Runtime has given the model's own output from it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from secli.atomic import replacing
from secli.backends import open_network
from secli.backends.network import AudioVisualNetwork, Network, Spectra
from secli.backends.onnx import OnnxNetwork
from secli.errors import SecliError
from secli.export.onnx_file import to_onnx
from secli.graph.model_file import ModelFile

TOLERANCE = 1e-3
_CHECKED_FRAMES = 25


def write_onnx(model: ModelFile, path: Path) -> float:
    """Returns the RMS difference between the two, relative to the output."""
    network = open_network(model)
    actual: NDArray[np.generic]
    expected: NDArray[np.generic]
    if isinstance(network, AudioVisualNetwork):
        content, actual, expected = network.tried_as_onnx()
    else:
        content = to_onnx(model)
        actual, expected = (_on_noise(x) for x in (OnnxNetwork(content, str(path)), network))
    error = float(np.linalg.norm(np.subtract(actual, expected)) / (np.linalg.norm(expected) + 1e-6))
    if not error <= TOLERANCE:
        raise SecliError(f"{path}: not written: ONNX Runtime's output is off by {error:.2%}")
    with replacing(path) as partial:
        partial.write_bytes(content)
    return error


def _on_noise(network: Network) -> Spectra:
    shape = (_CHECKED_FRAMES + (network.lookahead_frames or 0), 2 * network.framing.bins)
    noise, stream = np.random.default_rng(0).standard_normal(shape, "f4"), network.start()
    return np.concatenate([stream.push(noise.view(np.complex64)), stream.finish()])
