"""`Enhancer`: audio in, cleaner audio out, in pieces of any size."""

import math
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from secli.audio.framing import Samples
from secli.audio.limits import MAX_CHANNELS, check_rate
from secli.audio.pcm import Quantiser
from secli.backends import open_network
from secli.backends.compiled import CompiledNetwork
from secli.backends.network import Network
from secli.enhance.channels import InStages, Map, OneCall
from secli.enhance.options import check_limit
from secli.errors import SecliError
from secli.graph.signal_path import FILLED, KEPT_SHARE, LIVE, SignalPath

type Model = str | os.PathLike[str] | Network

_INT16_STEP = np.float32(2**-15)
_signal_path = lru_cache(maxsize=32)(SignalPath)


def network_of(model: Model, live: bool = True) -> Network:
    if isinstance(model, str | os.PathLike):
        return open_network(model if isinstance(model, str) else Path(model), live=live)
    return model


def as_floats(given: ArrayLike) -> tuple[Samples, bool]:
    """The samples with full scale at 1, and whether they were int16."""
    samples = np.asarray(given)
    if samples.dtype == np.int16:
        return samples * _INT16_STEP, True
    if samples.dtype != np.float32:
        if samples.dtype.kind != "f":
            raise SecliError(f"samples must be floats from -1 to 1, or int16, not {samples.dtype}")
        samples = samples.astype(np.float32)
    if not math.isfinite(np.vdot(samples, samples)):
        raise SecliError("some samples are not finite numbers, or are absurdly large")
    return samples, False


def channel_count(shape: tuple[int, ...]) -> int:
    count = math.prod(shape[1:])
    if len(shape) not in (1, 2) or not 1 <= count <= MAX_CHANNELS:
        expected = f"(samples,) or (samples, channels), with up to {MAX_CHANNELS} channels"
        raise SecliError(f"audio must be shaped {expected}, not {shape}")
    return count


