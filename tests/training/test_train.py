import json
import subprocess
import sys
import time
import tomllib
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from speech_cases import as_lines, noise, save, save_pair, speech

from secli.data.mixing import Mixer
from secli.layers.recurrence import Recurrence
from secli.models.registry import ARCHITECTURES, PRESETS
from secli.report import plots
from secli.tensorfile import read_tensors, write_tensors
from secli.training.batches import batches, load_data
from secli.training.hardware import ProcessGroup
from secli.training.learner import Learner
from secli.training.loop import Trainer
from secli.training.optimiser import Optimiser
from secli.training.resolve import resolve_config
from secli.training.run_folder import RunFolder
from secli.training.validation import Validation

NARROW = {
    "default": ["model.widths=8,8", "model.blocks=1", "model.backward_blocks=1"],
    "laco-25ms": ["model.widths=[4]", "model.blocks=1"],
    "primek-net": ["model.widths=[4]", "model.blocks=1"],
}
BRIEF = ["data.seconds=0.3", "data.batch=2", "precision=float32", "validate_every=2"]
DRAW_CURVES = RunFolder.draw_curves


@pytest.fixture(autouse=True)
def no_curves(monkeypatch):
    """Drawing them takes longer than these runs."""
    monkeypatch.setattr(RunFolder, "draw_curves", lambda self: None)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    records = [save_pair(root, str(n), 0.6, n) for n in range(2)]
    (root / "pairs.jsonl").write_text(as_lines(records))
    for n in range(2):
        save_pair(root / "held-out", str(n), 0.6, n + 2)
    save(root / "noise" / "hiss.wav", noise(1))
    return root


@pytest.fixture
def command(data):
    def arguments(run, *more, preset="default", steps=4, sets=()):
        sources = ["--speech", data / "clean", "--noise", data / "noise"]
        sources += ["--valid", data / "held-out"]
        sets = [x for one in (*NARROW.get(preset, ()), *BRIEF, *sets) for x in ("--set", one)]
        return list(
            map(str, ["train", preset, "-o", run, "--steps", steps, *sources, *sets, *more])
        )

    return arguments


def state(run, name="last"):
    return read_tensors(run / f"{name}.safetensors")[1]


def log(run):
    lines = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    kept = [{key: value for key, value in line.items() if key != "seconds"} for line in lines]
    return sorted(kept, key=lambda line: line["step"])


def assert_same_run(one, other):
    for name in ("last", "best"):
        np.testing.assert_equal(state(one, name), state(other, name))
    assert log(one) == log(other)


def test_a_run_keeps_its_settings_log_curves_and_best(secli, command, tmp_path, monkeypatch):
    monkeypatch.setattr(RunFolder, "draw_curves", DRAW_CURVES)
    monkeypatch.setattr(plots, "_MOST_PANELS", 2)
    (record,) = secli(*command(tmp_path, "--seed", 5)).records
    best = max(
        (x for x in log(tmp_path) if "valid_pesq" in x),
        key=lambda x: x["valid_pesq"] + x["valid_files_pesq"],
    )
    assert record["checkpoint"] == str(tmp_path / "best.safetensors")
    assert (record["best_step"], record["valid_pesq"]) == (best["step"], best["valid_pesq"])
    assert tomllib.loads((tmp_path / "config.toml").read_text())["seed"] == 5
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "--resume" in secli(*command(tmp_path)).stderr
    changed = command(tmp_path, "--seed", 5, "--resume", sets=["optimiser.rate=1"])
    assert "optimiser.rate = " in secli(*changed).stderr
    longer = secli("train", tmp_path / "config.toml", "-o", tmp_path, "--resume", "--steps", 5)
    assert longer.records[0]["steps"] == 5


@pytest.mark.parametrize("preset", ["laco-25ms", "lisennet"])
def test_dropout_and_the_discriminator_resume_exactly(secli, command, tmp_path, preset):
    shared = {"preset": preset, "steps": 3, "sets": ["checkpoint_seconds=0", "data.batch=1"]}
    secli(*command(tmp_path / "whole", **shared))
    step = Learner.step

    def interrupted(self, batch, number, rate):
        if number == 1:
            raise KeyboardInterrupt
        return step(self, batch, number, rate)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Learner, "step", interrupted)
        assert secli(*command(tmp_path / "cut", **shared)).exit_code == 1
    with (tmp_path / "cut" / "log.jsonl").open("a") as file:
        file.write('{"step": 2, "loss": 9}\n{"step": 3, "lo')
    secli(*command(tmp_path / "cut", "--resume", "--set", "workers=1", **shared))
    assert_same_run(tmp_path / "whole", tmp_path / "cut")
    assert ("metric" in log(tmp_path / "cut")[0]) == (preset == "laco-25ms")


