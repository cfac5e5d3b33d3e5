"""A real Dask scheduler and two workers, on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from distributed import Client
from speech_cases import save_pair

SAMPLE = Path(__file__).parents[2] / "recipes" / "sample"
SPACE = """
preset = "default"
steps = 1
model = { widths = [8, 8] }
data = { seconds = 0.3, batch = 1 }

[search]
budget = 90_000
proxy_steps = 1
controller = { units = 4 }
dimensions = { blocks = [1, 2] }
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    folder = tmp_path / "elsewhere"
    folder.mkdir()

    def dask(*arguments):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *common]
        command += ["--scheduler-file", "scheduler.json"]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0")]
    processes += [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with Client(scheduler_file=folder / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_equal_a_local_runs_though_a_worker_is_killed(
    cluster, secli, spawn, tmp_path, monkeypatch
):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    for kind in ("noisy", "clean"):
        samples, rate = soundfile.read(SAMPLE / kind / "sample.flac")
        Path(kind).mkdir()
        for number in range(16):
            soundfile.write(
                f"{kind}/{number}.wav", np.tile(np.roll(samples, 999 * number), 4), rate
            )
    secli("export", "default", "-o", "mine.secli")
    command = ("enhance", "noisy", "-m", "mine.secli", "-o")
    assert secli(*command, "local").exit_code == 0

    with spawn(*command, "remote", "--cluster", address, stdout=subprocess.PIPE) as run:
        while not any(Path("remote").glob("*.wav")) and run.poll() is None:
            time.sleep(0.002)
        workers[0].kill()
        records = [json.loads(line) for line in run.stdout]
    assert (run.returncode, len(records)) == (0, 16)
    for path in Path("local").glob("*.wav"):
        assert Path("remote", path.name).read_bytes() == path.read_bytes()
    assert not list(Path("remote").glob(".*.partial"))

    pairs = secli("prepare-data", "pairs", "clean", "remote").stdout
    scoring = ("score", "-", "--metrics", "si_snr")
    scores = secli(*scoring, "--cluster", address, stdin=pairs).records
    assert len(scores) == 16
    assert scores == secli(*scoring, stdin=pairs).records

    Path("space.toml").write_text(SPACE)
    Path("pair.jsonl").write_text(
        secli("prepare-data", "pairs", SAMPLE / "clean", SAMPLE / "noisy").stdout
    )
    save_pair(Path("held-out"), "a")
    search = (
        "search",
        "space.toml",
        "--pairs",
        "pair.jsonl",
        "--valid",
        "held-out",
        "--candidates",
        2,
    )
    found = secli(*search, "-o", "far", "--cluster", address).records
    assert len(found) == 2
    assert found == [pytest.approx(x, abs=1e-3) for x in secli(*search, "-o", "near").records]


def test_an_address_with_no_scheduler_is_named(secli, tmp_path, monkeypatch):
    monkeypatch.setattr("secli.executor.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = secli("enhance", SAMPLE / "noisy", "-o", tmp_path, "--cluster", address)
    assert result.exit_code == 1
    assert result.stderr.startswith(f"secli: {address}: no Dask scheduler")
