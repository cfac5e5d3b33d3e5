import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import soundfile
from fake_networks import Gain
from recordings import encode, error_db, load, save, tones, visible_files

from secli.audio.pcm import Pcm

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def enhance(secli, monkeypatch, tmp_path):
    """`secli enhance` in an empty folder, with `-m` as a plain gain."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("secli.cli.enhance.open_network", lambda gain, *_: Gain(float(gain)))
    return lambda *arguments, **options: secli("enhance", "-m", "0.5", *arguments, **options)


@pytest.fixture
def tree(tmp_path):
    for name in ("a.wav", "a.flac", "day 1/[bold]b.WAV", ".hidden/c.wav"):
        save(tmp_path / "in" / name)
    for name in ("._a.wav", "notes.txt"):
        (tmp_path / "in" / name).write_text("not audio")
    return ["a.flac", "a.wav", "day 1/[bold]b.WAV"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_tree_keeps_its_paths(enhance, tmp_path, tree, jobs):
    encode(tmp_path / "in/silent.mp4", "aac", starts=(), video=True)
    (tmp_path / "in/day 1/loop").symlink_to("..")
    (tmp_path / "in/up").symlink_to("..")
    result = enhance("in", "-o", "out", "-j", jobs)
    assert result.exit_code == 0
    assert sorted(visible_files(tmp_path / "out")) == tree
    assert [record["id"] for record in result.records] == ["a.flac", "a.wav", "day 1/[bold]b"]
    for record in result.records:
        assert error_db(load(record["enhanced"]), 0.5 * load(record["noisy"])) < -70
    assert "\n3 enhanced" in result.stderr
    assert result.stderr.endswith(", 2 not audio (1 .txt, 1 without sound), 2 hidden\n")


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_threads_within_a_long_file_change_nothing(enhance, tmp_path, channels):
    save(tmp_path / "long.wav", 600_000, channels=channels)
    for jobs in (1, 3):
        assert enhance("long.wav", "-o", f"{jobs}.wav", "-j", jobs, "--limit-db", 9).exit_code == 0
    assert (tmp_path / "1.wav").read_bytes() == (tmp_path / "3.wav").read_bytes()


def test_a_fault_in_one_channels_thread_leaves_no_output(enhance, tmp_path):
    samples = np.zeros((600_000, 2))
    samples[400_000:400_100, 1] = 1
    soundfile.write(tmp_path / "long.wav", samples, 16_000, "FLOAT")
    result = enhance("long.wav", "-o", "out/", "-j", 2, "-m", "1e30")
    assert result.exit_code == 1 and "long.wav: the model's output is not finite" in result.stderr
    assert not list((tmp_path / "out").iterdir())


def test_each_bad_input_gets_a_line_and_the_rest_is_done(enhance, tmp_path):
    save(tmp_path / "good.wav")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "page\x1b[31m.wav").write_text("<html>404</html>")
    save(tmp_path / "slow.wav", rate=100)
    os.mkfifo(tmp_path / "pipe.wav")
    result = enhance("missing.wav", *sorted(os.listdir(tmp_path)), "-o", "out")
    assert result.exit_code == 1
    assert result.stderr.splitlines()[:-2] == [
        "missing.wav: No such file or directory",
        "empty.wav: the file is empty",
        "page\\x1b[31m.wav: not audio in a known format",
        "pipe.wav: not a regular file",
        "slow.wav: a rate of 100 Hz is outside 1,000 to 768,000 Hz",
    ]
    assert [record["id"] for record in result.records] == ["good"]
    assert [name for name in os.listdir(tmp_path / "out") if "made" not in name] == ["good.wav"]


def test_a_manifests_fields_pass_through(enhance, tmp_path, tree):
    given = [{"id": n, "noisy": f"in/{name}", "snr": 5} for n, name in enumerate([*tree, tree[0]])]
    result = enhance("-", "-o", "out", stdin="\n".join(map(json.dumps, given)))
    assert sorted((r["id"], r["snr"]) for r in result.records) == [(n, 5) for n in range(4)]
    assert sorted(visible_files(tmp_path / "out")) == tree


def test_one_file_takes_the_name_and_format_given(enhance, tmp_path, tree):
    assert enhance("in/a.wav", "-o", "clean.flac").exit_code == 0
    assert soundfile.info(tmp_path / "clean.flac").format == "FLAC"
    assert enhance("in/a.wav", "-o", "folder", "--format", "mp3").exit_code == 0
    assert soundfile.info(tmp_path / "folder/a.mp3").format == "MP3"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in -o in --overwrite", "is an input"),
        ("in/a.wav -o in/../in/a.wav --overwrite", "is an input"),
        ("link.wav -o in/a.wav --overwrite", "is an input"),
        ("in -o out --format flac", "would both be written"),
        ("in/a.wav in/.hidden/a.wav -o out", "would both be written"),
        ("in/a.wav -o in/a.flac", "exists"),
        ("in/a.wav -o in/a.flac --resume", "not made by secli"),
        ("in -o in/sub --overwrite", "lies in an input folder"),
        ("in -o out.wav", "need a folder"),
        ("in/a.wav -o out.wva", "unknown format"),
    ],
)
def test_nothing_of_the_users_is_written_over(enhance, tmp_path, tree, arguments, cause):
    (tmp_path / "link.wav").symlink_to("in/a.wav")
    for name in ("in/.hidden/a.wav", "in/sub/a.wav"):
        save(tmp_path / name)
    before = visible_files(tmp_path)
    result = enhance(*arguments.split())
    assert result.exit_code == 1 and cause in result.stderr
    assert before.items() <= visible_files(tmp_path).items()
    assert not (tmp_path / "out").exists()


def test_an_output_folder_inside_the_input_is_not_read(enhance, tmp_path, tree):
    for _ in range(2):
        assert enhance("in", "-o", "in/clean", "--overwrite").exit_code == 0
    assert sorted(visible_files(tmp_path / "in/clean")) == tree


def test_resume_redoes_what_came_from_another_input_model_or_setting(enhance, tmp_path, tree):
    def redone(*arguments):
        return int(
            enhance("in", "-o", "out", "--resume", *arguments).stderr.splitlines()[-1].split()[0]
        )

    assert [redone(), redone()] == [3, 0]
    assert len(enhance("in", "-o", "out", "--resume").records) == 3
    source = tmp_path / "in/a.wav"
    status = source.stat()
    soundfile.write(source, -tones(4_000), 16_000)
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert redone() == 1
    assert [redone("-m", "0.25"), redone("--limit-db", "6"), redone(), redone()] == [3, 3, 3, 0]


def test_resume_keeps_an_output_that_was_edited(enhance, tmp_path, tree):
    enhance("in", "-o", "out")
    edited = save(tmp_path / "out/a.wav", 100).read_bytes()
    assert enhance("in", "-o", "out", "--resume").exit_code == 1
    assert (tmp_path / "out/a.wav").read_bytes() == edited
    assert "\n1 enhanced" in enhance("in", "-o", "out", "--resume", "--overwrite").stderr


def test_shards_together_do_each_file_once(enhance, tmp_path, tree):
    parts = [enhance("in", "-o", "out", "--shard", f"{n}/4") for n in (1, 2, 3, 4)]
    assert [(part.exit_code, len(part.records)) for part in parts] == [(0, 1)] * 3 + [(0, 0)]
    assert "3 done before" in enhance("in", "-o", "out", "--resume").stderr
    assert enhance("in", "-o", "out", "--shard", "0/4").exit_code == 2


def test_clipping_is_reported_once(enhance, tmp_path, tree):
    assert enhance("in", "-o", "out", "-m", "8").stderr.count("clipped") == 1
    assert error_db(load("out/a.wav"), np.clip(8 * load("in/a.wav"), -1, 1)) < -70


def test_nothing_made_from_a_private_input_is_open_at_any_moment(enhance, tmp_path, monkeypatch):
    modes, encoded = [], Pcm.encode

    def watching(*arguments):
        modes.extend(path.stat().st_mode for path in (tmp_path / "out").rglob(".*"))
        return encoded(*arguments)

    monkeypatch.setattr(Pcm, "encode", watching)
    save(tmp_path / "in/a.wav").chmod(0o600)
    save(tmp_path / "in/patients/b.wav").chmod(0o600)
    (tmp_path / "in/patients").chmod(0o700)
    assert enhance("in", "-o", "out", "-j", 1).exit_code == 0
    after = [path.stat().st_mode for path in (tmp_path / "out").rglob("*")]
    assert modes and len(after) == 4 and not any(mode & 0o077 for mode in modes + after)


def test_a_damaged_file_gets_its_output_a_line_and_a_mark_even_when_resumed(enhance, tmp_path):
    samples = tones(48_000)
    samples[40_000] = np.nan
    soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
    for _ in range(2):
        result = enhance("a.wav", "-o", "out/", "--resume")
        assert result.exit_code == 1 and result.records[0]["damaged"] == [2.5]
        assert result.stderr.startswith("a.wav: damaged at 2.50 s (some samples are not finite")
    assert "1 done before, 1 of them damaged" in result.stderr
    assert error_db(load("out/a.wav"), 0.5 * np.nan_to_num(samples)) < -60


@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError, "not enough memory"), (KeyError, "unexpected KeyError")]
)
def test_an_unexpected_error_fails_one_file(enhance, monkeypatch, tmp_path, tree, error, cause):
    def fail(*_):
        raise error

    monkeypatch.setattr("secli.audio.rewriting.keep_blocks", fail)
    result = enhance("in", "-o", "out")
    assert result.exit_code == 1 and cause in result.stderr.splitlines()[0]
    assert sorted(visible_files(tmp_path / "out")) == tree[1:]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "silence.raw"])
def test_piped_audio_is_pointed_to_stream(enhance, tmp_path, name):
    result = enhance(
        "-",
        "-o",
        "out",
        stdin=save(tmp_path / name, subtype="PCM_16" if "raw" in name else None).read_bytes(),
    )
    assert result.exit_code == 1 and "secli stream" in result.stderr


def test_a_closed_stdout_is_no_fault(spawn, tmp_path):
    source = save(tmp_path / "a.wav")
    run = spawn(
        "enhance", source, "-o", tmp_path / "b.wav", preexec_fn=lambda: os.close(1), **QUIET
    )
    assert "\n1 enhanced" in run.communicate()[1] and run.returncode == 0


def test_a_full_disk_ends_the_run(enhance, monkeypatch, tmp_path, tree):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Pcm, "encode", no_room)
    result = enhance("in", "-o", "out", "-j", 1)
    assert result.exit_code == 1 and result.stderr.count("No space left") == 1
    assert list(visible_files(tmp_path / "out")) == ["a.flac"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory, secli):
    """A folder, and what an undisturbed run of the default model makes of it."""
    folder = tmp_path_factory.mktemp("archive")
    save(folder / "in/0.wav", 500)
    noise = np.random.default_rng(0).normal(0, 0.1, 1_600_000)
    for name, length in {"1.wav": len(noise), "2.flac": 99_000, "3.mp3": 99_000}.items():
        soundfile.write(folder / "in" / name, noise[:length], 16_000)
    soundfile.write(folder / "in/4.ogg", noise[:99_000], 16_000)
    assert secli("enhance", folder / "in", "-o", folder / "out").exit_code == 0
    yield folder / "in", visible_files(folder / "out")
    shutil.rmtree(folder)


def check_resumes(secli, archive, output):
    source, undisturbed = archive
    assert visible_files(output).items() < undisturbed.items()
    result = secli("enhance", source, "-o", output, "--resume")
    assert result.exit_code == 0 and "done before" in result.stderr
    assert visible_files(output) == undisturbed
    assert not list(output.glob(".*partial"))


@pytest.mark.parametrize(("ending", "jobs"), [(signal.SIGKILL, 1), (signal.SIGINT, 2)])
def test_a_killed_batch_resumes(secli, spawn, archive, tmp_path, ending, jobs):
    def heed_ctrl_c():  # a test run in the background inherits SIG_IGN
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    run = spawn("enhance", archive[0], "-o", tmp_path, "-j", jobs, preexec_fn=heed_ctrl_c, **QUIET)
    while run.poll() is None and not (
        (tmp_path / "0.wav").exists() and any(tmp_path.glob(".*ial"))
    ):
        time.sleep(0.001)
    run.send_signal(ending)
    assert "Traceback" not in run.communicate()[1]
    assert any(tmp_path.glob(".*partial")) == (ending == signal.SIGKILL)
    check_resumes(secli, archive, tmp_path)


def test_a_batch_that_ran_out_of_room_resumes(secli, spawn, archive, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    run = spawn("enhance", archive[0], "-o", tmp_path, preexec_fn=little_room, **QUIET)
    too_large = sum(len(content) > 10_000 for content in archive[1].values())
    assert run.communicate()[1].count("File too large") == too_large >= 2
    assert run.returncode == 1
    check_resumes(secli, archive, tmp_path)
