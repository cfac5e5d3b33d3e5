from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from speech_cases import as_lines, noise, save, speech

from secli.data.decode import decode_mono
from secli.data.splits import _assign_splits
from secli.errors import SecliError

BLIP = speech(0.05)


def tree(root, *names, rate=16_000):
    for name in names:
        save(root / name, BLIP, rate)
    return root


def ids(result):
    return [record["id"] for record in result.records]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    for n in range(8):
        save(root / "speech" / f"talker {n % 4}" / f"{n}.flac", speech(1.5, n))
        save(root / "noise" / f"{n}.wav", noise(0.7, n))
    return root


@pytest.fixture
def mix(secli, sources):
    given = ["--speech", sources / "speech", "--noise", sources / "noise", "--seconds", 1]
    return lambda *more: secli("prepare-data", "mix", *given, "--count", 6, *more)


def test_pairs_go_by_name_and_faults_are_named(secli, tmp_path):
    tree(
        tmp_path, "c/0.wav", "c/a/x.wav", "c/caf\u00e9.wav", "c/long.wav", "c/two.wav", "c/two.flac"
    )
    tree(tmp_path, "n/a/x.flac", "n/cafe\u0301.wav", "n/two.wav", "n/z.wav")
    save(tmp_path / "n/long.wav", speech(0.2))
    result = secli("prepare-data", "pairs", tmp_path / "c", tmp_path / "n")
    assert (result.exit_code, ids(result)) == (1, ["a/x", "caf\u00e9"])
    for fault in ("0.wav: unpaired", "z.wav: unpaired", "unequal lengths", "more than one pair"):
        assert fault in result.stderr


def test_scan_names_its_field_and_keeps_ids_apart(secli, tmp_path):
    result = secli("prepare-data", "scan", tree(tmp_path, "a.wav", "a.flac"), "--as", "noisy")
    assert ids(result) == ["a.flac", "a.wav"]
    assert result.records[1] == {"id": "a.wav", "noisy": str(tmp_path / "a.wav"), "seconds": 0.05}


@pytest.mark.parametrize(("suffix", "rate"), [("", 48_000), ("_16k", 16_000)])
def test_voicebank_holds_speakers_out(secli, tmp_path, suffix, rate):
    for side in ("clean", "noisy"):
        train = (f"{side}_trainset_28spk_wav{suffix}/p{n}_001.wav" for n in (226, 230, 287))
        tree(tmp_path, *train, f"{side}_testset_wav{suffix}/p232_001.wav", rate=rate)

    def listed(*options):
        return ids(secli("prepare-data", "voicebank", tmp_path, *options))

    assert listed() == ["p230_001"]
    assert listed("--split", "valid") == ["p226_001", "p287_001"]
    assert listed("--split", "test") == ["p232_001"]
    assert listed("--valid-speakers", "p230") == ["p226_001", "p287_001"]
    assert (
        "clean_trainset_56spk"
        in secli("prepare-data", "voicebank", tmp_path, "--speakers", 56).stderr
    )


def test_dns_and_didispeech(secli, tmp_path):
    test = "test_set/synthetic/no_reverb"
    tree(
        tmp_path / "datasets",
        "clean/read_speech/book_00000_chp_0009_reader_06709_0.wav",
        "noise/door_1.wav",
        "impulse_responses/SLR26/room.wav",
        *(f"{test}/clean/clean_fileid_{n}.wav" for n in (1, 10)),
        f"{test}/noisy/clnsp1_fan_snr3_tl-20_fileid_10.wav",
        f"{test}/noisy/clnsp2_bus_snr9_tl-25_fileid_1.wav",
    )

    def part(name):
        return secli("prepare-data", "dns", tmp_path, "--part", name)

    assert part("speech").records[0]["speaker"] == "reader_06709"
    assert (ids(part("noise")), ids(part("rooms"))) == (["door_1"], ["SLR26/room"])
    first = part("test").records[0]
    assert "bus" in first["noisy"] and first["clean"].endswith("fileid_1.wav")
    tree(tmp_path, "WAV/00004552/SESSION0/00004552-00000001.WAV")
    assert secli("prepare-data", "didispeech", tmp_path).records[0]["speaker"] == "00004552"


LAYOUTS = ["/d/{s}/day{n}/take.wav", "/d/p{s}_{n}.wav", "/d/set{n}/{s}/7/{s}-7-{n}.flac"]


@given(st.sampled_from(LAYOUTS), st.integers(3, 60), st.randoms())
def test_splits_share_no_speaker_whatever_the_order(layout, speakers, random):
    records = [
        {"audio": layout.format(s=100 + s, n=n), "truth": s}
        for s in range(speakers)
        for n in range(3)
    ]
    before = {(one["truth"], one["split"]) for one in _assign_splits(records, "speaker")}
    random.shuffle(records)
    assert before == {(one["truth"], one["split"]) for one in _assign_splits(records, "speaker")}
    assert len(before) == speakers
    assert {split for _, split in before} == {"train", "valid", "test"}


def test_unknown_speakers_are_not_guessed():
    with pytest.raises(SecliError, match="told apart"):
        _assign_splits([{"audio": f"/d/{n}.wav"} for n in range(9)], "speaker")


