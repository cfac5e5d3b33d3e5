"""Several channels: what they share, and what they cost."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from secli import Enhancer, denoise
from secli.engine.native import NativeRun

VOICE, RATE = soundfile.read(Path(__file__).parents[2] / "recipes/sample/clean/sample.flac")
VOICE = (0.05 * VOICE / VOICE.std())[: 4 * RATE]
BOTH_FORMS = pytest.mark.parametrize("live", [True, False])


def hiss(level, channels):
    return np.random.default_rng(0).normal(0, level, (len(VOICE), channels))


def db(ratio):
    return 20 * np.log10(ratio)


@BOTH_FORMS
@pytest.mark.parametrize(("delay", "sign"), [(0, 1), (11, -1)])
def test_a_panned_talker_keeps_its_place(live, delay, sign):
    voices = np.column_stack([VOICE, sign * 0.07 * np.roll(VOICE, delay)])

    def shift(**options):
        cleaned = denoise(voices + hiss(0.016, 2), RATE, live=live, **options)
        kept = np.vecdot(cleaned, voices, axis=0) / np.vecdot(voices, voices, axis=0)
        return abs(db(kept[0] / kept[1]))

    assert shift() < 1.5 < shift(separate_channels=True)


@BOTH_FORMS
@pytest.mark.parametrize("channels", [2, 3])
def test_a_channel_without_the_voice_still_loses_its_noise(live, channels):
    noisy = hiss(0.016, channels)
    noisy[:, :-1] += VOICE[:, None]
    assert db(denoise(noisy, RATE, live=live)[:, -1].std() / 0.016) < -20


def test_a_noisy_microphone_neither_harms_a_clean_one_nor_keeps_its_noise():
    noisy = VOICE[:, None] + hiss(1, 2) * [0.0002, 0.05]
    errors = (denoise(noisy, RATE) - VOICE[:, None]).std(axis=0)
    assert db(errors[0] / VOICE.std()) < -25 and db(errors[1] / 0.05) < -7


@given(st.integers(0, 6_000), st.lists(st.integers(0, 6_000), max_size=4), st.integers(2, 3))
def test_channels_that_part_ways_do_so_wherever_the_input_is_cut(parting, cuts, channels):
    noisy, noise = np.tile(VOICE[8_000:14_000, None], channels), hiss(0.01, channels)[:6_000]
    noisy[parting:] += noise[parting:]
    enhancer = Enhancer()
    pieces = [*map(enhancer.feed, np.split(noisy, sorted(cuts))), enhancer.flush()]
    np.testing.assert_array_equal(np.concatenate(pieces), denoise(noisy, RATE, live=True))


@BOTH_FORMS
def test_identical_channels_cost_one_and_sound_like_one(live, monkeypatch):
    mono, runs, start = VOICE + hiss(0.01, 1)[:, 0], [], NativeRun.__init__
    monkeypatch.setattr(NativeRun, "__init__", lambda *given: runs.append(start(*given)))
    for channels in (2, 6):
        runs.clear()
        cleaned = denoise(np.tile(mono[:, None], channels), RATE, live=live)
        assert len(runs) <= 6
        assert (cleaned == denoise(mono, RATE, live=live)[:, None]).all()
