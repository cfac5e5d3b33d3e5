import copy

import pytest
import torch
from speech_cases import noise, save, save_pair
from torch import nn

from secli.errors import SecliError
from secli.training.batches import batches, load_data
from secli.training.config import OptimiserSettings
from secli.training.hardware import ProcessGroup
from secli.training.learner import Learner
from secli.training.optimiser import Optimiser
from secli.training.resolve import resolve_config


@pytest.fixture
def configured(tmp_path):
    save_pair(tmp_path, "0", 0.6, 0)
    save(tmp_path / "noise" / "hiss.wav", noise(1))
    data = {"speech": tmp_path / "clean", "noise": tmp_path / "noise", "seconds": 0.3, "batch": 4}
    return lambda *sets: resolve_config("default", {"data": data | {"long_every": 2}}, sets)


def first_batches(config, count, first_step=0):
    upcoming = batches(load_data(config).examples, first_step, config, ProcessGroup(config))
    return [next(upcoming) for _ in range(count)]


def test_mixers_make_the_batches_of_the_training_process(configured):
    here, apart = (
        first_batches(configured("device=cpu", f"data.mixers={mixers}"), 3, first_step=5)
        for mixers in (0, 2)
    )
    assert [len(batch["noisy"]) for batch in apart] == [1, 4, 1]
    for one, other in zip(here, apart):
        for name in ("noisy", "clean"):
            torch.testing.assert_close(other[name], torch.as_tensor(one[name]), rtol=0, atol=1e-6)


@pytest.mark.parametrize("in_hardware", [True, False])
def test_muon_moves_the_weights_as_pytorch_does(monkeypatch, in_hardware):
    monkeypatch.setattr("secli.training.optimiser.cpu_has_bfloat16", lambda: in_hardware)
    torch.manual_seed(0)
    ours = nn.Linear(8, 12, bias=True)
    theirs = copy.deepcopy(ours)
    optimiser = Optimiser(ours, OptimiserSettings(kind="muon", weight_decay=0.1, gradient_norm=1e9))
    muon = torch.optim.Muon([theirs.weight], weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for rate in (0.1, 0.03, 0.01):
        theirs.weight.grad = torch.randn(12, 8)
        ours.weight.grad = theirs.weight.grad.clone()
        muon.param_groups[0]["lr"] = rate
        muon.step()
        assert optimiser.step(rate)
    # Without bfloat16, the same steps are taken with less rounding.
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-6) == in_hardware
    torch.testing.assert_close(ours.weight, theirs.weight, rtol=0, atol=3e-3)


def test_replay_is_refused_where_it_cannot_work(configured):
    with pytest.raises(SecliError, match="one GPU"):
        ProcessGroup(configured("replay=true", "device=cpu"))
    with pytest.raises(SecliError, match="waits for PESQ"):
        configured("replay=true", "loss.metric=0.05")


def test_a_mixing_preset_replaces_the_recipes(configured):
    mixing = configured("mixing.preset=halo", "mixing.clean=0.5").mixing
    assert (mixing.rooms, mixing.babble, mixing.clean) == (1, 0, 0.5)
    with pytest.raises(SecliError, match="did you mean 'world'"):
        configured("mixing.preset=wrld")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_replayed_steps_equal_plain_ones(configured):
    def losses(config):
        group = ProcessGroup(config)
        learner = Learner(config, group)
        upcoming = batches(load_data(config, group.mixing_device()).examples, 0, config, group)
        with group.assembled(), learner.stepping():
            return [float(learner.step(next(upcoming), step, 1e-3)["loss"]) for step in range(12)]

    plain, replayed = (
        losses(configured("precision=float32", f"replay={x}")) for x in ("false", "true")
    )
    assert replayed == pytest.approx(plain, rel=0.02)
