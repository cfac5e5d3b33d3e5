"""What a command says when an optional package is not installed."""

import subprocess
import sys

import pytest
from recordings import save


def failure_without(package, arguments, folder):
    save(folder / "a.wav")
    program = f"import sys; sys.modules[{package!r}] = None; from secli.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize(
    ("package", "arguments", "extra"),
    [
        ("scipy", ["score", "pairs.jsonl"], "score"),
        ("scipy", ["train", "default", "-o", "run"], "train"),
        ("distributed", ["enhance", "a.wav", "-o", "out", "--cluster", "nowhere"], "cluster"),
    ],
)
def test_the_extra_to_install_is_named(tmp_path, package, arguments, extra):
    message = failure_without(package, arguments, tmp_path)
    assert message.startswith(f"secli: this needs {package};")
    assert message.endswith(f'pip install ".[{extra}]"\n')


def test_the_python_is_named_where_no_extra_would_help(tmp_path):
    (tmp_path / "a.onnx").touch()
    arguments = ["enhance", "a.wav", "-m", "a.onnx", "-o", "out"]
    needed = "Python 3.14, for onnxruntime" if sys.version_info >= (3, 15) else "onnxruntime"
    message = failure_without("onnxruntime", arguments, tmp_path)
    assert message.startswith(f"secli: this needs {needed};")
