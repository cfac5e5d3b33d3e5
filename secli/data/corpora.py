"""The papers' speech and noise corpora, in their published layouts."""

import re
from collections.abc import Sequence
from pathlib import Path

from secli.data.dns_names import group_in
from secli.data.folders import Listing, pair_folders, scan_folder
from secli.errors import SecliError, unknown_name

_DNS_FOLDERS = {
    "speech": ("clean", "clean_wideband", "clean_fullband"),
    "noise": ("noise", "noise_wideband", "noise_fullband"),
    "rooms": ("impulse_responses", "impulse_responses_wideband"),
    "test": ("test_set/synthetic/no_reverb", "synthetic/no_reverb"),
    "test-reverb": ("test_set/synthetic/with_reverb", "synthetic/with_reverb"),
}
_DNS_PARENTS = ("", "datasets*/", "*band/", "datasets*/*band/", "datasets*/datasets/")


def voicebank(root: Path, split: str, speakers: int, held_out: Sequence[str]) -> Listing:
    """Validation takes the training speakers in `held_out`, or else the first and the last."""
    pattern = "testset*" if split == "test" else f"trainset_{speakers}spk*"
    patterns = [pattern, "trainset_wav*"] if split != "test" and speakers == 28 else [pattern]
    # Of a 48 kHz folder and its 16 kHz copy, the one without a suffix sorts first.
    clean = _find(root, [f"{above}clean_{name}" for name in patterns for above in ("", "*/")])
    noisy = clean.with_name(clean.name.replace("clean", "noisy", 1))
    listing = pair_folders(clean, noisy, lambda name: name.rpartition("/")[2])
    for record in listing.records:
        record |= {"speaker": record["id"].partition("_")[0], "split": split}
    if split != "test":
        present = sorted({record["speaker"] for record in listing.records})
        for name in (name for name in held_out if name not in present):
            raise unknown_name("training speaker", name, present)
        held = set(held_out or present[:1] + present[-1:])
        if held >= set(present):
            raise SecliError(f"{clean}: no speaker is left for training; see --valid-speakers")
        validating = split == "valid"
        listing.records = [one for one in listing.records if (one["speaker"] in held) == validating]
    return listing


def dns(root: Path, part: str) -> Listing:
    names = _DNS_FOLDERS[part]
    folder = _find(root, [above + name for above in _DNS_PARENTS for name in names])
    if part.startswith("test"):
        return pair_folders(folder / "clean", folder / "noisy", _file_id)
    listing = scan_folder(folder)
    by = "speaker" if part == "speech" else "recording"
    for record in listing.records:
        # Where a name tells nothing, a folder counts as one speaker, and a file as one recording.
        own = Path(record["id"]).parent.as_posix() if by == "speaker" else record["id"]
        record[by] = group_in(f"/{record['id']}", by) or own
    return listing


def didispeech(root: Path) -> Listing:
    listing = scan_folder(_find(root, ["WAV", "wav", "*/WAV"]))
    for record in listing.records:
        record["speaker"] = record["id"].partition("/")[0]
    return listing


def _file_id(name: str) -> str:
    """A noisy name also holds its noise, SNR and level."""
    found = re.search(r"fileid_\d+", name)
    return found[0] if found else name


def _find(root: Path, patterns: Sequence[str]) -> Path:
    """The first folder that the first possible pattern matches."""
    if not root.is_dir():
        raise SecliError(f"{root}: no such folder")
    for pattern in patterns:
        for folder in sorted(root.glob(pattern)):
            if folder.is_dir():
                return folder
    raise SecliError(f"{root}: holds no folder '{patterns[0]}'")
