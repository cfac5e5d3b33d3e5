"""Cleaning one file."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeGuard

import numpy as np

from secli.audio.framing import Samples
from secli.audio.outcome import Rewritten
from secli.audio.recording import Recording
from secli.audio.rewriting import rewrite
from secli.backends.network import AudioVisualNetwork, Network
from secli.enhance.enhancer import Enhancer
from secli.errors import SecliError

_WORTH_THREADS_SAMPLES = 2**19

type OnBlock = Callable[[Recording, float], None]
"""Told the seconds of each block that was cleaned. It may raise, to end the work."""


def needs_pictures(network: object) -> TypeGuard[AudioVisualNetwork]:
    return isinstance(network, AudioVisualNetwork) and network.needs_pictures


def clean_file(
    source: Path,
    target: Path,
    network: Network,
    limit_db: float | None = None,
    format: str | None = None,
    video: Path | None = None,
    threads: int = 1,
    on_block: OnBlock = lambda *_: None,
) -> Rewritten:
    """A network that needs pictures watches `video`, or else the source itself.

    With `threads` to spare, channels are cleaned side by side, as this one reads and writes.
    """

    def process(recording: Recording) -> Generator[Samples]:
        own = _watching(network, source, video, recording) if needs_pictures(network) else network
        with closing(_cleaned(recording, own, limit_db, threads)) as blocks:
            for block in blocks:
                on_block(recording, len(block) / recording.rate)
                yield block

    try:
        return rewrite(source, target, process, format)
    except SecliError as error:
        # The reader of the sound and that of the pictures each name the file.
        error.args = (str(error).replace(2 * f"{source}: ", f"{source}: "),)
        raise


def _watching(
    network: AudioVisualNetwork, source: Path, video: Path | None, recording: Recording
) -> Network:
    from secli.video.pictures import has_pictures

    if video in (None, source) and not has_pictures(source):
        raise SecliError("has no pictures, and this model needs them; --video gives them")
    return network.watching(video or source, recording.rate, recording.channels)


def _cleaned(
    recording: Recording, network: Network, limit_db: float | None, threads: int
) -> Generator[Samples]:
    blocks, channels = chain(recording.blocks(), [None]), recording.channels

    def step_for(first: int, end: int) -> Callable[[Samples | None], Samples]:
        return partial(_advance, Enhancer(network, recording.rate, limit_db), slice(first, end))

    samples = (recording.seconds or math.inf) * recording.rate * channels
    if threads == 1 or samples <= _WORTH_THREADS_SAMPLES:
        yield from map(step_for(0, channels), blocks)
        return
    from secli.executor.threads import side_by_side

    count = min(threads, channels)
    bounds = pairwise(lane * channels // count for lane in range(count + 1))
    with closing(side_by_side([step_for(*pair) for pair in bounds], blocks)) as cleaned:
        yield from map(np.column_stack, cleaned)


def _advance(enhancer: Enhancer, channels: slice, block: Samples | None) -> Samples:
    """None ends the recording."""
    if block is None:
        return enhancer.flush()
    return enhancer.feed(np.ascontiguousarray(block[:, channels]))
