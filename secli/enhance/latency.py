"""How late a model's output is: by formula, by probing it, and by the clock."""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from secli.audio.framing import Samples
from secli.backends.network import Network
from secli.console import progress
from secli.enhance.enhancer import Enhancer
from secli.errors import SecliError
from secli.manifest import Record

_MIN_CHUNKS = 10
_NOISE_LEVEL = 0.05
# A window weighs its last sample by about 1e-4, and the click must show through that.
_CLICK = 1e4


def measure(
    name: str, network_for: Callable[[int], Network], chunk_sizes: Iterable[int], seconds: float
) -> Iterator[Record]:
    """A record for each chunk size, in frames."""
    delays: dict[str, float | None] = {}
    for chunk_frames in chunk_sizes:
        network = network_for(chunk_frames)
        lookahead = network.lookahead_frames
        if lookahead is None:
            raise SecliError(f"{name} needs the whole recording, so it has no latency to measure")
        if network.fingerprint not in delays:
            delays[network.fingerprint] = probe_delay_ms(network, lookahead)
        yield {
            "chunk_frames": chunk_frames,
            "algorithmic_ms": network.framing.algorithmic_ms(lookahead),
            "measured_delay_ms": delays[network.fingerprint],
            **time_chunks(network, lookahead, chunk_frames, seconds),
        }


def _noise(random: np.random.Generator, samples: int) -> Samples:
    return random.standard_normal(samples, np.float32) * np.float32(_NOISE_LEVEL)


def probe_delay_ms(network: Network, lookahead_frames: int) -> float | None:
    """How long before a click the output starts to differ; None if it never does."""
    framing, enhancer = network.framing, Enhancer(network, remove_offset=False)
    length = 2 * framing.window + (lookahead_frames + 2) * framing.hop
    noise = _noise(np.random.default_rng(0), length)

    def enhanced(samples: Samples) -> Samples:
        return np.concatenate([enhancer.feed(samples), enhancer.flush()])

    usual, reaches = enhanced(noise), []
    # The last sample of a frame reaches furthest back. HALO treats odd and even frames apart.
    for position in (length - 1, length - 1 - framing.hop):
        clicked = noise.copy()
        clicked[position] = _CLICK
        reaches += (position - np.flatnonzero(enhanced(clicked) != usual)[:1]).tolist()
    return framing.milliseconds(max(reaches)) if reaches else None


def time_chunks(
    network: Network, lookahead_frames: int, chunk_frames: int, seconds: float
) -> Record:
    """Stream noise as `secli stream` would, FFTs included, and time each chunk."""
    framing, enhancer, random = network.framing, Enhancer(network), np.random.default_rng(0)
    chunk = chunk_frames * framing.hop
    unavoidable = framing.window + lookahead_frames * framing.hop
    held = 0
    for _ in range(2 + unavoidable // chunk):
        held += chunk - len(enhancer.feed(_noise(random, chunk)))
    count = max(_MIN_CHUNKS, round(seconds * framing.rate / chunk))
    times_ms, cpu_ms = np.empty(count), 0.0
    with progress("timing", count, "chunk") as bar:
        for index in range(count):
            samples = _noise(random, chunk)
            cpu_began, began = time.thread_time(), time.perf_counter()
            ready = enhancer.feed(samples)
            times_ms[index] = 1000 * (time.perf_counter() - began)
            cpu_ms += 1000 * (time.thread_time() - cpu_began)
            held += chunk - len(ready)
            bar.update()
    chunk_ms = framing.milliseconds(chunk)
    figures = {
        "buffering_ms": framing.milliseconds(held + chunk - unavoidable),
        "chunk_ms": chunk_ms,
        "median_ms": np.median(times_ms),
        "p99_ms": np.percentile(times_ms, 99),
        "worst_ms": times_ms.max(),
        "rtf": times_ms.mean() / chunk_ms,
        "cpu_rtf": cpu_ms / count / chunk_ms,
    }
    rounded = {name: round(float(value), 6) for name, value in figures.items()}
    return rounded | {"chunks": count, "missed_deadlines": int((times_ms > chunk_ms).sum())}
