"""The recipes that build the corpus and the validation set of `default`, on miniature copies."""

import importlib
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from speech_cases import RATE, as_lines, noise, save, speech

from secli.errors import SecliError

RECIPE = Path(__file__).parents[2] / "recipes" / "default"


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE)
    return importlib.import_module


def first_source(recipe, name):
    return next(row for row in recipe("source_table").sources("train") if row.name == name)


def put(copies, source, name, samples, rate=RATE):
    path = copies / source.source / name
    path.parent.mkdir(parents=True, exist_ok=True)
    save(path, samples, rate)


def with_pauses(seconds, seed=0):
    return speech(seconds, seed) * (np.arange(seconds * RATE) % RATE < 0.7 * RATE)


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("decibels", [25, 45])
def test_clearance_is_the_distance_to_the_floor(recipe, rate, decibels):
    sound = recipe("sound")
    voice = sound.levelled(sound.Sound(with_pauses(8), RATE))
    hiss = np.random.default_rng(0).standard_normal(8 * RATE) * 10 ** (-decibels / 20)
    noisy = sound.Sound(voice.samples + hiss, RATE).at(rate)
    assert sound.clearance_db([noisy]) == pytest.approx(decibels, abs=3)


def test_short_clips_are_joined_and_held_out_speakers_stay_out(recipe, tmp_path):
    source = first_source(recipe, "librispeech")
    for speaker in (1898, 19):
        for number in range(8):
            name = f"train-clean-5/{speaker}/1/{number}.flac"
            put(tmp_path, source, name, np.pad(speech(2, number), 2 * RATE))
    (folder := tmp_path / "out").mkdir()
    records = list(recipe("recorded_speech").build(source, tmp_path, folder))
    assert {record["speaker"] for record in records} == {"librispeech/19"}
    assert 10 < records[0]["seconds"] < 20 and sum(r["seconds"] for r in records) < 8 * 3
    samples, _ = soundfile.read(tmp_path / records[0]["audio"])
    assert samples[: 10 * RATE].reshape(-1, 320).any(1).all()


def test_only_the_listed_training_clips_of_esc50_are_rejoined(recipe, tmp_path):
    source = first_source(recipe, "esc50")
    for clip in ("1-11687-A", "5-235956-A", "1-1-A"):  # for training, for validation, unlisted
        for piece in range(5):
            name = f"Binary_Drone_Audio/unknown/{clip}-47{piece}.wav"
            put(tmp_path, source, name, noise(1, piece))
    (folder := tmp_path / "out").mkdir()
    (record,) = recipe("recorded_noise").build(source, tmp_path, folder)
    assert (record["kind"], record["seconds"]) == ("transport", pytest.approx(5, abs=0.01))


def test_a_missing_copy_is_named(recipe, tmp_path):
    with pytest.raises(SecliError, match="remvze/moodist: no file matches"):
        first_source(recipe, "moodist").clips(tmp_path)


def test_training_has_only_stated_licences_that_allow_it(recipe):
    for source in recipe("source_table").sources("train"):
        terms = source.licence.replace("CC BY-NC 3.0 as a compilation", "")
        assert source.credit and not any(word in terms for word in ("-NC", "-ND", "non-", "Not"))


def test_hours_count_by_their_root(recipe):
    record = {"kind": "words", "source": "a", "language": "pl", "seconds": 10}
    records = [record | {"speaker": "long"}] * 16 + [record | {"speaker": "short"}]
    shares = Counter()
    for weighted in recipe("balance").weighted_speech(records):
        shares[weighted["speaker"]] += weighted["weight"]
    assert shares["long"] == pytest.approx(4 * shares["short"])


def test_the_table_pairs_two_systems(tmp_path):
    for folder in ("clean", "noisy", "quiet"):
        (tmp_path / folder).mkdir()
    pieces = []
    for name, judged_by in (("voice", "lost"), ("tone", "fall")):
        paths = {f: save(tmp_path / f / f"{name}.wav", speech(1)) for f in ("clean", "noisy")}
        save(tmp_path / "quiet" / f"{name}.wav", speech(1) / 10)
        pieces.append({"id": name, "condition": name, "judged_by": judged_by} | paths)
    (tmp_path / "conditions.jsonl").write_text(as_lines(pieces))

    def evaluate(name, *options):
        command = [RECIPE / "evaluate.py", tmp_path, tmp_path / f"{name}.jsonl", *options]
        command += ["--outputs", tmp_path / name]
        return subprocess.run([sys.executable, *command], capture_output=True, text=True)

    assert evaluate("noisy").returncode == 0
    paired = evaluate("quiet", "--against", tmp_path / "noisy.jsonl").stdout.split("Less noisy")[1]
    voice, tone = map(json.loads, (tmp_path / "quiet.jsonl").read_text().splitlines())
    assert (voice["lost"], tone["fall_db"]) == (1, pytest.approx(20, abs=0.01))
    assert "1.000" in paired and "20.0" in paired
    assert "no output for voice" in evaluate("absent").stderr
