"""Packing a corpus into parts of a chosen size, for a machine that is hard to copy to."""

import hashlib
import io
import math
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from secli.atomic import clear_leftovers, replacing
from secli.audio.segments import Segment, write_segment
from secli.console import progress
from secli.data import CORPUS_RATE
from secli.data.corpus import Corpus
from secli.data.decode import read_mono, resampled
from secli.data.leaks import refuse_leaks
from secli.data.pairs import Pairs
from secli.data.parts import PATTERN, Entry, Header, Role, part_path, write_part
from secli.data.store import path_in
from secli.errors import SecliError
from secli.executor import core_count
from secli.executor.threads import Threads
from secli.manifest import Record
from secli.privacy import Access

MIB = 2**20
# Other fields can hold paths of this machine.
_LABELS = ("kind", "language", "source", "speaker", "id")
_OPUS_BITS = {CORPUS_RATE: 32_000, 48_000: 64_000}
_FLAC_BITS_PER_SAMPLE = 16
# Bounds on what a zip file spends on a member, and on a header without its entries and shares.
_MEMBER_BYTES, _PART_BYTES = 160, 400
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class _Candidate(NamedTuple):
    entry: Entry
    path: Path
    segment: Segment | None
    seconds: float
    rate: int
    expected_bytes: float
    priority: float


class _Item(NamedTuple):
    entry: Entry
    path: Path
    seconds: float
    size: int
    """All that it adds to a part."""


def pack(
    sources: Mapping[Role, Sequence[Path]],
    valid: Path | None,
    output: Path,
    part_mib: float,
    total_mib: float | None,
    rate: int,
) -> list[Record]:
    """A record for each part. Those of an earlier pack stay until all the new ones are written."""
    corpora = {role: Corpus(paths) for role, paths in sources.items() if paths}
    pairs = Pairs([valid]) if valid else None
    stores = [store for corpus in corpora.values() for store in corpus.stores]
    if pairs:
        # Once they are coded, nothing can tell that two recordings were the same.
        refuse_leaks(pairs, corpora["speech"].stores, corpora["noise"].stores)
        stores += [pairs.noisy, pairs.clean]
    manifests = [
        x for x in (valid, *(x for xs in sources.values() for x in xs)) if x and x.is_file()
    ]
    access = Access.of([*manifests, *(path for store in stores for path in store.paths)])
    ranked = {role: _ranked(role, corpus, rate) for role, corpus in corpora.items()}
    shares = {role: _shares(candidates) for role, candidates in ranked.items()}
    overhead = _PART_BYTES + len(ascii(shares))
    room = part_mib * MIB - overhead
    # No two parts are less than half full.
    budget = total_mib * MIB - overhead * (2 * total_mib / part_mib + 1) if total_mib else math.inf
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".secli-", dir=output) as name:
        members = Path(name)
        # With one recording of each role, the first part can train alone.
        first = _copied(pairs, members) if pairs else []
        first += [_coded(candidates[0], members) for candidates in ranked.values()]
        needed = sum(item.size for item in first)
        for option, limit in (("--part-mib", room), ("--total-mib", budget)):
            if needed > limit:
                contents = "the validation pairs and a recording of each source"
                raise SecliError(f"{option} is too small for {contents}: {needed / MIB:.2f} MiB")
        others = [candidate for candidates in ranked.values() for candidate in candidates[1:]]
        parts = _dealt(first, _chosen(others, budget - needed, members), room)
        return _written(parts, shares, members, output, access)


def _labels(record: Record) -> dict[str, str]:
    return {name: str(record[name]) for name in _LABELS if name in record}


def _group(entry: Entry) -> list[str]:
    return [entry.role, *(entry.labels.get(name, "") for name in _LABELS)]


def _ranked(role: Role, corpus: Corpus, rate: int) -> list[_Candidate]:
    """By priority sampling (Duffield, Lund and Thorup, 2007), with weight per byte as the merit.

    Its random numbers are spread evenly along each kind and speaker, so none is unlucky.
    """
    corpus.decode()
    seconds = np.concatenate([store.seconds for store in corpus.stores])
    bandwidths = np.concatenate([store.bandwidths for store in corpus.stores])
    rates = np.where(bandwidths > CORPUS_RATE / 2, rate, CORPUS_RATE)
    bits = [own * _FLAC_BITS_PER_SAMPLE if role == "rooms" else _OPUS_BITS[own] for own in rates]
    sizes = seconds * bits / 8
    # Weights in bytes make the roles shrink alike.
    weights = corpus.chances * sizes.sum()
    suffix = "flac" if role == "rooms" else "opus"
    entries = {
        index: Entry(
            role=role,
            files={"audio": f"{role}-{index}.{suffix}"},
            labels=_labels(corpus.records[index]),
            weight=weights[index],
        )
        for index in np.flatnonzero(weights).tolist()
    }
    candidates = []
    for place, index in enumerate(sorted(entries, key=lambda x: _group(entries[x])), start=1):
        priority = weights[index] / sizes[index] / (place * _GOLDEN_RATIO % 1)
        facts = float(seconds[index]), int(rates[index]), float(sizes[index]), float(priority)
        record = corpus.records[index]
        candidates.append(_Candidate(entries[index], path_in(record), Segment.of(record), *facts))
    return sorted(candidates, key=lambda candidate: -candidate.priority)


