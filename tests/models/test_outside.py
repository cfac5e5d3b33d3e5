"""An architecture in a user's own package, as the manual has it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from speech_cases import noise, save, speech

from secli import nets
from secli.backends import open_network
from secli.enhance.enhancer import Enhancer
from secli.export.trace import to_model_file
from secli.models import registry
from secli.models.denoiser import Denoiser

MANUAL = (Path(__file__).parents[2] / "docs/models.md").read_text()
CODE, TOML, COMMANDS = re.findall(r"```\w+\n(.*?)```", MANUAL.partition("## Your own")[2], re.S)
NAME = "my_package.nets:MyNet"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "my_package").mkdir()
    (tmp_path / "my_package/nets.py").write_text(CODE)
    (tmp_path / "mine.toml").write_text(TOML.replace("20000", "2\nworkers = 0"))
    for name, samples in (("speech/a", speech(3)), ("noise/a", noise(3)), ("noisy", speech(1))):
        save(tmp_path / f"{name}.wav", samples)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(registry, "_ALLOWED", {})
    yield tmp_path
    forget()


def forget():
    """As a new process would."""
    registry._ALLOWED.clear()
    for module in ("my_package", "my_package.nets"):
        sys.modules.pop(module, None)


def test_the_manuals_example_goes_from_train_to_stream(secli, project):
    train, export, stream = COMMANDS.splitlines()
    for command in (train, export):
        forget()
        assert secli(*shlex.split(command)[1:]).exit_code == 0
    options = ["-m", "run/last.safetensors", "--architecture", NAME]
    assert secli("enhance", "noisy.wav", "-o", "whole.wav", *options).exit_code == 0
    (project / "my_package/nets.py").unlink()
    subprocess.run(f"{shlex.quote(sys.executable)} -m {stream}", shell=True, check=True)
    noisy, whole, live = (soundfile.read(f"{x}.wav")[0] for x in ("noisy", "whole", "clean"))
    np.testing.assert_allclose(live, whole, atol=1e-4)
    assert live.any() and np.abs(live - noisy).max() > 1e-3


def test_no_stored_file_imports_the_code_that_it_names(secli, project):
    train, export, _ = (shlex.split(line)[1:] for line in COMMANDS.splitlines())
    trained = secli(*train).stdout
    secli(*export)
    data = ["--speech", "speech", "--noise", "noise", "--steps", 1]
    for command in (
        ["export", "run", "-o", "other.secli"],
        ["export", "-", "-o", "other.secli"],
        ["enhance", "noisy.wav", "-m", "run/last.safetensors", "-o", "out.wav"],
        ["measure-latency", "-m", "mine.secli", "--backend", "pytorch"],
        ["train", "default", "--init", "run", "-o", "again", *data],
        ["train", "default", "--init", "mine.secli", "-o", "again", *data],
        ["train", "default", "--init", "run", "-o", "run", "--resume", *data],
    ):
        forget()
        result = secli(*command, stdin=trained)
        assert result.exit_code == 1 and f"--architecture {NAME}" in result.stderr
        assert "my_package" not in sys.modules
    tune = ["train", "default", "--init", "run", "--architecture", NAME, "-o", "again", *data]
    assert secli(*tune, "--set", "workers=0").exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class MyNet", "class Other", "cannot import"),
        ("hidden: int", "hiden: int", "did you mean 'hiden'"),
        ("(self, settings)", "(self)", "positional argument"),
        ("nets.real_mask(gains)", "gains", r"gives \(2, 6, 257\)"),
        (".relu()", ".cumsum(1)", r"cannot be streamed.*cumsum.*nets\.py, line \d+"),
        ("self.filter(levels)", "self.filter(levels - levels.mean(1, True))", "cannot be streamed"),
    ],
)
def test_a_mistake_is_named_before_training(secli, project, old, new, message):
    (project / "my_package/nets.py").write_text(CODE.replace(old, new))
    result = secli(*shlex.split(COMMANDS.splitlines()[0])[1:])
    assert result.exit_code == 1 and re.search(message, result.stderr)
    assert not (project / "run/last.safetensors").exists()


class EveryPart(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bands, self.gate = nets.ErbBands(), nets.TimeGate(4)
        names = ("Dropout", "ReLU", "SiLU", "Mish", "Tanh", "Sigmoid")
        self.layers = torch.nn.Sequential(
            *(nets.Conv(1, 4, (2, 3)), nets.BatchNorm(4), nets.PReLU(4)),
            *(nets.DualPath(129, 4, "lstm", 1), torch.nn.Softmax(-1)),
            *(getattr(torch.nn, name)() for name in names),
        )

    def forward(self, spectrum):
        x = self.bands.merge(nets.power(nets.raise_magnitude(spectrum, 0.3))).unsqueeze(-1)
        x = self.layers(x + nets.delay(x, 2) - nets.running_mean(x, 0.9))
        return nets.real_mask(self.bands.split((x * self.gate(x)).mean(-1)))


@torch.no_grad()
def test_every_public_part_streams_as_it_trains():
    model = Denoiser(nets.NetworkSettings(architecture="parts:All"), EveryPart()).eval()
    enhancer, noisy = Enhancer(open_network(to_model_file(model, {})), 16_000), speech(0.5)
    live = np.concatenate([enhancer.feed(noisy), enhancer.flush()])
    np.testing.assert_allclose(live, model(torch.tensor(noisy)[None]).samples[0], atol=2e-3)
