"""Whatever a command makes from private recordings is private, in its cache too."""

import os
import subprocess

import pytest
from speech_cases import as_lines, noise, save, save_pair

SOURCES = ["--speech", "../in/clean", "--noise", "../in/noise"]
BRIEF = ["--steps", 1, "--set", "data.batch=1", "--set", "data.seconds=0.3"]


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    "command",
    [
        ["enhance", "../in/noisy", "-o", "enhanced"],
        ["prepare-data", "mix", *SOURCES, "--count", 1, "-o", "mixed"],
        ["train", "gtcrn", *SOURCES, "--valid", "-", *BRIEF, "-o", "run"],
        ["report", "-", "--html", "page.html"],
    ],
    ids=lambda command: command[0],
)
def test_nothing_is_open_to_others(spawn, tmp_path, monkeypatch, command):
    save_pair(tmp_path / "in", "a")
    save(tmp_path / "in/noise/hiss.wav", noise(1))
    piped = as_lines([save_pair(tmp_path / "in/held-out", "b", seed=1)])
    for path in tmp_path.rglob("*.*"):
        path.chmod(0o600)
    (folder := tmp_path / "out").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SECLI_CACHE", str(folder / "cache"))
    run = spawn(*command, stdin=subprocess.PIPE, text=True)
    run.communicate(piped)
    assert run.returncode == 0
    made = [path for path in folder.rglob("*") if path.is_file()]
    assert made and not [path for path in made if path.stat().st_mode & 0o077]
