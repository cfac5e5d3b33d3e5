"""What was removed, spared ranges, loudness, and the functions that stand for `enhance`."""

import math

import numpy as np
import pytest
import soundfile
from fake_networks import Gain
from hypothesis import given
from hypothesis import strategies as st
from speech_cases import as_lines, noise, save, speech

from secli import SecliError, denoise, denoise_file
from secli.enhance.options import parse_ranges

NOISY = np.column_stack([speech(2) + noise(2), speech(2, 1) + noise(2, 1)])


@pytest.fixture
def source(tmp_path):
    return save(tmp_path / "in/talk.flac", NOISY, subtype="PCM_24")


def words(path):
    return soundfile.read(path, dtype="int32")[0] >> 8


@pytest.mark.parametrize("jobs", [1, 2])
def test_output_plus_removed_is_the_input(secli, source, tmp_path, jobs):
    inside = ("-o", tmp_path / "in/out", "--removed", tmp_path / "in/removed", "-j", jobs)
    (record,) = secli("enhance", tmp_path / "in", *inside).records
    given, kept, removed = map(words, (source, record["enhanced"], record["removed"]))
    assert np.abs(kept + removed - given).max() <= 1 < np.abs(removed).max()
    assert record["seconds"] == 2
    assert record["removed_db"] == pytest.approx(20 * np.log10(given.std() / kept.std()), abs=0.02)
    again = secli("enhance", tmp_path / "in", *inside, "--resume")
    assert again.records == [record] and "1 done before" in again.stderr


def test_what_was_removed_comes_before_the_loudness(source, tmp_path):
    denoise_file(source, tmp_path / "a.flac", removed=tmp_path / "b.flac")
    denoise_file(source, tmp_path / "c.flac", removed=tmp_path / "d.flac", loudness=-30)
    np.testing.assert_array_equal(words(tmp_path / "b.flac"), words(tmp_path / "d.flac"))


def test_the_tally_names_files_that_need_an_ear(secli, tmp_path):
    save(tmp_path / "in/hiss.wav", noise(2))
    result = secli("enhance", tmp_path / "in", "-o", tmp_path / "out")
    assert result.records[0]["speech_share"] < 0.02 and result.records[0]["removed_db"] > 10
    assert f"listen, as no speech was found: {tmp_path / 'in/hiss.wav'}" in result.stderr


@given(st.lists(st.tuples(st.integers(0, 31_000), st.integers(1, 9_000)), min_size=1, max_size=3))
def test_spared_samples_are_the_inputs_and_fades_lie_outside(pieces):
    level, distance = np.full(32_000, 0.5, np.float32), np.inf
    spare = [(start / 16_000, (start + length) / 16_000) for start, length in pieces]
    cleaned = denoise(level, 16_000, model=Gain(0, lookahead_frames=2), spare=spare)
    for start, length in pieces:
        distance = np.minimum(
            distance, abs(np.arange(32_000).clip(start, start + length - 1) - np.arange(32_000))
        )
    assert (cleaned[distance == 0] == 0.5).all() and not cleaned[distance >= 800].any()
    assert np.abs(np.diff(cleaned)).max() < 0.001


def test_a_records_ranges_join_those_of_the_command(secli, source, tmp_path):
    manifest = as_lines([{"noisy": source, "spare": "1.5-"}])
    (record,) = secli("enhance", "-", "-o", tmp_path, "--spare", "-0:00.25", stdin=manifest).records
    same = (words(record["enhanced"]) == words(source)).all(axis=1)
    assert same[:4_000].all() and same[24_000:].all() and same[5_000:23_000].mean() < 0.01


def test_ranges_count_from_the_start_of_a_chained_file(tmp_path):
    links = [save(tmp_path / f"{n}.ogg", noise(1, n)) for n in range(2)]
    (tmp_path / "both.ogg").write_bytes(b"".join((tmp_path / x).read_bytes() for x in links))
    record = denoise_file(tmp_path / "both.ogg", tmp_path / "out.ogg", model=Gain(0), spare="1-")
    assert (record["seconds"], record["removed_db"]) == (2, pytest.approx(3, abs=0.3))


