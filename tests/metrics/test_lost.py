import numpy as np
import pytest
from speech_cases import RATE, as_lines, save, save_pair

from secli.metrics import UnscorableError
from secli.metrics.lost import lost_share
from secli.metrics.records import score_record

TONE = np.sin(np.arange(RATE) * 2 * np.pi / 40).astype(np.float32)


def seconds_at(*decibels):
    return np.concatenate([TONE * 10 ** (level / 20) for level in decibels])


@pytest.mark.parametrize(
    ("levels", "share"),
    [((0, -10, -40), 0), ((-9, -19, -np.inf), 0), ((0, -21, -40), 0.5), ((-11, -21, -40), 1)],
)
def test_only_loud_frames_that_fall_by_over_ten_decibels_are_lost(levels, share):
    assert lost_share(seconds_at(0, -10, -40), seconds_at(*levels)) == share


def test_neither_a_click_nor_a_long_mute_decides_what_is_loud():
    clean = seconds_at(-40, -40, *[-np.inf] * 60)
    clean[100] = 30
    assert lost_share(clean, clean * (np.arange(len(clean)) < RATE)) == 0.5


def test_less_than_a_frame_has_no_share():
    with pytest.raises(UnscorableError, match="50 ms"):
        lost_share(TONE[:100], TONE[:100])


def test_a_silent_output_has_lost_everything(secli, tmp_path):
    record = save_pair(tmp_path, "a") | {"enhanced": save(tmp_path / "e.wav", 0 * TONE)}
    result = secli("score", "-", "--metrics", "lost", stdin=as_lines([record]))
    assert (result.exit_code, result.records[0]["lost"], result.records[0]["noisy_lost"]) == (
        0,
        1,
        0,
    )


def test_it_is_not_among_the_defaults(tmp_path):
    scored = score_record(save_pair(tmp_path, "a"), None)
    assert "pesq" in scored and "lost" not in scored
