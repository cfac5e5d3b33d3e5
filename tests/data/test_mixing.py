import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from speech_cases import noise, save, speech

from secli.data.corpus import Corpus
from secli.data.device import Device
from secli.data.draws import Draws
from secli.data.mix_settings import MIX_PRESETS, MixSettings
from secli.data.mixing import Mixer
from secli.errors import SecliError

RATE = 16_000
SHARES = ["rooms", "far", "second_talker", "rumble", "band_limited", "coded", "clipped", "muted"]
SHARES += ["gain_control", "scene_change", "pauses", "made_rooms", "next_talker", "interrupted"]
EVERYTHING = MIX_PRESETS["world"] | dict.fromkeys(SHARES, 0.5) | {"voice_like": 0.3}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    for n in range(4):
        save(root / "speech" / f"{n}.flac", speech(1.5, n))
        save(root / "noise" / f"{n}.wav", noise(0.7, n))
    save(root / "rooms" / "a.wav", noise(0.1) * np.geomspace(1, 1e-3, 1600))
    return root


@pytest.fixture(scope="module")
def mix(sources):
    def mixed(settings, numbers=range(8), length=RATE, device=None, seed=0, rate=RATE, **given):
        kinds = {kind: sources / kind for kind in ("speech", "noise", "rooms")} | given
        corpora = [Corpus([source], rate) for source in kinds.values()]
        mixer = Mixer(MixSettings(**settings), *corpora, device or Device())
        return mixer.mix(Draws.of(seed, numbers), length)

    return mixed


def listed(path, samples, **fields):
    return [{"audio": save(path, samples), **fields}]


def decibels(x, reference):
    return 10 * np.log10(np.square(x).mean(-1) / np.square(reference).mean(-1))


def test_draws_are_uniform_and_independent():
    table = Draws.of(0, range(300)).table(300)
    assert stats.kstest(table.ravel(), "uniform").pvalue > 0.01
    for rows in (table, table.T):
        assert abs(np.corrcoef(rows[1:].ravel(), rows[:-1].ravel())[0, 1]) < 0.01


@given(
    st.sampled_from([*MIX_PRESETS.values(), EVERYTHING]),
    st.integers(0, 10**6),
    st.integers(400, 20_000),
    st.sampled_from([8_000, 11_025, RATE, 48_000]),
)
def test_every_mixture_is_finite_and_of_its_length(mix, settings, seed, length, rate):
    for samples in mix(settings, range(3), length, seed=seed, rate=rate)[:2]:
        assert (samples.shape, samples.dtype) == ((3, length), np.float32)
        assert np.isfinite(samples).all()


def test_a_mixture_depends_on_neither_its_batch_nor_the_library(mix):
    settings = EVERYTHING | {"coded": 0}  # whose rounding magnifies any difference
    together = mix(settings, range(12), 4000)
    in_pytorch = mix(settings, range(12), 4000, Device("cpu", sys.maxsize))
    alone = [mix(settings, [number], 4000) for number in range(12)]
    for side in (0, 1):
        np.testing.assert_allclose(in_pytorch[side], together[side], atol=1e-4)
        np.testing.assert_allclose([one[side][0] for one in alone], together[side], atol=1e-4)


@pytest.mark.parametrize("room_bytes", [0, sys.maxsize])
@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_mixing_runs_on_another_device_and_never_reads_it_back(mix, room_bytes, rate):
    # A tensor on `meta` has no values to read, and cannot be combined with the CPU's.
    for samples in mix(EVERYTHING, range(24), 4000, Device("meta", room_bytes), rate=rate)[:2]:
        assert (samples.device.type, samples.dtype) == ("meta", torch.float32)


def test_recordings_are_drawn_by_their_weights(mix, tmp_path):
    up, down = (
        listed(tmp_path / f"{x}.wav", np.full(9000, x), weight=x + 0.3) for x in (0.3, -0.1)
    )
    clean = mix({}, range(400), 1, speech=up + down).clean
    assert (clean > 0).mean() == pytest.approx(0.75, abs=0.06)
    with pytest.raises(SecliError, match="needs a 'weight'"):
        Corpus([up + listed(tmp_path / "c.wav", noise(1), weight="heavy")])


def test_drying_weakens_only_late_echoes_that_are_little_of_the_voice(mix, tmp_path):
    def mixed(drying, delay, loudness=0.3):
        echo = (np.eye(1, 4_000) + loudness * np.eye(1, 4_000, delay))[0] / 2
        room = listed(tmp_path / f"{delay}.wav", echo)
        return mix({"rooms": 1, "clean": 1, "drying": drying}, [0], rooms=room)

    early, late, kept = mixed(400, 400), mixed(400, 3_200), mixed(0, 3_200)
    np.testing.assert_allclose(early.clean, early.noisy, atol=1e-6)
    np.testing.assert_array_equal(late.noisy, kept.clean)
    np.testing.assert_allclose(late.clean + 0.3 * np.roll(late.clean, 3_200), late.noisy, 0, 1e-3)
    hall = mixed(400, 3_200, loudness=0.9)
    np.testing.assert_allclose(hall.clean, hall.noisy, atol=1e-6)


