"""What the benchmarks of whole commands share: their inputs, and the clock. Needs Linux."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

SAMPLE = Path(__file__).parents[1] / "sample/noisy/sample.flac"
SECLI = [sys.executable, "-m", "secli"]

_scratch = tempfile.TemporaryDirectory(prefix="secli-benchmark-")
SCRATCH = Path(_scratch.name)
OUT = SCRATCH / "out"
"""Removed before each run."""

# An installed package has its bytecode compiled, even where a checkout may not keep any.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("PYTHONPYCACHEPREFIX", str(SCRATCH / "bytecode"))


def use_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def speech(rate=16_000):
    samples, own_rate = soundfile.read(SAMPLE)
    length = len(samples) * rate // own_rate
    return np.fft.irfft(np.fft.rfft(samples), length) * rate / own_rate


def record(seconds, rate=16_000, channels=1, suffix="wav"):
    """A recording, alone in its folder."""
    path = SCRATCH / f"{seconds}-{rate}-{channels}-{suffix}" / f"a.{suffix}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        # Channels that are equal would cost the time of one.
        piece = np.column_stack([np.roll(speech(rate), 7 * n) for n in range(channels)])
        length = round(seconds * rate)
        with soundfile.SoundFile(path, "w", rate, channels) as sound:
            for start in range(0, length, len(piece)):
                sound.write(piece[: length - start])
    return path


def many(count, seconds):
    folder, content = SCRATCH / f"many-{count}-{seconds}", record(seconds).read_bytes()
    folder.mkdir(exist_ok=True)
    for index in range(count):
        (folder / f"{index}.wav").write_bytes(content)
    return folder


def measure(command, stdin=os.devnull, stdout=os.devnull, **environment):
    shutil.rmtree(OUT, ignore_errors=True)
    command, began = list(map(str, command)), time.monotonic()
    with open(stdin, "rb") as source, open(stdout, "wb") as sink:
        child = subprocess.Popen(
            command, 0, None, source, sink, subprocess.DEVNULL, env=os.environ | environment
        )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {shlex.join(command)}")
    cpu = usage.ru_utime + usage.ru_stime
    return {"cpu_s": cpu, "wall_s": time.monotonic() - began, "peak_mb": usage.ru_maxrss / 1_024}


def in_turns(*runs, rounds=3):
    """The medians of each of `runs`. They take turns, so that a slow spell hits them alike."""
    columns = zip(*([run() for run in runs] for _ in range(rounds)))
    return [
        {key: round(statistics.median(row[key] for row in rows), 3) for key in rows[0]}
        for rows in columns
    ]


def enhance(source, model="default", jobs=1, *options, **environment):
    return measure(
        [*SECLI, "enhance", source, "-o", OUT, "-m", model, "-j", jobs, *options], **environment
    )


def stream(source, model="default", frames=1):
    return measure([*SECLI, "stream", "-m", model, "--chunk-frames", frames], stdin=source)


def report(**fields):
    print(json.dumps(fields), flush=True)
