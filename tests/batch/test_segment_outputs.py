"""`enhance` on records with `start` and `duration`."""

import numpy as np
import pytest
import soundfile
from speech_cases import as_lines, save, save_pair


@pytest.fixture
def enhance(secli, tmp_path):
    pair = save_pair(tmp_path, "long", 3)

    def run(*changes, options=()):
        records = as_lines(pair | change for change in changes)
        return secli("enhance", "-", "-o", tmp_path / "out", *options, stdin=records)

    return run


def test_an_output_is_its_segment_cleaned_and_is_scored_as_it_is(secli, enhance, tmp_path):
    result = enhance({"id": "ann/u.1", "start": 1, "duration": 1.5}, {"id": "u2", "start": 2})
    first, second = (record["enhanced"] for record in result.records)
    assert (first, second) == (str(tmp_path / "out/ann/u.1.wav"), str(tmp_path / "out/u2.wav"))
    cut = save(tmp_path / "cut.wav", soundfile.read(tmp_path / "noisy/long.wav")[0][16_000:40_000])
    secli("enhance", cut, "-o", tmp_path / "expected.wav")
    np.testing.assert_array_equal(
        *(soundfile.read(x)[0] for x in (first, tmp_path / "expected.wav"))
    )
    assert secli("score", "-", "--metrics", "si_snr", "-j", 1, stdin=result.stdout).exit_code == 0


def test_resume_knows_the_segment(enhance):
    enhance({"start": 1})
    assert "1 done before" in enhance({"start": 1}, options=["--resume"]).stderr
    assert enhance({"start": 2}, options=["--resume"]).records[0]["seconds"] == 1


def test_spared_times_are_the_recordings_and_the_format_can_change(enhance, tmp_path):
    options = ["--format", "flac", "--removed", tmp_path / "removed"]
    (record,) = enhance({"start": 2, "spare": "2.5-"}, options=options).records
    removed = soundfile.read(record["removed"])[0]
    assert record["removed"].endswith("long.flac") and removed[:4000].any()
    assert len(removed) == 16_000 and not removed[8000:].any()


def test_a_whole_files_duration_changes_nothing(enhance):
    assert enhance({"id": "other", "duration": 3.0}).records[0]["enhanced"].endswith("/long.wav")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([{"id": "../up", "start": 0}], "cannot name a file"),
        ([{"start": -1}], "'start' must be"),
        ([{"start": 9}], "long.wav: it lasts 3.000 s"),
        ([{"start": 0}, {"start": 1}], "give each its own id"),
    ],
)
def test_a_bad_segment_is_named_and_writes_nothing(enhance, tmp_path, changes, cause):
    result = enhance(*changes)
    assert result.exit_code == 1 and cause in result.stderr
    assert len(list(tmp_path.rglob("*.wav"))) == 2