def test_a_killed_run_resumes_exactly(secli, spawn, command, tmp_path):
    shared = {"steps": 12, "sets": ["checkpoint_seconds=0", "validate_every=5"]}
    secli(*command(tmp_path / "whole", **shared))
    with spawn(*command(tmp_path / "cut", **shared)) as process:
        logged = tmp_path / "cut" / "log.jsonl"
        while process.poll() is None and not (
            logged.exists() and '"step": 3' in logged.read_text()
        ):
            time.sleep(0.005)
        process.kill()
    assert secli(*command(tmp_path / "cut", "--resume", **shared)).exit_code == 0
    assert_same_run(tmp_path / "whole", tmp_path / "cut")


def test_two_processes_make_the_update_of_one(secli, command, tmp_path):
    # After one unclipped step, Adam's moments hold the gradient itself.
    shared = {"steps": 1, "sets": ["optimiser.kind=adamw", "optimiser.gradient_norm=1e9"]}
    secli(*command(tmp_path / "one", **shared))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launch = [
        *torchrun,
        "--local-addr=127.0.0.1",
        "-m",
        "secli",
        *command(tmp_path / "two", **shared),
    ]
    done = subprocess.run(launch, stdout=subprocess.PIPE, check=True, timeout=600)
    assert json.loads(done.stdout)["steps"] == 1
    one, two = state(tmp_path / "one"), state(tmp_path / "two")
    for name in one:
        if name.startswith("optimiser/"):
            assert np.linalg.norm(two[name] - one[name]) <= 1e-3 * np.linalg.norm(one[name]), name
        else:
            np.testing.assert_allclose(two[name], one[name], rtol=0, atol=5e-6, err_msg=name)
    assert log(tmp_path / "two") == [
        pytest.approx(line, rel=1e-3) for line in log(tmp_path / "one")
    ]


def test_a_loss_that_is_not_finite_stops_the_run(secli, command, tmp_path, monkeypatch):
    mix, steps = Mixer.mix, count(1)

    def spoiled(self, draws, length):
        mixtures = mix(self, draws, length)
        mixtures.noisy[1] *= torch.nan if next(steps) == 3 else 1
        return mixtures

    monkeypatch.setattr(Mixer, "mix", spoiled)
    result = secli(*command(tmp_path, preset="gtcrn"))
    assert result.exit_code == 1 and "step 3, in the batch of examples 4 to 5" in result.stderr
    assert "keeps step 2" in result.stderr
    assert all(np.isfinite(tensor).all() for tensor in state(tmp_path).values())
    assert np.isnan(np.load(tmp_path / "failed-batch.npz")["noisy"][1]).all()


def test_init_takes_the_stored_configuration_and_is_the_score_to_beat(
    secli, command, data, tmp_path, monkeypatch
):
    start = secli(*command(tmp_path / "a", steps=2, sets=["model.backward_blocks=0"])).records[0]

    def ruin(self, rate):
        for weight in self.parameters:
            weight.detach().zero_()
        return True

    monkeypatch.setattr(Optimiser, "step", ruin)
    sets = [x for one in BRIEF for x in ("--set", one)]
    tuning = [
        "default",
        "--init",
        tmp_path / "a",
        "--pairs",
        "-",
        "--valid",
        data / "held-out",
        "--steps",
        1,
    ]
    result = secli(
        "train", *tuning, *sets, "-o", tmp_path / "b", stdin=(data / "pairs.jsonl").read_text()
    )
    assert "do not fit 'default'" in result.stderr
    assert (result.records[0]["best_step"], result.records[0]["valid_pesq"]) == (
        0,
        start["valid_pesq"],
    )
    np.testing.assert_equal(state(tmp_path / "b", "best"), state(tmp_path / "a", "best"))


def test_init_from_a_shipped_model_lowers_the_rate(data, tmp_path):
    config = resolve_config("default", {"init": "default", "data": {"pairs": data}}, [])
    assert config.optimiser.rate < resolve_config("default", {}, []).optimiser.rate
    assert Trainer(config, tmp_path).model.config.architecture == "bandnet"


