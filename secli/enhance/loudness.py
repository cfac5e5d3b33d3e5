"""Bringing a recording to a loudness by ITU-R BS.1770, with its true peaks held down."""

import math
from collections.abc import Generator, Iterable
from contextlib import suppress
from fractions import Fraction
from functools import cache

import av
import av.filter
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from secli.audio.framing import Samples
from secli.enhance.cleaning import Findings
from secli.enhance.spool import Spool

# Half a decibel under −1 dBTP, which a lossy encoder's overshoot may use.
_CEILING = 10 ** (-1.5 / 20)
_SILENT_LUFS, _CLOSE_LU, _MOST_TRIES = -70, 0.08, 6
# Past this, limiting only raises the noise between the words.
_MOST_EXTRA_DB = 12
# Peaks are found for each cell of a millisecond. The gain falls over twice this many before one.
_REACH_CELLS = 12
_SHORTEST_CELL, _LONGEST_CELL = 16, 96
_OVERSAMPLING, _HALF_TAPS = 8, 16
# No sound of a recording has a true peak this much above the samples around it.
_MOST_OVERSHOOT = 2
_MOST_SURROUND_CHANNELS = 8


def at_loudness(
    spool: Spool, lufs: float, findings: Findings, layout: str | None = None
) -> Generator[Samples]:
    """Silence stays as it is. Limiting lowers the loudness, so the gain is found by trying."""

    def shortfall(blocks: Iterable[Samples]) -> float:
        return lufs - integrated_lufs(blocks, spool.rate, spool.channels, layout)

    plain_db = shortfall(spool.read(start, stop) for start, stop in spool.spans(1))
    if math.isinf(plain_db):
        return _limited(spool, 0)
    gain_db, slope, missing = plain_db, 1.0, shortfall(_limited(spool, plain_db))
    for _ in range(_MOST_TRIES):
        step = min(missing / slope, plain_db + _MOST_EXTRA_DB - gain_db)
        if min(abs(missing), abs(step)) < _CLOSE_LU:
            break
        gain_db, before = gain_db + step, missing
        missing = shortfall(_limited(spool, gain_db))
        slope = min(max((before - missing) / step, 0.1), 1)
    findings.missing_lu = max(findings.missing_lu, missing)
    return _limited(spool, gain_db)


def integrated_lufs(
    blocks: Iterable[Samples], rate: int, channels: int, layout: str | None = None
) -> float:
    """By FFmpeg's meter. Minus infinity for what is too faint or too short to measure."""
    if not layout or "channels" in layout:
        usual = channels <= _MOST_SURROUND_CHANNELS
        layout = av.AudioLayout(f"{channels}c").name if usual else f"{channels} channels"
    graph, found = av.filter.Graph(), _SILENT_LUFS + 0.0
    source = graph.add_abuffer(None, rate, "flt", layout, time_base=Fraction(1, rate))
    meter = graph.add("ebur128", "metadata=1:framelog=quiet")
    graph.link_nodes(source, meter, graph.add("abuffersink")).configure()
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", layout)
        frame.sample_rate = rate
        graph.push(frame)
        latest = None
        with suppress(av.BlockingIOError):
            while True:
                latest = graph.pull()
        if latest:
            found = float(latest.metadata.get("lavfi.r128.I", found))
    return found if found > _SILENT_LUFS else -math.inf


def _limited(spool: Spool, gain_db: float) -> Generator[Samples]:
    """Each block is read with enough around it, so the limiter needs no state."""
    cell = min(max(spool.rate // 1000, _SHORTEST_CELL), _LONGEST_CELL)
    reach = math.ceil(_REACH_CELLS * spool.rate / 1000 / cell)
    margin, gain = (2 * reach + 2) * cell, np.float32(10 ** (gain_db / 20))
    taper = np.hanning(2 * reach + 1)
    for start, stop in spool.spans(cell):
        around = spool.read(start - margin - _HALF_TAPS, stop + margin + _HALF_TAPS) * gain
        block = around[margin + _HALF_TAPS :][: min(stop, spool.length) - start]
        allowed = _CEILING / np.maximum(_true_peaks(around, cell), _CEILING)
        if allowed.min() < 1:
            held = sliding_window_view(allowed, 2 * reach + 3).min(axis=1)
            smooth = np.convolve(held, taper / taper.sum(), "valid")
            centres = (np.arange(len(smooth)) - 0.5) * cell
            block *= np.interp(np.arange(len(block)), centres, smooth).astype(np.float32)[:, None]
        yield block


def _true_peaks(samples: Samples, cell: int) -> Samples:
    """For each cell, over all channels. Only those near the ceiling are oversampled."""
    cells = sliding_window_view(samples.T.copy(), cell + 2 * _HALF_TAPS, axis=1)[:, ::cell]
    inner = np.abs(samples[_HALF_TAPS:-_HALF_TAPS]).reshape(cells.shape[1], -1)
    peaks: Samples = inner.max(axis=1)
    near = peaks > _CEILING / _MOST_OVERSHOOT
    peaks[near] = np.abs(cells[:, near] @ _interpolator(cell)).max(axis=(0, 2))
    return peaks


@cache
def _interpolator(cell: int) -> Samples:
    """From a cell and its margins to the cell's samples and the points between them."""
    times = _HALF_TAPS + np.arange(cell * _OVERSAMPLING) / _OVERSAMPLING
    distance = np.arange(cell + 2 * _HALF_TAPS)[:, None] - times
    window = np.cos(np.pi / 2 * np.clip(distance / _HALF_TAPS, -1, 1)) ** 2
    return np.asarray(np.sinc(distance) * window, np.float32)
