import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from fake_networks import Gain, Mapping
from hypothesis import given
from hypothesis import strategies as st
from recordings import error_db

from secli import Enhancer, SecliError
from secli.audio.framing import Framing

SAMPLE = Path(__file__).parents[2] / "recipes/sample/noisy/sample.flac"
FRAMINGS = [
    Framing(640, 320),
    Framing(512, 256),
    Framing(400, 100, "hann"),
    Framing(64, 64, "rectangular"),
]
RATES = [8_000, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000]
framings, rates = st.sampled_from(FRAMINGS), st.sampled_from(RATES)


def noise(*shape):
    return np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)


def run(enhancer, samples, cuts=()):
    pieces = [enhancer.feed(piece) for piece in np.split(samples, sorted(cuts))]
    return np.concatenate([*pieces, enhancer.flush()])


def spectra_heard(framing, rate, samples):
    heard = []

    listening = Mapping(lambda spectra: heard.append(spectra.copy()) or spectra, framing)
    Enhancer(listening, rate, remove_offset=False).feed(samples)
    return np.concatenate(heard)


@given(framings, rates, st.integers(0, 5_000), st.integers(0, 3), st.sampled_from([(), (1,), (3,)]))
def test_output_has_the_inputs_length_and_no_delay(framing, rate, length, lookahead, channels):
    samples = noise(length, *channels)
    enhancer = Enhancer(Gain(0.5, framing, lookahead), rate, remove_offset=False)
    cleaned = run(enhancer, samples)
    assert (cleaned.shape, cleaned.dtype) == (samples.shape, np.float32)
    np.testing.assert_allclose(cleaned, 0.5 * samples, atol=1e-5)


@given(framings, rates, st.lists(st.integers(0, 60_000), max_size=12), st.integers(0, 3))
def test_any_split_gives_the_same_output(framing, rate, cuts, lookahead):
    samples = noise(60_000, 2) + np.float32([0, 0.2])
    enhancer = Enhancer(Gain(0.5, framing, lookahead, echo=0.3), rate, limit_db=12)
    np.testing.assert_allclose(run(enhancer, samples, cuts), run(enhancer, samples), atol=1e-6)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_frames_are_those_of_training(framing):
    torch = pytest.importorskip("torch")
    from secli.layers.stft import analyse

    samples = noise(10 * framing.hop)
    expected = torch.view_as_complex(analyse(torch.from_numpy(samples)[None], framing))[0, :10]
    np.testing.assert_allclose(spectra_heard(framing, 16_000, samples), expected, atol=1e-5)


@pytest.mark.parametrize("rate", RATES)
def test_the_model_sees_the_same_spectrum_at_every_rate(rate):
    def peak(rate):
        time = np.arange(4 * Framing().at_rate(rate).hop) / rate
        tone = np.sin(2 * np.pi * 250 * time).astype(np.float32)
        magnitudes = abs(spectra_heard(Framing(), rate, tone)[-1])
        return magnitudes.argmax(), magnitudes.max()

    assert peak(rate) == pytest.approx(peak(16_000), rel=0.02)


@given(st.sampled_from(FRAMINGS[:3]), st.integers(8_000, 192_000))
def test_frames_last_as_long_at_every_rate(framing, rate):
    assert framing.at_rate(rate).window / rate == pytest.approx(framing.window / 16_000, 0.0101)


@pytest.mark.parametrize(("limit_db", "left"), [(0, 1), (20, 0.1), (None, 0)])
def test_the_limit_caps_the_attenuation(limit_db, left):
    samples = noise(4_000)
    cleaned = run(Enhancer(Gain(0, lookahead_frames=2), limit_db=limit_db), samples)
    np.testing.assert_allclose(cleaned, left * samples, atol=1e-6)


