"""What a command says when an optional package is not installed."""

import subprocess
import sys

import pytest
from recordings import save


@pytest.mark.parametrize(
    ("package", "arguments", "extra"),
    [
        ("scipy", ["score", "pairs.jsonl"], "score"),
        ("scipy", ["train", "default", "-o", "run"], "train"),
        ("distributed", ["enhance", "a.wav", "-o", "out", "--cluster", "nowhere"], "cluster"),
    ],
)
def test_the_extra_to_install_is_named(tmp_path, package, arguments, extra):
    save(tmp_path / "a.wav")
    program = f"import sys; sys.modules[{package!r}] = None; from secli.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith(f"secli: this needs {package};")
    assert result.stderr.endswith(f'pip install ".[{extra}]"\n')
