"""`Enhancer`: audio in, cleaner audio out, in pieces of any size."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from secli.audio.framing import Samples
from secli.audio.limits import MAX_CHANNELS, check_rate
from secli.backends import open_network
from secli.backends.network import Network
from secli.enhance.channel import Channel
from secli.errors import SecliError


class Enhancer:
    """Takes the noise out of one recording at a time.

    `feed` and `flush` together return exactly as many samples as were fed, aligned with them,
    however the input was split. Samples are floats with full scale at 1, shaped (samples,) or
    (samples, channels). Each channel is cleaned by itself.

    `model` is a shipped model's name, a model file or a `Network`. `limit_db` caps the
    attenuation. `remove_offset=False` gives the model a DC offset as it is.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Network = "default",
        rate: int = 16_000,
        limit_db: float | None = None,
        *,
        remove_offset: bool = True,
    ) -> None:
        check_rate(rate)
        if limit_db is not None and not limit_db >= 0:
            raise SecliError(f"the attenuation limit must be 0 dB or more, not {limit_db}")
        if isinstance(model, str | os.PathLike):
            model = open_network(model if isinstance(model, str) else Path(model))
        self.network, self.rate = model, rate
        self.framing = model.framing.at_rate(rate)
        self._kept_share = 0.0 if limit_db is None else 10 ** (-limit_db / 20)
        self._remove_offset = remove_offset
        self._channels: list[Channel] = []
        self._part_hop = self._originals = np.zeros(0, np.float32)
        self._owed = 0

    def feed(self, samples: ArrayLike) -> Samples:
        """Take the next samples, and return the cleaned samples that are ready."""
        fresh = self._checked(samples)
        self._owed += len(fresh)
        if self._kept_share:
            self._originals = np.concatenate((self._originals, fresh))
        if len(fresh) and not (len(self._part_hop) or len(fresh) % self.framing.hop):
            return self._run(Channel.push, fresh)
        joined = np.concatenate((self._part_hop, fresh))
        whole = len(joined) - len(joined) % self.framing.hop
        self._part_hop = joined[whole:].copy()
        return self._run(Channel.push, joined[:whole]) if whole else joined[:0]

    def flush(self) -> Samples:
        """End the recording and return the rest. The next `feed` starts a new recording."""
        rest = self._run(Channel.finish, self._part_hop) if self._owed else self._part_hop[:0]
        self._channels = []
        return rest

    def _checked(self, given: ArrayLike) -> Samples:
        samples = np.asarray(given)
        if samples.dtype != np.float32:
            if samples.dtype.kind != "f":
                raise SecliError(f"samples must be floats from -1 to 1, not {samples.dtype}")
            samples = samples.astype(np.float32)
        if not math.isfinite(np.vdot(samples, samples)):
            raise SecliError("some samples are not finite numbers, or are absurdly large")
        if not self._channels or samples.ndim == 0 or samples.shape[1:] != self._part_hop.shape[1:]:
            self._start(samples.shape)
        return samples

    def _start(self, shape: tuple[int, ...]) -> None:
        count = math.prod(shape[1:])
        if len(shape) not in (1, 2) or not 1 <= count <= MAX_CHANNELS:
            expected = f"(samples,) or (samples, channels), with up to {MAX_CHANNELS} channels"
            raise SecliError(f"audio must be shaped {expected}, not {shape}")
        if self._channels:
            raise SecliError(f"audio shaped {shape} has other channels than the audio before it")
        self._part_hop = self._originals = np.zeros((0, *shape[1:]), np.float32)
        self._channels = [
            Channel(self.network, self.rate, self._remove_offset) for _ in range(count)
        ]

    def _run(self, step: Callable[[Channel, Samples], Samples], samples: Samples) -> Samples:
        if samples.ndim == 1:
            cleaned = step(self._channels[0], samples)
        elif len(self._channels) == 1:
            cleaned = step(self._channels[0], samples[:, 0])[:, None]
        else:
            cleaned = np.stack(list(map(step, self._channels, samples.T)), axis=1)
        cleaned = cleaned[: self._owed]
        self._owed -= len(cleaned)
        if not math.isfinite(np.vdot(cleaned, cleaned)):
            raise SecliError("the model's output is not finite; the audio may be far too loud")
        if self._kept_share:
            cleaned += self._kept_share * (self._originals[: len(cleaned)] - cleaned)
            self._originals = self._originals[len(cleaned) :]
        return cleaned
