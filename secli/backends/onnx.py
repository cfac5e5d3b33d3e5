"""Runs an exported ONNX file with ONNX Runtime, on one thread, a frame for each call."""

import hashlib

import numpy as np
import onnxruntime

from secli.audio.framing import Framing, Samples
from secli.backends.network import CausalStream, Spectra
from secli.errors import SecliError
from secli.graph.model_file import ONNX_VERSION


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def through_samples_file(content: bytes, hops: Samples) -> Samples:
    """For a file that was exported with a rate."""
    session, cleaned = open_session(content), np.empty_like(hops)
    names = [port.name for port in session.get_inputs()]
    state = [np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]]
    for hop, output in zip(hops, cleaned):
        output[:], *state = session.run(None, dict(zip(names, (hop, *state))))
    return cleaned


class OnnxNetwork:
    treble, detects_speech = None, False

    def __init__(self, content: bytes, name: str) -> None:
        self._source = (content, name)
        try:
            self.session = open_session(content)
            metadata = self.session.get_modelmeta().custom_metadata_map
            version = int(metadata["secli_format"])
            if "latency" in metadata:
                raise SecliError(
                    f"{name}: takes samples, for other programs; export it without --rate"
                )
            self.framing = Framing(int(metadata["window"]), int(metadata["hop"]), metadata["taper"])
            self.lookahead_frames = int(metadata["lookahead_frames"])
        except SecliError:
            raise
        except Exception:  # ONNX Runtime's errors share no narrower class
            raise SecliError(f"{name}: not an ONNX file that secli exported, or damaged") from None
        if version > ONNX_VERSION:
            raise SecliError(f"{name}: format version {version} needs a newer secli")
        self.fingerprint = hashlib.sha256(content).hexdigest()

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return OnnxNetwork, self._source

    def start(self) -> _OnnxStream:
        return _OnnxStream(self)


class _OnnxStream(CausalStream):
    def __init__(self, network: OnnxNetwork) -> None:
        super().__init__(network)
        self._session, ports = network.session, network.session.get_inputs()
        self._names = [port.name for port in ports]
        self._state = [np.zeros(port.shape, np.float32) for port in ports[2:]]

    def _step(self, spectra: Spectra, live: bool) -> Spectra:
        frames = np.array(spectra, np.complex64, order="C")
        flag = np.array(live, np.float32)
        for frame in frames[..., None].view(np.float32):
            inputs = dict(zip(self._names, (frame, flag, *self._state)))
            frame[:], *self._state = self._session.run(None, inputs)
        return frames
