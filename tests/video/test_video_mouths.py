import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from video_cases import face, hiss, mouth_crop, scenery, write_video

from secli.errors import SecliError
from secli.video.mouths import bridge, find_mouths
from secli.video.pictures import read_pictures
from secli.video.store import cache_mouths


def clock(count, fps):
    """Pictures whose grey level is their time, in hundredths of a second."""
    return [Image.new("L", (16, 16), round(100 * n / fps)) for n in range(count)]


def times(path):
    return [None if x is None else np.asarray(x).mean() / 100 for x in read_pictures(path)]


@pytest.mark.parametrize("fps", [10, 24, 25, 30, 60])
def test_any_frame_rate_gives_the_nearest_picture_every_40_ms(tmp_path, fps):
    shown = times(write_video(tmp_path / "a.mkv", clock(2 * fps, fps), hiss(2), fps))
    assert len(shown) in (49, 50)
    assert shown == pytest.approx(np.arange(len(shown)) / 25, abs=0.5 / fps + 0.011)


def test_pictures_follow_the_timestamps_of_the_sound(tmp_path):
    def written(name, sound=hiss(2), **timing):  # noqa: B008
        return times(write_video(tmp_path / name, clock(50, 25), sound, **timing))

    assert written("late-sound.mkv", sound_start=0.4)[:2] == pytest.approx([0.4, 0.44], abs=0.011)
    late = written("late-pictures.mkv", picture_start=0.4)
    assert late[8] is None and late[20] == pytest.approx(0.4, abs=0.011)
    gapped = written("gap.mkv", gap=(0.5, 0.4))
    assert [gapped[10], gapped[15]] == pytest.approx([0.4, 1.0], abs=0.011)
    assert written("silent.mkv", None, picture_start=1)[:2] == pytest.approx([0, 0.04], abs=0.011)


def mouths_of(path, pictures, **options):
    return list(find_mouths(write_video(path, pictures, **options)))


def likeness(first, second):
    """At the best of small shifts, as one grey level can move the detector's box by 3 pixels."""
    middle, windows = first[10:-10, 10:-10].ravel(), sliding_window_view(second, (68, 68))
    return max(np.corrcoef(middle, window.ravel())[0, 1] for row in windows for window in row)


def test_the_crop_is_of_the_mouth(tmp_path):
    mouths = mouths_of(tmp_path / "a.mkv", [face(n == 7) for n in range(11)])
    rows, columns = np.nonzero(mouths[6].astype(int) - mouths[7] > 60)
    assert mouths[7].shape == (88, 88)
    assert (rows.mean(), columns.mean()) == pytest.approx((44, 44), abs=12)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_the_rotation_flag_is_obeyed(tmp_path, rotation):
    upright = mouths_of(tmp_path / "a.mov", [face()])
    stored = [face().rotate(-rotation, expand=True)]
    assert likeness(mouths_of(tmp_path / "b.mov", stored, rotation=rotation)[0], upright[0]) > 0.8


def test_a_small_face_in_a_large_picture_is_found_and_followed(tmp_path):
    def placed(left):
        picture = scenery().resize((1280, 720))
        picture.paste(face(), (left, 300))
        return picture

    expected = mouths_of(tmp_path / "a.mkv", [face()])[0]
    mouths = mouths_of(tmp_path / "b.mkv", [placed(100)] * 5 + [placed(900)] * 5)
    assert min(likeness(mouths[n], expected) for n in (0, 1, 5, 9)) > 0.8


def test_pictures_without_a_face_are_told_apart(tmp_path):
    blank = Image.new("L", face().size, 128)
    pictures = [blank] * 3 + [face()] * 8 + [blank] * 2 + [face()] * 4 + [scenery()] * 20
    seen = [mouth is not None for mouth in mouths_of(tmp_path / "a.mkv", pictures)]
    assert seen == [False] * 3 + [True] * 8 + [False] * 2 + [True] * 4 + [False] * 20


def test_mouth_crops_are_taken_as_they_are(tmp_path):
    crops = [mouth_crop(n / 5).resize((88, 88)) for n in range(5)]
    found = np.array(mouths_of(tmp_path / "a.mkv", crops), float)
    assert np.abs(found - np.array(crops)).mean() < 2


@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_a_gap_gets_the_nearest_mouth(seen):
    bridged = bridge([np.full((1, 1), n, np.uint8) if x else None for n, x in enumerate(seen)])
    if not any(seen):
        assert bridged is None
        return
    for number, (mouth, distance) in enumerate(zip(*bridged, strict=True)):
        assert seen[mouth.item()]
        assert distance == abs(mouth.item() - number) == abs(np.flatnonzero(seen) - number).min()


def test_mouths_are_cropped_once_until_the_video_changes(tmp_path):
    video = write_video(tmp_path / "a.mkv", [mouth_crop()] * 3)
    first = cache_mouths(video)
    made = first.stat().st_mtime_ns
    assert cache_mouths(video).stat().st_mtime_ns == made
    write_video(video, [mouth_crop()] * 5)
    assert np.load(cache_mouths(video)).shape == (5, 88, 88)


@pytest.mark.parametrize("picture", [scenery(), Image.new("L", (64, 64))], ids=["scene", "black"])
def test_a_video_without_a_face_is_an_error(tmp_path, picture):
    with pytest.raises(SecliError, match="no face found"):
        cache_mouths(write_video(tmp_path / "a.mkv", [picture] * 6))


def test_a_private_videos_mouths_are_private(tmp_path):
    (video := write_video(tmp_path / "a.mkv", [face()])).chmod(0o600)
    assert not cache_mouths(video).stat().st_mode & 0o077
