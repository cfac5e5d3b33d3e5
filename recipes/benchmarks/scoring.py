"""CPU time of `secli score` for PESQ, STOI, CSIG, CBAK and COVL, against the usual way.

Usage: python recipes/benchmarks/scoring.py PAIRS.jsonl [EVERY_NTH]

The baseline calls `pesq` once and `pystoi`, and takes the composite measures a frame at a time
(tests/support/frame_loops.py). Each side is a process of its own, and its start counts.
"""

import json
import resource
import subprocess
import sys
from pathlib import Path

METRICS = ("pesq", "stoi", "csig", "cbak", "covl")


def baseline() -> None:
    import soundfile
    from pesq import pesq
    from pystoi import stoi

    sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
    from frame_loops import composites

    for record in map(json.loads, sys.stdin):
        clean, noisy = (soundfile.read(record[side])[0] for side in ("clean", "noisy"))
        scores = {"pesq": pesq(16_000, clean, noisy, "wb"), "stoi": stoi(clean, noisy, 16_000)}
        print(json.dumps(scores | composites(clean, noisy, scores["pesq"])))


def timed(arguments: list[str], lines: str) -> tuple[float, list[dict[str, float]]]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, *arguments]
    done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds, [json.loads(line) for line in done.stdout.splitlines()]


def compare(manifest: str, every: str = "1") -> None:
    from secli.manifest import format_record, read_records

    records = list(read_records(manifest))[:: int(every)]
    lines = "".join(format_record(record) + "\n" for record in records)
    ours, found = timed(["-m", "secli", "score", "-", "--metrics", ",".join(METRICS)], lines)
    usual, expected = timed([__file__, "--baseline"], lines)
    worst = max(abs(a[name] - b[name]) for a, b in zip(found, expected) for name in METRICS)
    times = {"secli_seconds": ours, "baseline_seconds": usual, "ratio": ours / usual}
    print(json.dumps({"pairs": len(records), **times, "largest_difference": worst}))


if __name__ == "__main__":
    baseline() if sys.argv[1:] == ["--baseline"] else compare(*sys.argv[1:])
