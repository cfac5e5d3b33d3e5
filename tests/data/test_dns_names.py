"""Made-up names in the shapes of the DNS Challenge's."""

import pytest
from speech_cases import as_lines, save, speech

from secli.data.dns_names import group_in
from secli.data.splits import _assign_splits

AILABS = "M-AILABS_Speech_Dataset"
REAL_ROOMS = "SLR28/RIRS_NOISES/real_rirs_isotropic_noises"
# Each has two names of one group. {n} makes another group.
SPEAKERS = [
    ("book_00001_chp_0002_reader_0000{n}_3", "read_speech/book_9_chp_1_reader_0000{n}_0_seg_1"),
    (f"{AILABS}/fr_FR_9hrs_16k/female/a{{n}}/one/wavs/x", f"{AILABS}/fr/female/a{{n}}/two/wavs/y"),
    ("crema_d/100{n}_AAA_HAP_XX", "crema_d/100{n}_BBB_SAD_XX"),
    ("VocalSet11/FULL/male{n}/scales/m{n}_a", "VocalSet_48kHz_mono/vocalset_male{n}_tones_b"),
    ("SLR18_THCHS00/A{n}_1", "SLR18_THCHS00/D{n}_900"),
    ("slr33_aishell/S000{n}/BAC009S000{n}W1", "slr33_aishell/S000{n}/BAC009S000{n}W2"),
    ("SLR39_16kHz/SLR39_{n}_5_16kHz", "SLR39_48kHz/SLR39_{n}_6_48kHz"),
    ("SLR39_16kHz/SLR39_native-f-X-1-NA-abc{n}_s1_16kHz", "SLR39_native-f-X-1-NA-abc{n}_t2_48kHz"),
    ("SLR61_16kHz/SLR61_es_ar_female_arf_0{n}_11_16kHz", "SLR61_es-es_esw_0{n}_22_16kHz"),
    ("vctk_wav48_silence_trimmed/p90{n}/p90{n}_1_mic1", "vctk_wav48_silence_trimmed/p90{n}/b"),
]
RECORDINGS = [
    ("door_Freesound_validated_{n}_0", "squeak_chair_Freesound_validated_{n}_12"),
    ("munching_Freesound_validated_{n}__me__chips_1", "mislabeled_x_Freesound_validated_{n}__me_2"),
    ("SLR26/s_16k/smallroom/Room00{n}/Room00{n}-1", "SLR28/R/s/smallroom/Room00{n}/Room00{n}-2"),
    (f"{REAL_ROOMS}/RVB2014_type1_rir_room{{n}}_far_a", "RVB2014_type1_rir_room{n}_near_b"),
    (f"{REAL_ROOMS}/RWCP_type1_rir_circle_e{{n}}a_imp1", "RWCP_type2_rir_cirline_e{n}b_imp2"),
]


@pytest.mark.parametrize(
    ("by", "shapes"), [("speaker", x) for x in SPEAKERS] + [("recording", x) for x in RECORDINGS]
)
def test_pieces_and_copies_of_one_source_share_a_name(by, shapes):
    first, second = ({group_in(f"/{x.format(n=n)}.wav", by) for x in shapes} for n in (1, 2))
    assert len(first) == len(second) == 1 and first != second


def test_readers_who_may_also_be_unnamed_stay_in_training():
    names = [f"{AILABS}/de_DE_16k/male/reader{n}/book/wavs/1" for n in range(40)]
    names += [f"{AILABS}/de_DE_16k/mix/book/wavs/1", "data/German_Wikipedia_Tee_audio"]
    names += [SPEAKERS[0][0].format(n=n) for n in range(3)]
    records = _assign_splits([{"audio": f"/d/{name}.wav"} for name in names], "speaker")
    assert ["reader_" in x["audio"] for x in records if x["split"] != "train"] == [True, True]


@pytest.mark.parametrize(
    ("part", "folder", "by", "shapes"),
    [
        ("speech", "clean_wideband", "speaker", SPEAKERS[2]),
        ("noise", "noise_wideband", "recording", RECORDINGS[0]),
        ("rooms", "impulse_responses_wideband", "recording", RECORDINGS[2]),
    ],
)
def test_splits_of_the_wideband_layout_keep_sources_whole(
    secli, tmp_path, part, folder, by, shapes
):
    folder = tmp_path / "datasets/wideband" / folder
    for name in (shape.format(n=n) for n in range(4) for shape in shapes):
        save(folder / f"{name}.wav", speech(0.05))
    listed = as_lines(secli("prepare-data", "dns", tmp_path, "--part", part).records)
    for source in ("-", folder):
        held = secli("prepare-data", "split", "test", source, "--by", by, stdin=listed).records
        assert len(held) == 2 and held[0][by] == held[1][by]
