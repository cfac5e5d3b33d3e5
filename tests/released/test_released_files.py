"""What release 0.1.0 wrote still opens and resumes. It wrote `0.1.0/` with its data in /data."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from search_cases import write_space
from speech_cases import noise, save, save_pair

from secli.batch import outputs
from secli.tensorfile import read_tensors, write_tensors


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("0.1.0"), tmp_path / "data")


def moved(text, stored):
    return text.replace('"/data/', f'"{stored}/')


def assert_same_sound(*paths):
    now, then = (soundfile.read(x, dtype="int16")[0] for x in paths)
    assert np.abs(now - then).max() <= 1 < np.abs(then).max()


@pytest.mark.parametrize("model", ["model.secli", "model.onnx", "run"])
def test_a_model_sounds_as_it_did(secli, stored, model):
    result = secli("enhance", stored / "noisy", "-o", stored / "again", "-m", stored / model)
    assert len(result.records) == 2
    for again in (stored / "again").glob("*.wav"):
        assert_same_sound(again, stored / "enhanced" / again.name)


def test_a_halo_checkpoint_sounds_as_it_did(secli, stored):
    source, model = stored / "noisy/16000.wav", stored / "halo/best.safetensors"
    assert secli("enhance", source, "-o", stored / "again.wav", "-m", model).exit_code == 0
    assert_same_sound(stored / "again.wav", stored / "halo/16000.wav")


def test_a_batch_resumes(secli, stored, monkeypatch):
    # A checkout keeps neither a file's place nor its dates.
    stamps = json.loads((stored / "stamps.json").read_text())
    for name, (*_, written) in stamps.items():
        os.utime(stored / "enhanced" / name, ns=(written, written))
    monkeypatch.setattr(
        outputs, "file_stamp", lambda x: (f"/data/noisy/{Path(x).name}", *stamps[Path(x).name][:3])
    )
    command = ("enhance", stored / "noisy", "-o", stored / "enhanced", "-m", stored / "model.secli")
    assert "0 enhanced, 2 done before" in secli(*command, "--resume").stderr


def test_a_run_resumes_with_its_own_network(secli, stored):
    save_pair(stored / "train", "0", 0.6, 0)
    save_pair(stored / "held-out", "2", 0.6, 2)
    save(stored / "noise/hiss.wav", noise(0.6, 9))
    header, before = read_tensors(last := stored / "run/last.safetensors")
    write_tensors(last, "checkpoint", json.loads(moved(json.dumps(header), stored)), before)
    sources = ("--speech", stored / "train/clean", "--noise", stored / "noise")
    result = secli("train", "default", *sources, "--steps", 3, "-o", stored / "run", "--resume")
    assert result.records[0]["steps"] == 3
    assert read_tensors(last)[1].keys() == before.keys()


def test_a_search_resumes(secli, stored):
    identity = stored / "search/search.json"
    identity.write_text(moved(identity.read_text(), stored))
    (stored / "space").mkdir()
    space = write_space(secli, stored / "space")
    trajectory = (stored / "search/trajectory.jsonl").read_text()
    result = secli("search", space, "-o", stored / "search", "--candidates", 2, "--resume")
    assert result.exit_code == 0 and "0 trainings" in result.stderr
    assert (stored / "search/trajectory.jsonl").read_text() == trajectory
