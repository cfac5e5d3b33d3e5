"""What `default` has beyond a causal mask: a form for files, treble gains, and skipped silence."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from model_cases import difference, noise_spectra, streamed
from speech_cases import noise, save, speech

from secli import Enhancer, denoise
from secli.audio.treble_bands import TrebleBands
from secli.backends import compiled, open_network
from secli.export.trace import to_model_file
from secli.graph.model_file import read_model, write_model
from secli.layers.stft import analyse_wide, synthesise
from secli.models.loading import load_weights, random_model, weights_of
from secli.models.registry import PRESETS, build_model

SMALL = PRESETS["default"] | {"widths": [8, 8], "blocks": 1, "backward_blocks": 2}


@pytest.fixture(scope="module")
def model():
    return random_model(SMALL, 0)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("model") / "a.secli", to_model_file(model, {}))
    return path


@pytest.fixture(scope="module")
def networks(path):
    stored = read_model(path)
    live = {backend: open_network(stored, backend) for backend in ("engine", "onnx")}
    return live | {"files": compiled.FileNetwork(stored)}


@torch.no_grad()
def with_hindsight(model, spectra):
    noisy = torch.view_as_real(torch.from_numpy(spectra))[None]
    return torch.view_as_complex(model.forms(noisy)[1][0][0]).numpy()


def cleaned(network, samples, rate):
    enhancer = Enhancer(network, rate, remove_offset=False)
    return np.concatenate([enhancer.feed(samples), enhancer.flush()])


@given(st.integers(1, 40), st.lists(st.integers(0, 40), max_size=4))
def test_each_window_sees_all_the_past_and_its_own_run_up(model, networks, frames, cuts):
    spectra = noise_spectra(model.framing, frames)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "WINDOW_FRAMES", 9)
        patch.setattr(compiled, "RUN_UP_FRAMES", 4)
        actual = streamed(networks["files"], spectra, cuts)
        np.testing.assert_array_equal(actual, streamed(networks["files"], spectra))
    starts = range(0, max(frames - 4, 1), 9)
    expected = with_hindsight(model, spectra)
    for start in starts[:-1]:
        expected[start : start + 9] = with_hindsight(model, spectra[: start + 13])[start:-4]
    assert difference(actual, expected) < 1e-4


@pytest.mark.parametrize("name", ["engine", "onnx", "files"])
@given(silent=st.lists(st.booleans(), min_size=1, max_size=20))
def test_digital_silence_is_no_evidence(model, networks, name, silent):
    spectra, silent = noise_spectra(model.framing, len(silent)), np.array(silent)
    spectra[silent] = 0
    output = streamed(networks[name], spectra, [3])
    assert not output[silent].any()
    np.testing.assert_array_equal(output[~silent], streamed(networks[name], spectra[~silent]))


def test_the_treble_gets_the_gains_that_it_was_trained_with(model, networks):
    samples, bands = speech(0.5, rate=48_000) + noise(0.5, rate=48_000), TrebleBands(model.framing)
    with torch.no_grad():
        wide = analyse_wide(torch.from_numpy(samples)[None], model.framing)
        low = model.enhance_spectrum(wide[:, :, :321])
        gains = model.treble(wide, low).repeat_interleave(bands.size, -1)
        high = wide[:, :, 300:] * torch.cat([gains, gains[..., -1:]], -1)[..., None]
        spectrum = 3 * torch.cat([low[:, :, :300], high], 2)
        expected = synthesise(spectrum, model.framing.at_rate(48_000), len(samples))[0]
    np.testing.assert_allclose(cleaned(networks["engine"], samples, 48_000), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["engine", "files"])
@pytest.mark.parametrize("rate", [8_000, 16_100, 22_050, 44_100, 96_000])
def test_any_rate_keeps_its_length_and_level_does_not_matter(networks, name, rate):
    samples = speech(0.3, rate=rate) + noise(0.3, rate=rate)
    loud, quiet = (cleaned(networks[name], samples * gain, rate) / gain for gain in (1, 2**-7))
    assert loud.shape == samples.shape and loud.any()
    np.testing.assert_allclose(quiet, loud, atol=1e-4)


def test_audio_without_treble_never_loads_its_network(path, monkeypatch):
    enhancer, loaded = Enhancer(path), []
    load = compiled.shared_graph
    monkeypatch.setattr(
        compiled, "shared_graph", lambda x, target: loaded.append(x) or load(x, target)
    )
    enhancer.feed(noise(0.1))
    assert loaded and enhancer.network.treble not in loaded


@pytest.mark.parametrize(("name", "form"), [("engine", 0), ("files", 1)])
def test_the_probability_of_speech_is_the_one_that_was_trained(model, networks, name, form):
    spectra, stream = noise_spectra(model.framing, 9), networks[name].start()
    found = np.concatenate([stream.push(spectra), stream.finish()])[:, -1].real
    odds = model.forms(torch.view_as_real(torch.from_numpy(spectra))[None])[form][1]
    np.testing.assert_allclose(found, odds[0].sigmoid().detach(), atol=1e-5)


def test_enhance_uses_hindsight_unless_it_is_live(secli, networks, path, tmp_path):
    samples = speech(0.5) + noise(0.5)
    source = save(tmp_path / "in.wav", samples, subtype="FLOAT")
    for name, options in (("files", []), ("engine", ["--live"])):
        secli("enhance", source, "-m", path, "-o", tmp_path / "out.wav", "--overwrite", *options)
        enhancer = Enhancer(networks[name])
        expected = np.concatenate([enhancer.feed(samples), enhancer.flush()])
        np.testing.assert_array_equal(soundfile.read(tmp_path / "out.wav")[0], expected)
    assert networks["files"].fingerprint != networks["engine"].fingerprint


def test_a_grown_model_starts_where_the_smaller_one_ended():
    plain = {"backward_blocks": 0, "detects_speech": False, "treble_width": 0}
    small, grown = random_model(SMALL | plain, 1), build_model(SMALL | {"blocks": 3})
    load_weights(grown, grown.grown(weights_of(small)), "the smaller")
    noisy = torch.from_numpy(noise(0.3))[None]
    estimate = grown(noisy)
    for form in (estimate, estimate.for_files):
        torch.testing.assert_close(form.samples, small(noisy).samples)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("hertz", [150, 260, 350, 480])
def test_the_shipped_model_keeps_a_sung_vowel_that_follows_talk(live, hertz):
    talk, rate = soundfile.read(Path(__file__).parents[2] / "recipes/sample/clean/sample.flac")
    time = np.arange(2 * rate) / rate
    turns = np.cumsum(hertz * (1 + 0.02 * np.sin(2 * np.pi * 6 * time))) / rate
    partials = hertz * np.arange(1, 7000 // hertz)
    vowel = sum(1 / (1 + ((partials - formant) / 130) ** 2) for formant in (650, 1100, 2700))
    note = (vowel / partials) @ np.sin(2 * np.pi * np.outer(partials / hertz, turns))
    heard = np.r_[talk[: 4 * rate], note * talk.std() / note.std()]
    heard += 1e-3 * np.random.default_rng(0).standard_normal(len(heard))
    assert denoise(heard, rate, live=live)[-rate:].std() > 0.7 * heard[-rate:].std()
