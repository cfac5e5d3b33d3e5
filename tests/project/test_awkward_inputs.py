"""Inputs that are valid, and that a command could trip over."""

import os

import pytest
from recordings import encode, save, visible_files
from speech_cases import as_lines


def test_scan_goes_past_a_folder_that_it_cannot_read(secli, tmp_path, monkeypatch):
    save(tmp_path / "locked/a.wav"), save(tmp_path / "open/b.wav")

    def scandir(path, listing=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return listing(path)

    monkeypatch.setattr(os, "scandir", scandir)
    result = secli("prepare-data", "scan", tmp_path)
    assert [record["id"] for record in result.records] == ["open/b"]
    assert result.exit_code == 1 and "locked: Permission denied" in result.stderr


def test_a_page_takes_the_highest_rate(secli, tmp_path):
    record = {"id": "a", "noisy": str(save(tmp_path / "a.wav", 400_000, 768_000))}
    result = secli("report", "-", "--html", tmp_path / "a.html", stdin=as_lines([record]))
    assert result.exit_code == 0 and "Spectrogram: noisy" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("suffix", ["spx", "asf", "3g2", "afc"])
def test_a_rarer_suffix_is_taken_from_a_folder(secli, tmp_path, suffix):
    encode(tmp_path / "a.flac", "flac").move(tmp_path / f"a.{suffix}")
    assert secli("enhance", tmp_path, "-o", tmp_path / "out").exit_code == 0
    assert list(visible_files(tmp_path / "out")) == [f"a.{suffix}"]
