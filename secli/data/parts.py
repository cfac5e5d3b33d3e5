"""The parts of a packed corpus: their format, and their way into the cache."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, Field, PositiveInt, StringConstraints

from secli.atomic import replacing
from secli.cache import cache_folder
from secli.console import say
from secli.data.lock import locked
from secli.errors import SecliError
from secli.manifest import Record, format_record
from secli.privacy import Access

VERSION = 1
PATTERN = "part-*.zip"
_HEADER = "part.json"

type Role = Literal["speech", "noise", "rooms", "valid"]
# Neither can lead out of the cache.
type _Member = Annotated[str, StringConstraints(pattern=r"^[a-z]+-\d+(\.[a-z0-9]+)?$")]
type _Field = Annotated[str, StringConstraints(pattern="^(audio|noisy|clean)$")]
type _Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
type _Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Entry(BaseModel):
    """A recording, or a validation pair."""

    role: Role
    files: dict[_Field, _Member]
    labels: dict[str, str]
    weight: _Weight = 1

    @property
    def kind(self) -> tuple[str, str]:
        return self.role, self.labels.get("kind", "")


class Header(BaseModel):
    kind: Literal["part"] = "part"
    version: int = VERSION
    pack: _Digest
    """The same in all the parts of one pack."""
    number: PositiveInt
    count: PositiveInt
    shares: dict[Role, dict[str, _Weight]]
    """Of each kind of recording, in the corpus that was packed."""
    entries: list[Entry]


def part_path(folder: Path, number: int) -> Path:
    return folder / PATTERN.replace("*", f"{number:03}")


def write_part(path: Path, header: Header, members: Path) -> None:
    """`members` holds the entries' files."""
    with ZipFile(path, "w") as archive:
        archive.writestr(ZipInfo(_HEADER), header.model_dump_json())
        for name in (name for entry in header.entries for name in entry.files.values()):
            archive.writestr(ZipInfo(name), (members / name).read_bytes())


def unpack(folder: Path) -> dict[str, Path]:
    """A manifest for each role that the parts in `folder` have. What is in the cache is kept."""
    headers = _headers(folder)
    first, access = next(iter(headers.values())), Access.of(headers)
    if len(headers) < first.count:
        say(f"{folder} holds {len(headers)} of {first.count} parts")
    home = cache_folder() / "parts" / first.pack
    entries = [entry for header in headers.values() for entry in header.entries]
    subset = hashlib.sha256(str([header.number for header in headers.values()]).encode())
    manifests = {}
    with locked(home.with_suffix(".lock")):
        with suppress(FileExistsError):
            access.create_folder(home)
        for path, header in headers.items():
            _extract(path, header, home, access)
        for role, records in _records(entries, first.shares).items():
            manifests[role] = home / f"{role}-{subset.hexdigest()[:8]}.jsonl"
            with replacing(manifests[role], access) as partial:
                partial.write_text("".join(f"{format_record(record)}\n" for record in records))
    return manifests


def _headers(folder: Path) -> dict[Path, Header]:
    """In order."""
    if not folder.is_dir():
        raise SecliError(f"{folder}: not a folder of parts")
    found = {path: _header(path) for path in sorted(folder.glob(PATTERN))}
    by_number = {header.number: path for path, header in found.items()}
    if 1 not in by_number:
        raise SecliError(f"{part_path(folder, 1)} is missing; training needs the first part")
    for path, header in found.items():
        if header.pack != found[by_number[1]].pack:
            raise SecliError(f"{path} and {by_number[1]} are parts of different packs")
    return {path: found[path] for _, path in sorted(by_number.items())}


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError, zlib.error:
        raise SecliError(f"{path}: not a part of a packed corpus, or damaged") from None


def _header(path: Path) -> Header:
    with _opened(path) as archive:
        fields = json.loads(archive.read(_HEADER))
        if fields["version"] > VERSION:
            raise SecliError(f"{path}: format version {fields['version']} needs a newer secli")
        return Header.model_validate(fields)


def _extract(path: Path, header: Header, home: Path, access: Access) -> None:
    with _opened(path) as archive:
        for name in (name for entry in header.entries for name in entry.files.values()):
            copy = home / name
            if not copy.exists() or zlib.crc32(copy.read_bytes()) != archive.getinfo(name).CRC:
                with replacing(copy, access) as partial:
                    partial.write_bytes(archive.read(name))


def _records(
    entries: Sequence[Entry], shares: Mapping[Role, Mapping[str, float]]
) -> dict[str, list[Record]]:
    """Whichever parts are here, each kind of recording gets the share that it had."""
    totals = Counter[tuple[str, str]]()
    for entry in entries:
        totals.update({entry.kind: entry.weight})
    records: dict[str, list[Record]] = {}
    for entry in entries:
        record: Record = {**entry.labels, **entry.files}
        if share := shares.get(entry.role, {}).get(entry.kind[1]):
            record["weight"] = share * entry.weight / totals[entry.kind]
        records.setdefault(entry.role, []).append(record)
    return records
