import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from speech_cases import as_lines, save_pair, speech

TOY = """
from torch import nn

from secli.layers.conv import Conv
from secli.models.config import Architecture


def build(config):
    (width,) = config.widths_for(1)
    return nn.Sequential(Conv(2, width, (2, 3)), nn.Tanh(), nn.Linear(width, 2))


TRAINING = {"data": {"seconds": 0.3, "batch": 2}, "loss": {"magnitude": 1}}
ARCHITECTURES = [Architecture("toy", build, {"toy-4": {"widths": [4]}}, TRAINING)]
"""


def test_one_new_file_trains_exports_streams_and_is_listed(tmp_path):
    package = shutil.copytree(Path(__file__).parents[2] / "secli", tmp_path / "secli")
    (package / "models/architectures/toy.py").write_text(TOY)
    (tmp_path / "pairs.jsonl").write_text(as_lines([save_pair(tmp_path, "a")]))

    def run(module, command, stdin=b""):
        arguments = [sys.executable, "-m", module, *command.split()]
        return subprocess.check_output(arguments, cwd=tmp_path, input=stdin)

    run("secli.export.catalogue", "toy-4")
    listed = {x["name"]: x for x in map(json.loads, run("secli", "models").splitlines())}
    assert listed["toy-4"]["parameters"] == 2 * 4 * 6 + 4 + 4 * 2 + 2
    trained = run("secli", "train toy-4 --pairs pairs.jsonl --steps 2 -o run")
    run("secli", "export - -o toy.secli", trained)
    noisy = speech(0.5)
    stream = "stream -m toy.secli --raw --rate 16000 --encoding f32le"
    cleaned = np.frombuffer(run("secli", stream, noisy.tobytes()), np.float32)
    assert cleaned.shape == noisy.shape and cleaned.any()
