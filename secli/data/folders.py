"""Records for the recordings in folders. Only their headers are read."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from secli.audio.find import find_audio
from secli.audio.reading import duration_seconds
from secli.data import CORPUS_RATE
from secli.errors import SecliError, describe
from secli.manifest import Record

# Resampling can leave a length a sample or two out.
_SAME_SECONDS = 2.5 / CORPUS_RATE


@dataclass
class Listing:
    records: list[Record] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """A line for each recording or pair that was left out."""


def require_equal_lengths(paths: Sequence[Path], seconds: Sequence[float]) -> None:
    if max(seconds) - min(seconds) > _SAME_SECONDS:
        lengths = " and ".join(f"{length:.4f} s" for length in seconds)
        raise SecliError(f"{_listed(paths)}: unequal lengths, {lengths}")


def named_recordings(
    folder: Path, faults: list[str], name_of: Callable[[str], str] = str
) -> dict[str, list[Path]]:
    """Recordings by `name_of` their path below `folder`, less its suffix.

    A folder that cannot be listed adds a line to `faults`.
    """
    if not folder.is_dir():
        raise SecliError(f"{folder}: {'not a' if folder.exists() else 'no such'} folder")
    named: dict[str, list[Path]] = {}
    for path in find_audio(folder, lambda error: faults.append(describe(error))):
        stem = path.relative_to(folder).with_suffix("").as_posix()
        # macOS and Linux spell accents differently.
        named.setdefault(name_of(unicodedata.normalize("NFC", stem)), []).append(path.absolute())
    if not named:
        raise SecliError(faults[-1] if faults else f"{folder}: no recordings")
    return named


def scan_folder(folder: Path, path_field: str = "audio") -> Listing:
    listing = Listing()
    for name, paths in named_recordings(folder, listing.faults).items():
        for path in paths:
            identifier = name if len(paths) == 1 else name + path.suffix
            _add(listing, identifier, {path_field: path})
    return listing


def pair_folders(clean: Path, noisy: Path, name_of: Callable[[str], str] = str) -> Listing:
    listing = Listing()
    for name, paths in _same_names(clean, noisy, "noisy", listing.faults, name_of):
        _add(listing, name, paths)
    return listing


def pair_estimates(clean: Path, enhanced: Path) -> Listing:
    """Of two files or two folders. Whether their lengths fit is for `score` to say."""
    listing = Listing()
    for path in (clean, enhanced):
        path.stat()
    if clean.is_dir() != enhanced.is_dir():
        raise SecliError(f"{clean} and {enhanced} must be two files or two folders")
    pairs = [(clean.stem, {"enhanced": enhanced.absolute(), "clean": clean.absolute()})]
    if clean.is_dir():
        pairs = list(_same_names(clean, enhanced, "enhanced", listing.faults))
    listing.records = [{"id": name} | {x: str(pair[x]) for x in pair} for name, pair in pairs]
    return listing


def _same_names(
    clean: Path, other: Path, kind: str, faults: list[str], name_of: Callable[[str], str] = str
) -> Iterator[tuple[str, dict[str, Path]]]:
    folders = {kind: other, "clean": clean}
    sides = {side: named_recordings(folders[side], faults, name_of) for side in folders}
    if not sides[kind].keys() & sides["clean"].keys():
        first = " and ".join(f"'{next(iter(sides[side]))}'" for side in ("clean", kind))
        raise SecliError(f"{clean} and {other} have no name in common; their first are {first}")
    for name in sorted(sides[kind].keys() | sides["clean"].keys()):
        found = {side: named.get(name, []) for side, named in sides.items()}
        paths = _listed(found[kind] + found["clean"])
        if missing := [side for side in found if not found[side]]:
            faults.append(f"{paths}: unpaired; no {missing[0]} recording has this name")
        elif any(len(same_name) > 1 for same_name in found.values()):
            faults.append(f"{paths}: more than one pair by this name")
        else:
            yield name, {side: found[side][0] for side in found}


def _add(listing: Listing, name: str, paths: Mapping[str, Path]) -> None:
    try:
        seconds = [duration_seconds(path) for path in paths.values()]
        require_equal_lengths(list(paths.values()), seconds)
    except (SecliError, OSError) as error:
        listing.faults.append(describe(error))
    else:
        located = {side: str(path) for side, path in paths.items()}
        listing.records.append({"id": name, **located, "seconds": round(seconds[0], 4)})


def _listed(paths: Iterable[Path]) -> str:
    return " and ".join(map(str, paths))
