import numpy as np
import pytest
from frame_loops import composites, frame_measures
from hypothesis import given, settings
from hypothesis import strategies as st
from pesq import pesq
from pystoi import stoi
from scipy.signal import butter, lfilter
from speech_cases import RATE, noise, speech

from secli.metrics import UnscorableError, composite, quality
from secli.metrics.alignment import find_delay, line_up
from secli.metrics.names import REFERENCE_METRICS
from secli.metrics.scores import Scores
from secli.metrics.summary import Mean, summarise

SEEDS = st.integers(0, 10_000)
CLEAN = speech(2)


@settings(max_examples=6)
@given(SEEDS, st.floats(0.05, 1), st.floats(0.01, 10))
def test_frame_measures_match_a_loop_over_frames(seed, seconds, gain):
    clean = speech(seconds, seed)
    estimate = clean + gain * noise(seconds, seed)
    measures = ("segmental_snr", "log_likelihood_ratio", "weighted_spectral_slope")
    found = [getattr(composite, name)(clean, estimate) for name in measures]
    assert found == pytest.approx(frame_measures(clean, estimate), rel=1e-3)


@settings(max_examples=8)
@given(SEEDS, st.floats(0.8, 12), st.floats(0.1, 10))
def test_intelligibility_matches_pystoi(seed, seconds, gain):
    clean = speech(seconds, seed)
    estimate = clean + gain * noise(seconds, seed)
    scores = Scores(clean, estimate)
    assert scores.stoi == pytest.approx(stoi(clean, estimate, RATE), abs=1e-6)
    assert scores.estoi == pytest.approx(stoi(clean, estimate, RATE, True), abs=1e-6)


def test_pesq_and_the_composites_match_their_references():
    clean = speech(4.5)
    estimate = clean + noise(4.5) / 20
    scores = Scores(clean, estimate)
    assert scores.pesq == pytest.approx(pesq(RATE, clean, estimate, "wb"))
    assert scores.pesq_nb == pytest.approx(pesq(RATE, clean, estimate, "nb"))
    for name, expected in composites(clean, estimate, scores.pesq).items():
        assert 1 < getattr(scores, name) == pytest.approx(expected, abs=1e-3)


@given(st.floats(-20, 40), st.floats(0.01, 10), st.floats(-0.1, 0.1))
def test_si_snr_ignores_gain_and_offset(decibels, gain, offset):
    time = np.arange(RATE) * 2 * np.pi / 100
    clean, error = np.sin(time), np.cos(time) * 10 ** (-decibels / 20)
    estimate = (gain * (clean + error) + offset).astype(np.float32)
    assert Scores(clean.astype(np.float32), estimate).si_snr == pytest.approx(decibels, abs=0.01)


@pytest.mark.parametrize("silenced", ["neither", "clean", "estimate", "both"])
def test_digital_silence_and_identical_signals_give_finite_scores(silenced):
    gapped = CLEAN * (np.arange(len(CLEAN)) < 0.6 * len(CLEAN))
    clean = gapped if silenced in ("clean", "both") else CLEAN
    scores = Scores(clean, gapped if silenced in ("estimate", "both") else CLEAN)
    assert np.isfinite([getattr(scores, m) for m in REFERENCE_METRICS if m != "si_snri"]).all()


@given(st.integers(1, 40 * quality.LONGEST_SECONDS * RATE))
@settings(max_examples=10)
def test_no_piece_is_too_long_for_pesq(length):
    cuts = quality._cuts(np.resize(CLEAN, length), RATE)
    assert (cuts[0], cuts[-1]) == (0, length)
    assert 0 < np.diff(cuts).min() <= np.diff(cuts).max() <= quality.LONGEST_SECONDS * RATE


def test_a_long_pair_counts_a_silenced_stretch_as_bad():
    clean = np.tile(CLEAN, 16)
    muted = clean * (np.arange(len(clean)) < len(clean) / 2)
    assert Scores(clean, muted).pesq < Scores(clean, clean).pesq - 1


@given(st.integers(-4000, 4000), st.sampled_from([1, -1]))
def test_a_delay_is_found_and_taken_out(delay, polarity):
    estimate = polarity * np.roll(CLEAN + noise(2), delay)
    clean, estimate, found = line_up(CLEAN, estimate, shift=True)
    assert found == delay
    assert Scores(clean, estimate).si_snr > 5


def test_a_filter_or_another_sound_is_no_delay():
    high_passed = lfilter(*butter(2, 100, "high", fs=RATE), CLEAN).astype(np.float32)
    for estimate in (high_passed, noise(2), speech(2, seed=9), CLEAN + 20 * noise(2)):
        assert find_delay(CLEAN, estimate) == 0


@pytest.mark.parametrize("seconds", [2.5, -3, 45])
@pytest.mark.parametrize("shift", [True, False])
def test_a_delay_beyond_reach_gives_no_figure(seconds, shift):
    clean = noise(8) * np.abs(speech(8)) * 50
    moved = round(seconds * RATE)
    estimate = np.pad(clean, (moved, 0)) if seconds > 8 else np.roll(clean, moved)
    with pytest.raises(UnscorableError, match=f"by {abs(seconds) * 1000:g} ms; --align reaches"):
        line_up(clean, estimate, shift)


def test_a_delay_of_most_of_a_short_recording_is_taken_out():
    assert line_up(CLEAN, np.pad(CLEAN, (24_000, 0)), shift=True)[2] == 24_000


def test_a_mismatch_is_named():
    with pytest.raises(UnscorableError, match="delayed by 10 ms and shorter by 100 ms"):
        line_up(CLEAN, np.roll(CLEAN, 160)[:-1600], shift=False)


def test_the_interval_is_students():
    assert Mean.of([1, 2, 3])[:2] == pytest.approx((2, 4.3027 / 3**0.5), rel=1e-4)
    assert str(Mean.of([2.5])) == "2.500"


def test_the_noisy_mean_covers_the_same_files():
    (row,) = summarise([{"pesq": 3, "noisy_pesq": 2}, {"pesq": None, "noisy_pesq": 1}])
    assert (row["noisy"].value, row["gain"].value, row["files"], row["unscored"]) == (2, 1, 1, 1)
