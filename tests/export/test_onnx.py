import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from model_cases import random_pair

from secli import Enhancer, SecliError
from secli.backends import open_network
from secli.backends.checked_export import write_onnx
from secli.export import onnx_operations


@pytest.mark.parametrize("name", ["laco-50ms", "gtcrn-halo", "gtcrn-halo-next"])
def test_the_examples_in_the_docs_give_what_secli_gives(name, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    stored = random_pair(name)[1]
    monkeypatch.chdir(tmp_path)
    assert write_onnx(stored, Path("model.onnx")) < 1e-4
    noisy = 0.02 * np.random.default_rng(0).standard_normal(1777, np.float32)
    soundfile.write("noisy.wav", noisy, 16_000, "FLOAT")
    assert write_onnx(stored, Path("samples.onnx"), 16_000) < 1e-4
    with pytest.raises(SecliError, match="without --rate"):
        open_network("samples.onnx")
    for example, network in zip(examples, (open_network(stored), open_network("model.onnx"))):
        exec(example, {})
        enhancer = Enhancer(network, remove_offset="samples.onnx" in example)
        expected = np.concatenate([enhancer.feed(noisy), enhancer.flush()])
        assert expected.std() > 1e-3
        np.testing.assert_allclose(soundfile.read("enhanced.wav")[0], expected, atol=1e-4)


def test_a_file_that_disagrees_with_the_engine_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setitem(onnx_operations._SAME, "tanh", "Sigmoid")
    with pytest.raises(SecliError, match="not written"):
        write_onnx(random_pair("gtcrn")[1], tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_non_causal_model_is_refused(tmp_path):
    with pytest.raises(SecliError, match="needs the whole recording"):
        write_onnx(random_pair("primek-net")[1], tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("metadata", "cause"), [({}, "not an ONNX file that secli"), ({"secli_format": "2"}, "newer")]
)
def test_onnx_files_from_elsewhere_are_refused(tmp_path, metadata, cause):
    path = tmp_path / "model.onnx"
    write_onnx(random_pair("laco-50ms")[1], path)
    proto = onnx.load(path)
    kept = {entry.key: entry.value for entry in proto.metadata_props} if metadata else {}
    onnx.helper.set_model_props(proto, kept | metadata)
    onnx.save(proto, path)
    with pytest.raises(SecliError, match=cause):
        open_network(path)
