import io
import signal
import struct
import subprocess

import numpy as np
import pytest
import soundfile
from fake_networks import Gain
from hypothesis import given
from hypothesis import strategies as st
from recordings import error_db, tones

from secli.audio.wav_pipe import read_header
from secli.enhance.live import LiveCleaner

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def wav(length=3_001, rate=16_000, channels=1, subtype="PCM_16", container="WAV", stated=None):
    soundfile.write(
        file := io.BytesIO(), tones(length, rate, channels), rate, subtype, format=container
    )
    head, _, rest = file.getvalue().partition(b"data")
    return head + b"data" + (rest if stated is None else struct.pack("<I", stated) + rest[4:])


def samples_of(content):
    return soundfile.read(io.BytesIO(content), always_2d=True)[0]


class Trickle(io.RawIOBase):
    def __init__(self, content, step):
        self.content, self.step = io.BytesIO(content), step

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[: self.step])


@pytest.fixture
def stream(secli, monkeypatch):
    monkeypatch.setattr("secli.cli.stream.open_network", lambda *_: Gain(0.5))
    return lambda content, *arguments: secli("stream", *arguments, stdin=content)


@given(
    st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]),
    st.sampled_from(["WAV", "WAVEX", "RF64"]),
    st.sampled_from([8_000, 16_000, 44_100, 48_000]),
    st.integers(1, 3),
    st.integers(3, 999),
    st.sampled_from([None, 1, 3]),
)
def test_any_wav_in_any_reads_comes_out_whole(subtype, container, rate, channels, step, frames):
    content = wav(3_001, rate, channels, subtype, container)
    source, sink = io.BufferedReader(Trickle(content, step)), io.BytesIO()
    LiveCleaner(Gain(0.5, lookahead_frames=1), read_header(source), None, frames).run(source, sink)
    assert len(sink.getvalue()) == len(content)
    floor = -25 if subtype in ("PCM_U8", "ULAW", "ALAW") else -70
    assert error_db(samples_of(sink.getvalue()), 0.5 * samples_of(content)) < floor


@pytest.mark.parametrize("stated", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_placeholder_size_means_until_the_end(stream, stated):
    result = stream(wav(stated=stated))
    assert result.exit_code == 0
    assert error_db(samples_of(result.stdout_bytes), 0.5 * tones(3_001)) < -70


def test_raw_samples(stream):
    content = tones(999, channels=2).astype(">f4").tobytes()
    result = stream(content, "--raw", "--rate", 22_050, "--channels", 2, "--encoding", "f32be")
    found, sent = (np.frombuffer(data, ">f4") for data in (result.stdout_bytes, content))
    np.testing.assert_allclose(found, 0.5 * sent, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "arguments", "status", "cause"),
    [
        (b"", [], 1, "no audio"),
        (bytes(999), [], 1, "--raw"),
        (wav()[:30], [], 1, "header is cut short"),
        (wav()[:3_000], [], 1, "cut short: it ends after"),
        (wav(subtype="IMA_ADPCM"), [], 1, "can be streamed"),
        (b"\xff" * 8, ["--raw", "--rate", 8_000, "--encoding", "f32le"], 1, "not finite"),
        (b"", ["--raw", "--rate", 10**7], 1, "outside"),
        (b"", ["--raw"], 2, "--rate"),
        (wav(), ["--rate", 8_000], 2, "--raw"),
    ],
    ids=range(9),
)
def test_bad_input_is_named(stream, content, arguments, status, cause):
    result = stream(content, *arguments)
    assert result.exit_code == status and cause in result.stderr


@pytest.mark.parametrize("ending", ["closed pipe", "ctrl-c"])
def test_output_comes_while_input_is_open_and_the_end_is_quiet(spawn, ending):
    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with spawn(
        "stream", "--raw", "--rate", 16_000, bufsize=0, preexec_fn=heed_ctrl_c, **PIPES
    ) as run:
        run.stdin.write(bytes(4_000))
        assert not any(run.stdout.read(100) or b"\1")
        if ending == "ctrl-c":
            run.send_signal(signal.SIGINT)
        else:
            run.stdout.close()
            run.stdin.write(bytes(4_000))
            run.stdin.close()
        assert (run.stderr.read(), run.wait()) == (b"", 0)


@pytest.mark.parametrize(("mode", "size"), [("wb", 6_002), ("ab", 0xFFFFFFFF)])
def test_a_file_gets_its_true_length_unless_it_is_appended_to(tmp_path, mode, size):
    source = io.BufferedReader(io.BytesIO(wav(stated=0)))
    with open(tmp_path / "a.wav", mode) as sink:
        LiveCleaner(Gain(), read_header(source)).run(source, sink)
    written = (tmp_path / "a.wav").read_bytes()
    assert (len(written), written[40:44]) == (6_046, struct.pack("<I", size))
