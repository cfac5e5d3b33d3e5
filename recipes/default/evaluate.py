#!/usr/bin/env python3
"""Scores a denoiser on the set that validation.py built, and prints a row for each condition.

    evaluate.py VALID new.jsonl --command "secli enhance -m new.secli" --against old.jsonl

SCORES gets a record for each piece. Without --command or --outputs it is only read.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from balance import grouped
from scipy import fft, signal
from sound import FULL_RATE, rms
from source_table import Record, write_manifest

from secli.data import CORPUS_RATE
from secli.data.decode import decode_mono
from secli.errors import SecliError
from secli.manifest import read_records
from secli.metrics.lost import lost_share
from secli.metrics.names import DNSMOS_METRICS
from secli.metrics.records import score_record
from secli.metrics.summary import Mean, is_number
from secli.report.tables import markdown_table

METRICS = {"reference": ("pesq", "stoi", "si_snr", "lost"), "lost": ("lost",), "fall": ()}
COLUMNS = (*METRICS["reference"], *DNSMOS_METRICS, "lost_above_rumble", "treble_snr", "fall_db")
# So that digital silence does not make a mean infinite.
_DEEPEST_FALL_DB = 60
_RUMBLE_HZ = 100


def treble_snr(piece: Record) -> float:
    """Above 8 kHz, where the other scores are deaf. An output without treble has 0 dB."""
    clean, output = (decode_mono(Path(piece[field]), FULL_RATE) for field in ("clean", "enhanced"))
    treble = fft.rfftfreq(len(clean), 1 / FULL_RATE) > CORPUS_RATE / 2
    wanted, given = (fft.rfft(samples, len(clean))[treble] for samples in (clean, output))
    return float(20 * np.log10(np.linalg.norm(wanted) / np.linalg.norm(given - wanted)))


def lost_above_rumble(piece: Record) -> float:
    """The loudest part of some whispers' recordings is their rumble, which is no voice."""
    high_pass = signal.butter(4, _RUMBLE_HZ, "highpass", output="sos", fs=CORPUS_RATE)
    sides = (decode_mono(Path(piece[field])) for field in ("clean", "enhanced"))
    return lost_share(*(signal.sosfilt(high_pass, samples) for samples in sides))


def fall_db(piece: Record) -> float:
    before, after = (rms(decode_mono(Path(piece[field]))) for field in ("noisy", "enhanced"))
    return float(-20 * np.log10(max(after / before, 10 ** (-_DEEPEST_FALL_DB / 20))))


def scored(pieces: Sequence[Record], outputs: Path, dnsmos: bool) -> Iterator[Record]:
    files = {path.stem: path for path in outputs.rglob("*")}
    if missing := [piece["id"] for piece in pieces if piece["id"] not in files]:
        raise SecliError(f"{outputs}: no output for {missing[0]} and {len(missing) - 1} more")
    for piece in pieces:
        piece = piece | {"enhanced": str(files[piece["id"]])}
        metrics = METRICS[piece["judged_by"]]
        if not metrics:
            yield piece | {"fall_db": fall_db(piece)}
            continue
        if piece["condition"] == "full-band":
            piece["treble_snr"] = treble_snr(piece)
        if piece["condition"] == "whispering":
            piece["lost_above_rumble"] = lost_above_rumble(piece)
        yield score_record(piece, metrics + DNSMOS_METRICS * dnsmos, skip_noisy=True)


def differences(records: Sequence[Record], others: Sequence[Record]) -> Iterator[Record]:
    by_id = {record["id"]: record for record in others}
    for record in records:
        other = by_id.get(record["id"], {})
        yield {field: record[field] for field in ("condition", "judged_by")} | {
            name: record[name] - other[name]
            for name in COLUMNS
            if is_number(record.get(name)) and is_number(other.get(name))
        }


def print_table(records: Sequence[Record], margins: bool = False) -> None:
    groups = grouped(records, lambda record: record["condition"])
    groups["all in noise"] = [
        {name: record[name] for name in record if name != "treble_snr"}
        for record in records
        if record["judged_by"] == "reference" and record["condition"] != "clean"
    ]
    columns = [name for name in COLUMNS if any(name in record for record in records)]
    rows = []
    for condition, group in groups.items():
        row: Record = {"condition": condition} | dict.fromkeys(columns)
        for name in columns:
            values = [record[name] for record in group if is_number(record.get(name))]
            if mean := Mean.of(values, len(group)):
                row[name] = mean if margins else mean._replace(margin=None)
        rows.append(row)
    print(*markdown_table(rows), sep="\n")


def main(options: argparse.Namespace) -> None:
    others = list(read_records(options.against)) if options.against else None
    if options.command or options.outputs:
        pieces = list(read_records(options.valid / "conditions.jsonl"))
        with tempfile.TemporaryDirectory() as scratch:
            if options.command:
                command = [*shlex.split(options.command), options.valid / "noisy", "-o", scratch]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            records = list(scored(pieces, options.outputs or Path(scratch), options.dnsmos))
        for record in records:
            del record["enhanced"]
            for reason in set(record.get("unscored", {}).values()):
                print(f"{record['id']}: not scored: {reason}", file=sys.stderr)
        write_manifest(options.scores, records)
    records = list(read_records(options.scores))
    print_table(records)
    if others:
        print(f"\nLess {options.against.stem}, piece by piece, with 95% confidence intervals:\n")
        print_table(list(differences(records, others)), margins=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("valid", type=Path, metavar="VALID")
    parser.add_argument("scores", type=Path, metavar="SCORES")
    system = parser.add_mutually_exclusive_group()
    system.add_argument("--command", help="is given `VALID/noisy -o FOLDER`")
    system.add_argument("--outputs", type=Path, help="a folder of files named as in VALID/noisy")
    parser.add_argument("--dnsmos", action="store_true", help="add DNSMOS, which is slow")
    parser.add_argument("--against", type=Path, help="another system's SCORES, to pair with")
    try:
        main(parser.parse_args())
    except (SecliError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
