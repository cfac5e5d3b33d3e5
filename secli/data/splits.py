"""Training, validation and test parts that share no speaker and no noise recording."""

import hashlib
import re
from collections.abc import Sequence, Set
from pathlib import Path

from secli.data.dns_names import group_in, may_speak_elsewhere
from secli.data.store import listed_records, path_in
from secli.errors import SecliError
from secli.manifest import ANY_FIELDS, Record
from secli.paths import below_common_folder

HELD_OUT_SHARE = 0.05
FEWEST_GROUPS = 3


def list_split(sources: Sequence[Path], part: str, by: str) -> list[Record]:
    records = [record for source in sources for record in listed_records(source, ANY_FIELDS)]
    return [record for record in _assign_splits(records, by) if record["split"] == part]


def _assign_splits(records: Sequence[Record], by: str) -> list[Record]:
    """Each record again, with its `split` and its `speaker` or `recording`, as `by` says.

    The choice depends only on the set of names: not on a seed, the order, or where the files lie.
    """
    root, names = group_names(records, by)
    if "" in names or len(set(names)) < FEWEST_GROUPS:
        cause = f"splits need {FEWEST_GROUPS} {by}s that can be told apart"
        advice = "; give each a folder, or each record a 'speaker'" if by == "speaker" else ""
        raise SecliError(f"{root}: {cause}{advice}")
    certain = {name for name in names if not may_speak_elsewhere(name)}
    held = held_out(certain if len(certain) >= FEWEST_GROUPS else set(names), HELD_OUT_SHARE)
    return [
        record | {by: name, "split": held.get(name, "train")}
        for record, name in zip(records, names)
    ]


def held_out(names: Set[str], share: float) -> dict[str, str]:
    """The names for 'valid' and for 'test': this share each, and at least one."""
    shuffled = sorted(names, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())
    count = max(round(share * len(shuffled)), 1)
    return dict.fromkeys(shuffled[:count], "valid") | dict.fromkeys(shuffled[-count:], "test")


def group_names(records: Sequence[Record], by: str) -> tuple[Path, list[str]]:
    """The folder that holds them all, and each one's `speaker` or `recording`; '' if unknown."""
    paths = [path_in(record, ANY_FIELDS) for record in records]
    common, names = below_common_folder(list(map(str, paths)))
    root, relative = Path(common), [Path(name).with_suffix("") for name in names]
    guesses = _speakers(relative) if by == "speaker" else [path.as_posix() for path in relative]
    return root, [
        group_in(path.as_posix(), by) or guess if record.get(by) is None else str(record[by])
        for record, path, guess in zip(records, paths, guesses)
    ]


def _speakers(paths: Sequence[Path]) -> list[str]:
    """From paths such as 19/198/19-198-0001, alice/monday/1 or p232_001; '' where unknown."""
    prefixes = [found[1] if (found := re.match(r"([^-_]+)[-_]", p.name)) else "" for p in paths]
    if all(prefix in path.parts[:-1] for prefix, path in zip(prefixes, paths)):
        return prefixes
    if all(len(path.parts) == 1 for path in paths):
        return prefixes
    # The top folder, since those below it may be one speaker's sessions.
    return [path.parts[0] if len(path.parts) > 1 else "" for path in paths]