def test_an_interruption_starts_part_way_and_is_not_in_the_target(mix):
    noisy, clean, _ = mix({"clean": 1, "interrupted": 1}, range(20))
    start, end = np.s_[:, :1_000], np.s_[:, -4_000:]
    np.testing.assert_array_equal(noisy[start], clean[start])
    assert np.median((noisy - clean)[end].std(1) / clean[start].std(1)) > 0.2
    assert 5 < np.sum(clean[end].std(1) < 1e-6) < 18


def share_below(hertz, samples):
    """In dB against the rest, for one second of audio."""
    power = np.abs(np.fft.rfft(samples)) ** 2
    return 10 * np.log10(power[..., :hertz].sum(-1) / power[..., hertz:].sum(-1))


@pytest.mark.parametrize(("given_db", "wanted_db"), [(0, -20), (-30, -30)])
def test_the_target_keeps_only_a_faint_rumble(mix, tmp_path, given_db, wanted_db):
    deep, voice = np.sin(2 * np.pi * np.outer([20, 200], np.arange(RATE) / RATE)) / 4
    recording = listed(tmp_path / "a.wav", voice + deep * 10 ** (given_db / 20))
    noisy, clean, _ = mix({"clean": 1, "kept_rumble_db": -20}, [0], speech=recording)
    assert share_below(50, noisy) == pytest.approx(given_db, abs=0.1)
    assert share_below(50, clean) == pytest.approx(wanted_db, abs=0.1)


def test_rumble_deepens_the_noise(mix):
    without, deepened = (mix({"rumble": share, "noise_alone": 1}).noisy for share in (0, 1))
    assert (share_below(200, deepened) > share_below(200, without)).all()


@pytest.mark.parametrize("key", ["far", "second_talker", "gain_control", "scene_change", "muted"])
def test_whatever_happens_to_the_voices_is_kept_in_the_target(mix, key):
    rows = range(8, 16)  # in these, no mute falls within a pause
    noisy, clean, _ = mix({"clean": 1, key: 1}, rows)
    np.testing.assert_allclose(noisy, clean, atol=1e-6)
    assert (decibels(clean - mix({"clean": 1}, rows).clean, clean) > -25).all()


@pytest.mark.parametrize(("share", "fewest", "most"), [(0, 0, 0), (1, 10, 30)])
def test_the_next_talker_takes_over_in_the_target_too(mix, tmp_path, share, fewest, most):
    notes = np.sin(2 * np.pi * np.outer([200, 800], np.arange(60 * RATE) / RATE)) / 4
    voices = [listed(tmp_path / f"{n}.wav", note)[0] for n, note in enumerate(notes)]
    noisy, clean, _ = mix({"clean": 1, "next_talker": share}, range(40), speech=voices)
    np.testing.assert_allclose(noisy, clean, atol=1e-6)
    first, last = (abs(np.fft.rfft(x)).argmax(1) for x in (clean[:, :1600], clean[:, -1600:]))
    assert fewest <= (first != last).sum() <= most


@pytest.mark.parametrize("key", ["babble", "synthetic", "voice_like"])
def test_made_noises_come_at_the_stated_ratio(mix, key):
    noisy, clean, snr_db = mix({key: 1, "exact_snr": True}, range(20))
    np.testing.assert_allclose(decibels(clean, noisy - clean), snr_db, atol=0.05)


def test_a_mute_is_digital_silence_and_noise_alone_has_a_silent_target(mix):
    noisy, clean, _ = mix({"muted": 1, "noise_alone": 1})
    assert not clean.any() and noisy.any(axis=1).all()
    assert np.median((noisy == 0).mean(axis=1)) > 0.1


def test_gain_control_evens_out_the_level(mix, tmp_path):
    steps = listed(tmp_path / "a.wav", noise(8) * np.tile(np.repeat([1, 0.1], RATE), 4))

    def spread(share):
        clean = mix({"clean": 1, "gain_control": share}, length=4 * RATE, speech=steps).clean
        return np.log(clean.reshape(8, -1, 800).std(-1)).std(-1)

    assert (spread(1) < 0.85 * spread(0)).all()


def test_codecs_add_a_faint_error_to_the_noisy_side(mix):
    noisy, clean, _ = mix({"clean": 1, "coded": 1}, range(16))
    errors = decibels(noisy - clean, clean)
    assert ((errors > -45) & (errors < -10)).all()
