import json
import signal
import subprocess
import time
import tomllib

import pytest
import soundfile
from search_cases import write_space
from video_cases import hiss


@pytest.fixture(scope="module")
def space(secli, tmp_path_factory):
    return write_space(secli, tmp_path_factory.mktemp("space"))


def stored(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("candidates/*/evaluation.json")}


def test_a_killed_search_resumes_and_ends_with_what_train_takes(secli, spawn, tmp_path, space):
    command = ("search", space, "-o", tmp_path, "--candidates", 4)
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
    assert secli(*command, "--resume").records == result.records and stored(tmp_path) == after

    steps = list(map(json.loads, (tmp_path / "trajectory.jsonl").read_text().splitlines()))
    assert {step["name"] for step in steps} == {record["name"] for record in result.records}
    assert (tmp_path / "search.png").read_bytes().startswith(b"\x89PNG")
    best = max(result.records, key=lambda record: (record["within_budget"], record["reward"]))
    model = tomllib.loads((tmp_path / "winner.toml").read_text())["model"]
    assert (model["blocks"], model["visual"]) == (best["blocks"], best["visual"])
    assert secli("train", tmp_path / "winner.toml", "-o", tmp_path / "run").records[0]["steps"] == 3


def test_calibration_predicts_from_full_trainings(secli, tmp_path, space, monkeypatch):
    def evaluate(task):
        score = task[0].model["blocks"] + task[0].model["visual"] / 256
        steps = task[0].steps
        return {"si_snri": score if steps == 1 else 2 * score + 3, "parameters": 1, "steps": steps}

    monkeypatch.setattr("secli.search.proxy.evaluate", evaluate)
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
