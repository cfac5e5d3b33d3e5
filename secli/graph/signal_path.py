"""The way from samples to a network and back, at one rate, as parts with rows between them.

    samples → hear → network → judge → link → speak → samples

A `heard` row is a spectrum and then the newest hop as it came. At any rate, spectra have the
magnitudes that the same sound would have at the model's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from secli.audio.framing import Framing
from secli.audio.treble_bands import TRUSTED_SHARE, TrebleBands
from secli.graph import fourier
from secli.graph.causal import as_causal, earlier, with_state
from secli.graph.circuit import CONTROLS, SAMPLES, Circuit, Part, Wire
from secli.graph.linking import linked
from secli.graph.nodes import Array, Node, concat, constant, frame_input, total
from secli.graph.offset import either, without_offset

FILLED, KEPT_SHARE, LIVE = range(3)
"""The controls: how many of a hop's samples are real; how much of the input is mixed back in; and
0 for the frames that only flush a network's look-ahead."""

# Models clean a faint mirror image better than an empty band, which is rare in training.
_IMAGE_GAIN = 0.1
_GUIDE_FROM_SHARE = 0.5
_VOICE_HZ = (100, 4_000)


class Rows(Protocol):
    """An array of rows, or a `Wire`."""

    def __getitem__(self, index: Any) -> Self: ...


type Run[R] = Callable[..., R]
"""Gives a part its inputs, and returns its output."""


class Judged[R](NamedTuple):
    heard: R
    kept: R
    hop: R
    speech: R


