"""Tags come back as they were, but for those about the old samples."""

import errno
import io
import struct
from unittest.mock import Mock

import av
import mutagen
import numpy as np
import pytest
import soundfile
from mutagen import apev2, asf, id3, mp4
from PIL import Image
from recordings import encode, error_db, load, rewritten, save, scaled

LYRICS3 = b"LYRICSBEGININD0000211LYR00005hello000034LYRICS200"
ID3V1 = b"TAGTalk".ljust(128, b"\0")


@pytest.fixture(scope="module")
def cover():
    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "JPEG")
    return picture.getvalue()


def tagged(path, tags):
    file = mutagen.File(path)
    if file.tags is None:
        file.add_tags()
    file.update(tags)
    file.save()
    return path


def tags_of(path, kind):
    return {name.lower(): repr(value) for name, value in kind(path).items()}


def frames(cover):
    listed = [
        id3.TPE1(text=["Host", "Guest"]),
        id3.USLT(lang="eng", text="Transcript"),
        id3.POPM(email="x", rating=200),
        id3.PRIV(owner="o", data=b"\1\2"),
        id3.APIC(mime="image/jpeg", data=cover),
        id3.CHAP(element_id="a", start_time=0, end_time=900, sub_frames=[id3.TIT2(text="One")]),
    ]
    return {frame.HashKey: frame for frame in listed}


def tag_bytes(tags, items):
    tags.update(items)
    tags.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp3", "libmp3lame"),
        ("a.mp2", "mp2"),
        ("a.aac", "aac"),
        ("a.wv", "wavpack"),
        ("a.tta", "tta"),
        ("a.flac", "flac"),
        ("a.wav", "pcm_s16le"),
    ],
)
def test_the_tags_around_a_file_keep_their_bytes(tmp_path, cover, name, codec):
    source = encode(tmp_path / name, codec)
    expected = 0.5 * load(source)
    head = tag_bytes(id3.ID3(), frames(cover)) * (name not in ("a.wav", "a.wv"))
    tail = tag_bytes(apev2.APEv2(), {"Cover Art (Front)": b"c.jpg\0" + cover + bytes(9_000)})
    tail += LYRICS3 + ID3V1
    source.write_bytes(head + source.read_bytes() + tail)
    target, result = rewritten(source)
    assert target.read_bytes().startswith(head) and target.read_bytes().endswith(tail)
    assert not result.damage and load(target).shape == expected.shape
    assert error_db(load(target), expected) < -15


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp3", "libmp3lame"),
        ("a.wav", "adpcm_ms"),
        ("a.wav", "pcm_s16le"),
        ("a.aiff", "pcm_s16be"),
    ],
)
def test_id3_frames_stay_and_the_old_gain_goes(tmp_path, cover, name, codec):
    source = tagged(encode(tmp_path / name, codec), frames(cover))
    kind = type(mutagen.File(source))
    expected = tags_of(source, kind)
    gain = id3.TXXX(desc="replaygain_track_gain", text="-3 dB")
    tagged(source, {"a": gain, "b": id3.RVA2(desc="track", channel=1, gain=-3)})
    assert tags_of(scaled(source), kind) == expected


COMMENTS = {
    "ARTIST": ["Host", "Guest"],
    "LYRICS": "la\n" * 40_000,
    "COMMENT": "c",
    "DESCRIPTION": "d",
}


@pytest.mark.parametrize(
    ("name", "codec", "tags", "stale"),
    [
        ("a.opus", "libopus", COMMENTS, {"R128_TRACK_GAIN": "-512"}),
        ("a.ogg", None, COMMENTS, {"REPLAYGAIN_TRACK_PEAK": "0.9"}),
        ("a.oga", "flac", COMMENTS, {"REPLAYGAIN_TRACK_PEAK": "0.9"}),
        ("a.flac", "flac", COMMENTS, {"replaygain_album_gain": "-3 dB"}),
        ("a.wv", "wavpack", {"Artist": ["Host", "Guest"]}, {"replaygain_track_gain": "-3 dB"}),
        ("a.wma", "wmav2", {"WM/Composer": ["A", "B"], "N": [3]}, {"replaygain_track_gain": "1"}),
    ],
)
def test_other_tags_stay_and_the_old_gain_goes(tmp_path, name, codec, tags, stale):
    source = encode(tmp_path / name, codec) if codec else save(tmp_path / name, 30_000)
    kind = type(mutagen.File(tagged(source, tags)))
    expected = tags_of(source, kind)
    assert tags_of(target := scaled(tagged(source, stale)), kind) == expected
    assert error_db(load(target)[:25_000], 0.5 * load(source)[:25_000]) < -12


