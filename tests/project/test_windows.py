"""What differs on Windows, as far as it can be acted out here. recipes/platforms/ runs the rest."""

import errno
import ntpath
import os
import subprocess
import sys

import pytest
from recordings import load, save

from secli import SecliError, paths
from secli.audio.pieces import read_at
from secli.cli.streams import WindowsPipe
from secli.executor import processes
from secli.identity import file_stamp
from secli.manifest import read_records


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")


def test_enhance_needs_no_call_that_only_unix_has(tmp_path):
    program = "import os; del os.pread, os.getuid; from secli.cli import main; main()"
    command = ["enhance", save(tmp_path / "a.flac"), "-o", tmp_path / "b.flac"]
    subprocess.run([sys.executable, "-c", program, *command], check=True)
    assert len(load(tmp_path / "b.flac")) == 4_000


def test_a_read_without_pread_keeps_the_position(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "pread", raising=False)
    (tmp_path / "a").write_bytes(b"012345")
    with open(tmp_path / "a", "rb", buffering=0) as file:
        assert (file.read(1), read_at(file, 3, 9), file.read(1)) == (b"0", b"345", b"1")


def test_files_on_several_drives_are_named_by_drive(monkeypatch):
    monkeypatch.setattr(paths, "path", ntpath)
    one, other, shared = r"C:\talks\a\1.wav", r"C:\talks\b\1.wav", r"\\host\share\1.wav"
    assert paths.below_common_folder([one, other]) == (r"C:\talks", [r"a\1.wav", r"b\1.wav"])
    names = [r"C\talks\a\1.wav", r"D\1.wav", r"host\share\1.wav"]
    assert paths.below_common_folder([one, r"D:\1.wav", shared]) == ("", names)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a write that is invalid")
def test_an_invalid_write_is_a_closed_pipe():
    with WindowsPipe(os.eventfd(0), "w") as pipe, pytest.raises(BrokenPipeError) as caught:
        pipe.write(b"1")
    assert caught.value.errno == errno.EPIPE


def test_a_stamp_follows_the_file_and_not_its_creation(tmp_path, windows):
    (path := tmp_path / "a").touch()
    assert file_stamp(path)[-1] == path.stat().st_ino


def test_a_pool_has_at_most_61_fresh_workers(monkeypatch, windows):
    asked = []
    monkeypatch.setattr(
        processes,
        "ProcessPoolExecutor",
        lambda count, mp_context, **_: asked.append((count, mp_context.get_start_method())),
    )
    processes.Processes(128)
    assert asked == [(61, "spawn")]


def test_a_manifest_from_powershell_is_read(tmp_path):
    (manifest := tmp_path / "a.jsonl").write_bytes('{"id": "é"}\r\n{"id": "上"}'.encode("utf-16"))
    assert [record["id"] for record in read_records(manifest)] == ["é", "上"]
    manifest.write_bytes(manifest.read_bytes()[:-1])
    with pytest.raises(SecliError, match="UTF-16"):
        list(read_records(manifest))