def _shares(candidates: Sequence[_Candidate]) -> dict[str, float]:
    total, shares = sum(x.entry.weight for x in candidates), defaultdict[str, float](float)
    for candidate in candidates:
        shares[candidate.entry.kind[1]] += candidate.entry.weight / total
    return dict(shares)


def _chosen(candidates: Sequence[_Candidate], budget: float, members: Path) -> list[_Item]:
    """As many as fit. A light one that is kept also stands for those like it that are not."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.priority)
    items: list[_Item] = []
    with Threads(core_count(), most_waiting=2 * core_count()) as threads:
        coded = threads.map(lambda candidate: _coded(candidate, members), ranked)
        for item in progress("packing", len(ranked), "file", iterable=coded):
            if (budget := budget - item.size) < 0:
                break
            items.append(item)
    threshold = ranked[len(items)].priority if len(items) < len(ranked) else 0
    for candidate, item in zip(ranked, items):
        item.entry.weight = max(item.entry.weight, threshold * candidate.expected_bytes)
    return items


def _coded(candidate: _Candidate, members: Path) -> _Item:
    samples = resampled(*read_mono(candidate.path, segment=candidate.segment), candidate.rate)
    # Training sets the levels anew, and Opus loses what is very faint.
    samples *= 0.9 / np.abs(samples).max()
    coded = io.BytesIO()
    if candidate.entry.role == "rooms":
        soundfile.write(coded, samples, candidate.rate, "PCM_24", format="FLAC")
    else:
        # libsndfile's levels span 256 down to 6 kbit/s.
        level = (256_000 - _OPUS_BITS[candidate.rate]) / 250_000
        soundfile.write(
            coded, samples, candidate.rate, "OPUS", format="OGG", compression_level=level
        )
    (members / candidate.entry.files["audio"]).write_bytes(coded.getvalue())
    return _item(candidate.entry, candidate.path, candidate.seconds, members)


def _copied(pairs: Pairs, members: Path) -> list[_Item]:
    items = []
    for index, record in enumerate(pairs.records):
        entry = Entry(role="valid", files={}, labels=_labels(record))
        for side, store in (("noisy", pairs.noisy), ("clean", pairs.clean)):
            path = store.paths[index]
            suffix = path.suffix.lower() if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", path.suffix) else ""
            if segment := store.segments[index]:
                entry.files[side] = f"{side}-{index}.wav"
                write_segment(path, segment, members / entry.files[side])
            else:
                entry.files[side] = f"{side}-{index}{suffix}"
                (members / entry.files[side]).write_bytes(path.read_bytes())
        items.append(_item(entry, path, float(pairs.noisy.seconds[index]), members))
    return items


def _item(entry: Entry, path: Path, seconds: float, members: Path) -> _Item:
    sizes = ((members / name).stat().st_size + _MEMBER_BYTES for name in entry.files.values())
    return _Item(entry, path, seconds, sum(sizes) + len(entry.model_dump_json().encode()))


def _dealt(first: list[_Item], others: Sequence[_Item], room: float) -> list[list[_Item]]:
    """In turn along each kind and speaker, so that every part is a likeness of the whole."""
    for item in (item for item in others if item.size > room):
        raise SecliError(f"{item.path}: {item.size / MIB:.2f} MiB when coded; raise --part-mib")
    others = sorted(others, key=lambda item: _group(item.entry))
    count = math.ceil(sum(item.size for item in (*first, *others)) / room)
    while True:
        parts = [list(first), *([] for _ in range(count - 1))]
        rooms, used = np.full(count, room), np.zeros(count)
        rooms[0] -= sum(item.size for item in first)
        for item in others:
            if not len(fitting := np.flatnonzero(used + item.size <= rooms)):
                break
            emptiest = fitting[np.argmin(used[fitting] / rooms[fitting])]
            parts[emptiest].append(item)
            used[emptiest] += item.size
        else:
            return parts
        count += 1


def _written(
    parts: Sequence[Sequence[_Item]],
    shares: dict[Role, dict[str, float]],
    members: Path,
    output: Path,
    access: Access,
) -> list[Record]:
    digest = hashlib.sha256()
    for number, items in enumerate(parts):
        for item in items:
            digest.update(f"{number}{item.entry.model_dump_json()}".encode())
            for name in item.entry.files.values():
                digest.update((members / name).read_bytes())
    paths = [part_path(output, number + 1) for number in range(len(parts))]
    clear_leftovers(map(str, paths))
    with ExitStack() as all_or_none:
        for number, (path, items) in enumerate(zip(paths, parts), start=1):
            header = Header(
                pack=digest.hexdigest()[:16],
                number=number,
                count=len(parts),
                shares=shares,
                entries=[item.entry for item in items],
            )
            write_part(all_or_none.enter_context(replacing(path, access)), header, members)
    for stale in set(output.glob(PATTERN)) - set(paths):
        stale.unlink()
    return [
        {"id": path.stem, "part": path.absolute(), "mib": round(path.stat().st_size / MIB, 2)}
        | {
            f"{role}_seconds": round(sum(x.seconds for x in items if x.entry.role == role), 1)
            for role in (*shares, "valid")
        }
        for path, items in zip(paths, parts)
    ]
