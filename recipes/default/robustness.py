"""robustness.py MODEL MANIFEST: how a model copes with quiet input, long input and noise alone.

MANIFEST lists noisy and clean pairs. For the long input, the first minute of them is repeated for
an hour, and its first and last repetitions are scored.
"""

import sys
from itertools import accumulate, takewhile
from pathlib import Path

import numpy as np
from pesq import pesq

from secli import Enhancer
from secli.data import CORPUS_RATE
from secli.data.decode import decode_mono
from secli.data.effects import from_db, rms
from secli.manifest import format_record, read_records


def main(model: str, manifest: str) -> None:
    enhancer = Enhancer(model)
    records = [record for record in read_records(manifest) if record.get("snr_db") is not None]
    pairs = [[decode_mono(Path(x[field])) for field in ("noisy", "clean")] for x in records[::3]]

    def enhanced(samples: np.ndarray) -> np.ndarray:
        return np.concatenate([enhancer.feed(samples), enhancer.flush()])

    def report(case: str, outputs: list[np.ndarray]) -> None:
        scores = [pesq(CORPUS_RATE, clean, x, "wb") for (_, clean), x in zip(pairs, outputs)]
        print(format_record({"case": case, "pesq": np.mean(scores), "files": len(scores)}))

    for decibels in (0, -30):
        report(f"{decibels} dB", [enhanced(noisy * from_db(decibels)) for noisy, _ in pairs])

    noises = [noisy - clean for noisy, clean in pairs]
    falls = [20 * np.log10(rms(noise) / rms(enhanced(noise))) for noise in noises]
    low, median = np.percentile(falls, [10, 50])
    print(format_record({"case": "noise alone", "median_fall_db": median, "10th_percentile": low}))

    ends = accumulate(len(noisy) for noisy, _ in pairs)
    ends = list(takewhile(lambda end: end <= 60 * CORPUS_RATE, ends))
    minute = np.concatenate([noisy for noisy, _ in pairs[: len(ends)]])
    hour = enhanced(np.tile(minute, 60)).reshape(60, -1)
    report(
        "the clips of that minute, each by itself",
        [enhanced(x) for x in np.split(minute, ends[:-1])],
    )
    for number in (1, 60):
        report(f"minute {number}", np.split(hour[number - 1], ends[:-1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
