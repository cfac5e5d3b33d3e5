"""Cleaning one file."""

import math
from collections import deque
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, TypeGuard

from secli.audio.framing import Samples
from secli.audio.outcome import Rewritten
from secli.audio.pieces import scratch_beside
from secli.audio.recording import Damage, Recording
from secli.audio.rewriting import rewrite
from secli.audio.segments import Segment, write_segment
from secli.backends.network import AudioVisualNetwork, Network
from secli.enhance.cleaning import Findings, cleaned_blocks
from secli.enhance.options import Options
from secli.enhance.spool import Spool
from secli.errors import SecliError
from secli.manifest import Record

_WORTH_THREADS_SAMPLES = 2**19

type OnBlock = Callable[[Recording, float], None]
"""Told the seconds of each block that was cleaned. It may raise, to end the work."""


class Cleaned(NamedTuple):
    written: Rewritten
    findings: Record
    """The fields that its record gets."""


def needs_pictures(network: object) -> TypeGuard[AudioVisualNetwork]:
    return isinstance(network, AudioVisualNetwork) and network.needs_pictures


@dataclass
class FileCleaning:
    """A network that needs pictures watches `video`, or else the source itself.

    With `threads` to spare, channels are cleaned side by side, as this one reads and writes.
    """

    source: Path
    network: Network
    options: Options
    format: str | None = None
    video: Path | None = None
    threads: int = 1
    on_block: OnBlock = lambda *_: None
    segment: Segment | None = None
    _findings: Findings = field(default_factory=Findings, init=False)
    _spools: deque[Spool] = field(default_factory=deque, init=False)

    def write(self, target: Path, removed: Path | None = None) -> Cleaned:
        """`removed` gets the input minus the output. The caller makes the writes atomic."""
        needs_spool = removed or self.options.loudness is not None
        self._spool_beside = target if needs_spool else None
        try:
            with ExitStack() as self._scratch:
                sound, damage = self._cut(self.segment) if self.segment else (self.source, [])
                written = rewrite(sound, target, self._output, self.format)
                written.damage += damage
                if removed:
                    written.clipped += rewrite(sound, removed, self._rest, self.format).clipped
        except SecliError as error:
            # The reader of the sound and that of the pictures each name the file.
            error.args = (str(error).replace(2 * f"{self.source}: ", f"{self.source}: "),)
            raise
        return Cleaned(written, {"seconds": round(written.seconds, 3), **self._findings.record()})

    def _cut(self, segment: Segment) -> tuple[Path, list[Damage]]:
        """The segment as a private file of its own, and the damage that was met in it."""
        if needs_pictures(self.network):
            raise SecliError(f"{self.source}: this model takes no 'start' or 'duration'")
        sound = Path(self._scratch.enter_context(NamedTemporaryFile(suffix=".wav")).name)  # noqa: SIM115
        write_segment(self.source, segment, sound, damage := list[Damage]())
        return sound, damage

    def _output(self, recording: Recording) -> Generator[Samples]:
        spool, lufs = self._new_spool(recording), self.options.loudness
        samples = (recording.seconds or math.inf) * recording.rate * recording.channels
        blocks = cleaned_blocks(
            recording.blocks(),
            recording.rate,
            self._network_for(recording),
            self.options,
            self._findings,
            recording.starts_at + ((self.segment and self.segment.start) or 0),
            self.threads if samples > _WORTH_THREADS_SAMPLES else 1,
        )
        with closing(blocks):
            for block in blocks:
                self.on_block(recording, len(block) / recording.rate)
                if spool:
                    spool.append(block)
                if lufs is None:
                    yield block
        if spool and lufs is not None:
            from secli.enhance.loudness import at_loudness

            for block in at_loudness(spool, lufs, self._findings, recording.layout):
                self.on_block(recording, 0)
                yield block

    def _new_spool(self, recording: Recording) -> Spool | None:
        if not self._spool_beside:
            return None
        file = self._scratch.enter_context(scratch_beside(self._spool_beside))
        self._spools.append(Spool(file, recording.rate, recording.channels))
        return self._spools[-1]

    def _rest(self, recording: Recording) -> Generator[Samples]:
        """The second rewrite asks for the same tracks and parts, in the same order."""
        spool, done = self._spools.popleft(), 0
        for block in recording.blocks():
            self.on_block(recording, 0)
            yield block - spool.read(done, done := done + len(block))

    def _network_for(self, recording: Recording) -> Network:
        if not needs_pictures(network := self.network):
            return self.network
        from secli.video.pictures import has_pictures

        if self.video in (None, self.source) and not has_pictures(self.source):
            raise SecliError("has no pictures, and this model needs them; --video gives them")
        return network.watching(self.video or self.source, recording.rate, recording.channels)
