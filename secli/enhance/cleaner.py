"""Cleaning one file."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from secli.audio.framing import Samples
from secli.audio.outcome import Rewritten
from secli.audio.recording import Recording
from secli.audio.rewriting import rewrite
from secli.enhance.enhancer import Enhancer
from secli.enhance.ledger import digest, file_stamp
from secli.enhance.network import Network
from secli.enhance.plan import Job

_WORTH_THREADS_SAMPLES = 2**19

OnBlock = Callable[[Recording, float], None]
"""Told the seconds of each block that was cleaned. It may raise, to end the work."""


@dataclass(frozen=True)
class Cleaner:
    network: Network
    limit_db: float | None = None

    def recipe(self, job: Job) -> str:
        """Differs whenever the output could."""
        return digest(file_stamp(job.source), self.network.fingerprint, self.limit_db)

    def network_for(self, job: Job, recording: Recording) -> Network:
        return self.network

    def clean(
        self, job: Job, target: Path, format: str | None, on_block: OnBlock, threads: int = 1
    ) -> Rewritten:
        """With `threads` to spare, channels are cleaned side by side, as this one does the I/O."""

        def process(recording: Recording) -> Generator[Samples]:
            with closing(self._cleaned(job, recording, threads)) as blocks:
                for block in blocks:
                    on_block(recording, len(block) / recording.rate)
                    yield block

        return rewrite(Path(job.source), target, process, format)

    def _cleaned(self, job: Job, recording: Recording, threads: int) -> Generator[Samples]:
        blocks, channels = chain(recording.blocks(), [None]), recording.channels
        network = self.network_for(job, recording)

        def step_for(first: int, end: int) -> Callable[[Samples | None], Samples]:
            enhancer = Enhancer(network, recording.rate, self.limit_db)
            return partial(_advance, enhancer, slice(first, end))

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
