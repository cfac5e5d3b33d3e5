"""The other commands and the Python library on one core, with a small and a large input.

    python recipes/benchmarks/commands.py | secli report -

Commands are timed once, start-up included, after the small case has filled the caches.
"""

import time

import numpy as np
from timing import OUT, SAMPLE, SCRATCH, SECLI, many, measure, report, speech, use_one_core

from secli import Enhancer

LIBRARY_SECONDS = 300


def timed(case, *arguments, warm_up=False, **streams):
    for _ in range(1 + warm_up):
        result = measure([*SECLI, *arguments], **streams)
    report(case=case, seconds=round(result["wall_s"], 2), peak_mb=round(result["peak_mb"]))


def data_scores_and_reports(count, warm_up):
    def run(case, *arguments, **streams):
        timed(f"{case}, {count} of 3 s", *arguments, warm_up=warm_up, **streams)

    pairs, enhanced, scores = (SCRATCH / f"{x}.jsonl" for x in ("pairs", "enhanced", "scores"))
    sources = ["--speech", SAMPLE.parents[1] / "clean", "--noise", SAMPLE.parents[1] / "noise"]
    mix = ["prepare-data", "mix", *sources, "--count", count, "--seconds", 3, "--overwrite"]
    run("prepare-data mix", *mix, "-o", SCRATCH / "mixed", stdout=pairs)
    run("enhance", "enhance", pairs, "-o", SCRATCH / "enhanced", "--overwrite", stdout=enhanced)
    run("score", "score", enhanced, "--metrics", "pesq,stoi,si_snr", stdout=scores)
    run("report", "report", scores)
    run("report --html", "report", scores, "--html", OUT / "page.html")


def models():
    timed("models", "models", warm_up=True)
    timed("measure-latency", "measure-latency", warm_up=True)
    for preset in ("default", "laco-12.5ms"):
        for suffix in ("secli", "onnx"):
            options = ["--random-weights", 0, "-o", OUT / f"model.{suffix}"]
            timed(f"export {preset} as .{suffix}", "export", preset, *options, warm_up=True)


def library():
    network = Enhancer().network
    samples = np.resize(speech(), LIBRARY_SECONDS * 16_000).astype(np.float32)
    for size in (160, 320, 16_000, len(samples)):
        enhancer, began = Enhancer(network), time.perf_counter()
        for piece in samples.reshape(-1, size):
            enhancer.process(piece)
        enhancer.flush()
        seconds = round(time.perf_counter() - began, 2)
        report(case=f"Enhancer.process, {LIBRARY_SECONDS} s in pieces of {size}", seconds=seconds)


if __name__ == "__main__":
    use_one_core()
    for files in (1, 10_000):
        timed(
            f"prepare-data scan, {files} files",
            "prepare-data",
            "scan",
            many(files, 0.25),
            warm_up=True,
        )
    data_scores_and_reports(2, warm_up=True)
    data_scores_and_reports(200, warm_up=False)
    models()
    library()
