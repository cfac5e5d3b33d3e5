"""What files and pipes cost around the network: rates, chunks, cores, length and file count.

    python recipes/benchmarks/files_and_pipes.py [PART...] | secli report -

Start-up is included. `cores` needs a quiet machine, and `length` 1.5 GB of temporary files.
"""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
from timing import OUT, SECLI, enhance, in_turns, many, record, report, speech, stream


def rates():
    kinds = [(16_000, 1, "wav"), (44_100, 2, "wav"), (48_000, 2, "wav")]
    kinds += [(16_000, 1, "flac"), (48_000, 2, "flac"), (44_100, 2, "mp3")]
    runs = (partial(enhance, record(500 // kind[1], *kind)) for kind in kinds)
    for (rate, channels, suffix), result in zip(kinds, in_turns(*runs)):
        yield {"case": f"500 s over {channels} channels, {rate} Hz, {suffix}", **result}


def controls():
    source, plain = record(250, 48_000, 2), ()
    removed = ("--removed", OUT / "removed")
    kinds = [plain, ("--separate-channels",), ("--spare", "0-60"), removed, ("--loudness", -16)]
    for options, result in zip(
        kinds, in_turns(*(partial(enhance, source, "default", 1, *x) for x in kinds))
    ):
        yield {"case": f"250 s of stereo at 48 kHz {options[0] if options else ''}", **result}


def chunks():
    kinds = [(rate, frames) for rate in (16_000, 48_000) for frames in (1, 8, 64)]
    runs = (partial(stream, record(500, rate), frames=frames) for rate, frames in kinds)
    for (rate, frames), result in zip(kinds, in_turns(*runs)):
        yield {"case": f"500 s, {rate} Hz, {frames} frames", **result}


def cores():
    cases = {"1,000 files of 3 s": many(1_000, 3), "an hour of stereo": record(3_600, 48_000, 2)}
    for case, source in cases.items():
        runs = (partial(enhance, source, jobs=jobs) for jobs in (1, 2))
        one, two = (result["wall_s"] for result in in_turns(*runs))
        yield {"case": case, "one_s": one, "two_s": two, "speed_up": round(one / two, 2)}


def length():
    for seconds in (360, 10_800):
        source = record(seconds)
        yield {"case": f"{seconds} s", **in_turns(partial(enhance, source), rounds=1)[0]}
        source.unlink()


def count():
    for files in (1_000, 10_000):
        folder = many(files, 0.25)
        yield {
            "case": f"{files} files of 0.25 s",
            **in_turns(partial(enhance, folder), rounds=1)[0],
        }
        shutil.rmtree(folder)


def hour():
    """An hour through a pipe, one frame per chunk. Its third and fourth sixths are silence."""
    command = [*SECLI, "stream", "--raw", "--rate", "16000", "--chunk-frames", "1"]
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


PARTS = {part.__name__: part for part in (rates, controls, chunks, cores, length, count, hour)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"the parts are {', '.join(PARTS)}")
    enhance(record(2))  # fills the compile cache
    for name in sys.argv[1:] or PARTS:
        for result in PARTS[name]():
            report(part=name, **result)
