"""Noisy and clean pairs, made from speech and noise. Each depends only on its generator."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat
from scipy import fft

from secli.audio.framing import Samples
from secli.data import effects, noises
from secli.data.effects import from_db, rms
from secli.data.rooms import dried, synthesise_room
from secli.data.store import Corpus
from secli.settings import Settings


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound must come first")
    return bounds


Share = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class MixSettings(Settings):
    """The defaults add one recorded noise to unchanged speech. Shares are probabilities."""

    snr_db: Range = (-5, 20)
    exact_snr: bool = False
    """Set the SNR against each piece of speech, not against the recordings it is cut from."""
    level_db: Range = (-36, -17)
    """RMS of the mixture, in dBFS."""
    rooms: Share = 0
    """Speech in a room. The target keeps the room, but for `drying`."""
    drying: NonNegativeFloat = 0
    """How much faster the late echoes die in the target, in dB a second."""
    kept_rumble_db: float | None = None
    """The most that the target keeps below 50 Hz, against the rest. Any more counts as noise."""
    babble: Share = 0
    synthetic: Share = 0
    """Hiss, hum or clatter instead of a recording."""
    more_noises: Annotated[float, Field(ge=0, le=0.9)] = 0
    """After each noise, the chance of one more."""
    rumble: Share = 0
    """The noise also gets the deep rumble of a vehicle, a building or wind."""
    speed: Annotated[float, Field(ge=0, le=0.5)] = 0
    """Largest change of the speech's speed and pitch; noise changes three times as much."""
    colouring: Annotated[float, Field(ge=0, le=3)] = 0
    """Strength of the random equalisers, and of rooms and swells on the noise."""
    band_limited: Share = 0
    clipped: Share = 0
    pauses: Share = 0
    """A stretch of the speech is left out, at times all of it."""
    clean: Share = 0


MIX_PRESETS: dict[str, dict[str, Any]] = {
    "plain": {},
    "halo": {"snr_db": (-5, 15), "rooms": 1},
    "wide": {
        "snr_db": (-4, 24),
        "rooms": 0.15,
        "babble": 0.17,
        "synthetic": 0.25,
        "more_noises": 0.45,
        "speed": 0.15,
        "colouring": 1,
        "band_limited": 0.08,
        "clipped": 0.02,
        "pauses": 0.15,
        "clean": 0.04,
    },
}


class Mixture(NamedTuple):
    noisy: Samples
    clean: Samples
    snr_db: float | None
    """None for clean speech."""


