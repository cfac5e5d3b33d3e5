#!/usr/bin/env python3
"""Word error rates before and after `secli enhance`, at each --limit-db, as a Markdown table.

Run it again to go on after a stop. Delete WORK/scores/enhanced.jsonl after changing the model.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from operator import itemgetter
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
LEVEL = 0.03


def secli(*arguments: object, records: Iterable[Record], output: Path | None = None) -> None:
    command = [sys.executable, "-m", "secli", *map(str, arguments)]
    lines = "".join(format_record(record) + "\n" for record in records)
    with output.open("w") if output else nullcontext() as file:
        subprocess.run(command, input=lines, stdout=file, text=True, check=True)


def saved(path: Path, samples: Samples) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SCORING_RATE, "FLOAT")
    return path.absolute()


def mixtures(heard: list[Record], pairs: Path, work: Path) -> Iterator[Record]:
    """Each recording has a noise of its own, looped, at every SNR."""
    order = np.random.default_rng(0).permutation(np.array(list(read_records(pairs))))
    for speech, pair in zip(heard, np.resize(order, len(heard))):
        clean = decode_mono(Path(speech["audio"]))
        if len(speech["asr_text"].split()) < len(clean) / SCORING_RATE:
            continue  # under a word a second: Whisper stopped early, so this is no reference
        noise = decode_mono(Path(pair["noisy"])) - decode_mono(Path(pair["clean"]))
        noise = np.resize(noise, len(clean))
        for snr in SNRS_DB:
            noisy = clean + noise * rms(clean) / rms(noise) * from_db(-snr)
            path = saved(work / "noisy" / str(snr) / f"{speech['id']}.wav", noisy)
            yield {"id": speech["id"], "snr_db": snr, "noisy": path, "text": speech["asr_text"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of English, one recording a speaker")
    parser.add_argument("pairs", type=Path, help="a manifest; noisy minus clean is the noise")
    parser.add_argument("work", type=Path)
    parser.add_argument("--asr", default=DEFAULT_ASR)
    parser.add_argument("--reference-asr", default=DEFAULT_ASR, help="for the clean speech")
    parser.add_argument("--count", type=int, help="use only the first recordings")
    parser.add_argument("--jobs", default="1")
    given = parser.parse_args()
    (given.work / "scores").mkdir(parents=True, exist_ok=True)
    partial = given.work / "partial.jsonl"

    def scored(name: str, records: Iterable[Record], asr: str = given.asr) -> list[Record]:
        if not (path := given.work / "scores" / f"{name}.jsonl").exists():
            options = ["--asr", asr, "--language", "en", "--skip-noisy", "-j", given.jobs]
            secli("score", "-", "--metrics", "wer,cer", *options, records=records, output=partial)
            partial.replace(path)
        return list(read_records(path))

    def clean() -> Iterator[Record]:
        for number, source in enumerate(islice(find_audio(given.speech), given.count)):
            samples = decode_mono(source)
            path = saved(given.work / f"clean/{number:03}.wav", samples * LEVEL / rms(samples))
            yield {"id": path.stem, "audio": path, "clean": path}

    def enhanced() -> Iterator[Record]:
        made = []
        for limit in LIMITS_DB:
            options = ["--overwrite", "-j", given.jobs] + ["--limit-db", limit] * (limit != "none")
            secli("enhance", "-", "-o", given.work / limit, *options, records=noisy, output=partial)
            made += [record | {"limit_db": limit} for record in read_records(partial)]
        yield from sorted(made, key=itemgetter("id"))

    noisy = list(mixtures(scored("clean", clean(), given.reference_asr), given.pairs, given.work))
    rows = [record | {"limit_db": "noisy"} for record in scored("noisy", noisy)]
    rows += scored("enhanced", enhanced())
    options = ["--by", "snr_db,limit_db", "--compare", "limit_db", "--columns", "wer,cer"]
    secli("report", "-", *options, records=sorted(rows, key=itemgetter("snr_db")))


if __name__ == "__main__":
    main()
