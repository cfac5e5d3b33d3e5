import json
import signal
import subprocess
import time
import tomllib

import pytest
import soundfile
from search_cases import write_space
from video_cases import hiss

from secli.search.costs import parameters_of


@pytest.fixture(scope="module")
def space(secli, tmp_path_factory):
    return write_space(secli, tmp_path_factory.mktemp("space"))


def stored(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("candidates/*/evaluation.json")}


def test_a_killed_search_resumes_and_ends_with_what_train_takes(secli, spawn, tmp_path, space):
    command = ("search", space, "-o", tmp_path, "--candidates", 4, "--strategy", "ppo")
    with spawn(*command, stdout=subprocess.DEVNULL) as first:
        while len(stored(tmp_path)) < 2 and first.poll() is None:
            time.sleep(0.01)
        first.send_signal(signal.SIGKILL)
    before = stored(tmp_path)
    assert "--resume" in secli(*command).stderr
    assert "another 'proxy_steps'" in secli(*command, "--resume", "--proxy-steps", 2).stderr

    result = secli(*command, "--resume")
    after = stored(tmp_path)
    assert len(before) >= 2 and before.items() <= after.items() and len(after) == 4
    assert [record["candidate"] for record in result.records] == [1, 2, 3, 4]
    without_strategy = secli(*command[:-2], "--resume")
    assert without_strategy.records == result.records and stored(tmp_path) == after

    steps = list(map(json.loads, (tmp_path / "trajectory.jsonl").read_text().splitlines()))
    assert {step["name"] for step in steps} == {record["name"] for record in result.records}
    assert (tmp_path / "search.png").read_bytes().startswith(b"\x89PNG")
    best = max(result.records, key=lambda record: (record["within_budget"], record["reward"]))
    model = tomllib.loads((tmp_path / "winner.toml").read_text())["model"]
    assert (model["blocks"], model["visual"]) == (best["blocks"], best["visual"])
    assert secli("train", tmp_path / "winner.toml", "-o", tmp_path / "run").records[0]["steps"] == 3


@pytest.fixture
def untrained(monkeypatch):
    """Scores that take no training."""

    def evaluate(task):
        model, steps = task[0].model, task[0].steps
        score = model["blocks"] + model.get("visual", 0) / 256
        gain = score if steps == 1 else 2 * score + 3
        return {"si_snri": gain, "parameters": parameters_of(model), "rtf": 99, "steps": steps}

    monkeypatch.setattr("secli.search.proxy.evaluate", evaluate)


def test_by_default_nothing_over_the_budget_is_trained(secli, tmp_path, space):
    records = secli("search", space, "-o", tmp_path, "--calibrate", 3).records
    assert [record["name"] for record in records] == ["3-128", "1-128", "2-128"]
    assert all(record["within_budget"] for record in records)
    assert not list(tmp_path.glob("candidates/*-256*"))


def test_a_resumed_search_keeps_its_latest_strategy(secli, tmp_path, space, untrained):
    def names(*options):
        return [x["name"] for x in secli("search", space, "-o", tmp_path, *options).records]

    default = names()
    random = names("--resume", "--strategy", "random")
    assert (len(default), len(random)) == (3, 6) and names("--resume") == random
    assert names("--resume", "--set", "search.strategy=surrogate") == default
    assert names("--resume", "--strategy", "random") == random and names("--overwrite") == default


@pytest.mark.parametrize("strategy", ["ppo", "ppo-penalties", "random"])
def test_a_search_that_stored_no_strategy_keeps_it_too(secli, tmp_path, space, untrained, strategy):
    command = ("search", space, "-o", tmp_path, "--episodes", 2)
    secli(*command, "--strategy", strategy)
    trajectory = (tmp_path / "trajectory.jsonl").read_text()
    identity = json.loads((tmp_path / "search.json").read_text())
    del identity["strategy"]
    (tmp_path / "search.json").write_text(json.dumps(identity))
    assert secli(*command, "--resume").exit_code == 0
    assert (tmp_path / "trajectory.jsonl").read_text() == trajectory


def test_speeds_are_timed_once_and_before_any_training(secli, tmp_path, space, untrained):
    command = ("search", space, "-o", tmp_path, "--set", "search.dimensions.blocks=[1]")
    assert "no architecture is within the budget" in secli(*command, "--rtf", 1e-9).stderr
    timings = json.loads((tmp_path / "timings.json").read_text())
    records = secli(*command, "--rtf", max(timings.values()), "--resume").records
    assert {record["name"]: record["rtf"] for record in records} == timings and len(timings) == 2
    (tmp_path / "timings.json").write_text('{"1-128": "fast"}')
    assert "timings.json: damaged" in secli(*command, "--rtf", 1, "--resume").stderr


def test_calibration_predicts_from_full_trainings(secli, tmp_path, space, untrained):
    records = secli(
        "search", space, "-o", tmp_path, "--calibrate", 3, "--strategy", "random"
    ).records
    assert len(records) == 6 and sum(record["full_si_snri"] is not None for record in records) == 3
    for record in records:
        assert record["predicted_si_snri"] == pytest.approx(2 * record["proxy_si_snri"] + 3)


def test_workers_search_causal_models_by_their_measured_speed(secli, tmp_path, space):
    soundfile.write(tmp_path / "hiss.wav", hiss(1), 16_000)
    sets = ["search.dimensions={'widths.0'=[4], 'widths.1'=[4, 8], blocks=[1]}", "data.batch=1"]
    result = secli(
        *("search", "causal", "--speech", space.with_name("talks.jsonl"), "--noise", tmp_path),
        *("--valid", space.with_name("valid.jsonl"), "-o", tmp_path / ".search", "-j", 2),
        *("--strategy", "ppo"),
        *("--proxy-steps", 1, "--rtf", 1e-9, *(x for each in sets for x in ("--set", each))),
    )
    assert [record["name"] for record in result.records] == ["4-8-1", "4-4-1"]
    assert all(record["rtf"] > 0 and not record["within_budget"] for record in result.records)
    assert "no candidate is within the budget" in result.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("search.dimensions.blocs=[1, 2]", "did you mean 'blocks'"),
        ("search.dimensions.blocks=[2, 1]", "rising order"),
        ("search.dimensions.visual=[100, 128]", "visual"),
        ("search.baseline.blocks=7", "baseline"),
        ("search.constraints.a={product=['depth'], at_most=3}", "unknown dimension 'depth'"),
        ("search.calibrate=2", "at least 3"),
        ("search.episods=2", "did you mean 'episodes'"),
    ],
)
def test_a_wrong_space_is_refused_before_any_work(secli, tmp_path, space, change, cause):
    result = secli("search", space, "-o", tmp_path / "search", "--set", change)
    assert result.exit_code == 1 and cause in result.stderr and not (tmp_path / "search").exists()


def test_files_that_are_not_a_search_are_never_replaced(secli, tmp_path, space):
    (tmp_path / "candidates").mkdir()
    (tmp_path / "candidates" / "cv.txt").touch()
    assert secli("search", space, "-o", tmp_path, "--overwrite").exit_code == 1
    (tmp_path / "search.json").write_text("{}")
    assert secli("search", space, "-o", tmp_path, "--overwrite").exit_code == 1
    assert (tmp_path / "candidates" / "cv.txt").exists()
