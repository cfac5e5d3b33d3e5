import json
import sys
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pesq import pesq
from speech_cases import RATE, as_lines, noise, save, save_pair, speech

from secli.errors import SecliError
from secli.manifest import read_records
from secli.metrics.names import DNSMOS_METRICS, REFERENCE_METRICS
from secli.metrics.records import score_record


def test_enhanced_is_scored_beside_noisy(secli, tmp_path):
    record = save_pair(tmp_path, "a", 2) | {"note": "kept"}
    record["enhanced"] = save(tmp_path / "e.flac", speech(2) + noise(2) / 10)
    result = secli("score", "-", stdin=as_lines([record] * 2))
    scored = result.records[0]
    assert (result.exit_code, scored["note"]) == (0, "kept")
    assert scored["si_snri"] == pytest.approx(20, abs=0.1)
    assert all(scored[m] > scored[f"noisy_{m}"] for m in REFERENCE_METRICS if m != "si_snri")
    assert "noisy" in result.stderr and "±" in result.stderr
    (alone,) = secli("score", "-", "--skip-noisy", stdin=as_lines([scored])).records
    assert alone == {key: x for key, x in scored.items() if not key.startswith("noisy_")}


def test_any_rate_and_channel_count(tmp_path):
    clean = save(tmp_path / "c.wav", speech(1, rate=48_000), 48_000)
    stereo = np.stack([speech(1, rate=44_100)] * 2, axis=1)
    record = {"clean": clean, "noisy": save(tmp_path / "n.wav", stereo, 44_100)}
    assert score_record(record, ["si_snr"])["si_snr"] > 25


@pytest.mark.parametrize("delay", [0, 80])
def test_narrow_band_pesq_of_a_telephone_pair_is_the_reference_codes(tmp_path, delay):
    clean = speech(2, rate=8000)
    noisy = clean + noise(2, rate=8000) / 4
    sides = {"clean": clean, "noisy": np.pad(noisy, (delay, 0))}
    record = {side: save(tmp_path / f"{side}.wav", x, 8000, "FLOAT") for side, x in sides.items()}
    found = score_record(record, ["pesq_nb"], align=True)["pesq_nb"]
    assert found == pytest.approx(pesq(8000, clean, noisy, "nb"), abs=1e-6)


def test_bad_pairs_get_reasons_and_do_not_stop_the_run(secli, tmp_path):
    good, clean = save_pair(tmp_path, "good"), speech(1)
    (tmp_path / "text.wav").write_text("hello")
    changes = {
        "clean recording is silent": {"clean": save(tmp_path / "s.wav", 0 * clean)},
        "enhanced recording is silent": {"enhanced": str(tmp_path / "s.wav")},
        "shorter than 0.25 s": save_pair(tmp_path, "short", 0.1),
        "delayed by 20 ms": {"enhanced": save(tmp_path / "d.wav", np.roll(clean, 320))},
        "shorter by 500 ms": {"enhanced": save(tmp_path / "h.wav", clean[:8000])},
        "No such file": {"noisy": str(tmp_path / "absent.wav")},
        "not audio": {"noisy": str(tmp_path / "text.wav")},
        "not finite": {"noisy": save(tmp_path / "nan.wav", clean * np.nan, subtype="FLOAT")},
        "no 'enhanced'": {"enhanced": None},
    }
    records = [good | change for change in changes.values()]
    result = secli("score", "-", "--metrics", "pesq,stoi", stdin=as_lines([*records, good]))
    assert result.exit_code == 1 and "9 of 10 files" in result.stderr
    for reason, record in zip(changes, result.records):
        assert record["pesq"] is record["stoi"] is None
        assert reason in record["unscored"]["pesq"] and reason in result.stderr
    assert result.records[-1]["pesq"] > 1


def test_align_scores_a_late_estimate_and_replaces_old_scores(tmp_path):
    record = save_pair(tmp_path, "a")
    record["enhanced"] = save(tmp_path / "e.wav", np.pad(speech(1), (320, 0)))
    aligned = score_record(score_record(record, ["pesq"]), ["si_snr"], align=True)
    assert aligned["delay_ms"] == 20 and aligned["si_snr"] > 60
    assert not {"unscored", "pesq"} & aligned.keys()


