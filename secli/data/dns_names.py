"""What the DNS Challenge's file names say of readers, rooms and the sources of noise.

Its corpora come cut into pieces, some in two copies, and each names its files in its own way.
"""

import re
from collections.abc import Mapping

# The flat copy of Spanish M-AILABS keeps only the book's title.
_SPANISH = "M-AILabs_Spanish_108hrs_wavs_"
_TUX = "arapiles|corte_de_carlos|napoleon|eneida|el19demarzo|bailen|trafalgar"

# A pattern in a path, and the name that it gives. The first that matches counts.
_PATTERNS = {
    "speaker": {
        r"/book_\d+_chp_\d+_(reader_\d+)": r"\1",
        r"M-AILABS.*[/_](?:fe)?male/([^/]+)/": r"m-ailabs/\1",
        rf"{_SPANISH}(?:{_TUX})": "m-ailabs/tux",
        rf"{_SPANISH}angelina": "m-ailabs/karen_savage",
        rf"{_SPANISH}(?:damadelas|cuentosclasicos)": "m-ailabs/victor_villarraza",
        r"M-AILABS.*/([a-z]{2})_[A-Z]{2}_": r"m-ailabs/\1-mix",
        r"/German_Wikipedia_": "german-wikipedia",
        r"german-speechdata": "german-speechdata",
        r"Forschergeist.*/segment_\d+_([a-z]+)": r"forschergeist/\1",
        r"/crema_d/(\d+)_": r"crema-d/\1",
        r"(?i:vocalset).*[/_]((?:fe)?male\d+)[/_]": r"vocalset/\1",
        # The letter is the set of sentences.
        r"THCHS\d+/[A-D](\d+)_": r"thchs/\1",
        r"/slr33_aishell/(?:.*/)?(S\d+)/": r"aishell/\1",
        r"/SLR39_([^_/]+)_[^/]*$": r"slr39/\1",
        r"/SLR(\d+)_es[-_][a-z_]+_(\d+)_[^/]*$": r"slr\1/\2",
        r"/vctk_wav48_silence_trimmed/([ps]\d+)/": r"\1",
    },
    "recording": {
        r"_Freesound_validated_([^_/]+)_[^/]*$": r"freesound/\1",
        # SLR26 and SLR28 hold the same simulated rooms.
        r"/((?:small|medium|large)room/Room\d+)/": r"\1",
        r"/RVB2014_type\d_rir_([a-z]+\d)_": r"rvb2014/\1",
        # E1A, E1B and E1C are one room, with its panels moved.
        r"/RWCP_type[1-3]_rir_[a-z]+_(e\d|[a-z]+\d?)": r"rwcp/\1",
        r"/RWCP_type4_rir_": "rwcp/type4",
        r"/air_type1_air_(?:binaural|phone)_(?:bt_)?([a-z]+)": r"air/\1",
    },
}
_COMPILED: Mapping[str, list[tuple[re.Pattern[str], str]]] = {
    by: [(re.compile(pattern), name) for pattern, name in patterns.items()]
    for by, patterns in _PATTERNS.items()
}
_UNCERTAIN = ("m-ailabs/", "german-wikipedia", "german-speechdata")


def group_in(path: str, by: str) -> str | None:
    """The `speaker` or `recording`, if this is one of the challenge's files and its name tells."""
    for pattern, name in _COMPILED[by]:
        if found := pattern.search(path):
            return found.expand(name)
    return None


def may_speak_elsewhere(speaker: str) -> bool:
    """Some of these files do not name their readers, who may be among those that others name."""
    return speaker.startswith(_UNCERTAIN)
