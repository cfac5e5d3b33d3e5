"""Files as archives hold them: joined, trimmed, padded, with gaps, and with odd tracks."""

import struct

import av
import numpy as np
import pytest
import soundfile
from mutagen.mp4 import MP4
from mutagen.oggvorbis import OggVorbis
from recordings import encode, error_db, load, rewritten, save, scaled, tones

from secli import SecliError
from secli.audio.rewriting import rewrite


def joined(path, *parts):
    path.write_bytes(b"".join(p if isinstance(p, bytes) else p.read_bytes() for p in parts))
    return path


def frames(path, **stream):
    with av.open(path) as container:
        return list(container.decode(**stream))


def assert_comes_back(source, floor=-15):
    target, result = rewritten(source)
    assert not result.damage and not result.left_out
    assert load(target).shape == load(source).shape
    assert error_db(load(target), 0.5 * load(source)) < floor
    return target


def test_each_link_of_a_chained_ogg_keeps_its_sound_and_tags(tmp_path):
    jingle, talk = save(tmp_path / "a.ogg", 9_000), save(tmp_path / "b.ogg", 50_000, 22_050, 2)
    (tags := OggVorbis(talk)).update(title="Talk")
    tags.save()
    content = scaled(joined(tmp_path / "chain.ogg", jingle, talk, jingle)).read_bytes()
    links = [b"OggS\0\2" + link for link in content.split(b"OggS\0\2")[1:]]
    for link, source in zip(links, (jingle, talk, jingle), strict=True):
        found = joined(tmp_path / "link.ogg", link)
        assert OggVorbis(found).tags == OggVorbis(source).tags
        assert error_db(soundfile.read(found)[0], 0.5 * soundfile.read(source)[0]) < -12


@pytest.mark.parametrize(("length", "level"), [(1, 1), (6_400, 1), (80_000, 0)])
@pytest.mark.parametrize("format", [None, "ogg"])
def test_short_and_silent_vorbis(tmp_path, length, level, format):
    source = tmp_path / ("a.wav" if format else "a.ogg")
    soundfile.write(source, level * tones(length), 16_000)
    assert soundfile.info(scaled(source, format=format)).frames == length


def test_vorbis_without_samples(secli, tmp_path):
    source = save(tmp_path / "a.ogg", 0)
    assert secli("enhance", source, "-o", tmp_path / "b.ogg").exit_code == 0
    assert not len(load(tmp_path / "b.ogg"))


def test_joined_and_padded_mp3s_are_not_damaged(tmp_path):
    part = encode(tmp_path / "a.mp3", "libmp3lame", tags={"title": "Talk"})
    assert_comes_back(joined(tmp_path / "padded.mp3", part, bytes(3_000)))
    assert len(load(assert_comes_back(joined(tmp_path / "two.mp3", part, part)))) >= 192_000


