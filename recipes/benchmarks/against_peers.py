"""secli beside public denoisers: wall time of whole commands on one core, start-up included.

    python recipes/benchmarks/against_peers.py RUNNER RECORDINGS \
        --gtcrn gtcrn_simple.onnx --ul-unas ulunas_stream_simple.onnx \
        --fastenhancer fastenhancer_t.spec.onnx | secli report -

`RUNNER MODEL.onnx IN OUT` must run a streaming ONNX model over a folder, one hop per call.
RECORDINGS is a folder of speech, which is joined and repeated to the lengths needed. The commands
of a comparison take turns, and the median of their times counts. Needs Linux.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import soundfile

from secli.audio.find import find_audio
from secli.audio.framing import MODEL_RATE
from secli.data.decode import decode_mono
from secli.manifest import format_record

LONG_SECONDS, SHORT_SECONDS = 500, 2
SECLI = shutil.which("secli")


def seconds_of(command: list, stdin: Path = Path(os.devnull), **environment: str) -> float:
    with stdin.open("rb") as source, tempfile.TemporaryFile() as sink:
        began = time.perf_counter()
        subprocess.run(
            command,
            stdin=source,
            stdout=sink,
            stderr=sink,
            check=True,
            env=os.environ | environment,
        )
        return time.perf_counter() - began


def write_input(recordings: Path, folder: Path, seconds: int) -> Path:
    speech = np.concatenate([decode_mono(path) for path in find_audio(recordings)[:300]])
    folder.mkdir()
    soundfile.write(folder / "in.wav", np.resize(speech, seconds * MODEL_RATE), MODEL_RATE)
    return folder


def report(case: str, model: str, ours: list[float], peer: list[float] | None = None) -> None:
    record = {"case": case, "model": model, "secli_s": round(statistics.median(ours), 3)}
    if peer:
        record["peer_s"] = round(statistics.median(peer), 3)
        record["times_as_fast"] = round(record["peer_s"] / record["secli_s"], 2)
    print(format_record(record), flush=True)


@click.command(help=__doc__)
@click.argument("runner", type=click.Path(exists=True))
@click.argument("recordings", type=click.Path(exists=True, path_type=Path))
@click.option("--gtcrn", type=click.Path(exists=True))
@click.option("--ul-unas", type=click.Path(exists=True))
@click.option("--fastenhancer", type=click.Path(exists=True))
@click.option("--rounds", default=3)
def main(runner, recordings, gtcrn, ul_unas, fastenhancer, rounds) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        long = write_input(recordings, work / "long", LONG_SECONDS)
        short = write_input(recordings, work / "short", SHORT_SECONDS)

        def enhance(model: str | Path, folder: Path, **environment: str) -> float:
            shutil.rmtree(work / "out", ignore_errors=True)
            command = [SECLI, "enhance", folder, "-o", work / "out", "-m", model, "-j", "1"]
            return seconds_of(command, **environment)

        def peer(onnx: str, folder: Path) -> float:
            return seconds_of([sys.executable, runner, onnx, folder, work / "peer"])

        for name, onnx in (("default", fastenhancer), ("gtcrn", gtcrn), ("ul-unas", ul_unas)):
            if not onnx:
                continue
            model = name if name == "default" else work / f"{name}.secli"
            if name != "default":
                seconds_of([SECLI, "export", name, "--random-weights", "0", "-o", model])
            enhance(model, short)  # fills the compile cache
            stream = [SECLI, "stream", "-m", model, "--chunk-frames", "1"]
            turns = [
                (
                    peer(onnx, long),
                    enhance(model, long),
                    seconds_of(stream, long / "in.wav"),
                    peer(onnx, short),
                    enhance(model, short),
                )
                for _ in range(rounds)
            ]
            peer_long, whole, framewise, peer_short, brief = map(list, zip(*turns))
            report(f"enhance, {LONG_SECONDS} s", name, whole, peer_long)
            report(f"stream, one frame per chunk, {LONG_SECONDS} s", name, framewise, peer_long)
            report(f"enhance, {SHORT_SECONDS} s", name, brief, peer_short)
        caches = [str(work / f"cache{number}") for number in range(rounds)]
        report("first run", "default", [enhance("default", short, SECLI_CACHE=x) for x in caches])
        report("--help", "", [seconds_of([SECLI, "--help"]) for _ in range(rounds)])


if __name__ == "__main__":
    main()
