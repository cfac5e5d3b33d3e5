"""What `export` makes for other programs gives the samples of `stream`."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from model_cases import random_pair
from speech_cases import noise, speech

from secli import Enhancer
from secli.backends import open_network
from secli.backends.library import through_library
from secli.backends.onnx import through_samples_file
from secli.engine.target import Target
from secli.export import library_sources
from secli.export.onnx_file import to_onnx_of_samples
from secli.export.trace import to_model_file
from secli.graph.model_file import write_model
from secli.models.loading import random_model
from secli.models.registry import PRESETS

ROOT = Path(__file__).parents[2]
RATE = 22_050
SMALL = PRESETS["default"] | {"widths": [4, 8], "blocks": 1, "backward_blocks": 0}


@pytest.fixture(scope="module")
def model():
    return to_model_file(random_model(SMALL, 0), {})


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("model") / "small.secli", model)
    return path


def noisy(channels, rate=RATE):
    samples = np.column_stack([speech(0.5, rate=rate) / n + noise(0.5, n, rate) for n in (1, 5)])
    samples[rate // 5 : rate // 3] = 0
    return samples[:, :channels].copy()


def assert_like_stream(actual, model, samples, rate=RATE, sooner=0):
    enhancer = Enhancer(open_network(model), rate)
    expected = np.concatenate([enhancer.process(samples), enhancer.flush()])[sooner:]
    start = enhancer.latency - sooner
    error = np.linalg.norm((actual - expected[: len(actual)])[start:])
    assert error < 1e-4 * np.linalg.norm(expected[: len(actual)])


def test_a_library_and_its_header(secli, path, model, tmp_path):
    result = secli("export", path, "-o", tmp_path / "mine.so", "--rate", RATE)
    assert result.records[0]["relative_error"] < 1e-4
    assert f"Rates built in: {RATE} Hz" in (tmp_path / "mine.h").read_text()
    for channels in (1, 2):
        samples = noisy(channels)
        assert_like_stream(through_library(tmp_path / "mine.so", samples, RATE), model, samples)
    with pytest.raises(ValueError, match="refuses"):
        through_library(tmp_path / "mine.so", noisy(1), 48_000)
    (example,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    (tmp_path / "clean.c").write_text(
        example.replace("secli.h", "mine.h").replace("48000", str(RATE))
    )
    subprocess.run(["cc", "clean.c", "./mine.so", "-o", "clean"], cwd=tmp_path, check=True)
    made = subprocess.check_output("./clean", cwd=tmp_path, input=noisy(1).tobytes())
    assert_like_stream(np.frombuffer(made, np.float32)[:, None], model, noisy(1))


def test_the_shell_is_clean_under_sanitizers_on_the_oldest_cpu(tmp_path, monkeypatch):
    model, host = random_pair("laco-50ms")[1], Target.host()
    monkeypatch.setitem(
        library_sources._LEVELS, host.family, library_sources._LEVELS[host.family][:1]
    )
    library_sources.write_sources(model, [16_000], host.triple, tmp_path)
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    sources = [Path(__file__).with_name("host.c"), "secli.c", *tmp_path.glob("*.o")]
    subprocess.run(
        ["cc", *sanitizers, "-I.", *sources, "-lm", "-o", "host"], cwd=tmp_path, check=True
    )
    for channels in (1, 2):
        samples = noisy(channels, 16_000)
        spoilt = samples.copy()
        spoilt[[5, 900, 901], 0], samples[[5, 900, 901], 0] = (np.nan, np.inf, -1e30), 0
        made = subprocess.check_output(
            [tmp_path / "host", "16000", str(channels)], input=spoilt.tobytes()
        )
        cleaned = np.frombuffer(made, np.float32).reshape(samples.shape)
        assert_like_stream(cleaned, model, samples, 16_000)


@pytest.mark.parametrize(
    ("name", "rate"),
    [(None, 48_000), (None, 8_000), ("gtcrn+ahead+halo", 44_100), ("gtcrn-halo-next", 16_000)],
)
def test_onnx_from_samples_to_samples(model, name, rate):
    model = random_pair(name)[1] if name else model
    hop, samples = model.framing.at_rate(rate).hop, noisy(1, rate)
    hops = samples[: len(samples) // hop * hop].reshape(-1, hop)
    actual = through_samples_file(to_onnx_of_samples(model, rate), hops).reshape(-1, 1)
    assert_like_stream(actual, model, samples, rate, sooner=hop)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_webassembly_in_node(secli, path, model, tmp_path):
    pytest.importorskip("ziglang")
    assert secli("export", path, "-o", tmp_path / "secli.wasm", "--rate", RATE).exit_code == 0
    command = ["node", ROOT / "examples/web/clean.mjs", tmp_path / "secli.wasm", str(RATE)]
    made = subprocess.check_output([*command, "2"], input=noisy(2).tobytes())
    assert_like_stream(np.frombuffer(made, np.float32).reshape(-1, 2), model, noisy(2))
    refused = subprocess.run([*command[:-1], "8000"], input=b"", capture_output=True)
    assert refused.returncode and b"not built in" in refused.stderr


@pytest.mark.parametrize(
    ("name", "rate", "cause"),
    [
        ("a.onnx", "8000,16000", "one --rate"),
        ("a.so", "48", "not in the range"),
        ("a.so", "x", "not a valid"),
    ],
)
def test_bad_rates_are_refused(secli, path, tmp_path, name, rate, cause):
    assert cause in secli("export", path, "-o", tmp_path / name, "--rate", rate).stderr
