"""An exported library in real hosts, against `secli stream`, in decibels of signal over difference.

    python recipes/hosts/compare.py MODEL [HOST…] | secli report -

It needs cc, ffmpeg, node, chromium, PipeWire with WirePlumber, D-Bus, and secli[onnx,zig].
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import correlate, resample_poly

from secli.manifest import format_record

ROOT = Path(__file__).parents[2]
SECLI = [sys.executable, "-P", "-m", "secli"]
PAGE = """<script type="module">
import { denoiserNode } from "./page.mjs";
const samples = new Float32Array(await (await fetch("noisy.f32")).arrayBuffer());
const context = new OfflineAudioContext(1, samples.length, %d);
const buffer = context.createBuffer(1, samples.length, context.sampleRate);
buffer.copyToChannel(samples, 0);
const source = new AudioBufferSourceNode(context, { buffer });
source.connect(await denoiserNode(context)).connect(context.destination);
source.start();
const body = (await context.startRendering()).getChannelData(0);
await fetch("cleaned", { method: "POST", body });
</script>"""


def piped(samples, *command):
    made = subprocess.check_output(list(map(str, command)), input=samples.tobytes())
    return np.frombuffer(made, np.float32)


def manuals_example(page, language):
    return re.search(rf"```{language}\n(.+?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@contextmanager
def running(*command):
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, process_group=0, **quiet) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def c_program(samples, rate):
    Path("clean.c").write_text(manuals_example("plugins.md", "c").replace("48000", str(rate)))
    subprocess.run(["cc", "clean.c", "./secli.so", "-o", "clean"], check=True)
    return piped(samples, "./clean")


def ffmpeg(samples, rate):
    plugin = "ladspa=file=./secli.so:plugin=secli_mono:latency=1"
    raw = ("-f", "f32le", "-ar", rate)
    return piped(samples, "ffmpeg", "-v", "error", *raw, "-i", "-", "-af", plugin, *raw, "-")


def onnx_runtime(samples, rate):
    export("samples.onnx", "--rate", str(rate), "--overwrite")
    soundfile.write("noisy.wav", samples, rate, "FLOAT")
    exec(manuals_example("onnx.md", "python"), {})
    return soundfile.read("enhanced.wav")[0]


def node(samples, rate):
    return piped(samples, "node", "clean.mjs", "secli.wasm", rate)


def chromium(samples, rate):
    samples.tofile("noisy.f32")
    Path("test.html").write_text(PAGE % rate)
    posted, done = [], threading.Event()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])))
            done.set()

        def log_message(self, *_):
            pass

    quiet = "gpu quic background-networking component-update sync"
    options = [
        "--headless",
        "--no-first-run",
        f"--user-data-dir={Path(f'profile-{rate}').absolute()}",
    ]
    options += [f"--disable-{name}" for name in quiet.split()] + ["--no-sandbox"] * (
        os.geteuid() == 0
    )
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with running("chromium", *options, f"http://127.0.0.1:{server.server_port}/test.html"):
            done.wait(120)
        server.shutdown()
    return np.frombuffer(posted[0], np.float32)


def pipewire(samples, rate):
    """The manual's configuration, on a private server, from a virtual microphone to a recorder."""
    folder, here = Path("pipewire/pipewire.conf.d"), os.getcwd()
    folder.mkdir(parents=True)
    configuration = manuals_example("plugins.md", "ini")
    (folder / "secli.conf").write_text(configuration.replace("/usr/lib/ladspa", here))
    os.environ |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"), here)
    soundfile.write("played.wav", np.pad(samples, rate), rate, "FLOAT")
    microphone = [
        "pw-loopback",
        "-m",
        "[MONO]",
        "-l",
        "200",
        "--capture-props=media.class=Audio/Sink node.name=mouth",
    ]
    microphone += [
        "--playback-props=media.class=Audio/Source node.name=microphone priority.session=5000"
    ]
    record = [
        "pw-record",
        "--target=secli-mic",
        "--channels=1",
        "--format=f32",
        "--latency=100ms",
        "heard.wav",
    ]
    with ExitStack() as stack:
        for command in (["pipewire"], ["dbus-run-session", "wireplumber"], microphone, record):
            stack.enter_context(running(*command))
            time.sleep(2)
        subprocess.run(["pw-play", "--target=mouth", "played.wav"], timeout=60, check=True)
    # The filter ran before the sound began. Its first output shows where its frames lie.
    heard = soundfile.read("heard.wav")[0]
    return heard[np.flatnonzero(heard)[0] - 1 :]


def export(name, *options):
    subprocess.run(
        [*SECLI, "export", MODEL, "-o", name, *options], stdout=subprocess.DEVNULL, check=True
    )


def streamed(samples, rate):
    return piped(
        samples, *SECLI, "stream", "-m", MODEL, "--raw", "--rate", rate, "--encoding", "f32le"
    )


def compare(host, rate):
    samples, own_rate = soundfile.read(ROOT / "recipes/sample/noisy/sample.flac")
    samples = resample_poly(samples, rate, own_rate).astype(np.float32)
    actual, expected = host(samples, rate), streamed(samples, rate)
    late = int(correlate(actual, expected).argmax()) - len(expected) + 1
    if host is pipewire:
        expected, late = streamed(np.pad(samples, (late, 0)), rate), 0
    actual = actual[late:][: len(expected)]
    expected = expected[: len(actual)]
    match_db = 20 * np.log10(np.linalg.norm(expected) / (np.linalg.norm(actual - expected) + 1e-12))
    print(
        format_record(
            {"host": host.__name__, "rate": rate, "late": late, "match_db": round(float(match_db))}
        ),
        flush=True,
    )


if __name__ == "__main__":
    MODEL = str(Path(sys.argv[1]).absolute()) if Path(sys.argv[1]).exists() else sys.argv[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.chdir(shutil.copytree(ROOT / "examples/web", scratch, dirs_exist_ok=True))
        export("secli.so")
        export("secli.wasm")
        for host in (c_program, ffmpeg, onnx_runtime, node, chromium, pipewire):
            if host.__name__ in sys.argv[2:] or not sys.argv[2:]:
                for rate in [48_000] if host is pipewire else [16_000, 44_100, 48_000]:
                    compare(host, rate)