class Mixer:
    def __init__(
        self, settings: MixSettings, speech: Corpus, noise: Corpus, rooms: Corpus | None = None
    ) -> None:
        self.settings, self.speech, self.noise, self.rooms = settings, speech, noise, rooms
        for corpus in filter(None, (speech, noise, rooms)):
            corpus.decode()

    def mix(self, rng: np.random.Generator, length: int) -> Mixture:
        settings = self.settings
        noisy, clean = self._speech(rng, length)
        snr_db = None
        if rng.random() >= settings.clean:
            snr_db = rng.uniform(*settings.snr_db)
            noisy = noisy + self.noises(rng, length) * from_db(-snr_db)
        if rng.random() < settings.band_limited:
            gains = effects.band_limit(rng, length // 2 + 1)
            noisy, clean = fft.irfft(fft.rfft([noisy, clean]) * gains, length)
        if rng.random() < settings.clipped:
            ceiling = float(np.abs(noisy).max()) * rng.uniform(0.2, 0.8)
            noisy, clean = noisy.clip(-ceiling, ceiling), clean.clip(-ceiling, ceiling)
        # The floor keeps faint noise in a pause from being raised to the level of speech.
        gain = from_db(rng.uniform(*settings.level_db)) / max(rms(noisy), 0.3)
        return Mixture(noisy * gain, clean * gain, snr_db)

    def _speech(self, rng: np.random.Generator, length: int) -> tuple[Samples, Samples]:
        """As it is heard, and as it is wanted."""
        settings = self.settings
        speed = np.exp(rng.uniform(-1, 1) * settings.speed) if rng.random() < 0.6 else 1
        count = effects.source_length(length, speed)
        if settings.exact_snr:
            piece = _at_level(_audible_piece(self.speech, rng, count, loop=False), 1)
        else:
            piece = self.speech.piece(rng, count)
        level = rms(piece)
        if rng.random() < settings.pauses:
            start, end = np.sort(rng.uniform(-0.5, 1.3, 2)).clip(0, 1) * len(piece)
            time = np.arange(len(piece), dtype=np.float32)
            piece *= (np.maximum(start - time, time - end) / 320).clip(0, 1)
            level = rms(piece)
        spectrum = effects.stretched_spectrum(piece, length)
        if settings.colouring:
            strength = settings.colouring * rng.random()
            tilt = rng.uniform(-3, 2) * strength
            spectrum *= effects.equaliser(rng, len(spectrum), 4 * strength, tilt)
        if rng.random() < settings.rooms:
            room = self._room(rng)
            # The tail wraps round to the piece's start, where it stands for earlier sound.
            spectrum = spectrum * fft.rfft([room, dried(room, settings.drying)], length)
        if settings.kept_rumble_db is not None:
            heard, wanted = np.atleast_2d(spectrum)[[0, -1]]
            spectrum = np.stack([heard, effects.with_less_rumble(wanted, settings.kept_rumble_db)])
        versions = np.atleast_2d(fft.irfft(spectrum, length))
        versions *= np.float32(level / max(rms(versions[0]), 1e-12))
        return versions[0], versions[-1]

    def noises(self, rng: np.random.Generator, length: int) -> Samples:
        total = self._noise(rng, length)
        while rng.random() < self.settings.more_noises:
            total += self._noise(rng, length) * from_db(rng.uniform(-15, 5))
        # With no rumble, nothing is drawn, so a seed gives the same mixtures without the setting.
        if self.settings.rumble and rng.random() < self.settings.rumble:
            total += _at_level(noises.rumble(rng, length), from_db(rng.uniform(-10, 15)))
        return _at_level(total, 1)

    def _noise(self, rng: np.random.Generator, length: int) -> Samples:
        settings = self.settings
        stretch = effects.source_length(length, np.exp(rng.uniform(-3, 3) * settings.speed))
        kind, room_share, tilt = rng.random(), 0.2, rng.uniform(-7, 2)
        if kind < settings.babble:
            source = self._babble(rng, effects.source_length(length, (stretch / length) ** 0.3))
            room_share, tilt = 0.8, tilt / 2
        elif kind < settings.babble + settings.synthetic:
            make = (noises.hiss, noises.hum, noises.clatter)[rng.choice(3, p=[0.6, 0.15, 0.25])]
            source, tilt = make(rng, length), tilt * 1.5
        else:
            source = _audible_piece(self.noise, rng, stretch, loop=True)
        spectrum = effects.stretched_spectrum(source, length)
        if settings.colouring:
            ripple, tilt = settings.colouring * rng.uniform(1, 7), settings.colouring * tilt
            spectrum *= effects.equaliser(rng, len(spectrum), ripple, tilt)
        if rng.random() < settings.colouring * room_share:
            spectrum *= fft.rfft(self._room(rng, direct=rng.random() ** 2), length)
        samples = fft.irfft(spectrum, length)
        if rng.random() < settings.colouring * 0.25:
            samples *= noises.swell(rng, length)
        return _at_level(samples, 1)

    def _babble(self, rng: np.random.Generator, length: int) -> Samples:
        total = np.zeros(length, np.float32)
        for _ in range(rng.integers(4, 12)):
            total += self.speech.piece(rng, length) * from_db(rng.uniform(-8, 0))
        return total

    def _room(self, rng: np.random.Generator, direct: float = 1) -> Samples:
        if self.rooms is None:
            response = synthesise_room(rng)
        else:
            store, index = self.rooms.pick(rng)
            response = self.rooms.read(store, index, 0, int(store.lengths[index]))
            response = response[np.abs(response).argmax() :]
        response[0] *= direct
        return response


def _audible_piece(corpus: Corpus, rng: np.random.Generator, length: int, loop: bool) -> Samples:
    # Many clips are one short event, then silence, which must not be raised to full level.
    for _ in range(20):
        piece = corpus.piece(rng, length, loop)
        if rms(piece) > 0.1:
            break
    return piece


def _at_level(samples: Samples, level: float) -> Samples:
    return samples * np.float32(level / max(rms(samples), 1e-12))
