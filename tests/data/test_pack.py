import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from speech_cases import RATE, as_lines, noise, save, save_pair, speech

from secli.data.parts import unpack
from secli.errors import SecliError
from secli.manifest import read_records
from secli.metrics.scores import Scores

MIB = 2**20
SMALL = ["--part-mib", 0.08]
# Kind, speaker, recordings, and the weight of them all.
SPEAKERS = [("read", "many", 30, 0.3), ("read", "few", 6, 0.5), ("sung", "rare", 12, 0.2)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, records = tmp_path_factory.mktemp("data"), []
    for kind, speaker, count, weight in SPEAKERS:
        for _ in range(count):
            audio = save(root / "speech" / f"{len(records)}.wav", speech(1, len(records)))
            labels = {"id": str(len(records)), "kind": kind, "speaker": speaker}
            records.append(labels | {"audio": audio, "weight": weight / count})
    (root / "speech.jsonl").write_text(as_lines(records))
    for n in range(4):
        save(root / "noise" / f"{n}.wav", noise(0.5, n, 48_000), 48_000)
    save(root / "rooms" / "hall.wav", noise(0.1) * np.geomspace(20, 0.1, RATE // 10))
    save_pair(root / "valid", "pair", 0.6, 100)
    return root


def command(data, output, *more):
    sources = ["--speech", data / "speech.jsonl", "--noise", data / "noise"]
    sources += ["--rooms", data / "rooms", "--valid", data / "valid"]
    return ["prepare-data", "pack", *sources, "-o", output, *more]


@pytest.fixture(scope="module")
def packed(secli, data):
    assert len(secli(*command(data, data / "parts", *SMALL)).records) >= 3
    return data / "parts"


@pytest.fixture
def parts(packed, tmp_path, monkeypatch):
    monkeypatch.setenv("SECLI_CACHE", str(tmp_path / "cache"))
    return Path(shutil.copytree(packed, tmp_path / "parts"))


def records_of(folder, role):
    return list(read_records(unpack(folder)[role]))


def shares(records, field):
    totals = Counter()
    for record in records:
        totals[record[field]] += record["weight"]
    return totals


def rewrite_header(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["part.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"part.json": json.dumps(header)}).items():
            archive.writestr(name, content)


def test_every_recording_comes_back(data, parts):
    assert all(path.stat().st_size <= 0.08 * MIB for path in parts.iterdir())
    records = records_of(parts, "speech")
    assert len(records) == 48
    assert shares(records, "speaker") == pytest.approx({"many": 0.3, "few": 0.5, "rare": 0.2})
    coded, _ = soundfile.read(records[0]["audio"], dtype="float32")
    assert Scores(speech(1, int(records[0]["id"])), coded).si_snr > 12
    (room,), (pair,) = records_of(parts, "rooms"), records_of(parts, "valid")
    responses = (soundfile.read(path)[0] for path in (data / "rooms/hall.wav", room["audio"]))
    assert Scores(*responses).si_snr > 90
    assert Path(pair["noisy"]).read_bytes() == (data / "valid/noisy/pair.wav").read_bytes()
    assert not any(bytes(data) in path.read_bytes() for path in parts.iterdir())


def test_a_total_is_kept_and_so_is_the_balance(secli, data, tmp_path):
    secli(*command(data, tmp_path, *SMALL, "--total-mib", 0.17))
    assert 0.15 * MIB < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 0.17 * MIB
    records = records_of(tmp_path, "speech")
    assert len(records) < 30
    assert shares(records, "kind") == pytest.approx({"read": 0.8, "sung": 0.2})
    assert shares(records, "speaker")["few"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_only_what_has_treble_is_kept_at_the_higher_rate(secli, data, tmp_path, rate):
    secli(*command(data, tmp_path, "--rate", rate, "--total-mib", 0.1))
    for role, expected in (("speech", RATE), ("noise", rate)):
        assert soundfile.info(records_of(tmp_path, role)[0]["audio"]).samplerate == expected


@pytest.mark.parametrize("kept", [(1,), (1, 3)])
def test_any_parts_with_the_first_train_and_resume(secli, parts, tmp_path, kept):
    for path in parts.iterdir():
        if int(path.stem[-3:]) not in kept:
            path.unlink()
    sets = ["model.widths=8,8", "model.blocks=1", "data.seconds=0.3", "data.batch=2", "workers=0"]
    train = ["train", "default", "--parts", parts, "-o", tmp_path / "run", "--minutes", 0.001]
    train += [word for one in sets for word in ("--set", one)]
    result = secli(*train)
    assert Path(result.records[0]["checkpoint"]).exists() and f"{len(kept)} of" in result.stderr
    assert "valid_pesq" in (tmp_path / "run/log.jsonl").read_text()
    shutil.rmtree(tmp_path / "cache")
    assert secli(*train, "--resume").exit_code == 0


def test_parts_take_the_place_of_other_sources(secli, parts, data, tmp_path):
    result = secli("train", "default", "--parts", parts, "--noise", data, "-o", tmp_path / "run")
    assert result.exit_code == 2 and "--noise" in result.stderr


def test_a_damaged_copy_in_the_cache_is_unpacked_again(parts):
    copy = Path(records_of(parts, "speech")[0]["audio"])
    whole = copy.read_bytes()
    copy.write_bytes(whole[::-1])
    unpack(parts)
    assert copy.read_bytes() == whole


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.with_stem("part-001").unlink(), "part-001.zip is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "002.zip: .* damaged"),
        (flip_a_byte, "002.zip: .* damaged"),
        (lambda path: rewrite_header(path, lambda x: x.update(version=2)), "needs a newer secli"),
        (lambda path: rewrite_header(path, lambda x: x.update(pack="0" * 16)), "different packs"),
        (
            lambda path: rewrite_header(
                path, lambda x: x["entries"][0].update(files={"audio": "../speech-1.opus"})
            ),
            "damaged",
        ),
    ],
)
def test_bad_parts_are_named(parts, harm, message):
    harm(parts / "part-002.zip")
    with pytest.raises(SecliError, match=message):
        unpack(parts)


def test_an_earlier_pack_goes_only_when_the_new_one_is_whole(secli, data, parts):
    before = {path: path.read_bytes() for path in parts.iterdir()}
    assert "--overwrite" in secli(*command(data, parts)).stderr
    for option in ("--part-mib", "--total-mib"):
        result = secli(*command(data, parts, "--overwrite", option, 0.01))
        assert result.exit_code == 1 and f"{option} is too small" in result.stderr
    assert before == {path: path.read_bytes() for path in parts.iterdir()}
    secli(*command(data, parts, "--overwrite"))
    assert [path.name for path in parts.iterdir()] == ["part-001.zip"]


def test_validation_speech_in_the_corpus_is_refused(secli, data, tmp_path):
    result = secli(*command(data, tmp_path, "--speech", data / "valid/clean"))
    assert result.exit_code == 1 and "also in the training data" in result.stderr


def test_nothing_is_more_open_than_its_sources(secli, data, tmp_path):
    Path(save(tmp_path / "private" / "a.wav", speech(1, 200))).chmod(0o600)
    secli(*command(data, tmp_path / "parts", "--speech", tmp_path / "private"))
    home = unpack(tmp_path / "parts")["speech"].parent
    made = [*(tmp_path / "parts").iterdir(), home, *home.iterdir()]
    assert not any(path.stat().st_mode & 0o077 for path in made)
