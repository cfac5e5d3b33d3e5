import os
import struct

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from recordings import encode, error_db, load, save, scaled, tones

from secli import SecliError
from secli.audio.formats import FORMATS
from secli.audio.pcm import Pcm
from secli.audio.reading import duration_seconds, open_source
from secli.audio.tracks import Track

LOSSLESS = [
    (container, subtype, endian)
    for container in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "FLAC", "PAF")
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAC_16")
    for endian in ("FILE", "LITTLE", "BIG")
    if soundfile.check_format(container, subtype, endian)
]


def facts(path):
    with av.open(str(path)) as container:
        sound = container.streams.audio[0]
        title = (sound.metadata | container.metadata).get("title")
        return container.format.name, sound.name, sound.cctx.rate, sound.cctx.layout.name, title


def test_lossless_files_keep_their_format(tmp_path):
    for container, subtype, endian in LOSSLESS:
        source = save(
            tmp_path / "a", 1_010, 22_050, 2, format=container, subtype=subtype, endian=endian
        )
        before, after = soundfile.info(source), soundfile.info(target := scaled(source))
        for fact in ("format", "subtype", "endian", "samplerate", "channels", "frames"):
            assert getattr(after, fact) == getattr(before, fact), (container, subtype, endian)
        floor = -25 if subtype in ("PCM_U8", "ULAW") else -70
        assert error_db(load(target), 0.5 * load(source)) < floor, (container, subtype, endian)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.mp3", "libmp3lame", 44_100, "mono"),
        ("a.m4a", "aac", 48_000, "mono"),
        ("a.m4a", "alac", 44_100, "stereo"),
        ("a.aac", "aac", 16_000, "mono"),
        ("a.ac3", "ac3", 48_000, "stereo"),
        ("a.opus", "libopus", 16_000, "mono"),
        ("a.webm", "libopus", 48_000, "stereo"),
        ("a.flac", "flac", 48_000, "5.1(side)"),
        ("a.wav", "adpcm_ima_wav", 16_000, "mono"),
    ],
)
def test_compressed_files_keep_format_tags_length_and_alignment(
    tmp_path, name, codec, rate, layout
):
    source = encode(tmp_path / name, codec, rate, layout, tags={"title": "Épisode 4"})
    target = scaled(source)
    assert facts(target) == facts(source)
    assert load(target).shape == load(source).shape
    assert error_db(load(target), 0.5 * load(source)) < -20


@pytest.mark.parametrize("rate", [8_000, 16_000, 24_000])
@pytest.mark.parametrize("length", [800, 20_000])
@pytest.mark.parametrize(("name", "format"), [("a.mp3", None), ("a.wav", "mp3")])
def test_an_mp3_of_short_frames_is_not_late(tmp_path, name, format, length, rate):
    source = save(tmp_path / name, length, rate)
    found = load(scaled(source, format=format))
    assert len(found) == length
    assert error_db(found, 0.5 * load(source)) < -20


@pytest.mark.parametrize(("length", "channels"), [(300, 1), (30_000, 2), (90_000, 1), (60_000, 6)])
def test_vorbis_keeps_its_length_and_channel_order(tmp_path, length, channels):
    source = save(tmp_path / "a.ogg", length, 32_000, channels)
    expected, found = (soundfile.read(path)[0] for path in (source, scaled(source)))
    assert found.shape == expected.shape
    assert error_db(found, 0.5 * expected) < -12


@given(st.integers(3_000, 150_000), st.sampled_from([0, 0.25, 0.5]))
def test_a_stereo_mp3_keeps_its_last_samples_and_its_bit_rate(tmp_path_factory, length, level):
    options = {"bitrate_mode": "CONSTANT", "compression_level": level}
    source = save(tmp_path_factory.mktemp("mp3") / "a.mp3", length, 44_100, 2, **options)
    found = load(target := scaled(source))
    assert len(found) == length
    assert error_db(found[-500:], 0.5 * load(source)[-500:]) < -20
    assert target.stat().st_size == pytest.approx(source.stat().st_size, rel=0.02, abs=2_100)


