"""How closely a converted checkpoint follows its authors' streaming ONNX file.

    python recipes/benchmarks/public_checkpoint.py CHECKPOINT.tar THEIRS.onnx NOISY.wav…

Both get the same spectra of 16 kHz mono recordings. Prints the lowest signal-to-difference ratio.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import torch

from secli.backends.compiled import CompiledNetwork
from secli.export.public import convert_checkpoint
from secli.export.trace import to_model_file
from secli.layers.stft import analyse


def run_theirs(session: onnxruntime.InferenceSession, spectra: np.ndarray) -> np.ndarray:
    names = [port.name for port in session.get_inputs()]
    state = [np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]]
    output = np.empty_like(spectra)
    for index, frame in enumerate(spectra.view(np.float32)):
        result, *state = session.run(None, dict(zip(names, (frame.reshape(1, -1, 1, 2), *state))))
        output[index] = result.ravel().view(np.complex64)
    return output


def main(checkpoint: str, theirs: str, *recordings: str) -> None:
    ours = CompiledNetwork(to_model_file(*convert_checkpoint(Path(checkpoint))))
    session, ratios = onnxruntime.InferenceSession(theirs), []
    for path in recordings:
        samples = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
        spectra = torch.view_as_complex(analyse(samples[None], ours.framing))[0].numpy()
        expected = run_theirs(session, spectra)
        ratios.append(
            np.linalg.norm(expected) / np.linalg.norm(ours.start().push(spectra) - expected)
        )
    print(json.dumps({"recordings": len(ratios), "lowest_db": float(20 * np.log10(min(ratios)))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
