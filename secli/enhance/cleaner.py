"""Cleaning one file."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from secli.audio.framing import Samples
from secli.audio.recording import Recording
from secli.audio.rewriting import rewrite
from secli.enhance.enhancer import Enhancer
from secli.enhance.ledger import digest, file_stamp
from secli.enhance.network import Network
from secli.enhance.plan import Job
from secli.enhance.threads import made_ahead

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

    def enhancer(
        self, job: Job, recording: Recording, map_channels: Callable[..., Iterable[Samples]]
    ) -> Enhancer:
        return Enhancer(self.network, recording.rate, self.limit_db, map_channels=map_channels)

    def clean(
        self, job: Job, target: Path, format: str | None, on_block: OnBlock, threads: int = 1
    ) -> int:
        """Returns the number of samples that were clipped.

        With `threads` to spare, channels run side by side, and so do reading, cleaning and writing.
        """

        def process(recording: Recording) -> Generator[Samples, None, None]:
            samples = (recording.seconds or math.inf) * recording.rate * recording.channels
            useful = threads if samples > _WORTH_THREADS_SAMPLES else 1
            with closing(self._cleaned(job, recording, on_block, useful)) as blocks:
                yield from made_ahead(blocks) if useful > 1 else blocks

        return rewrite(Path(job.source), target, process, format)

    def _cleaned(
        self, job: Job, recording: Recording, on_block: OnBlock, threads: int
    ) -> Generator[Samples, None, None]:
        with ExitStack() as stack:
            blocks = recording.blocks()
            map_channels: Callable[..., Iterable[Samples]] = map
            if threads > 1:
                from concurrent.futures import ThreadPoolExecutor

                blocks = stack.enter_context(closing(made_ahead(blocks)))
                map_channels = stack.enter_context(ThreadPoolExecutor(threads)).map
            enhancer = self.enhancer(job, recording, map_channels)
            for block in blocks:
                yield enhancer.feed(block)
                on_block(recording, len(block) / recording.rate)
            yield enhancer.flush()
