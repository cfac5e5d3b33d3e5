"""A whole recording's way through the model, in blocks, and what came of it."""

import math
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np

from secli.audio.framing import Samples
from secli.backends.network import Network
from secli.enhance.enhancer import Enhancer
from secli.enhance.options import Options, Ranges
from secli.manifest import Record

_FADE_SECONDS = 0.05
_MOST_REMOVED_DB, _NOTABLE_LU = 120, 0.3


@dataclass
class Findings:
    """Over all that was cleaned. The energies are those before any change of loudness."""

    heard_energy: float = 0.0
    kept_energy: float = 0.0
    frames: int = 0
    speech_frames: int = 0
    missing_lu: float = 0.0
    """How far its peaks kept it from the loudness that was asked for."""

    def record(self) -> Record:
        kept = max(self.kept_energy, self.heard_energy * 10 ** (-_MOST_REMOVED_DB / 10))
        return {
            "removed_db": round(10 * math.log10(self.heard_energy / kept), 2) if kept else 0.0,
            "speech_share": round(self.speech_frames / max(self.frames, 1), 3),
        } | ({"missing_lu": round(self.missing_lu, 1)} if self.missing_lu > _NOTABLE_LU else {})


def cleaned_blocks(
    blocks: Iterable[Samples],
    rate: int,
    network: Network,
    options: Options,
    findings: Findings,
    starts_at: float = 0,
    threads: int = 1,
) -> Generator[Samples]:
    """(samples, channels), in and out. With `threads`, the caller reads and writes meanwhile."""
    enhancer = Enhancer(
        network, rate, options.limit_db, separate_channels=options.separate_channels
    )
    sparing = _Sparing(options.spare, rate, starts_at) if options.spare else None

    def count_speech(probabilities: Samples) -> None:
        findings.frames += len(probabilities)
        findings.speech_frames += int(np.count_nonzero(probabilities.max(axis=1) > 0.5))

    def advance(block: Samples | None) -> Samples:
        cleaned = enhancer.flush() if block is None else enhancer.feed(block)
        if sparing:
            cleaned = sparing.put_back(block, cleaned)
        findings.heard_energy += 0 if block is None else float(np.vdot(block, block))
        findings.kept_energy += float(np.vdot(cleaned, cleaned))
        return cleaned

    enhancer.on_speech = count_speech
    if threads == 1:
        yield from filter(len, map(advance, chain(blocks, [None])))
        return
    from secli.executor.threads import Threads, in_background

    with (
        Threads(threads) as pool,
        closing(in_background(advance, chain(blocks, [None]))) as cleaned,
    ):
        enhancer.each_channel = pool.map
        yield from filter(len, cleaned)


class _Sparing:
    """Puts the input's own samples back within the ranges, and fades outside them."""

    def __init__(self, ranges: Ranges, rate: int, starts_at: float) -> None:
        self._bounds = np.round((np.array(ranges) - starts_at) * rate)
        self._fade, self._position = _FADE_SECONDS * rate, 0
        self._waiting = deque[Samples]()

    def put_back(self, fed: Samples | None, cleaned: Samples) -> Samples:
        if fed is not None:
            self._waiting.append(fed.copy())
        done = 0
        while done < len(cleaned):
            original = self._waiting.popleft()
            if len(rest := original[len(cleaned) - done :]):
                self._waiting.appendleft(rest)
            piece = cleaned[done : (done := done + len(original))]
            self._blend(piece, original[: len(piece)])
        return cleaned

    def _blend(self, cleaned: Samples, original: Samples) -> None:
        first, self._position = self._position, self._position + len(cleaned)
        starts, ends = self._bounds.T
        near = self._bounds[(starts - self._fade < self._position) & (ends + self._fade > first)]
        if len(near):
            places, distance = np.arange(first, self._position), np.inf
            for start, end in near:
                distance = np.minimum(distance, np.maximum(start - places, places + 1 - end))
            share = np.clip(distance / self._fade, 0, 1).astype(np.float32)[:, None]
            cleaned[:] = share * cleaned + (1 - share) * original
