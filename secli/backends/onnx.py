"""Runs an exported ONNX file with ONNX Runtime, on one thread, a frame for each call."""

import hashlib

import numpy as np
import onnxruntime

from secli.audio.framing import Framing
from secli.backends.network import Spectra
from secli.errors import SecliError
from secli.graph.model_file import ONNX_VERSION


class OnnxNetwork:
    treble = None

    def __init__(self, content: bytes, name: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            metadata = self.session.get_modelmeta().custom_metadata_map
            version = int(metadata["secli_format"])
            self.framing = Framing(int(metadata["window"]), int(metadata["hop"]), metadata["taper"])
            self.lookahead_frames = int(metadata["lookahead_frames"])
        except Exception:  # ONNX Runtime's errors share no narrower class
            raise SecliError(f"{name}: not an ONNX file that secli exported, or damaged") from None
        if version > ONNX_VERSION:
            raise SecliError(f"{name}: format version {version} needs a newer secli")
        self.fingerprint = hashlib.sha256(content).hexdigest()

    def start(self) -> _OnnxStream:
        return _OnnxStream(self)


class _OnnxStream:
    def __init__(self, network: OnnxNetwork) -> None:
        self._network = network
        ports = network.session.get_inputs()
        self._names = [port.name for port in ports]
        self._state = [np.zeros(port.shape, np.float32) for port in ports[2:]]
        self._early_frames = network.lookahead_frames

    def push(self, spectra: Spectra) -> Spectra:
        return self._run(spectra, live=True)

    def finish(self) -> Spectra:
        shape = (self._network.lookahead_frames, self._network.framing.bins)
        return self._run(np.zeros(shape, np.complex64), live=False)

    def _run(self, spectra: Spectra, live: bool) -> Spectra:
        frames = np.array(spectra, np.complex64, order="C")
        flag = np.array(live, np.float32)
        for frame in frames[..., None].view(np.float32):
            inputs = dict(zip(self._names, (frame, flag, *self._state)))
            frame[:], *self._state = self._network.session.run(None, inputs)
        dropped = min(self._early_frames, len(frames))
        self._early_frames -= dropped
        return frames[dropped:]