def test_an_offset_goes_and_digital_silence_stays_silent():
    sound = 0.3 * noise(32_000)
    cleaned = run(Enhancer(Gain()), np.concatenate([sound + 0.1, np.zeros(8_000, np.float32)]))
    assert abs(cleaned[:32_000] - sound).max() < 0.005
    assert not cleaned[33_000:].any()


def test_an_offset_makes_no_click_where_a_recording_ends():
    muffling = Mapping(lambda spectra: spectra * (np.arange(257) < 9))
    assert abs(run(Enhancer(muffling), np.full(16_100, 0.5, np.float32))).max() < 1e-4


def test_a_narrow_recording_is_mirrored_faintly_into_the_band_that_it_lacks():
    heard = spectra_heard(Framing(), 8_000, noise(1_280))
    np.testing.assert_allclose(heard[:, 129:], 0.1 * heard[:, 127::-1].conj(), atol=1e-5)


def test_the_treble_follows_the_models_top_bands():
    samples = noise(24_000)
    keeps_bass = Mapping(lambda spectra: spectra * np.where(np.arange(257) < 120, 1, 0.1))
    cleaned = run(Enhancer(keeps_bass, 48_000), samples)
    fall = band_power_db(samples, 48_000) - band_power_db(cleaned, 48_000)
    assert fall == pytest.approx(20, abs=0.1)


def test_audio_without_an_offset_reaches_the_model_unchanged():
    samples = noise(32_000) + 0.3 * np.sin(np.arange(32_000, dtype=np.float32) / 20)
    plain = run(Enhancer(Gain(), remove_offset=False), samples)
    np.testing.assert_array_equal(run(Enhancer(Gain()), samples), plain)


def test_separate_channels_are_independent():
    samples, network = noise(9_000, 2), Gain(echo=0.5)
    both = run(Enhancer(network, separate_channels=True), samples)
    np.testing.assert_array_equal(both[:, 1], run(Enhancer(network), samples[:, 1]))


