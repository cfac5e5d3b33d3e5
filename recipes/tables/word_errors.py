#!/usr/bin/env python3
"""Word error rates before and after `secli enhance`, at each --limit-db, as a Markdown table.

Run it again to go on after a stop. Delete WORK/scores/enhanced.jsonl after changing the model.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from secli.audio.find import find_audio
from secli.audio.framing import Samples
from secli.data.decode import decode_mono
from secli.data.effects import from_db, rms
from secli.manifest import Record, format_record, read_records
from secli.metrics import SCORING_RATE
from secli.metrics.names import DEFAULT_ASR

SNRS_DB, LIMITS_DB = (0, 10), ("6", "12", "20", "none")
# Whisper takes as long for one second as for thirty.
PIECE = 30 * SCORING_RATE
LEVEL = 0.03


def secli(*arguments: object, records: Iterable[Record]) -> str:
    command = [sys.executable, "-m", "secli", *map(str, arguments)]
    lines = "".join(format_record(record) + "\n" for record in records)
    return subprocess.check_output(command, input=lines, text=True)


def pieces(speech: Path) -> list[Samples]:
    """The recordings at one level, joined in as few pieces as first fit gives."""
    joined: list[list[Samples]] = []
    for samples in sorted(map(decode_mono, find_audio(speech)), key=len, reverse=True):
        fitting = (x for x in joined if sum(map(len, x)) + len(samples) <= PIECE)
        if (piece := next(fitting, None)) is None:
            joined.append(piece := [])
        piece.append(samples * LEVEL / rms(samples))
    return [np.concatenate(piece) for piece in joined]


def saved(path: Path, samples: Samples) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SCORING_RATE, "FLOAT")
    return path.absolute()


def mixtures(heard: list[Record], pairs: Path, work: Path) -> Iterator[Record]:
    """Each piece has a noise of its own, looped, at every SNR."""
    order = np.random.default_rng(0).permutation(np.array(list(read_records(pairs))))
    for piece, pair in zip(heard, np.resize(order, len(heard))):
        clean = decode_mono(Path(piece["audio"]))
        noise = decode_mono(Path(pair["noisy"])) - decode_mono(Path(pair["clean"]))
        noise = np.resize(noise, len(clean))
        for snr in SNRS_DB:
            noisy = clean + noise * rms(clean) / rms(noise) * from_db(-snr)
            path = saved(work / "noisy" / str(snr) / f"{piece['id']}.wav", noisy)
            yield {"id": piece["id"], "snr_db": snr, "noisy": path, "text": piece["asr_text"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of English, one recording a speaker")
    parser.add_argument("pairs", type=Path, help="a manifest; noisy minus clean is the noise")
    parser.add_argument("work", type=Path)
    parser.add_argument("--asr", default=DEFAULT_ASR)
    parser.add_argument("--reference-asr", default=DEFAULT_ASR, help="for the clean speech")
    parser.add_argument("--jobs", default="1")
    given = parser.parse_args()

    def scored(name: str, records: Iterable[Record], asr: str = given.asr) -> list[Record]:
        if not (path := given.work / "scores" / f"{name}.jsonl").exists():
            options = ["--asr", asr, "--language", "en", "--skip-noisy", "-j", given.jobs]
            scores = secli("score", "-", "--metrics", "wer,cer", *options, records=records)
            path.parent.mkdir(exist_ok=True)
            path.write_text(scores)
        return list(read_records(path))

    def enhanced() -> Iterator[Record]:
        for limit in LIMITS_DB:
            options = ["--overwrite", "-j", given.jobs] + ["--limit-db", limit] * (limit != "none")
            lines = secli("enhance", "-", "-o", given.work / limit, *options, records=noisy)
            yield from (json.loads(line) | {"limit_db": limit} for line in lines.splitlines())

    paths = [saved(given.work / f"clean/{n:03}.wav", x) for n, x in enumerate(pieces(given.speech))]
    clean = [{"id": path.stem, "audio": path, "clean": path} for path in paths]
    heard = scored("clean", clean, given.reference_asr)
    noisy = list(mixtures(heard, given.pairs, given.work))
    rows = [record | {"limit_db": "noisy"} for record in scored("noisy", noisy)]
    rows += scored("enhanced", enhanced())
    options = ["--by", "snr_db,limit_db", "--compare", "limit_db", "--columns", "wer,cer"]
    print(secli("report", "-", *options, records=sorted(rows, key=lambda x: x["snr_db"])), end="")


if __name__ == "__main__":
    main()
