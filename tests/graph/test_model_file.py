"""Model files and the compile cache: what is damaged never reaches native code."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_cases import restored
from safetensors.numpy import save_file

from secli.backends import open_network
from secli.backends.compiled import CompiledNetwork
from secli.engine import compiler
from secli.errors import SecliError
from secli.export.trace import to_model_file
from secli.graph.locate import shipped_models
from secli.graph.model_file import read_model, write_model
from secli.models.loading import random_model

SMALL = {"architecture": "gtcrn", "widths": [4, 4], "blocks": 1, "future_share": 0.5, "halo": {}}


@pytest.fixture(scope="module")
def model():
    return to_model_file(random_model(SMALL, 0), {"note": "a test"})


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.secli"
    write_model(path, model)
    return path


def output_of(network):
    stream = network.start()
    spectra = np.ones((5, network.framing.bins), np.complex64)
    return np.concatenate([stream.push(spectra), stream.finish()])


def test_a_file_holds_the_weights_as_trained(model, path):
    loaded = restored(path)
    assert read_model(path).origin == {"note": "a test"}
    assert to_model_file(loaded, {}).fingerprint == model.fingerprint


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_weights_still_fit_their_architecture(name):
    stored, traced = (
        read_model(shipped_models()[name]),
        to_model_file(restored(shipped_models()[name]), {}),
    )
    assert (stored.graph is None) == (traced.graph is None)
    if stored.graph:
        outputs = [output_of(CompiledNetwork(x)) for x in (stored, traced)]
        np.testing.assert_allclose(*outputs, atol=1e-4)


@settings(max_examples=150)
@given(st.data())
def test_changed_bytes_are_refused_or_harmless(model, path, data):
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, 16) | st.integers(0, len(content) - 1))
    content[at : at + data.draw(st.sampled_from([1, 1, 8, len(content)]))] = data.draw(
        st.binary(max_size=2)
    )
    damaged = path.with_name("damaged.secli")
    damaged.write_bytes(content)
    try:
        assert read_model(damaged).fingerprint == model.fingerprint
    except SecliError as error:
        assert str(error).startswith(str(damaged))


ODD = st.sampled_from(
    [-3, -2, -1, 0, 1, 2, 3, 33, 10**6, 2**70, 0.5, True, None, "gru", [], [1, 1], {}]
)


@settings(max_examples=120)
@given(st.data())
def test_a_wrong_graph_under_a_right_checksum_is_refused_or_runs(model, path, data):
    layers = copy.deepcopy(model.layers)
    op = data.draw(st.sampled_from(sorted({layer[0] for layer in layers})))
    number = data.draw(st.sampled_from([i for i, layer in enumerate(layers) if layer[0] == op]))
    layer = layers[number]
    part = data.draw(
        st.sampled_from([0, *([1] if layer[1] else []), *([2, 2] if layer[2] else [])])
    )
    if part == 0:
        layer[0] = data.draw(st.sampled_from(layers).map(lambda other: other[0]) | ODD)
    elif part == 1:
        layer[1][data.draw(st.integers(0, len(layer[1]) - 1))] = data.draw(
            st.integers(0, number) | ODD
        )
    else:
        layer[2][data.draw(st.sampled_from(sorted(layer[2])))] = data.draw(ODD)
    wrong = path.with_name("wrong.secli")
    write_model(wrong, replace(model, layers=layers))
    try:
        assert output_of(open_network(wrong)).shape == (5, 257)
    except SecliError as error:
        assert str(error).startswith(str(wrong))


def test_foreign_and_newer_files_are_named(tmp_path):
    path, tensors = tmp_path / "x.secli", {"w": np.zeros(3, np.float32)}
    save_file(tensors, path)
    with pytest.raises(SecliError, match="not a secli model"):
        read_model(path)
    save_file(tensors, path, {"secli": json.dumps({"kind": "model", "version": 99})})
    with pytest.raises(SecliError, match="version 99 needs a newer secli"):
        read_model(path)


def test_the_cache_is_used_and_survives_damage(model, tmp_path, monkeypatch):
    monkeypatch.setenv("SECLI_CACHE", str(tmp_path))
    compilations, real = [], compiler.compile_part
    monkeypatch.setattr(compiler, "compile_part", lambda *a: compilations.append(1) or real(*a))
    expected = output_of(CompiledNetwork(model))
    np.testing.assert_array_equal(output_of(CompiledNetwork(model)), expected)
    assert len(compilations) == 1
    (entry,) = (tmp_path / "engine").iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-9], whole[:900] + b"\xcc" * 64 + whole[964:]):
        entry.write_bytes(damaged)
        np.testing.assert_array_equal(output_of(CompiledNetwork(model)), expected)
    assert len(compilations) == 4


def test_it_runs_with_no_cache(model, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("SECLI_CACHE", str(tmp_path / "a file"))
    assert np.isfinite(output_of(CompiledNetwork(model))).all()


def test_export_keeps_what_exists_unless_told(secli, tmp_path):
    path = tmp_path / "m.secli"
    assert secli("export", "gtcrn", "--random-weights", 1, "-o", path).records[0]["model"] == str(
        path
    )
    before = path.read_bytes()
    refused = secli("export", "default", "-o", path)
    assert (refused.exit_code, path.read_bytes()) == (1, before)
    assert "--overwrite" in refused.stderr
    assert secli("export", "default", "-o", path, "--overwrite").exit_code == 0
    assert read_model(path).config["architecture"] == "bandnet"


def test_export_names_a_mistyped_preset(secli, tmp_path):
    result = secli("export", "gtcnr", "--random-weights", 1, "-o", tmp_path / "m.secli")
    assert result.exit_code == 1
    assert "did you mean 'gtcrn'" in result.stderr