def test_a_wav_keeps_every_byte_around_its_samples(tmp_path):
    options = {"write_bext": "1", "tags": {"time_reference": "172800000"}}
    source = encode(tmp_path / "a.wav", "pcm_s24le", layout="5.1", **options)
    source.write_bytes(source.read_bytes() + b"iXML" + struct.pack("<I", 6_000) + b"x" * 6_000)
    assert scaled(source, 1).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("stated", [0, 20_000, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_that_was_never_closed_comes_back_whole(tmp_path, stated):
    options = {"write_bext": "1", "tags": {"time_reference": "5"}}
    source = encode(tmp_path / "a.wav", "pcm_s16le", **options)
    head, _, rest = source.read_bytes().partition(b"data")
    source.write_bytes(head + b"data" + struct.pack("<I", stated) + rest[4:] + b"\0")
    target = scaled(source)
    assert error_db(soundfile.read(target, always_2d=True)[0], 0.5 * tones(96_000, 48_000)) < -70
    assert av.open(str(target)).metadata["time_reference"] == "5"


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "flac"), ("a.mov", "pcm_s16le")])
def test_a_video_keeps_its_pictures_and_every_track_its_start(tmp_path, name, codec):
    source = encode(tmp_path / name, codec, starts=(0, 0.5), video=True)
    target = scaled(source)

    def pictures(path):
        with av.open(str(path)) as container:
            return [(bytes(p), p.pts * p.time_base) for p in container.demux(video=0) if p.size]

    assert pictures(target) == pictures(source)
    for number, start in enumerate((0, 0.5)):
        with open_source(target) as made:
            found = np.concatenate(list((track := Track(made, number + 1)).blocks()))
        assert error_db(found, 0.5 * tones(96_000, 48_000)) < -70
        assert track.clock == [(0, pytest.approx(start, abs=0.001))]


def test_a_tag_in_another_encoding_keeps_its_bytes(tmp_path):
    source = encode(tmp_path / "a.m4a", "aac", tags={"title": "Caf? au lait"})
    title = "Café au lait".encode("latin-1")
    source.write_bytes(source.read_bytes().replace(b"Caf? au lait", title))
    assert title in scaled(source).read_bytes()


@pytest.mark.parametrize("format", FORMATS)
def test_conversion(tmp_path, format):
    source = encode(tmp_path / "a.flac", "flac", layout="stereo", tags={"title": "Take 3"})
    target = scaled(source, format=format)
    assert facts(target)[-1] == (None if format == "w64" else "Take 3")
    assert error_db(load(target), 0.5 * load(source)) < -20


@pytest.mark.parametrize(
    "name",
    ["a.wav", "a.rf64", "a.w64", "a.aiff", "a.caf", "a.au", "a.nist", "a.flac", "a.ogg", "a.mp3"],
)
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    source = save(tmp_path / name, 80_000)
    os.truncate(source, source.stat().st_size * 3 // 4)
    with pytest.raises(SecliError, match=f"{name}: .*cut short"):
        load(source)


@pytest.mark.parametrize(("name", "options"), [("a.m4a", {"movflags": "faststart"}), ("a.mka", {})])
def test_a_container_that_is_cut_short_is_named(tmp_path, name, options):
    source = encode(tmp_path / name, "aac", **options)
    assert duration_seconds(source) == pytest.approx(2, abs=0.03)
    os.truncate(source, source.stat().st_size // 2)
    with pytest.raises(SecliError, match=f"{name}: .*(cut short|damaged)"):
        load(source)


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intact")
    paths = [save(folder / name) for name in ("a.wav", "a.aiff", "a.flac", "a.ogg", "a.mp3")]
    paths += [encode(folder / name, "aac", 8_000) for name in ("a.m4a", "a.mka")]
    return [*paths, encode(folder / "a.wma", "wmav2", 8_000, tags={"title": "Talk"})]


@given(st.data())
def test_damage_gives_an_output_or_a_message(intact, data):
    for path in intact:
        content = bytearray(path.read_bytes())
        for at in data.draw(st.lists(st.integers(-200, 200), min_size=1, max_size=4)):
            content[at] = data.draw(st.integers(0, 255))
        (damaged := path.with_name("damaged")).write_bytes(content)
        try:
            assert scaled(damaged).exists()
        except SecliError as error:
            assert str(error).startswith(f"{damaged}: ")


def test_a_playlist_is_not_followed(tmp_path):
    save(tmp_path / "private.wav")
    (tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(SecliError, match="not audio"):
        load(tmp_path / "a.mp3")


@given(
    st.sampled_from(["u8", "s8", "s16le", "s16be", "s24le", "s24be", "s32le", "s32be"]),
    st.lists(st.floats(-4, 4, width=32), max_size=50),
)
def test_integers_are_rounded_and_never_wrap(name, values):
    pcm, samples = Pcm(name), np.float32(values)
    step = 2.0 ** (1 - 8 * pcm.width)
    held = np.clip(np.float64(samples), -1, 1 - step)
    np.testing.assert_allclose(pcm.decode(pcm.encode(samples)), held, 1e-7, step / 2)
    assert (
        np.sum(abs(held - samples) > step / 2) <= pcm.quantiser.clipped <= np.sum(held != samples)
    )


@pytest.mark.parametrize("name", ["mulaw", "alaw"])
def test_companded_samples_never_wrap(name):
    pcm = Pcm(name)
    np.testing.assert_allclose(pcm.decode(pcm.encode(np.float32([3, -3, 0.5]))), [1, -1, 0.5], 0.04)
    assert pcm.quantiser.clipped == 2
