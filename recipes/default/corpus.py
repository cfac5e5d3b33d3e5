#!/usr/bin/env python3
"""Builds the training corpus of `default` from copies of the sources in sources.tsv.

Run it again to go on after a stop. docs/corpus.md says what COPIES holds.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import balance
import made_voices
import recorded_noise
import recorded_rooms
import recorded_speech
from source_table import Record, Source, sources, write_manifest

from secli.errors import SecliError

BUILDERS = dict.fromkeys(recorded_speech.KINDS, recorded_speech.build) | {
    "noise": recorded_noise.build,
    "music": recorded_noise.build,
    "room": recorded_rooms.build,
}


def built_once(folder: Path, build: Callable[[Path], Iterable[Record]]) -> list[Record]:
    listing = folder / "built.jsonl"
    if not listing.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_manifest(listing, build(folder))
        print(f"built {folder.name}", file=sys.stderr)
    return [json.loads(line) for line in listing.read_text().splitlines()]


def recorded(copies: Path, out: Path, source: Source) -> list[Record]:
    return built_once(out / source.folder, partial(BUILDERS[source.kind], source, copies))


def vocoded(speech: Sequence[Record], out: Path, style: str) -> list[Record]:
    return built_once(out / f"vocoder-{style}", partial(made_voices.build, style, speech))


def print_figures(manifests: dict[str, list[Record]], dropped: Sequence[Record]) -> None:
    print("manifest\tkind\tfiles\thours\tfull-band hours\tshare")
    for name in ("speech", "noise", "rooms"):
        kinds = balance.grouped(manifests[name], lambda record: record["kind"])
        for kind, records in [*sorted(kinds.items()), ("all", manifests[name])]:
            hours = [balance.seconds(part) / 3600 for part in (records, balance.full_band(records))]
            share = sum(record["weight"] for record in records)
            print(f"{name}\t{kind}\t{len(records)}\t{hours[0]:.2f}\t{hours[1]:.2f}\t{share:.1%}")
    languages = sorted({record["language"] for record in manifests["speech"]} - {"zxx"})
    print(f"\n{len(languages)} languages: {' '.join(languages)}\n\ndropped for its floor\thours")
    for name, records in balance.grouped(dropped, lambda record: record["source"]).items():
        print(f"{name}\t{balance.seconds(records) / 3600:.2f}")


def build(copies: Path, out: Path, jobs: int) -> None:
    rows = sources("train")
    speech: list[Record] = []
    dropped: list[Record] = []
    noise: list[Record] = []
    rooms: list[Record] = []
    with ProcessPoolExecutor(jobs) as pool:
        for source, records in zip(
            rows, pool.map(partial(recorded, copies, out), rows), strict=True
        ):
            if source.kind in recorded_speech.KINDS:
                least = float(source.least_clearance_db)
                for record in records:
                    (speech if record["clearance_db"] >= least else dropped).append(record)
            else:
                (rooms if source.kind == "room" else noise).extend(records)
        made = pool.map(partial(vocoded, balance.weighted_speech(speech), out), made_voices.STYLES)
        speech += [record for records in made for record in records]
    manifests = {
        "speech": balance.weighted_speech(speech),
        "noise": balance.weighted_noise(noise),
        "rooms": balance.weighted_rooms(rooms),
    }
    manifests |= {
        f"fullband-{name}": balance.full_band(manifests[name]) for name in ("speech", "noise")
    }
    # For training that dwells on what is hard. The notes of instruments are too like sung ones.
    manifests |= {
        "songs": [record for record in manifests["speech"] if record["kind"] == "singing"],
        "high-notes": [x for x in manifests["speech"] if x["id"].startswith("vocoder-soprano/")],
        "whispers": [record for record in manifests["speech"] if record["kind"] == "whisper"],
        "no-instruments": [x for x in manifests["noise"] if x["kind"] != "instruments"],
    }
    for name, records in manifests.items():
        write_manifest(out / f"{name}.jsonl", records)
    print_figures(manifests, dropped)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", type=Path, metavar="COPIES")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--jobs", type=int, default=2, help="sources built at once (default: 2)")
    try:
        build(**vars(parser.parse_args()))
    except SecliError as error:
        sys.exit(f"error: {error}")