def test_more_utterances_than_pesq_has_room_for(secli, tmp_path):
    clean = np.tile(np.pad(speech(0.4), (0, RATE // 2)), 80)
    record = {"clean": save(tmp_path / "c.wav", clean), "noisy": save(tmp_path / "n.wav", clean)}
    assert secli("score", "-", "--metrics", "pesq", stdin=as_lines([record])).records[0]["pesq"] > 4


def test_dnsmos_matches_speechmos(monkeypatch, tmp_path):
    # Its module imports these for downloads and for the P.808 score, which secli does not give.
    for name in ("librosa", "requests"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    sys.modules["requests"].session = None
    from speechmos import dnsmos as reference

    monkeypatch.setattr(reference.DNSMOS, "audio_melspec", lambda *_, **__: np.zeros((900, 120)))
    samples = speech(2.4) + noise(2.4)
    expected = reference.run(samples, RATE)
    found = score_record({"audio": save(tmp_path / "a.wav", samples, subtype="FLOAT")}, None)
    for name in DNSMOS_METRICS:
        assert found[name] == pytest.approx(expected[f"{name[7:]}_mos"], abs=1e-4)


def test_an_unknown_metric_is_wrong_usage(secli):
    result = secli("score", "-", "--metrics", "pesk", stdin="")
    assert result.exit_code == 2 and "did you mean 'pesq'" in result.stderr


@given(
    mark=st.sampled_from(["", "\ufeff"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", " \r\n\t\r\n"]),
    name=st.text("aé 語'\u2028#", min_size=1),
)
def test_manifests_as_people_save_them(tmp_path_factory, mark, ending, name):
    path = tmp_path_factory.getbasetemp() / "saved.jsonl"
    line = json.dumps({"noisy": name}, ensure_ascii=False)
    path.write_bytes((mark + line + ending + line).encode())
    assert list(read_records(path)) == [{"noisy": str(path.parent / name)}] * 2


@pytest.mark.parametrize(
    "line",
    [b"{oops", b"[1]", b'{"noisy": 3}', b'{"noisy": "\\u0000"}', b"\xe9", b"[" * 10**5, b"{}"],
    ids=range(7),
)
def test_a_bad_line_is_named_by_its_number(tmp_path, line):
    (path := tmp_path / "m.jsonl").write_bytes(b'{"noisy": "a"}\n\n' + line)
    with pytest.raises(SecliError, match=r"m\.jsonl, line 3: "):
        list(read_records(path, required=["noisy"]))


def test_two_files_or_two_folders(secli, tmp_path):
    first, _ = (save_pair(tmp_path, name) for name in ("a", "b"))
    save(tmp_path / "noisy/b.wav", np.pad(speech(1), (160, 0)))
    (alone,) = secli("score", first["clean"], first["noisy"], "-j", 1).records
    assert (alone["id"], alone["enhanced"]) == ("a", first["noisy"])
    save(tmp_path / "noisy/c.wav", speech(1))
    result = secli("score", tmp_path / "clean", tmp_path / "noisy", "--align", "-j", 1)
    assert result.records[0] == alone and result.records[1]["delay_ms"] == 10
    assert result.exit_code == 1 and "c.wav: unpaired" in result.stderr
    assert "two files or two folders" in secli("score", tmp_path, first["noisy"]).stderr
    assert secli("score", first["clean"]).exit_code == 2


def test_a_segment_is_cut_from_the_inputs_and_not_from_the_output(tmp_path):
    record = save_pair(tmp_path, "a", 3) | {"start": 1.5, "duration": 1}
    record["enhanced"] = save(tmp_path / "e.wav", speech(3)[24_000:40_000])
    scored = score_record(record, ["si_snr"])
    assert scored["si_snr"] > 60 > scored["noisy_si_snr"]
    assert "'start' must be" in score_record(record | {"start": "1"}, ["stoi"])["unscored"]["stoi"]