def test_a_checkpoint_from_before_a_setting_existed_resumes(secli, command, tmp_path):
    secli(*command(tmp_path, steps=1))
    header, tensors = read_tensors(tmp_path / "last.safetensors")
    del header["training"]["mixing"]["exact_snr"], header["progress"]["unlogged"]
    write_tensors(tmp_path / "last.safetensors", "checkpoint", header, tensors)
    assert secli(*command(tmp_path, "--resume", steps=2)).records[0]["steps"] == 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("optimiser.rat=1", "did you mean 'rate'"),
        ("batch=1", "did you mean 'data.batch'"),
        ("model.widht=1", "did you mean 'widths'"),
        ("data.batch=many", "data.batch: "),
        ("data.noise=nowhere", "nowhere: No such file"),
        ("data.pairs=nowhere", "either --speech and --noise, or --pairs"),
        ("device=cuda:99", "no cuda:99"),
        ("init=nothing", "unknown model 'nothing'"),
    ],
)
def test_mistakes_stop_it_before_any_decoding(
    secli, command, tmp_path, monkeypatch, setting, message
):
    monkeypatch.setenv("SECLI_CACHE", str(tmp_path / "cache"))
    result = secli(*command(tmp_path / "run", sets=[setting]))
    assert result.exit_code == 1 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_unequal_pairs_and_foreign_files_are_refused(secli, command, tmp_path):
    record = save_pair(tmp_path, "a") | {"noisy": save(tmp_path / "n.wav", speech(2))}
    result = secli("train", "gtcrn", "--pairs", "-", "-o", tmp_path / "r", stdin=as_lines([record]))
    assert "unequal lengths" in result.stderr
    (tmp_path / "config.toml").write_text("mine")
    assert secli(*command(tmp_path, "--resume")).exit_code == 1
    assert (tmp_path / "config.toml").read_text() == "mine"


def test_toml_as_people_save_it(secli, tmp_path):
    text = '\ufeffpreset = "gtcrn"\r\n\r\nminutes = 2\r\n[data]\r\nspeech = "ma voix é"\r\n'
    (path := tmp_path / "mon réglage.toml").write_bytes(text.encode())
    config = resolve_config(str(path), {}, [])
    assert (config.data.speech, config.steps, config.minutes) == (
        (tmp_path / "ma voix é",),
        None,
        2,
    )
    path.write_bytes(f"{text}batch 8\r\n".encode())
    assert "line 6" in secli("train", path, "-o", tmp_path / "run").stderr


def test_every_preset_has_a_recipe():
    assert all(resolve_config(preset, {}, []).loss.used() for preset in PRESETS)


@pytest.mark.parametrize(
    "preset",
    [*NARROW, "gtcrn-halo", "gtcrn-decimate-duplicate", "dpcrn-ultralight", "lisennet", "ul-unas"],
)
def test_every_architecture_learns_with_all_its_weights(preset, monkeypatch):
    config = resolve_config(
        preset, {}, [*NARROW.get(preset, ()), "precision=float32", "loss.metric=0"]
    )
    learner, update = Learner(config, ProcessGroup(config)), Optimiser.step

    def checked(self, rate):
        # DistributedDataParallel fails on a weight that gets no gradient.
        assert all(weight.grad is not None for weight in self.parameters)
        return update(self, rate)

    monkeypatch.setattr(Optimiser, "step", checked)
    clean = torch.from_numpy(speech(0.12))[None]
    batch = {"clean": clean, "noisy": clean + torch.from_numpy(noise(0.12))}
    with learner.stepping():
        losses = [float(learner.step(batch, n, 4e-3)["loss"]) for n in range(8)]
    assert losses[-1] < losses[0] - 0.02 * abs(losses[0])


