"""Parts of recordings, by `start` and `duration`."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from speech_cases import speech

from secli.audio.segments import Segment, open_segment, segment_seconds
from secli.errors import SecliError

RATE, SECONDS = 48_000, 12
CODECS = {
    "wav": "pcm_s16le",
    "flac": "flac",
    "opus": "libopus",
    "mp3": "mp3",
    "m4a": "aac",
    "aac": "aac",
    "webm": "libopus",
    "wv": "wavpack",
    "ts": "mp2",
}


def read(path, *times):
    with open_segment(path, Segment(*times) if times else None) as recording:
        return np.concatenate(list(recording.blocks()))[:, 0]


@pytest.fixture(scope="module", params=CODECS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("segments") / f"a.{request.param}"
    with av.open(path, "w") as file:
        stream = file.add_stream(CODECS[request.param], RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(speech(SECONDS, rate=RATE)[None], "flt", "mono")
        frame.rate, frame.pts = RATE, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    return path, read(path)


@given(first=st.integers(0, (SECONDS - 1) * RATE), count=st.integers(1, RATE))
def test_a_segment_is_those_samples_of_the_whole(saved, first, count):
    path, whole = saved
    # Lossy decoders fill some bands with noise of their own.
    np.testing.assert_allclose(
        read(path, first / RATE, count / RATE), whole[first : first + count], atol=2e-3
    )


def test_a_segment_may_be_open_or_overrun_a_little_but_not_lie_outside(saved):
    path, whole = saved
    assert len(read(path, 11, None)) == len(read(path, 11, 1.3)) == len(whole) - 11 * RATE
    for times in ((11, 5), (12.5, None), (500, 1)):
        for function in (
            lambda x=times: read(path, *x),
            lambda x=times: segment_seconds(path, Segment(*x)),
        ):
            with pytest.raises(SecliError, match=rf"a\.\w+: .*has no part from {times[0]}"):
                function()


def test_what_comes_before_is_not_decoded(saved):
    with open_segment(saved[0], Segment(11, 0.5)) as excerpt:
        list(excerpt.blocks())
        assert excerpt._whole.skipped > 4 * RATE or saved[0].suffix == ".ts"


@pytest.mark.parametrize("saved", ["wav"], indirect=True)
def test_a_rounded_duration_alone_is_the_whole_file(saved):
    assert len(read(saved[0], None, SECONDS - 0.004)) == SECONDS * RATE
    assert len(read(saved[0], None, 2)) == 2 * RATE


@pytest.mark.parametrize("value", [-1, "3", True, float("nan"), float("inf"), [1]])
@pytest.mark.parametrize("field", Segment._fields)
def test_a_bad_time_is_named(field, value):
    with pytest.raises(SecliError, match=f"'a': '{field}' must be"):
        Segment.of({"id": "a", field: value})