@pytest.mark.parametrize(
    "typed", ["0-12.5,41:05-1:00:00", " 41:05 – 60:00; -12.5, ", [[0, 12.5], "2465-3600"]]
)
def test_ranges_as_people_type_them(typed):
    assert parse_ranges(typed) == ((0, 12.5), (2465, 3600))
    assert parse_ranges("5-") == parse_ranges([(5, None)]) == ((5, math.inf),)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--spare", "12-3"], "must end after it starts"),
        (["--spare", "0-12,5"], "a decimal needs a point"),
        (["--spare", "1:75-99:00"], "not a time"),
        (["--loudness", "16"], "from -70 to -5"),
        (["--loudness", "nan"], "from -70 to -5"),
        (["--removed", "in", "--overwrite"], "is an input"),
        (["--removed", "out"], "both an output and"),
        (["--removed", "rest.mp3"], "suffix must be"),
    ],
)
def test_bad_values_stop_the_run_before_any_work(
    secli, source, tmp_path, monkeypatch, options, cause
):
    monkeypatch.chdir(tmp_path)
    result = secli("enhance", source, "-o", "out", *options)
    assert result.exit_code and cause in result.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "option",
    [["--spare", "0-1"], ["--loudness", -20], ["--separate-channels"], ["--removed", "rest"]],
)
def test_resume_knows_each_option(secli, source, tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    runs = [secli("enhance", source, "-o", "out", "--resume", *x) for x in ([], option, option)]
    assert ["done before" in run.stderr for run in runs] == [False, False, True]


@pytest.mark.parametrize(("channels", "rate", "level_db"), [(1, 16_000, -20), (2, 48_000, -23)])
def test_a_sine_gets_the_level_that_the_standard_gives(channels, rate, level_db):
    """BS.1770: a sine of 997 Hz at full scale in one channel measures −3.01 LUFS."""
    tone = np.tile(0.01 * np.sin(2 * np.pi * 997 * np.arange(2 * rate) / rate)[:, None], channels)
    peak = denoise(tone, rate, model=Gain(), loudness=-23).max()
    assert 20 * np.log10(peak) == pytest.approx(level_db, abs=0.15)


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_true_peaks_are_held_down_and_the_loudness_is_still_reached(rate):
    from secli.enhance.loudness import integrated_lufs

    voice = speech(8, rate=rate)
    # Its true peaks lie half way between its samples, and 3 dB above them.
    voice[rate : rate + 400] = np.tile([1, 1, -1, -1], 100) * np.hanning(400)
    loud = denoise(voice, rate, model=Gain(), loudness=-14)
    between = 16 * np.fft.irfft(np.fft.rfft(loud), 16 * len(loud))
    assert -2 < 20 * np.log10(np.abs(between).max()) < -1.3
    assert integrated_lufs([loud], rate, 1) == pytest.approx(-14, abs=0.1)


def test_a_loudness_that_the_peaks_do_not_allow_is_reported(source, tmp_path):
    record = denoise_file(source, tmp_path / "loud.flac", model=Gain(), loudness=-5)
    assert record["missing_lu"] > 1


@pytest.mark.parametrize("length", [0, 100, 16_000])
def test_silence_has_no_loudness_to_change(length):
    cleaned = denoise(np.zeros(length, np.int16), 16_000, loudness=-16)
    assert (cleaned.shape, cleaned.dtype, cleaned.any()) == ((length,), np.int16, False)


def test_the_functions_give_what_the_command_gives(secli, tmp_path):
    source = save(tmp_path / "talk.wav", NOISY, subtype="FLOAT")
    command = ("--limit-db", 20, "--spare", "0-0.5", "--loudness", -18)
    options = {"limit_db": 20, "spare": "0-0.5", "loudness": -18}
    (record,) = secli("enhance", source, "-o", tmp_path / "a.wav", *command).records
    expected = soundfile.read(tmp_path / "a.wav", dtype="float32")[0]
    assert denoise_file(source, tmp_path / "a.wav", overwrite=True, **options) == record
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav")[0], expected)
    np.testing.assert_array_equal(denoise(NOISY, 16_000, **options), expected)


def test_denoise_file_loses_nothing(source, tmp_path):
    (other := tmp_path / "other.flac").write_text("mine")
    with pytest.raises(SecliError, match="is an input"):
        denoise_file(source, source, overwrite=True)
    with pytest.raises(SecliError, match="exists"):
        denoise_file(source, other)
    with pytest.raises(SecliError, match="missing"):
        denoise_file(tmp_path / "missing.flac", other, overwrite=True)
    assert other.read_text() == "mine"