def test_joined_transport_streams_follow_on(tmp_path):
    part = encode(tmp_path / "a.ts", "mp2", video=True)
    target = assert_comes_back(joined(tmp_path / "two.ts", part, part))
    pictures, sound = ([f.time for f in frames(target, **{kind: 0})] for kind in ("video", "audio"))
    assert len(pictures) == 40 and pictures == sorted(pictures)
    assert sound[len(sound) // 2] - pictures[20] == pytest.approx(sound[0] - pictures[0], abs=0.003)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.aac", "aac")])
def test_a_bare_stream_changes_rate_and_channels_where_it_did(tmp_path, name, codec):
    bare = {"write_xing": "0", "id3v2_version": "0"} if "mp3" in name else {}
    first = encode(tmp_path / name, codec, 48_000, **bare).read_bytes()
    source = joined(
        tmp_path / f"two-{name}", first, encode(tmp_path / name, codec, 32_000, "stereo", **bare)
    )
    before, after = (frames(path, audio=0) for path in (source, scaled(source)))
    assert [(f.rate, f.layout.name) for f in after] == [(f.rate, f.layout.name) for f in before]
    old, new = (np.hstack([f.to_ndarray() for f in each[-40:]]) for each in (before, after))
    assert error_db(new, 0.5 * old) < -15


def test_a_container_whose_track_gains_a_channel_loses_none(tmp_path):
    mono = encode(tmp_path / "a.ts", "mp2").read_bytes()
    source = joined(
        tmp_path / "two.ts", mono * 4, encode(tmp_path / "b.ts", "mp2", layout="stereo")
    )
    expected = 0.5 * load(tmp_path / "b.ts")[-48_000:]
    assert error_db(load(scaled(source))[-48_000:], expected) < -15


@pytest.mark.parametrize(
    ("name", "codec", "layout", "options"),
    [
        ("a.m2ts", "pcm_bluray", "stereo", {"video": True}),
        ("a.tta", "tta", "stereo", {}),
        ("a.3g2", "aac", "mono", {}),
        ("a.opus", "libopus", "4 channels", {"settings": {"mapping_family": "255"}}),
    ],
)
def test_less_common_encodings(tmp_path, name, codec, layout, options):
    assert_comes_back(encode(tmp_path / name, codec, layout=layout, **options))


@pytest.mark.parametrize("layout", ["5.1(side)", "4.0", "quad"])
def test_any_layout_goes_into_opus(tmp_path, layout):
    source = encode(tmp_path / "a.flac", "flac", layout=layout)
    assert error_db(load(scaled(source, format="opus"))[:, :3], 0.5 * load(source)[:, :3]) < -15


@pytest.mark.parametrize("codec", ["pcm_s16le", "flac"])
@pytest.mark.parametrize("clock", [lambda t: t + 0.5 * (t > 1), lambda t: 0.97 * t])
def test_sound_keeps_its_gaps_and_its_drift(tmp_path, codec, clock):
    def times(path):
        found = frames(path, audio=0)
        each = np.concatenate([f.time + np.arange(f.samples) / f.rate for f in found])
        return each[2_000::4_000]

    source = encode(tmp_path / "a.mkv", codec, video=True, clock=clock)
    np.testing.assert_allclose(times(assert_comes_back(source)), times(source), atol=0.006)


def test_a_gap_becomes_silence_in_a_format_without_a_clock(tmp_path):
    source = encode(tmp_path / "a.mkv", "flac", clock=lambda t: t + 0.5 * (t > 1))
    assert len(load(scaled(source, format="wav"))) == pytest.approx(120_000, abs=100)


def trimmed(path, start, seconds):
    """As a phone's editor leaves it: every sample is there, and the edit lists hide some."""
    content = bytearray(path.read_bytes())
    movie_scale, at = struct.unpack_from(">I", content, content.index(b"mvhd") + 16)[0], 0
    while (at := content.find(b"elst", at + 1)) > 0:
        (scale,) = struct.unpack_from(">I", content, content.index(b"mdhd", at) + 16)
        (first,) = struct.unpack_from(">I", content, at + 16)
        edit = round(seconds * movie_scale), first + round(start * scale)
        struct.pack_into(">2I", content, at + 12, *edit)
    return joined(path, bytes(content))


@pytest.mark.parametrize("format", [None, "mp4"])
def test_a_trimmed_video_keeps_its_frames_hidden(tmp_path, format):
    source = trimmed(encode(tmp_path / "a.mov", "aac", video=True), 0.5, 0.8)
    target = scaled(source, format=format)
    before, after = ([f.to_ndarray() for f in frames(path, video=0)] for path in (source, target))
    assert len(before) == 8
    np.testing.assert_array_equal(after, before)
    assert error_db(load(target), 0.5 * tones(96_000, 48_000)[24_000:62_400]) < -15


def test_a_conversion_that_would_show_hidden_frames_fails(tmp_path):
    source = trimmed(encode(tmp_path / "a.mov", "aac", video=True), 0.5, 0.8)
    with pytest.raises(SecliError, match=r"a\.mov: would not come back whole: its pictures"):
        scaled(source, format="mkv")


def test_an_itunes_file_is_neither_late_nor_short(tmp_path):
    source = encode(tmp_path / "a.m4a", "aac", use_editlist="0")
    (tags := MP4(source))["----:com.apple.iTunes:iTunSMPB"] = (
        b" 00000000 00000400 00000100 %016X" % 96_000
    )
    tags.save()
    found = frames(target := scaled(source), audio=0)
    assert found[0].time == 0
    assert error_db(load(target), 0.5 * tones(96_000, 48_000)) < -20


@pytest.mark.parametrize("handler", [b"soun", b"meta"])
def test_an_mp4_keeps_a_track_that_cannot_be_decoded(tmp_path, handler):
    def packets(path):
        with av.open(path) as container:
            return [(bytes(p), p.pts) for p in container.demux(container.streams[2])]

    source = encode(tmp_path / "a.mov", "alac", starts=(0, 0), video=True)
    first, _, second = source.read_bytes().rpartition(b"soun")
    joined(source, first, handler, second.replace(b"alac", b"zzzz"))
    assert packets(assert_comes_back(source)) == packets(source)
    assert "track 3" in rewritten(source, format="mkv")[1].left_out[0]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.mka", "flac")],
)
def test_an_output_that_lost_sound_fails(tmp_path, name, codec):
    source = encode(tmp_path / name, codec)
    with pytest.raises(SecliError, match="would not come back whole"):
        rewrite(source, tmp_path / "b", lambda sound: (b[: len(b) // 2] for b in sound.blocks()))


def test_an_output_that_lost_its_chapters_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("secli.audio.remux.copy_tags", lambda *_: None)
    with pytest.raises(SecliError, match="its chapters would be 0, not 2"):
        scaled(encode(tmp_path / "a.mka", "flac", chapters={0: "One", 1: "Two"}))
