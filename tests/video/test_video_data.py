import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from video_cases import TINY, as_sets, hiss, mouth_crop, scenery, write_talk, write_video

from secli.data import video_corpora
from secli.data.decode import decode_mono
from secli.training.batches import load_data
from secli.training.resolve import resolve_config

HELD_OUT = "talk19"


def manifest(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def copies(source, root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "a.mp4", [mouth_crop()], hiss(0.1))


@pytest.fixture(scope="module")
def talks(secli, tmp_path_factory):
    root = tmp_path_factory.mktemp("talks")
    for number in range(12):
        write_talk(root / f"speaker{number % 2}" / f"{number}.mkv", number)
    return manifest(root / "talks.jsonl", secli("prepare-data", "videos", root).records)


def by_split(secli, corpus, root):
    splits = ("train", "valid", "test")
    return [secli("prepare-data", corpus, root, "--split", name).records for name in splits]


CODES = [f"bbaf{digit}{end}" for digit in range(5) for end in "npsa"]


def test_a_lone_talker_says_each_sentence_in_one_split(secli, tmp_path, clip):
    copies(clip, tmp_path, [f"s2/video/{x}.mpg" for x in CODES])
    sentences = [{record["id"] for record in x} for x in by_split(secli, "grid", tmp_path)]
    assert all(sentences) and sorted(x for part in sentences for x in part) == sorted(
        f"s2/{x}" for x in CODES
    )


@pytest.mark.parametrize("reader", [video_corpora.grid_clips, video_corpora.folder_clips])
@pytest.mark.parametrize("talkers", [2, 3, 20])
def test_no_talker_of_the_training_videos_is_held_out(tmp_path, clip, reader, talkers):
    copies(clip, tmp_path, [f"s{n}/{x[-1]}/{x}.mpg" for n in range(talkers) for x in CODES[:8]])
    parts = [reader(tmp_path, name) for name in ("train", "valid", "test")]
    train, valid, test = ({record["speaker"] for record in part} for part in parts)
    assert all(parts) and sum(map(len, parts)) == 8 * talkers
    assert len(train | valid | test) == talkers and not train & (valid | test)
    assert talkers == 2 or not valid & test


def test_lrs3_holds_whole_talks_out(secli, tmp_path, clip):
    parts = ("pretrain", "trainval")
    names = [f"{part}/{talk}/00001.mp4" for part in parts for talk in ("talk", HELD_OUT)]
    copies(clip, tmp_path, [*names, "test/last/00002.mp4"])
    assert [[record["id"] for record in x] for x in by_split(secli, "lrs3", tmp_path)] == [
        ["pretrain/talk/00001", "trainval/talk/00001"],
        [f"trainval/{HELD_OUT}/00001"],
        ["test/last/00002"],
    ]


def test_avse_scenes_of_each_edition(secli, tmp_path, clip):
    ends = ["mix", "target", "target_anechoic", "mono_mix", "target_mono", "target_mono_anechoic"]
    names = ["S1_mixed.wav", "S1_target.wav", "S1_interferer.wav", "S1_silent.mp4"]
    names += ["../lips/S1_silent.mp4", "S2_silent.mp4", *(f"S2_{end}.wav" for end in ends)]
    copies(clip, tmp_path / "dev/scenes", [*names, "S3_mixed.wav"])
    result = secli("prepare-data", "avse", tmp_path, "--split", "dev")
    found = [
        [x[key].split("/dev/")[1] for key in ("noisy", "clean", "video")] for x in result.records
    ]
    assert found == [
        ["scenes/S1_mixed.wav", "scenes/S1_target.wav", "lips/S1_silent.mp4"],
        ["scenes/S2_mono_mix.wav", "scenes/S2_target_mono_anechoic.wav", "scenes/S2_silent.mp4"],
    ]
    assert result.exit_code == 1 and "S3_silent.mp4" in result.stderr


def test_cec2_lists_one_kind_of_one_split(secli, tmp_path):
    soundfile.write(tmp_path / "a.wav", hiss(0.1, rate=44_100), 44_100)
    names = ["train/interferers/noise/CIN_fan_014.wav", "train/interferers/speech/som_04766_05.wav"]
    copies(tmp_path / "a.wav", tmp_path / "clarity_data", [*names, "dev/interferers/noise/b.wav"])
    assert [x["id"] for x in secli("prepare-data", "cec2", tmp_path).records] == ["CIN_fan_014"]


def test_useless_videos_are_named_and_left_out(secli, tmp_path, clip):
    copies(clip, tmp_path, ["good.mp4", "._good.mp4"])
    write_video(tmp_path / "view.mp4", [scenery()], hiss(0.1))
    write_video(tmp_path / "mute.mp4", [mouth_crop()])
    (tmp_path / "empty.mp4").touch()
    result = secli("prepare-data", "videos", tmp_path)
    assert result.exit_code == 1 and [record["id"] for record in result.records] == ["good"]
    for cause in ("view.mp4: no face", "mute.mp4: has no sound", "empty.mp4: cannot be read"):
        assert cause in result.stderr


@pytest.mark.parametrize("competitor", ["talker", "noise"])
def test_mixtures_have_the_snr_that_was_asked_for(secli, tmp_path, talks, competitor):
    soundfile.write(tmp_path / "hiss.wav", hiss(2), 16_000)
    options = ["--noise", tmp_path] if competitor == "noise" else ["--same-talker", 1]
    command = ("prepare-data", "mix-videos", talks, "--snr", 3, 3, *options, "-o", tmp_path / ".o")
    records = secli(*command).records
    assert len({record["video"] for record in records}) == 12
    for record in records:
        noisy, clean, source = (decode_mono(record[key]) for key in ("noisy", "clean", "video"))
        assert np.corrcoef(clean, source)[0, 1] > 0.999
        assert 20 * np.log10(clean.std() / (noisy - clean).std()) == pytest.approx(3, abs=0.01)
        if competitor == "talker":
            target, other = (record[key].split("/") for key in ("target", "competitor"))
            assert target[0] == other[0] and target[1] != other[1]
    assert "--overwrite" in secli(*command).stderr


@pytest.mark.parametrize("speed", [0, 0.3])
def test_an_example_has_the_mouths_of_its_own_sound(talks, speed):
    sets = ["data.seconds=0.4", "video.held=0", f"mixing.speed={speed}"]
    examples = load_data(resolve_config("av-grid", {"data": {"speech": [talks]}}, sets)).examples
    for number in range(10):
        example = examples[number]
        loud = example["clean"].view(10, 640)[:, 300:340].std(1) > example["clean"].std() / 2
        assert loud.tolist() == (example["mouths"].float().mean((1, 2)) < 145).tolist()
        assert example["noisy"].dtype == torch.float32
        assert all(example[key].equal(examples[number][key]) for key in example)


def test_training_learns_to_follow_the_lips(secli, tmp_path, talks):
    def mixed(videos, name):
        options = ["--snr", 0, 0, "-o", tmp_path / name]
        return secli("prepare-data", "mix-videos", videos, *options).records

    (tmp_path / "unseen").mkdir()
    for number in (20, 21, 22):
        write_talk(tmp_path / "unseen" / f"{number}.mkv", number)
    unseen = secli("prepare-data", "videos", tmp_path / "unseen").records
    records = mixed(talks, "seen")
    pairs = manifest(tmp_path / "pairs.jsonl", records)
    valid = manifest(tmp_path / "valid.jsonl", mixed(manifest(tmp_path / "u.jsonl", unseen), "v"))
    command = ["train", "av-grid", "--valid", valid, *as_sets("model", TINY)]
    command += [*as_sets("data", {"seconds": 0.8, "batch": 4}), "--set", "optimiser.rate=1e-2"]
    result = secli(*command, "--speech", talks, "--steps", 60, "-o", tmp_path / "run")
    assert result.exit_code == 0, result.stderr
    assert result.records[0]["valid_si_snr"] > 2
    assert secli(*command, "--pairs", pairs, "--steps", 1, "-o", tmp_path / "fixed").exit_code == 0

    leaking = secli(*command, "--valid", pairs, "--speech", talks, "-o", tmp_path / "leaking")
    assert "is also in the training data" in leaking.stderr

    blind = manifest(tmp_path / "blind.jsonl", [record | {"video": None} for record in records])
    assert "'video'" in secli(*command, "--pairs", blind, "-o", tmp_path / "blind").stderr
