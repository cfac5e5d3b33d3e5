"""The commands that start worker processes, each run as a process group of its own."""

import os
import re
import signal
import time
from contextlib import contextmanager, suppress
from functools import partial
from subprocess import PIPE

import pytest
from speech_cases import as_lines, save_pair

PATIENCE_SECONDS = 300
BRIEF = ("--set", "data.seconds=0.3", "--set", "data.batch=2", "--set", "precision=float32")
NARROW = ("--set", "model.widths=[4]", "--set", "model.blocks=1")
PAIRS = (
    "--pairs",
    "pairs.jsonl",
    "--valid",
    "valid.jsonl",
    "-o",
    "run",
    *BRIEF,
    "--set",
    "checkpoint_seconds=0.1",
)
# Each command never ends, and is at work once a file that matches the pattern has been written.
ENDLESS = {
    "score": (("score", "-", "-j", 2), "stdout"),
    "train": (
        # LaCo-SENet has workers of two kinds: for examples, and for its discriminator's scores.
        (
            "train",
            "laco-25ms",
            *PAIRS,
            *NARROW,
            "--set",
            "workers=2",
            "--set",
            "validate_every=1",
            "--minutes",
            60,
        ),
        "run/log.jsonl",
    ),
    "search": (
        (
            *("search", "causal", *PAIRS, "-j", 2),
            *("--rtf", 1, "--proxy-steps", 10**9, "--strategy", "ppo"),
        ),
        "run/candidates/*/last.safetensors",
    ),
}


@pytest.fixture
def at_work(spawn, tmp_path):
    """Starts a command. Its `stdout` ends only when all its processes have."""

    @contextmanager
    def start(name):
        arguments, pattern = ENDLESS[name]
        pairs = as_lines([save_pair(tmp_path, str(n), 0.6, n) for n in range(2)])
        (tmp_path / "pairs.jsonl").write_text(pairs)
        (tmp_path / "valid.jsonl").write_text(as_lines([save_pair(tmp_path, "held-out", 0.6, 2)]))
        with (
            (tmp_path / "stderr").open("w") as stderr,
            spawn(
                *arguments,
                cwd=tmp_path,
                env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                text=True,
                process_group=0,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            ) as run,
        ):
            try:
                if pattern == "stdout":
                    print(pairs * 20, end="", file=run.stdin, flush=True)
                    assert run.stdout.readline()
                else:
                    wait_for(run, lambda: any(x.stat().st_size for x in tmp_path.glob(pattern)))
                yield run
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(run.pid, signal.SIGKILL)

    return start


def wait_for(run, condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert run.poll() is None and time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("name", "library"), [("score", "scipy"), ("train", "torch"), ("search", "torch")]
)
def test_workers_share_their_imports_and_stop_at_ctrl_c(at_work, tmp_path, name, library):
    with at_work(name) as run:
        os.killpg(run.pid, signal.SIGINT)
        run.communicate(timeout=PATIENCE_SECONDS)
    lines = (tmp_path / "stderr").read_text().splitlines()
    imported = [line.split()[-1] for line in lines if line.startswith("import time:")]
    assert imported.count(library) == 2  # by the command, and by the fork server
    assert run.returncode == 1
    assert [x for x in lines if x and not x.startswith("import time:")][-1] == "Aborted!"
    assert not re.search("Traceback|leaked|Warning", "\n".join(lines))


@pytest.mark.parametrize("name", ["score", "train"])
def test_no_worker_outlives_a_killed_command(at_work, name):
    with at_work(name) as run:
        run.kill()
        run.communicate(timeout=PATIENCE_SECONDS)
    assert run.returncode == -signal.SIGKILL