@pytest.mark.parametrize("layout", ["faststart", "-faststart", "frag_keyframe+empty_moov"])
def test_an_mp4_keeps_its_tags_and_the_place_of_its_index(tmp_path, cover, layout):
    tags = {
        "©ART": ["Host", "Guest"],
        "pcst": True,
        "covr": [mp4.MP4Cover(cover)],
        "----:a:b": b"c",
    }
    source = tagged(encode(tmp_path / "a.m4a", "aac", movflags=layout), tags)
    expected = tags_of(source, mp4.MP4)
    target = scaled(tagged(source, {"----:com.apple.iTunes:iTunNORM": b" 00000001"}))
    assert tags_of(target, mp4.MP4) == expected
    content = target.read_bytes()
    assert (content.index(b"moov") < content.index(b"mdat")) == (layout != "-faststart")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4b", "aac"), ("a.mka", "flac"), ("a.wma", "wmav2")]
)
def test_chapters_stay(tmp_path, name, codec):
    source = encode(tmp_path / name, codec, chapters={0: "One", 1: "Two"})
    target, result = rewritten(source)
    with av.open(target) as container:
        found = {c["start"] * c["time_base"]: c["metadata"]["title"] for c in container.chapters()}
    assert found == {0: "One", 1: "Two"} and not result.left_out


def test_matroskas_cover_stays_an_attachment(tmp_path, cover):
    source = encode(tmp_path / "a.mka", "flac", attachment=("cover.jpg", "image/jpeg", cover))
    with av.open(scaled(source)) as container:
        assert container.streams.video[0].disposition & av.stream.Disposition.attached_pic
        assert bytes(next(container.demux(video=0))) == cover
    assert rewritten(source, format="wav")[1].left_out == ["cover track 2 (mjpeg)"]
    assert "metadata_block_picture" in mutagen.File(scaled(source, format="opus"))


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.caf"])
def test_the_old_peak_goes(tmp_path, name):
    source = save(tmp_path / name, subtype="FLOAT")
    assert b"peak" in source.read_bytes().lower()
    target = scaled(source)
    assert b"peak" not in target.read_bytes().lower()
    np.testing.assert_array_equal(soundfile.read(target)[0], 0.5 * soundfile.read(source)[0])


def test_a_broadcast_wavs_loudness_is_no_longer_measured(tmp_path):
    bext = b"Take 3".ljust(346, b"\0") + b"\2\0" + bytes(64) + b"\x04\xf7" * 5 + bytes(180)
    source = save(tmp_path / "a.wav")
    source.write_bytes(source.read_bytes() + b"bext" + struct.pack("<I", len(bext)) + bext)
    assert scaled(source).read_bytes().endswith(bext.replace(b"\x04\xf7", b"\xff\x7f"))


def test_asking_for_a_files_own_format_converts_nothing(tmp_path, cover):
    source = tagged(encode(tmp_path / "a.mp3", "libmp3lame"), frames(cover))
    assert tags_of(scaled(source, format="mp3"), id3.ID3) == tags_of(source, id3.ID3)


@pytest.mark.parametrize("error", [mutagen.MutagenError, KeyError])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.wma", "wmav2", {}), ("a.m4a", "aac", {"movflags": "frag_keyframe+empty_moov"})],
)
def test_tags_that_mutagen_cannot_read_come_through_ffmpeg(
    tmp_path, monkeypatch, name, codec, options, error
):
    source = encode(tmp_path / name, codec, tags={"title": "Talk"}, **options)
    monkeypatch.setattr(mutagen.FileType, "__init__", Mock(side_effect=error))
    with av.open(scaled(source)) as container:
        assert container.metadata["title"] == "Talk"


def test_a_full_disk_is_not_taken_for_a_damaged_tag(tmp_path, monkeypatch):
    source = encode(tmp_path / "a.wma", "wmav2", tags={"title": "Talk"})
    monkeypatch.setattr(asf, "resize_bytes", Mock(side_effect=OSError(errno.ENOSPC, "Full")))
    with pytest.raises(OSError, match="Full"):
        scaled(source)