class Enhancer:
    """Takes the noise out of one recording at a time.

    `feed` and `flush` together return exactly as many samples as were fed, aligned with them,
    however the input was split. `process` returns as many as it is given, `latency` samples late.
    Samples are int16, or floats with full scale at 1, shaped (samples,) or (samples, channels).

    `model` is a shipped model's name, a model file or a `Network`. `limit_db` caps the
    attenuation. `remove_offset=False` gives the model a DC offset as it is. Channels that carry
    the same voice share their gains, unless they are `separate_channels`.
    """

    each_channel: Map = map
    """A thread pool's `map` runs channels side by side."""
    on_speech: Callable[[Samples], None] | None = None
    """Is given the probabilities of speech, (frames, channels), as they come."""

    def __init__(
        self,
        model: Model = "default",
        rate: int = 16_000,
        limit_db: float | None = None,
        *,
        remove_offset: bool = True,
        separate_channels: bool = False,
    ) -> None:
        check_rate(rate)
        self._controls = np.zeros(3, np.float32)
        self.limit_db = limit_db
        network = self.network = network_of(model)
        self._path = _signal_path(
            network.framing, rate, remove_offset, network.detects_speech, network.treble
        )
        self.rate, self.framing = rate, self._path.framing
        self._hop, self._linked = self.framing.hop, not separate_channels
        self._channels: OneCall | InStages | None = None
        self._part_hop = np.zeros(0, np.float32)
        self._delayed: NDArray[Any] | None = None
        self._rows = np.zeros((0, self._hop + 1, 1), np.float32)
        self._owed, self._early, self._gives_int16 = 0, 0, False
        self._quantiser = Quantiser(16)

    @property
    def limit_db(self) -> float | None:
        """A new limit comes in over one hop."""
        return self._limit_db

    @limit_db.setter
    def limit_db(self, limit_db: float | None) -> None:
        check_limit(limit_db)
        self._limit_db = limit_db
        self._controls[KEPT_SHARE] = 0 if limit_db is None else 10 ** (-limit_db / 20)

    @property
    def latency(self) -> int:
        """How many samples late the output of `process` is."""
        if self.network.lookahead_frames is None:
            raise SecliError("this model needs what comes later, so it cannot run live")
        return self._path.latency(self.network.lookahead_frames)

    @property
    def speech_probability(self) -> float:
        """Of the latest frame, from 0 to 1, in the channel where it is highest."""
        return float(self._rows[-1, -1].max()) if len(self._rows) else 0.0

    def feed(self, samples: ArrayLike) -> NDArray[Any]:
        """Take the next samples, and return the cleaned samples that are ready."""
        fresh, is_int16 = as_floats(samples)
        channels = self._channels
        if not channels or fresh.ndim == 0 or fresh.shape[1:] != self._part_hop.shape[1:]:
            channels = self._start(fresh.shape)
        self._gives_int16 = is_int16
        self._owed += len(fresh)
        if len(self._part_hop) or len(fresh) % self._hop or not len(fresh):
            joined = np.concatenate((self._part_hop, fresh))
            whole = len(joined) - len(joined) % self._hop
            fresh, self._part_hop = joined[:whole], joined[whole:].copy()
            if not whole:
                return self._as_given(fresh)
        return self._samples_of(channels.push(fresh))

    def process(self, frame: ArrayLike) -> NDArray[Any]:
        """Take the next samples, and return as many. The first `latency` are silence."""
        samples = np.asarray(frame)
        silence = self.latency if self._delayed is None else 0
        cleaned = self.feed(samples)
        if self._delayed is None:
            self._delayed = np.zeros((silence, *cleaned.shape[1:]), cleaned.dtype)
        elif self._delayed.dtype != cleaned.dtype:
            self._delayed = self._as_given(as_floats(self._delayed)[0])
        waiting = np.concatenate((self._delayed, cleaned)) if len(cleaned) else self._delayed
        self._delayed = waiting[len(samples) :]
        return waiting[: len(samples)]

    def flush(self) -> NDArray[Any]:
        """End the recording and return the rest. The next call starts a new recording."""
        rest, channels = self._as_given(self._part_hop[:0]), self._channels
        if channels and self._owed:
            padded = np.zeros(
                (self.framing.frame_count(len(self._part_hop)) * self._hop, *rest.shape[1:]),
                np.float32,
            )
            padded[: len(self._part_hop)] = self._part_hop
            self._controls[FILLED] = len(self._part_hop)
            last = [channels.push(padded)] if len(padded) else []
            rest = self._samples_of(np.concatenate([*last, channels.finish()]))
        if self._delayed is not None:
            rest = np.concatenate((self._delayed, rest))
        self._channels = self._delayed = None
        return rest

    def _start(self, shape: tuple[int, ...]) -> OneCall | InStages:
        count, network, path, controls = (
            channel_count(shape),
            self.network,
            self._path,
            self._controls,
        )
        if self._channels:
            raise SecliError(f"audio shaped {shape} has other channels than the audio before it")
        controls[[FILLED, LIVE]] = self._hop, 1
        try:
            if count == 1 and isinstance(network, CompiledNetwork):
                self._channels = OneCall(network, path, controls)
            else:
                self._channels = InStages(
                    network, path, controls, count, self._linked, self.each_channel
                )
        except ValueError as error:
            raise SecliError(
                f"this model cannot be compiled for {self.rate:,} Hz: {error}"
            ) from None
        self._part_hop = np.zeros((0, *shape[1:]), np.float32)
        self._rows, self._owed, self._early = self._rows[:0], 0, self._channels.late_frames
        return self._channels

    def _samples_of(self, rows: Samples) -> NDArray[Any]:
        if len(rows):
            self._rows = rows
        if self._early:
            rows, self._early = rows[self._early :], max(0, self._early - len(rows))
        if self.on_speech:
            self.on_speech(rows[:, -1])
        cleaned = rows[:, :-1].reshape(-1, *self._part_hop.shape[1:])[: self._owed]
        self._owed -= len(cleaned)
        if not math.isfinite(np.vdot(cleaned, cleaned)):
            raise SecliError("the model's output is not finite; the audio may be far too loud")
        return self._as_given(cleaned)

    def _as_given(self, samples: Samples) -> NDArray[Any]:
        return self._quantiser.words(samples) if self._gives_int16 else samples