def test_mix_splits_are_apart_and_agree_with_split(secli, mix, sources, tmp_path):
    for kind, by in (("speech", "speaker"), ("noise", "recording")):
        seen = set()
        for seed, part in enumerate(("train", "valid", "test")):
            records = mix("-o", tmp_path / kind / part, "--split", part, "--seed", seed).records
            used = {path for record in records for path in record[f"{kind}_sources"]}
            listed = secli("prepare-data", "split", part, sources / kind, "--by", by).records
            assert used and used <= {record["audio"] for record in listed} - seen
            seen |= used


@pytest.mark.parametrize("preset", ["plain", "halo"])
def test_mixtures_have_the_snr_and_level_that_they_state(mix, tmp_path, preset):
    for record in mix(
        "-o", tmp_path, "--preset", preset, "--snr", 0, 9, "--level", -30, -1
    ).records:
        noisy, clean = (soundfile.read(record[side])[0] for side in ("noisy", "clean"))
        snr = 10 * np.log10(np.mean(clean**2) / np.mean((noisy - clean) ** 2))
        assert 0 <= record["snr_db"] == pytest.approx(snr, abs=0.1) and record["snr_db"] <= 9
        assert record["level_db"] == pytest.approx(10 * np.log10(np.mean(noisy**2)), abs=0.05)
        assert np.abs(noisy).max() < 0.995


def test_mix_repeats_by_seed_and_keeps_what_exists(mix, tmp_path):
    def made(name, *options):
        records = mix("-o", tmp_path / name, "--preset", "wide", *options).records
        return [Path(record["noisy"]).read_bytes() for record in records]

    first = made("a")
    assert len(first) == 6 and made("b", "--count", 3) == first[:3]
    assert not set(made("c", "--seed", 1)) & set(first)
    assert "--overwrite" in mix("-o", tmp_path / "a", "--seed", 1).stderr
    assert "did you mean 'babble'" in mix("-o", tmp_path / "d", "--set", "babel=1").stderr


def test_given_rooms_are_used(mix, tmp_path):
    echo = save(
        tmp_path / "rooms" / "echo.wav", np.eye(1, 900, 0)[0] / 2 + np.eye(1, 900, 800)[0] / 4
    )
    assert mix("-o", tmp_path / "out", "--rooms", tmp_path / "rooms").records[0][
        "rooms_sources"
    ] == [echo]


def test_mix_reads_speech_from_a_pipe(secli, sources, tmp_path):
    listed = as_lines(secli("prepare-data", "scan", sources / "speech").records)
    options = ["--speech", "-", "--noise", sources / "noise", "--count", 1, "-o", tmp_path]
    assert secli("prepare-data", "mix", *options, stdin=listed).records[0]["seconds"] == 10


def test_the_tally_counts_recordings_and_speakers_and_says_when_they_are_too_few(
    secli, mix, sources, tmp_path
):
    assert mix("-o", tmp_path / "a", "--count", 40, "--seconds", 0.1).stderr == (
        "40 mixtures from 8 recordings of 4 speakers, and 8 noise recordings\n"
    )
    one = ["--speech", tree(tmp_path / "one", "a.wav"), "--noise", sources / "noise"]
    said = secli("prepare-data", "mix", *one, "--count", 5, "--seconds", 1, "-o", tmp_path).stderr
    assert "from 1 recording of 1 speaker" in said and "too few" in said


@pytest.mark.parametrize("own_rate", [16_000, 48_000])
def test_a_full_band_mixture_has_noise_only_as_high_as_its_speech(secli, tmp_path, own_rate):
    save(tmp_path / "speech" / "a.wav", noise(1, 1, own_rate), own_rate)
    save(tmp_path / "noise" / "a.wav", noise(1, 2, 48_000), 48_000)
    options = ["--speech", tmp_path / "speech", "--noise", tmp_path / "noise", "--snr", 0, 0]
    options += ["--rate", 48_000, "--count", 1, "--seconds", 1, "-o", tmp_path]
    (record,) = secli("prepare-data", "mix", *options).records
    (noisy, rate), (clean, _) = (soundfile.read(record[side]) for side in ("noisy", "clean"))
    assert (rate, len(noisy)) == (48_000, 48_000)
    assert np.std(noisy - clean) == pytest.approx(np.std(clean), rel=0.01)
    for samples in (clean, noisy - clean):
        power = np.abs(np.fft.rfft(samples)) ** 2
        share = power[12_000:].sum() / power.sum()
        assert share == pytest.approx(0.5, abs=0.03) if own_rate == 48_000 else share < 1e-4


def test_channels_of_opposite_polarity_do_not_cancel(secli, tmp_path):
    # The noise is in phase and the louder, so only the clean recording shows the polarity.
    voice, hiss = speech(2), 5 * noise(2)
    records = [
        {
            "clean": save(tmp_path / f"{sign}/c.wav", np.c_[voice, sign * voice], subtype="FLOAT"),
            "noisy": save(tmp_path / f"{sign}/n.wav", np.c_[voice + hiss, sign * voice + hiss / 2]),
        }
        for sign in (1, -1)
    ]
    scores = secli("score", "-", "--metrics", "si_snr", "-j", 1, stdin=as_lines(records)).records
    expected = [20 * np.log10(voice.std() / (share * hiss.std())) for share in (0.75, 0.25)]
    assert [x["si_snr"] for x in scores] == pytest.approx(expected, abs=0.3)
    np.testing.assert_allclose(decode_mono(records[1]["clean"]), voice, atol=1e-6)
