"""Other tools' lists of recordings, as records. Nothing that a list names is run or fetched."""

from collections.abc import Mapping
from pathlib import Path

from secli.data.folders import Listing
from secli.data.lists.entries import Entries, listing_of
from secli.data.lists.json_lists import JSON_SUFFIXES, json_entries, lhotse_folder_entries
from secli.data.lists.kaldi import kaldi_entries
from secli.data.lists.sheets import sheet_entries
from secli.errors import SecliError

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def import_list(path: Path, root: Path | None, columns: Mapping[str, str]) -> Listing:
    """`columns` names the column of a field, where the usual headings do not tell."""
    path.stat()
    path = path.parent if path.name == "wav.scp" else path
    folder = (path if path.is_dir() else path.parent).absolute()
    # Common Voice keeps clips/ beside its sheets, and Kaldi's recipes run two folders up.
    roots = [root.absolute()] if root else [folder, folder / "clips", Path.cwd()]
    if not root and (path / "wav.scp").exists():
        roots.append(folder.parent.parent)
    listing = listing_of(_entries(path, columns), roots)
    if not (listing.records or listing.faults):
        raise SecliError(f"{path}: lists no recordings")
    return listing


def _entries(path: Path, columns: Mapping[str, str]) -> Entries:
    if path.is_dir():
        return kaldi_entries(path) if (path / "wav.scp").exists() else lhotse_folder_entries(path)
    name = path.name.lower().removesuffix(".gz")
    if name.endswith(_WORKBOOKS):
        raise SecliError(f"{path}: a workbook cannot be read; save it as CSV UTF-8")
    if name.endswith((".yaml", ".yml")):
        raise SecliError(f"{path}: YAML cannot be read; `lhotse copy` makes a .jsonl file of it")
    if name.endswith(JSON_SUFFIXES):
        return json_entries(path, columns)
    return sheet_entries(path, columns)