@dataclass(frozen=True)
class SignalPath:
    model: Framing
    rate: int
    removes_offset: bool = True
    detects_speech: bool = False
    """Whether the network's spectrum ends with one more bin: the probability of speech."""
    treble: Part | None = None
    """Gives the gains above the model's band. Without it they follow the model's top bands."""

    @cached_property
    def framing(self) -> Framing:
        return self.model.at_rate(self.rate)

    def latency(self, lookahead_frames: int) -> int:
        """In samples, for a caller who takes one out for each that it puts in."""
        return self.framing.window + lookahead_frames * self.framing.hop

    def usual_controls(self) -> Array:
        """Whole hops of a recording, with no limit."""
        return np.array([self.framing.hop, 0, 1], np.float32)

    def hear[R: Rows](self, run: Run[R], hops: R, filled: R) -> tuple[R, R]:
        """The heard rows, and the network's input."""
        heard = run(self._parts["hear"], hops, filled)
        return heard, heard[:, : 2 * self.model.bins]

    def judge[R: Rows](self, run: Run[R], heard: R, enhanced: R) -> Judged[R]:
        floats, hop_at = 2 * self.framing.bins, 2 * self._heard_bins
        inputs = [heard[:, :hop_at], enhanced]
        if self._bands:
            whole, low = self._bands.input_bins
            inputs.append(run(self.treble, heard[:, : 2 * whole], enhanced[:, : 2 * low]))
        made = run(self._parts["judge"], *inputs)
        return Judged(heard[:, :floats], made[:, :floats], heard[:, hop_at:], made[:, floats:])

    def link[R: Rows](self, run: Run[R], own: Judged[R], others: Sequence[R]) -> Judged[R]:
        """`others` is what the other channels heard and kept, summed."""
        kept = run(self._parts["link"], own.heard, own.kept, *others)
        return own._replace(kept=kept)

    def speak[R: Rows](self, run: Run[R], judged: Judged[R], kept_share: R) -> R:
        """Rows of a hop and the probability of speech. The samples are late by the overlap."""
        return run(self._parts["speak"], judged.kept, judged.hop, judged.speech, kept_share)

    def circuit(
        self, network: Part, lookahead_frames: int, floats_from: Callable[[Part], int], stereo: bool
    ) -> Circuit:
        """All of it around a causal network. Two channels lie end to end, in and out."""
        hop, channels = self.framing.hop, range(1 + stereo)
        circuit = Circuit(len(channels) * hop, floats_from)
        filled, kept_share = (Wire(CONTROLS, range(at, at + 1)) for at in (FILLED, KEPT_SHARE))
        judged = []
        for channel in channels:
            hops = Wire(SAMPLES, range(channel * hop, (channel + 1) * hop))
            heard, spectrum = self.hear(circuit.add, hops, filled)
            enhanced = circuit.add(network, spectrum)
            if lookahead_frames:
                wait = self._part(lambda x: earlier(x, lookahead_frames), len(heard.span))
                heard = circuit.add(Part(f"wait {lookahead_frames} {len(heard.span)}", wait), heard)
            judged.append(self.judge(circuit.add, heard, enhanced))
        if stereo:
            judged = [
                self.link(circuit.add, a, (b.heard, b.kept)) for a, b in zip(judged, judged[::-1])
            ]
        circuit.outputs = tuple(self.speak(circuit.add, x, kept_share) for x in judged)
        return circuit

    @cached_property
    def _bands(self) -> TrebleBands | None:
        has_treble = self.treble and self.framing.bins > self.model.bins
        return TrebleBands(self.model) if has_treble else None

    @property
    def _heard_bins(self) -> int:
        return max(
            self.framing.bins, self.model.bins, *(self._bands.input_bins if self._bands else ())
        )

    @cached_property
    def _parts(self) -> dict[str, Part]:
        hop, spectrum = self.framing.hop, 2 * self.framing.bins
        enhanced = (2 * self.model.bins, 2 * self.detects_speech)
        gains = self._bands.high if self._bands else 0
        builds = {
            "hear": self._part(self._hear, hop, 1),
            "judge": self._part(self._judge, 2 * self._heard_bins, *enhanced, gains),
            "link": self._part(linked, *[spectrum] * 4),
            "speak": self._part(self._speak, spectrum, hop, 1, 1),
        }
        facts = {
            "hear": (self.removes_offset, self._heard_bins),
            "judge": (self.detects_speech, gains),
        }
        return {
            name: Part(f"{name} {self.model} {self.rate} {facts.get(name)}", build)
            for name, build in builds.items()
        }

    @staticmethod
    def _part(function: Callable[..., Node], *sizes: int) -> Callable[[], Any]:
        """`function` gets the pieces of a row, and None for those of no size."""

        def build() -> Any:
            row, bounds = frame_input([sum(sizes)]), pairwise(accumulate(sizes, initial=0))
            return as_causal(function(*(row.slice(-1, a, b) if a < b else None for a, b in bounds)))

        return build

    def _hear(self, hop: Node, filled: Node) -> Node:
        framing, model = self.framing, self.model
        level = without_offset(hop, filled) if self.removes_offset else hop
        ages = reversed(range(framing.window // framing.hop))
        frame = concat([earlier(level, age) for age in ages], -1) * constant(
            framing.analysis_window()
        )
        bins = max(framing.bins, model.bins)
        spectrum = fourier.transform(frame, bins, model.window / framing.window)
        if bins > framing.bins:
            places = np.arange(bins)
            gains = np.where(places < framing.bins, 1, _IMAGE_GAIN)
            signs = np.where(places > framing.window, -1, 1)
            spectrum *= constant(np.column_stack([gains, gains * signs]).ravel())
        return concat([fourier.fitted(spectrum, 2 * self._heard_bins), hop], -1)

    def _judge(self, heard: Node, enhanced: Node, speech: Node | None, gains: Node | None) -> Node:
        floats, model = 2 * self.framing.bins, self.model
        if gains and self._bands:
            kept = _with_treble(heard.slice(-1, 0, floats), enhanced, gains, self._bands)
        elif floats > 2 * model.bins:
            top = int(TRUSTED_SHARE * model.bins)
            gain = _gain(heard, enhanced, int(_GUIDE_FROM_SHARE * model.bins), top)
            kept = [enhanced.slice(-1, 0, 2 * top), heard.slice(-1, 2 * top, floats) * gain]
        else:
            kept = [enhanced.slice(-1, 0, floats)]
        low, high = (hz * model.window // model.rate for hz in _VOICE_HZ)
        speech = speech.slice(-1, 0, 1) if speech else _gain(heard, enhanced, low, high + 1)
        return concat([*kept, speech], -1)

    def _speak(self, kept: Node, hop: Node, speech: Node, kept_share: Node) -> Node:
        size, step = self.framing.window, self.framing.hop
        frame = fourier.inverse(kept, size, size / self.model.window)
        frame *= constant(self.framing.synthesis_window())
        pieces = [frame.slice(-1, at, at + step) for at in range(0, size, step)]
        cleaned = reduce(add, (earlier(piece, age) for age, piece in enumerate(pieces)))
        # A new share comes in over one hop, which makes no click.
        hops_so_far = with_state(speech, lambda before: (before + 1).apply("min", 2))
        start = either(hops_so_far - 1, earlier(kept_share), kept_share)
        share = start + (kept_share - start) * constant(np.arange(1, step + 1) / step)
        return concat([cleaned * (1 - share) + earlier(hop, len(pieces) - 1) * share, speech], -1)


def _gain(heard: Node, enhanced: Node, low: int, high: int) -> Node:
    """What the network did to these bins together, and at most 1."""
    spans = (x.slice(-1, 2 * min(low, high - 1), 2 * high) for x in (heard, enhanced))
    before, after = (total(x * x, [-1]) for x in spans)
    return (after / (before.apply("max", after) + 1e-30)).apply("sqrt")


def _with_treble(heard: Node, enhanced: Node, gains: Node, bands: TrebleBands) -> list[Node]:
    """Above 24 kHz, the highest band's gain goes on."""
    (floats,), (top, low) = heard.shape, (2 * bins for bins in bands.input_bins)
    each = (gains.reshape((-1, 1)) * constant(np.ones((1, 2 * bands.size)))).flat()
    banded = heard.slice(-1, low, end := min(floats, top)) * each.slice(-1, 0, end - low)
    highest = gains.slice(-1, bands.high - 1, bands.high)
    beyond = [heard.slice(-1, top, floats) * highest] if floats > top else []
    return [enhanced.slice(-1, 0, low), banded, *beyond]
