"""Sounds to draw from, and batches of pieces cut from them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from secli.audio.framing import Samples
from secli.data import CORPUS_RATE
from secli.data.device import Device, Rows
from secli.data.draws import Values
from secli.data.store import Halves, Store, listed_records
from secli.errors import SecliError
from secli.manifest import CLEAN_FIELDS, Record

_MADE_SOUNDS = 1024
_AUDIBLE_POWER, _TRIES, _PROBES = 0.01, 20, 256

type Source = Path | list[Record]
"""A folder, a manifest, or the records themselves."""


class Sound(NamedTuple):
    """At an RMS of 1."""

    samples: Halves
    held: Rows
    """The same samples, on the device if there is room."""
    bandwidth: float


class Sounds(Protocol):
    def pick(self, random: Random, device: Device) -> Sound: ...


class Corpus:
    """Sources count by their duration, and one that is named twice counts twice.

    Within a source, recordings count by their records' `weight`, or else by their duration.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        rate: int = CORPUS_RATE,
        fields: Sequence[str] = CLEAN_FIELDS,
    ) -> None:
        self.rate, self.records = rate, list[Record]()
        self._stores: list[tuple[Store, NDArray[np.float64] | None]] = []
        for source in sources:
            records = listed_records(source, fields) if isinstance(source, Path) else source
            store = Store.of(records, fields, rate)
            self._stores.append((store, _weights(records)))
            self.records += records
        self._places = [(s, index) for s, _ in self._stores for index in range(len(s.paths))]
        self._held: dict[Store, Rows] = {}
        self.drawn: dict[int, None] = {}
        """Positions in `records`."""

    @property
    def stores(self) -> list[Store]:
        return [store for store, _ in self._stores]

    @property
    def chances(self) -> Values:
        """Of each of `records`, at a draw."""
        return np.diff(self._ends, prepend=0) / float(self._ends[-1])

    def decode(self) -> None:
        """Do now what the first `pick` would."""
        if not self._ends[-1]:
            raise SecliError(f"'{self.records[0].get('id')}' and the rest: every weight is zero")

    def hold(self, device: Device) -> None:
        if 2 * sum(store.lengths.sum() for store in self.stores) <= device.room_bytes:
            self._held = {store: device.take(store.all_levelled()) for store in self.stores}

    def pick(self, random: Random, device: Device) -> Sound:
        position = int(self._ends.searchsorted(random.random() * self._ends[-1], side="right"))
        self.drawn[position] = None
        store, index = self._places[position]
        samples, start = store.levelled(index), int(store.starts[index])
        held = self._held[store][start : start + len(samples)] if self._held else samples
        return Sound(samples, held, float(store.bandwidths[index]))

    @cached_property
    def _ends(self) -> Values:
        shares = []
        for store, weights in self._stores:
            lengths = store.lengths * (store.levels > 0)
            own = lengths if weights is None else weights * (lengths > 0)
            shares.append(own * (lengths.sum() / (own.sum() or 1)))
        return np.cumsum(np.concatenate(shares))


def _weights(records: Sequence[Record]) -> Values | None:
    weights = [record.get("weight") for record in records]
    if all(weight is None for weight in weights):
        return None
    for record, weight in zip(records, weights):
        if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
            raise SecliError(f"'{record.get('id')}' needs a 'weight' of 0 or more, as others have")
    return np.array(weights, np.float64)


class MadeSounds:
    """A fixed stock of synthetic sounds, each made when it is first drawn."""

    def __init__(self, make: Callable[[np.random.Generator, int], Samples], rate: int) -> None:
        self._make, self._rate = make, rate
        self._made: dict[int, Sound] = {}

    def pick(self, random: Random, device: Device) -> Sound:
        number = int(random.random() * _MADE_SOUNDS)
        if number not in self._made:
            samples = self._make(np.random.default_rng(number), self._rate)
            halves = (samples / np.sqrt(np.square(samples).mean())).astype(np.float16)
            held = device.take(halves) if device.room_bytes else halves
            self._made[number] = Sound(halves, held, self._rate / 2)
        return self._made[number]


def cut_pieces(
    sounds: Sounds, randoms: Sequence[Random], count: int, device: Device, loop: bool, audible: bool
) -> tuple[Rows, Values]:
    """`count` samples for each generator, from a random place; and each piece's bandwidth.

    At a sound's end, `loop` starts it again; otherwise another one follows. Many recordings are
    one short event, then silence: `audible` passes over such places.
    """
    parts, bandwidths = [], []
    for random in randoms:
        for _ in range(_TRIES if audible else 1):
            spans = _spans(sounds, random, count, device, loop)
            if not audible or _power(spans, count) > _AUDIBLE_POWER:
                break
        parts += [sound.held[span] for sound, span in spans]
        bandwidths.append(min(sound.bandwidth for sound, _ in spans))
    join = np.concatenate if isinstance(parts[0], np.ndarray) else device.xp.concatenate
    return device.floats(device.take(join(parts))).reshape(-1, count), np.array(bandwidths)


def _spans(
    sounds: Sounds, random: Random, count: int, device: Device, loop: bool
) -> list[tuple[Sound, slice]]:
    sound, spans = sounds.pick(random, device), []
    start = int(random.random() * len(sound.samples))
    while True:
        end = min(start + count, len(sound.samples))
        spans.append((sound, slice(start, end)))
        start, count = 0, count - (end - start)
        if not count:
            return spans
        if not loop:
            sound = sounds.pick(random, device)


def _power(spans: list[tuple[Sound, slice]], count: int) -> float:
    step = count // _PROBES | 1
    probes = np.concatenate([sound.samples[span][::step] for sound, span in spans])
    return float(np.square(probes, dtype=np.float32).mean())
