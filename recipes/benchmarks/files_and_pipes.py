"""What files and pipes cost around the network: start-up, rates, cores, length and file count.

    python recipes/benchmarks/files_and_pipes.py SCRATCH_FOLDER [PART...] [--peer 'COMMAND']

Each part prints JSON Lines. Start-up is included. `cores` compares wall-clock times, and so needs
a quiet machine; the other parts go by CPU time. `--peer` is a command that takes an input and an
output folder, and is timed beside `start`, `rates` and `chunks`. `length` needs 2.5 GB of disk.
`hour` reads /proc, so it needs Linux.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import soundfile

SAMPLE = Path(__file__).parents[1] / "sample/noisy/sample.flac"
SECLI = [sys.executable, "-m", "secli"]


def speech(rate=16_000):
    samples, own_rate = soundfile.read(SAMPLE)
    length = len(samples) * rate // own_rate
    return np.fft.irfft(np.fft.rfft(samples), length) * rate / own_rate


def record(name, seconds, rate=16_000, channels=1):
    """A folder that holds one recording."""
    path = options.scratch / f"{name}-{seconds}-{rate}-{channels}" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    piece, length = np.tile(speech(rate)[:, None], channels), round(seconds * rate)
    with soundfile.SoundFile(path, "w", rate, channels) as sound:
        for start in range(0, length, len(piece)):
            sound.write(piece[: length - start])
    return path.parent


def many(count, seconds):
    folder = options.scratch / f"many-{count}"
    content = (record("a.wav", seconds) / "a.wav").read_bytes()
    folder.mkdir(exist_ok=True)
    for index in range(count):
        (folder / f"{index}.wav").write_bytes(content)
    return folder


def measure(command, stdin=os.devnull):
    shutil.rmtree(options.scratch / "out", ignore_errors=True)
    began = time.monotonic()
    with open(stdin, "rb") as source:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        child = subprocess.Popen(list(map(str, command)), stdin=source, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {shlex.join(map(str, command))}")
    cpu = usage.ru_utime + usage.ru_stime
    return {"cpu_s": cpu, "wall_s": time.monotonic() - began, "peak_mb": usage.ru_maxrss / 1_024}


def typical(command, runs=3, **more):
    results = [measure(command, **more) for _ in range(runs)]
    return {key: round(statistics.median(r[key] for r in results), 3) for key in results[0]}


def enhance(folder, jobs=1, runs=3):
    output = options.scratch / "out"
    return typical([*SECLI, "enhance", folder, "-o", output, "-j", jobs, "-m", options.model], runs)


def peer(folder, runs=3):
    if options.peer:
        command = [*shlex.split(options.peer), folder, options.scratch / "out"]
        yield {"case": "peer", **typical(command, runs)}


def start():
    yield {"case": "--help", **typical([*SECLI, "--help"], 7)}
    for name in ("a.wav", "a.flac"):
        yield {"case": f"2 s, {name}", **enhance(record(name, 2), runs=7)}
        yield from peer(record(name, 2), 7)


def rates():
    for name, rate, channels in [
        ("a.wav", 16_000, 1),
        ("a.wav", 44_100, 2),
        ("a.wav", 48_000, 2),
        ("a.flac", 16_000, 1),
        ("a.flac", 48_000, 2),
        ("a.mp3", 44_100, 2),
    ]:
        folder = record(name, 500 // channels, rate, channels)
        yield {"case": f"500 s over {channels} channels, {rate} Hz, {name}", **enhance(folder)}
    yield from peer(record("a.wav", 500), 1)


def chunks():
    for rate in (16_000, 48_000):
        source = record("a.wav", 500, rate) / "a.wav"
        for frames in (1, 8, 64):
            command = [*SECLI, "stream", "-m", options.model, "--chunk-frames", frames]
            yield {"case": f"500 s, {rate} Hz, {frames} frames", **typical(command, stdin=source)}
    yield from peer(record("a.wav", 500), 1)


def cores():
    cases = {
        "1,000 files of 3 s": many(1_000, 3),
        "30 min, stereo": record("a.wav", 1_800, 48_000, 2),
    }
    for case, folder in cases.items():
        one, two = (enhance(folder, jobs) for jobs in (1, 2))
        yield {
            "case": case,
            "one": one,
            "two": two,
            "speed_up": round(one["wall_s"] / two["wall_s"], 2),
        }


def length():
    for seconds in (360, 3_600, 36_000):
        folder = record("a.wav", seconds)
        yield {"case": f"{seconds} s", **enhance(folder, runs=1)}
        shutil.rmtree(folder)


def count():
    for files in (1_000, 10_000, 100_000):
        folder = many(files, 0.02)
        yield {"case": f"{files} files of 20 ms", **enhance(folder, runs=1)}
        shutil.rmtree(folder)


def hour():
    """An hour through a pipe, one frame per chunk. Its third and fourth sixths are silence."""
    command = [
        *SECLI,
        "stream",
        "-m",
        options.model,
        "--raw",
        "--rate",
        "16000",
        "--chunk-frames",
        "1",
    ]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    threading.Thread(target=lambda: all(iter(lambda: child.stdout.read(2**16), b""))).start()
    minute = np.resize(np.rint(speech() * 32_767).astype("<i2"), 60 * 16_000).tobytes()

    def usage():
        nanoseconds = int(Path(f"/proc/{child.pid}/schedstat").read_text().split()[0])
        pages = int(Path(f"/proc/{child.pid}/statm").read_text().split()[1])
        return nanoseconds / 1e9, pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    child.stdin.write(minute)
    for sixth, silent in enumerate((False, False, True, True, False, False), start=1):
        before, _ = usage()
        for _ in range(10):
            child.stdin.write(bytes(len(minute)) if silent else minute)
        after, megabytes = usage()
        rtf = round((after - before) / 600, 5)
        yield {"minute": 10 * sixth, "silent": silent, "rtf": rtf, "mb": round(megabytes, 1)}
    child.stdin.close()
    child.wait()


PARTS = {part.__name__: part for part in (start, rates, chunks, cores, length, count, hour)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--model", default="default")
    parser.add_argument("--peer")
    options = parser.parse_args()
    # An installed package has its bytecode compiled, even where a checkout may not keep any.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(options.scratch.absolute() / "bytecode")
    enhance(record("a.wav", 2), runs=1)  # fills the compile cache
    for name in options.parts or PARTS:
        for result in PARTS[name]():
            print(json.dumps({"part": name, **result}), flush=True)
