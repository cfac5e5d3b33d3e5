"""Each term and the schedule, against a calculation that shares no code with them."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from speech_cases import noise, speech

from secli.audio.framing import Framing
from secli.models.denoiser import Estimate
from secli.models.treble import energy_error, loudness_error, treble_error
from secli.training.config import LossWeights, ScheduleSettings
from secli.training.losses import Comparison
from secli.training.optimiser import RunState, rate_factor

CLEAN = speech(0.512) + noise(0.512, 3)
NOISY = CLEAN + 2 * noise(0.512, 1)
OUTPUT = 0.8 * CLEAN + noise(0.512, 2)


def compressed(samples):
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 256), 512)[::256]
    spectrum = np.fft.rfft(frames * np.sin(np.pi * np.arange(512) / 512))
    return spectrum * np.abs(spectrum) ** -0.7


def phase_error():
    error = np.angle(compressed(OUTPUT)) - np.angle(compressed(CLEAN))
    errors = (error, np.diff(error, axis=0), np.diff(error, axis=1))
    return sum(np.abs(np.angle(np.exp(1j * x))).mean() for x in errors)


_SHORTFALL = np.abs(compressed(CLEAN)) - np.abs(compressed(OUTPUT))
_COSINE = OUTPUT @ CLEAN / np.linalg.norm(OUTPUT) / np.linalg.norm(CLEAN)
EXPECTED = {
    "magnitude": np.mean(_SHORTFALL**2),
    "lost": np.mean(np.where(_SHORTFALL > 0, _SHORTFALL**2, 0)),
    "complex": np.mean(np.abs(compressed(CLEAN) - compressed(OUTPUT)) ** 2),
    "phase": phase_error(),
    "waveform": np.abs(OUTPUT - CLEAN).mean(),
    "si_snr": -np.log10(_COSINE**2 / (1 - _COSINE**2)),
    "snr": np.log10(np.sum((OUTPUT - CLEAN) ** 2) / np.sum(NOISY**2) + 1e-3),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_term_is_its_weight_times_its_definition(name):
    output, clean, noisy = (torch.tensor(x)[None] for x in (OUTPUT, CLEAN, NOISY))
    batch, weights = {"clean": clean, "noisy": noisy}, LossWeights(**{name: 3})
    terms = Comparison(SimpleNamespace(framing=Framing()), Estimate(output), batch, weights).terms()
    assert terms == {name: pytest.approx(3 * EXPECTED[name], rel=2e-3)}


@pytest.mark.parametrize(
    ("voice", "fall_db", "bels"), [(1, 5, 0), (1, 26, 2), (1, 46, 4), (0.3, 46, 0), (0, 46, 0)]
)
def test_only_a_voice_that_stood_out_counts_as_erased(voice, fall_db, bels):
    clean, other = voice * torch.tensor(noise(1, 1))[None], torch.tensor(noise(1, 2))[None]
    batch, weights = {"clean": clean, "noisy": clean + other}, LossWeights(erased=1)
    estimate = Estimate(clean * 10 ** (-fall_db / 20))
    terms = Comparison(SimpleNamespace(framing=Framing()), estimate, batch, weights).terms()
    assert terms == {"erased": pytest.approx(bels, abs=1e-3)}


@pytest.mark.parametrize(
    ("settings", "state", "budget_used", "factor"),
    [
        ({"warmup_steps": 9}, {"step": 0}, 0, 0.1),
        ({"warmup_steps": 9}, {"step": 4}, 0, 0.5),
        ({"warmup_steps": 9}, {"step": 50}, 0.9, 1),
        ({"cooldown": 0.8}, {}, 0.2, 1),
        ({"cooldown": 0.8}, {}, 0.8, 0.25),
        ({"kind": "exponential", "factor": 0.9, "every": 10}, {"step": 29}, 0, 0.81),
        ({"kind": "plateau"}, {"step": 5000, "plateaus": 3}, 0, 0.125),
    ],
)
def test_the_schedule(settings, state, budget_used, factor):
    found = rate_factor(ScheduleSettings(**settings), RunState(**state), budget_used)
    assert found == pytest.approx(factor)


def test_a_plateau_is_so_many_validations_without_a_gain():
    state, plateaus = RunState(), []
    for loss in (5, 6, 4, 4, 7, 8, 9, 3):
        state.note_validation_loss(loss, patience=2)
        plateaus.append(state.plateaus)
    assert plateaus == [0, 0, 0, 0, 1, 1, 2, 2]


def test_the_treble_is_best_at_wieners_gain_and_a_loss_of_voice_counts_more():
    noisy, clean = torch.tensor([4.0]), torch.tensor([1.0])

    def error(compressed_gain):
        return loudness_error(torch.tensor([compressed_gain ** (1 / 0.3)]), noisy, clean).item()

    best = (1 / 4) ** 0.3
    assert error(best) == pytest.approx(0, abs=1e-10)
    assert error(best + 0.1) == pytest.approx((0.1 * 4**0.15) ** 2, rel=1e-4)
    assert error(best - 0.1) == pytest.approx(1.2 * error(best + 0.1), rel=1e-4)


@pytest.mark.parametrize(("gain", "share"), [(0, 1 / 4), (1, 3 / 4), (1 / 4, 3 / 16)])
def test_the_trebles_wrong_energy_is_lost_voice_and_noise_left(gain, share):
    gains, noisy, clean = (torch.full((1, 2, 3), float(x)) for x in (gain, 4, 1))
    assert energy_error(gains, noisy, clean).item() == pytest.approx(np.log10(share + 1e-3))


def test_the_trebles_error_adds_both_terms_over_the_top_bands_alone():
    gains, noisy, clean = (torch.tensor([[x]]) for x in ([0.25], [9.0, 4.0], [5.0, 1.0]))
    expected = 0.003 * np.log10(3 / 16 + 1e-3)
    assert treble_error(gains, noisy, clean).item() == pytest.approx(expected, rel=1e-4)
