"""The tables beside this file: what is read from which copy, and what is held out."""

import csv
import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from secli.atomic import replacing
from secli.errors import SecliError

type Record = dict[str, Any]

HERE = Path(__file__).parent
HELD_OUT_SPEAKERS = frozenset(
    f"librispeech/{number}" for number in (HERE / "held-out-speakers.txt").read_text().split()
)
# Artikulate's names for Bengali and Greek.
_LANGUAGE_CODES = {"ba": "bn", "gr": "el"}


@dataclass(frozen=True)
class Clip:
    path: Path
    labels: dict[str, str]
    """What the named groups of the source's `paths` matched."""


@dataclass(frozen=True)
class Source:
    """A row of sources.tsv."""

    name: str
    source: str
    version: str
    paths: str
    kind: str
    use: str
    language: str
    least_clearance_db: str
    licence: str
    credit: str

    @property
    def folder(self) -> str:
        """Another selection gets another folder, so a resumed build never takes a stale one."""
        selection = f"{self.source} {self.version} {self.paths} {self.kind}"
        return f"{self.name}-{zlib.crc32(selection.encode()):08x}"

    def clips(self, copies: Path) -> list[Clip]:
        root, pattern = copies / self.source, re.compile(f"(?:{self.paths})$")
        found = [
            Clip(path, match.groupdict(""))
            for path in sorted(root.rglob("*"))
            if (match := pattern.search(path.relative_to(root).as_posix())) and path.is_file()
        ]
        if not found:
            raise SecliError(f"{root}: no file matches {self.paths}; see docs/corpus.md")
        return found

    def speaker_of(self, clip: Clip) -> str:
        parts = (clip.labels.get(label) for label in ("language", "speaker"))
        return "/".join([self.name, *filter(None, parts)])

    def language_of(self, clip: Clip) -> str:
        code = clip.labels.get("language", self.language).split("_")[0]
        return _LANGUAGE_CODES.get(code, code)


@cache
def table(name: str) -> list[dict[str, str]]:
    with open(HERE / name, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def sources(use: str) -> list[Source]:
    return [Source(**row) for row in table("sources.tsv") if row["use"] == use]


def write_manifest(path: Path, records: Iterable[Record]) -> None:
    with replacing(path) as temporary:
        temporary.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def generator(name: str) -> np.random.Generator:
    """Seeded by name, so that no part of a build depends on the order of the others."""
    return np.random.default_rng(zlib.crc32(name.encode()))
