import os
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secli.atomic import clear_leftovers, replacing

OTHER_GROUP = 54_321


@pytest.fixture(autouse=True, scope="module")
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def source(path, mode, group=-1):
    path.touch()
    try:
        os.chown(path, -1, group)
    except OSError:
        pytest.skip("this user cannot give a file to another group")
    path.chmod(mode)
    return path


def made(path, *sources):
    """The mode and group, which must be the same while it is written."""
    with replacing(path, made_from=sources) as partial:
        during = partial.stat()
        partial.write_text("sound")
    assert (during.st_mode, during.st_gid) == (path.stat().st_mode, path.stat().st_gid)
    return during.st_mode & 0o777, during.st_gid


@given(st.lists(st.integers(0, 0o777), max_size=3))
def test_a_file_grants_what_all_its_sources_and_the_umask_do(tmp_path_factory, modes):
    folder = tmp_path_factory.mktemp("modes")
    expected = 0o644
    for mode in modes:
        expected &= mode | 0o600
    sources = [source(folder / str(number), mode) for number, mode in enumerate(modes)]
    assert made(folder / "new", *sources)[0] == expected


def test_the_group_is_kept(tmp_path):
    assert made(tmp_path / "b", source(tmp_path / "a", 0o640, OTHER_GROUP)) == (0o640, OTHER_GROUP)


@pytest.mark.parametrize(("mode", "expected"), [(0o640, 0o600), (0o604, 0o600), (0o644, 0o644)])
def test_another_group_gains_nothing(tmp_path, monkeypatch, mode, expected):
    theirs = source(tmp_path / "theirs", mode, OTHER_GROUP)
    assert made(tmp_path / "a", theirs, source(tmp_path / "ours", mode))[0] == expected

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    assert made(tmp_path / "b", theirs)[0] == expected


def test_a_reader_in_an_access_list_does_not_become_a_group(tmp_path):
    entries = [(1, 6, 0), (2, 4, 1_234), (4, 0, 0), (16, 4, 0), (32, 0, 0)]
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(shared := source(tmp_path / "a", 0o600), "system.posix_acl_access", listed)
    except OSError, AttributeError:
        pytest.skip("this disk has no access lists")
    assert made(tmp_path / "b", shared)[0] == 0o600


def test_only_a_dead_runs_half_file_is_cleared(tmp_path):
    with replacing(tmp_path / "a") as partial:
        partial.with_stem(partial.stem + "0").touch()
        clear_leftovers([str(tmp_path / "a")])
        assert list(tmp_path.glob("*.partial")) == [partial]
    assert os.listdir(tmp_path) == ["a"]