@pytest.mark.parametrize("rate", [1_000, 1_050, 7_350, 50 * 883, 192_000, 768_000])
def test_odd_and_extreme_rates_come_back_whole(rate):
    samples = noise(rate // 8)
    cleaned = run(Enhancer(Gain(framing=FRAMINGS[0]), rate, remove_offset=False), samples)
    np.testing.assert_allclose(cleaned, samples, atol=1e-5)


@given(
    st.sampled_from(FRAMINGS[:3]), st.lists(st.integers(0, 4_000), max_size=20), st.integers(0, 2)
)
def test_process_gives_as_many_samples_as_it_takes_and_is_late_by_its_latency(framing, cuts, ahead):
    samples, enhancer = noise(4_000, 2), Enhancer(Gain(0.5, framing, ahead), remove_offset=False)
    frames = np.split(samples, sorted(cuts))
    outputs = [enhancer.process(frame) for frame in frames]
    assert [x.shape for x in outputs] == [x.shape for x in frames]
    assert enhancer.latency == framing.window + ahead * framing.hop
    expected = np.pad(0.5 * samples, ((enhancer.latency, 0), (0, 0)))
    np.testing.assert_allclose(np.concatenate([*outputs, enhancer.flush()]), expected, atol=1e-5)


@pytest.mark.parametrize("gain", [0.5, 20])
def test_int16_gives_int16_which_is_rounded_and_clipped(gain):
    samples, enhancer = 2 * (noise(3_000) * 2**14).astype(np.int16), Enhancer(Gain(gain))
    cleaned = np.concatenate([enhancer.process(samples), enhancer.flush()])[enhancer.latency :]
    assert cleaned.dtype == np.int16
    np.testing.assert_allclose(
        cleaned, (gain * samples.astype(int)).clip(-(2**15), 2**15 - 1), atol=0.51
    )


def test_a_new_limit_takes_effect_without_a_click():
    tone, enhancer = np.sin(np.arange(8_000, dtype=np.float32) / 10), Enhancer(Gain(0))
    before = enhancer.feed(tone[:4_000])
    enhancer.limit_db = 0
    cleaned = np.concatenate([before, run(enhancer, tone[4_000:])])
    assert not before.any() and np.abs(np.diff(cleaned)).max() < 0.105
    np.testing.assert_array_equal(cleaned[len(before) + 256 :], tone[len(before) + 256 :])
    with pytest.raises(SecliError, match="0 dB or more"):
        enhancer.limit_db = -3


def test_speech_probability_follows_the_latest_frame():
    samples, rate = soundfile.read(SAMPLE.parents[1] / "clean/sample.flac", dtype="float32")
    enhancer, found = Enhancer(rate=rate), []
    assert enhancer.speech_probability == 0
    frames = np.concatenate([samples[: 3 * rate], np.zeros(2 * rate)]).reshape(-1, 320)
    for frame in frames + 0.05 * noise(*frames.shape):
        enhancer.process(frame)
        found.append(enhancer.speech_probability)
    assert np.median(np.array(found)[frames.std(axis=1) > 0.02]) > 0.8 > 0.2 > max(found[-50:])


def test_a_network_can_be_pickled():
    network, samples = Enhancer().network, noise(2_000)
    expected = run(Enhancer(network), samples)
    np.testing.assert_array_equal(
        run(Enhancer(pickle.loads(pickle.dumps(network))), samples), expected
    )


def test_the_caller_may_reuse_its_buffer():
    samples, buffer = noise(3_000), np.zeros(100, np.float32)
    enhancer, pieces = Enhancer(Gain(0.5), limit_db=0), []
    for piece in samples.reshape(-1, 100):
        buffer[:] = piece
        pieces.append(enhancer.feed(buffer))
    np.testing.assert_allclose(np.concatenate([*pieces, enhancer.flush()]), samples, atol=1e-6)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.float32([0, np.nan]), "not finite"),
        (np.float32([np.inf]), "not finite"),
        (np.int32([1, 2]), "floats"),
        (noise(2, 16_000), r"\(samples, channels\)"),
        (noise(2, 2, 2), r"\(samples, channels\)"),
        (noise(100, 2), "other channels"),
    ],
)
def test_bad_samples_are_refused_and_change_nothing(bad, cause):
    samples, enhancer = noise(2_000), Enhancer(Gain())
    first = enhancer.feed(samples[:1_000])
    with pytest.raises(SecliError, match=cause):
        enhancer.feed(bad)
    cleaned = np.concatenate([first, run(enhancer, samples[1_000:])])
    np.testing.assert_allclose(cleaned, samples, atol=1e-6)


@pytest.mark.parametrize("options", [{"rate": 0}, {"rate": 10**6}, {"limit_db": float("nan")}])
def test_settings_past_the_limits_are_refused(options):
    with pytest.raises(SecliError):
        Enhancer(Gain(), **options)


def band_power_db(samples, rate, above=8_500):
    spectrum = np.fft.rfft(samples)[round(above * len(samples) / rate) :]
    return 10 * np.log10(np.sum(abs(spectrum) ** 2))


@pytest.mark.parametrize("rate", [44_100, 48_000, 96_000])
def test_the_default_model_takes_out_hiss_above_its_own_band(rate):
    hiss = noise(2 * rate)
    assert band_power_db(run(Enhancer(rate=rate), hiss), rate) < band_power_db(hiss, rate) - 15


@pytest.mark.parametrize(("gain", "offset"), [(0.03, 0), (10, 0), (1, 0.1)])
def test_the_default_model_cleans_alike_at_any_level(gain, offset):
    samples, rate = soundfile.read(SAMPLE, dtype="float32")
    enhancer = Enhancer(rate=rate)
    moved = run(enhancer, samples * gain + offset) / gain
    assert error_db(moved, run(enhancer, samples)) < -25
    assert not run(enhancer, np.zeros(5_000)).any()