def test_a_run_resumes_although_the_preset_and_its_recipe_have_changed(secli, command, tmp_path):
    new = ("backward_blocks", "detects_speech", "treble_width", "skips_silence")
    shared = ["--set", "schedule.cooldown=0"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(NARROW, "default", NARROW["default"][:2])
        with pytest.MonkeyPatch.context() as old:
            for key in new:
                old.delitem(PRESETS["default"], key)
            old.setitem(ARCHITECTURES["bandnet"].training, "mixing", {"rooms": 0.5})
            secli(*command(tmp_path / "whole", *shared, steps=4))
            secli(*command(tmp_path / "cut", *shared, steps=2))
        assert secli(*command(tmp_path / "cut", *shared, "--resume", steps=4)).exit_code == 0
    assert_same_run(tmp_path / "whole", tmp_path / "cut")


def test_validation_audio_among_the_training_data_is_refused(secli, data, tmp_path):
    def refused(*sources):
        sets = [x for one in (*NARROW["default"], *BRIEF) for x in ("--set", one)]
        result = secli("train", "default", *sources, *sets, "--steps", 1, "-o", tmp_path / "run")
        return result.exit_code == 1 and "is also in the training data" in result.stderr

    speech_and_noise = ["--speech", data / "clean", "--noise", data / "noise"]
    assert refused("--pairs", data, "--valid", data)
    copy = save(tmp_path / "copy" / "other name.flac", soundfile.read(data / "clean" / "1.wav")[0])
    assert refused("--speech", Path(copy).parent, "--noise", data / "noise", "--valid", data)
    mixed = secli(
        "prepare-data", "mix", *speech_and_noise, "--count", 2, "--seconds", 1, "-o", tmp_path / "m"
    )
    assert refused(*speech_and_noise, "--valid", tmp_path / "m")
    for record in mixed.records:  # without their comments, only the records trace them
        save(Path(record["clean"]), soundfile.read(record["clean"])[0])
    (tmp_path / "m.jsonl").write_text(mixed.stdout)
    assert refused(*speech_and_noise, "--valid", tmp_path / "m.jsonl")
    assert not (tmp_path / "run").exists()


def test_off_a_terminal_each_validation_gets_a_line(secli, command, tmp_path):
    lines = secli(*command(tmp_path)).stderr.splitlines()
    assert [line.split(",")[0] for line in lines] == ["step 2", "step 4"]
    assert f"valid_pesq {log(tmp_path)[-1]['valid_pesq']:.4g}" in lines[-1]


def test_steps_go_on_while_a_validation_is_scored(secli, command, tmp_path, monkeypatch):
    shared = {"steps": 6, "sets": ["validate_every=3", "checkpoint_seconds=0"]}
    secli(*command(tmp_path / "waiting", **shared))
    monkeypatch.setattr(Validation, "done", lambda self: False)
    secli(*command(tmp_path / "going", **shared))
    assert_same_run(tmp_path / "waiting", tmp_path / "going")
    lines = map(json.loads, (tmp_path / "going" / "log.jsonl").read_text().splitlines())
    assert [line["step"] for line in lines] == [1, 2, 3, 4, 5, 6, 3, 6]


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_recurrences_run_with_autocast_off(cell, monkeypatch):
    real, seen = getattr(torch, cell), []
    monkeypatch.setattr(
        torch, cell, lambda *a: seen.append(torch.is_autocast_enabled("cpu")) or real(*a)
    )
    with torch.autocast("cpu", torch.bfloat16):
        Recurrence(4, 4, "time", cell)(torch.ones(1, 3, 2, 4))
    assert seen == [False]


def test_some_steps_have_fewer_and_longer_mixtures(data):
    sources = {"speech": data / "clean", "noise": data / "noise"}
    config = resolve_config("default", {"data": sources}, ["data.seconds=0.1", "data.long_every=2"])
    group = ProcessGroup(config)
    upcoming = batches(load_data(config, group.mixing_device()).examples, 0, config, group)
    assert [next(upcoming)["noisy"].shape for _ in range(2)] == [(12, 1600), (3, 6400)]


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_treble_learns_at_the_higher_rate(secli, command, tmp_path, rate):
    secli(*command(tmp_path / "a", steps=1))
    secli(*command(tmp_path / "b", "--init", tmp_path / "a", steps=3, sets=[f"data.rate={rate}"]))
    before, after = state(tmp_path / "a", "best"), state(tmp_path / "b")
    changed = {(before[x] != after[x]).any() for x in before if x.startswith("treble.")}
    assert changed == {rate == 48_000}


@pytest.mark.parametrize("preset", ["default", "laco-25ms"])
def test_training_goes_on_without_pesq(secli, command, tmp_path, monkeypatch, preset):
    monkeypatch.setitem(sys.modules, "pesq", None)
    result = secli(*command(tmp_path, preset=preset, steps=2))
    assert "SI-SNR chooses the best" in result.stderr
    assert ("discriminator" in result.stderr) == (preset != "default")
    assert result.records[0]["checkpoint"] == str(tmp_path / "best.safetensors")
