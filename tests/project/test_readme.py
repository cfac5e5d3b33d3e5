"""Runs the commands that the README shows, on the sample."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import soundfile

ROOT = Path(__file__).parents[2]


def test_the_readmes_commands_work_and_clean_the_sample(tmp_path, secli):
    shutil.copytree(ROOT / "recipes" / "sample", tmp_path, dirs_exist_ok=True)
    noisy, rate = soundfile.read(tmp_path / "noisy" / "sample.flac")
    soundfile.write(tmp_path / "noisy.wav", noisy, rate)
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    script = re.sub(r"^\$ ", "", "".join(blocks), flags=re.MULTILINE)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-eo", "pipefail", "-c", script]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "leaked" not in result.stderr

    pair = json.loads((tmp_path / "pairs.jsonl").read_text())
    for output in ("enhanced/sample.flac", "live.wav"):
        record = json.dumps(pair | {"enhanced": str(tmp_path / output)})
        (scores,) = secli("score", "-", "--metrics", "si_snri", stdin=record).records
        assert scores["si_snri"] > 4
    assert (
        secli(
            "enhance", tmp_path / "noisy", "-m", tmp_path / "mine.secli", "-o", tmp_path / "again"
        ).exit_code
        == 0
    )


def test_enhancing_needs_no_package_of_the_extras(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "secli", "enhance", "-o", tmp_path]
    result = subprocess.run(
        [*command, ROOT / "recipes/sample/noisy"], capture_output=True, text=True, check=True
    )
    imported = set(result.stderr.split())
    assert "llvmlite" in imported
    assert not imported & {"torch", "scipy", "pydantic", "onnxruntime", "matplotlib", "PIL"}
