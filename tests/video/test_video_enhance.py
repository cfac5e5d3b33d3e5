import json
from itertools import count

import av
import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from video_cases import TINY, face, hiss, mouth_crop, scenery, write_video

from secli.backends.audiovisual import SharedMouths, WindowedNetwork
from secli.data.decode import decode_mono
from secli.enhance.enhancer import Enhancer
from secli.export.trace import to_model_file
from secli.graph.model_file import write_model
from secli.models.architectures.av_tasnet import AvTasNet
from secli.models.denoiser import Estimate
from secli.models.loading import random_model


class Gate(AvTasNet):
    """Scales each picture's sound by the picture's grey level, so that timing shows."""

    def __init__(self):
        torch.nn.Module.__init__(self)
        self.lips, self.longest = True, 0

    def forward(self, noisy, mouths):
        self.longest = max(self.longest, mouths.shape[1])
        gains = mouths[:, :, 0, 0].repeat_interleave(640, 1) / 255
        assert 0 <= gains.shape[1] - noisy.shape[1] < 640
        return Estimate(noisy * gains[:, : noisy.shape[1]])


def gated(samples, levels, cuts=(), gate=None):
    mouths = (None if x is None else np.full((1, 1), x, np.uint8) for x in levels)
    sight = SharedMouths("talk.mp4", mouths, samples.size // len(samples))
    enhancer = Enhancer(WindowedNetwork(gate or Gate(), "", sight), remove_offset=False)
    parts = [enhancer.feed(part) for part in np.split(samples, sorted(cuts))]
    return np.concatenate([*parts, enhancer.flush()])


@given(st.integers(1, 200_000), st.lists(st.integers(0, 200_000), max_size=3))
def test_windows_keep_sound_and_pictures_in_step(length, cuts):
    levels = np.random.default_rng(length).integers(256, size=length // 640 + 2)
    samples = hiss(length / 16_000)
    expected = samples * levels.repeat(640)[:length] / 255
    assert np.abs(gated(samples, levels, cuts) - expected).max() < 2e-3


def test_a_long_video_is_read_no_further_than_needed():
    gate, taken = Gate(), count()
    mouths = (np.zeros((1, 1), np.uint8) for _ in taken)
    enhancer = Enhancer(WindowedNetwork(gate, "", SharedMouths("talk.mp4", mouths, 1)))
    ready = sum(len(enhancer.feed(hiss(1))) for _ in range(60))
    assert ready > 55 * 16_000 and next(taken) <= 60 * 25 and gate.longest == 75


def test_each_channel_sees_the_same_pictures():
    stereo = np.stack([hiss(6), -hiss(6)], axis=1)
    output = gated(stereo, np.arange(151))
    assert np.allclose(output[:, 0], -output[:, 1], atol=1e-6) and output.any()


def test_a_short_gap_is_bridged_and_a_long_one_keeps_its_sound(capsys):
    samples = hiss(12)
    output = gated(samples, [0] * 30 + [None] * 20 + [0] * 30 + [None] * 150 + [0] * 71)
    assert np.abs(output[: 80 * 640]).max() < 1e-6
    assert np.allclose(output[100 * 640 : 210 * 640], samples[100 * 640 : 210 * 640], atol=1e-5)
    assert "s without a face are left as they were" in capsys.readouterr().err


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.secli"
    write_model(path, to_model_file(random_model(TINY, seed=0), {}))
    return path


def talking(count=25):
    return [face(n % 7 / 6) for n in range(count)]


def packets(path):
    with av.open(str(path)) as file:
        return [bytes(packet) for packet in file.demux(video=0)]


def test_a_video_keeps_its_pictures_and_gets_what_the_network_makes(secli, tmp_path, model):
    video = write_video(tmp_path / "talk.mkv", talking(), hiss(1))
    assert secli("enhance", video, "-m", model, "-o", tmp_path / "out.mkv").exit_code == 0
    assert packets(tmp_path / "out.mkv") == packets(video)
    output = decode_mono(tmp_path / "out.mkv")
    assert len(output) == 16_000

    soundfile.write(tmp_path / "talk.wav", hiss(1), 16_000, "FLOAT")
    for name, pictures in {"same": talking(), "other": talking()[::-1]}.items():
        silent, out = write_video(tmp_path / f"{name}.mkv", pictures), tmp_path / f"{name}.wav"
        result = secli("enhance", tmp_path / "talk.wav", "--video", silent, "-m", model, "-o", out)
        assert result.records[0]["video"] == str(silent)
        assert np.allclose(decode_mono(out), output, atol=1e-5) == (name == "same")


@pytest.mark.parametrize("rate", [8_000, 11_025, 48_000])
def test_any_sample_rate(secli, tmp_path, model, rate):
    video = write_video(tmp_path / "a.mkv", [mouth_crop()] * 25, hiss(1, rate=rate), rate=rate)
    assert secli("enhance", video, "-m", model, "-o", tmp_path / "a.wav").exit_code == 0
    info = soundfile.info(tmp_path / "a.wav")
    assert (info.samplerate, info.frames) == (rate, rate)


def test_missing_faces_and_pictures_are_clear_errors(secli, tmp_path, model):
    sound, out = tmp_path / "talk.wav", tmp_path / "out.wav"
    soundfile.write(sound, hiss(0.4), 16_000)
    view = write_video(tmp_path / "view.mkv", [scenery()] * 10, hiss(0.4))
    (tmp_path / "text.mp4").write_text("not a video")
    for arguments, cause in [
        ([view], f"{view}: no face found"),
        ([sound], f"{sound}: has no pictures, and this model needs them; --video"),
        ([sound, "--video", sound], f"{sound}: has no pictures"),
        ([sound, "--video", tmp_path / "text.mp4"], f"{sound}: {tmp_path}/text.mp4: cannot be"),
        ([sound, "--video", tmp_path / "none.mp4"], f"{sound}: its video"),
    ]:
        result = secli("enhance", *arguments, "-m", model, "-o", out)
        assert result.exit_code == 1 and result.stderr.startswith(cause)
        assert not out.exists()
    assert secli("enhance", sound, "--video", view, "-o", out).exit_code == 2


def test_the_separate_video_is_an_input_like_any_other(secli, tmp_path, model):
    sound, video = tmp_path / "talk.wav", write_video(tmp_path / "v.mkv", [mouth_crop()] * 10)
    soundfile.write(sound, hiss(0.4), 16_000)
    command = ("enhance", sound, "--video", video, "-m", model, "-o")
    assert "is an input" in secli(*command, video, "--overwrite").stderr
    secli(*command, tmp_path / "out.wav")
    assert "1 done before" in secli(*command, tmp_path / "out.wav", "--resume").stderr
    write_video(video, [mouth_crop(1)] * 10)
    assert "1 enhanced" in secli(*command, tmp_path / "out.wav", "--resume").stderr

    lines = [json.dumps({"noisy": str(sound), "video": name}) for name in (str(video), "other.mp4")]
    result = secli("enhance", "-", "-m", model, "-o", tmp_path / "both", stdin="\n".join(lines))
    assert result.exit_code == 1 and "different videos" in result.stderr


def test_the_shipped_model_watches_the_pictures(secli, tmp_path):
    outputs = []
    for name, pictures in {"moving": talking(), "still": [face()] * 25}.items():
        video, out = (
            write_video(tmp_path / f"{name}.mkv", pictures, hiss(1)),
            tmp_path / f"{name}.wav",
        )
        assert secli("enhance", video, "-m", "av-grid", "-o", out).exit_code == 0
        outputs.append(decode_mono(out))
    assert not np.allclose(*outputs, atol=1e-4)


def test_measure_latency_shows_mouth_finding_apart(secli, tmp_path, model):
    video = write_video(tmp_path / "talk.mkv", talking(5))
    (record,) = secli("measure-latency", "-m", model, "--video", video).records
    assert record["chunk_ms"] == 3000 and record["rtf"] > 0 and record["mouth_rtf"] > 0
