"""Every causal model gives one answer, whatever runs it and however its input is cut."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_cases import CAUSAL, difference, noise_spectra, random_pair, streamed, whole

from secli import Enhancer, SecliError
from secli.backends import open_network
from secli.export.trace import to_model_file
from secli.graph.model_file import write_model
from secli.models.loading import random_model
from secli.models.registry import PRESETS

TOLERANCE = 1e-4
LACOS = ["laco-narrow", "laco-25ms", "laco-50ms", "laco-75ms", "laco-200ms"]


@cache
def network(name, backend, scheme=None, chunk_frames=1):
    return open_network(random_pair(name)[1], backend, scheme, chunk_frames)


@pytest.mark.parametrize("name", CAUSAL)
def test_back_ends_agree_and_see_only_the_stated_future(name):
    model, engine = random_pair(name)[0], network(name, "engine")
    ahead = engine.lookahead_frames
    spectra = noise_spectra(model.framing, ahead + 13)
    expected, actual = whole(model, spectra), streamed(engine, spectra)
    assert difference(actual, expected) < TOLERANCE
    assert difference(streamed(network(name, "onnx"), spectra), expected) < TOLERANCE
    assert difference(streamed(network(name, "pytorch", "paper", 5), spectra), expected) < TOLERANCE
    assert np.array_equal(streamed(engine, spectra, [1, 2, 5, 5, 10]), actual)

    # Both parities of the length and of the changed frame, for HALO.
    reaches = []
    for changed, length in ((ahead + 2, ahead + 5), (ahead + 3, ahead + 6), (ahead + 3, ahead + 5)):
        other = spectra[:length].copy()
        other[changed:] *= 1e3j
        differs = (streamed(engine, other) != streamed(engine, spectra[:length])).any(axis=1)
        reaches.append(changed - differs.argmax())
    assert max(reaches) == ahead
    assert (ahead > 0) == model.config.looks_ahead


@pytest.mark.parametrize("backend", ["engine", "onnx", "pytorch"])
@given(
    name=st.sampled_from(
        ["laco-50ms", "dpcrn-ultralight+ahead+halo", "gtcrn+ahead+next", "default"]
    ),
    frames=st.integers(1, 26),
    cuts=st.lists(st.integers(0, 26), max_size=4),
    chunk_frames=st.sampled_from([3, 4]),
)
def test_any_length_in_any_chunks_equals_the_whole(backend, name, frames, cuts, chunk_frames):
    model = random_pair(name)[0]
    spectra = noise_spectra(model.framing, frames)
    running = network(name, backend, None, chunk_frames if backend == "pytorch" else 1)
    assert difference(streamed(running, spectra, cuts), whole(model, spectra)) < TOLERANCE


@pytest.mark.parametrize("backend", ["engine", "onnx"])
@pytest.mark.parametrize("name", ["laco-50ms", "lisennet", "ul-unas"])
def test_silence_and_real_bins_have_the_same_phase_everywhere(name, backend):
    model = random_pair(name)[0]
    spectra = noise_spectra(model.framing, 14)
    spectra[:3] = spectra[7:10] = 0
    spectra[:, [0, -1]] = spectra[:, [0, -1]].real
    assert difference(streamed(network(name, backend), spectra), whole(model, spectra)) < TOLERANCE


@pytest.mark.parametrize("name", LACOS)
def test_selective_state_update_matters_exactly_when_looking_ahead(name):
    model = random_pair(name)[0]
    ahead = network(name, "pytorch").lookahead_frames
    spectra = noise_spectra(model.framing, ahead + 6)
    with_ssu, without = (
        difference(streamed(network(name, "pytorch", scheme), spectra), whole(model, spectra))
        for scheme in ("paper", "paper-no-ssu")
    )
    assert with_ssu < TOLERANCE
    assert (without > 10 * TOLERANCE) if ahead else (without < TOLERANCE)


def test_streams_of_one_pytorch_network_do_not_share_state():
    running = network("gtcrn-halo", "pytorch")
    inputs = [noise_spectra(running.framing, 4, seed) for seed in (1, 2)]
    streams = [running.start(), running.start()]
    turns = [[s.push(x[at : at + 1]) for s, x in zip(streams, inputs)] for at in range(4)]
    for parts, spectra in zip(zip(*turns), inputs):
        assert np.array_equal(np.concatenate(parts), streamed(running, spectra))


@pytest.fixture
def offline(tmp_path):
    model = random_model(PRESETS["primek-net"] | {"widths": [4], "blocks": 1}, seed=0)
    write_model(tmp_path / "offline.secli", to_model_file(model, {}))
    return model, open_network(tmp_path / "offline.secli")


def test_a_non_causal_model_sees_the_whole_recording(offline):
    model, running = offline
    spectra = noise_spectra(model.framing, 9)
    assert running.lookahead_frames is None
    assert difference(streamed(running, spectra, [0, 4]), whole(model, spectra)) < TOLERANCE


def test_a_non_causal_model_refuses_what_would_not_fit_in_memory(offline):
    with pytest.raises(SecliError, match="at most 30 s"):
        Enhancer(offline[1]).feed(np.zeros(31 * 16_000, np.float32))
