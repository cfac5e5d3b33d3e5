"""What a player plays is cleaned, with its timing, and the damage is named."""

import os

import numpy as np
import pytest
import soundfile
from recordings import encode, error_db, load, rewritten, save

from secli import SecliError

COMPRESSED = [
    ("a.flac", "flac", {}),
    ("a.mp3", "libmp3lame", {"bit_rate": 128_000}),
    ("a.m4a", "aac", {"movflags": "faststart"}),
    ("a.opus", "libopus", {"page_duration": "200000"}),
    ("a.mka", "flac", {"cluster_time_limit": "200"}),
    ("a.ts", "ac3", {}),
]


@pytest.mark.parametrize(("name", "codec", "options"), COMPRESSED)
def test_the_sound_after_a_bad_spot_keeps_its_place(tmp_path, name, codec, options):
    source = encode(tmp_path / name, codec, **options)
    expected, content = 0.5 * load(source), bytearray(source.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 2_000] = b"\x55" * 2_000
    source.write_bytes(content)
    target, result = rewritten(source)
    assert [spot.seconds for spot in result.damage] == [pytest.approx(1, abs=0.35)]
    found = load(target)
    assert len(found) == pytest.approx(len(expected), abs=1_152 if "mp3" in name else 48)
    for part in (slice(24_000), slice(80_000, 95_000)):
        assert error_db(found[part], expected[part]) < -15


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *COMPRESSED[:-1],
        ("a.aac", "aac", {}),
        ("a.mov", "aac", {"movflags": "faststart", "video": True}),
        *(
            (f"a.{suffix}", None, {})
            for suffix in ("wav", "rf64", "w64", "aiff", "caf", "au", "nist")
        ),
    ],
)
def test_a_torn_file_comes_back_whole_as_far_as_it_went(tmp_path, name, codec, options):
    source = tmp_path / name
    expected = 0.5 * load(
        encode(source, codec, **options) if codec else save(source, 96_000, 48_000)
    )
    os.truncate(source, source.stat().st_size * 3 // 4)
    target, result = rewritten(source)
    found = load(target)
    assert [spot.cause for spot in result.damage] == ["cut short"]
    assert result.damage[0].seconds == pytest.approx(len(found) / 48_000, abs=0.05)
    assert len(found) > 55_000 and error_db(found[:55_000], expected[:55_000]) < -15


def test_a_torn_wav_keeps_its_layout_and_its_chunks(tmp_path):
    options = {"write_bext": "1", "tags": {"description": "Take 3"}}
    source = encode(tmp_path / "a.wav", "pcm_s24le", layout="5.1(side)", **options)
    head = source.read_bytes().partition(b"data")[0]
    os.truncate(source, 100_001)
    assert rewritten(source)[0].read_bytes().count(head[12:60]) == 1
    assert b"Take 3" in (tmp_path / "output").read_bytes()


def test_a_file_with_no_playable_sound_gets_no_output(tmp_path):
    source = save(tmp_path / "a.wav")
    os.truncate(source, 44)
    with pytest.raises(SecliError, match=r"a\.wav: cut short, and none of its sound can be played"):
        rewritten(source)


def test_samples_that_are_no_numbers_become_silence(tmp_path):
    soundfile.write(source := tmp_path / "a.wav", [1, np.nan, -np.inf, 1e30, 4], 8_000, "FLOAT")
    target, result = rewritten(source)
    assert load(target).ravel().tolist() == [0.5, 0, 0, 0, 2] and len(result.damage) == 1


def test_a_video_whose_sound_track_lists_no_samples_stays_as_it_is(tmp_path):
    source = encode(tmp_path / "a.mov", "aac", video=True)
    before, mark, sizes = source.read_bytes().rpartition(b"stsz")
    source.write_bytes(before + mark + bytes(12) + sizes[12:])
    assert rewritten(source)[1].seconds == 0


def test_an_mp4_that_lacks_a_tracks_header_is_cleaned(tmp_path):
    source = encode(tmp_path / "a.m4a", "aac")
    source.write_bytes(source.read_bytes().replace(b"tkhd", b"tkh?"))
    assert error_db(load(rewritten(source)[0])[:90_000], 0.5 * load(source)[:90_000]) < -15
