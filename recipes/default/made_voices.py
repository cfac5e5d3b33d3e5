"""Voices that are scarce in recordings, made from the corpus's speech by the WORLD vocoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyworld
from balance import full_band
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage, special
from sound import Sound, stored, with_floor
from source_table import Record, generator

from secli.data import CORPUS_RATE

type Values = NDArray[np.float64]

_ANALYSED_PER_SECOND = 100
_FRAMES_PER_SECOND = 200
_PASSAGE_SECONDS = 8
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12])


@dataclass(frozen=True)
class Voice:
    pitch: Values
    """In hertz for each frame, and zero where unvoiced."""
    envelope: Values
    """Power, by frame and frequency."""
    rate: int
    breath_db: float = -30
    """The share of noise at the bottom of a voiced frame. It rises with frequency."""

    @classmethod
    def of(cls, sound: Sound) -> Voice:
        samples = sound.samples.astype(np.float64)
        pitch, times = pyworld.dio(
            samples,
            sound.rate,
            frame_period=1000 / _ANALYSED_PER_SECOND,
            speed=4,
            allowed_range=0.2,
        )
        pitch = pyworld.stonemask(samples, pitch, times, sound.rate)
        voice = cls(pitch, pyworld.cheaptrick(samples, pitch, times, sound.rate), sound.rate)
        return voice.at(np.arange(0, len(pitch) - 1, _ANALYSED_PER_SECOND / _FRAMES_PER_SECOND))

    @property
    def hertz(self) -> Values:
        return np.linspace(0, self.rate / 2, self.envelope.shape[1])

    @property
    def power(self) -> Values:
        return np.asarray(self.envelope.sum(1))

    def at(self, frames: Values) -> Voice:
        """Frames may be fractional, and may repeat or stand still."""
        pitch = self.pitch[np.round(frames).astype(int)]
        return replace(self, pitch=pitch, envelope=_between(self.envelope, frames))

    def pitched(self, median_hz: float, spread: float = 1) -> Voice:
        ratios = self.pitch / np.median(self.pitch[self.pitch > 0])
        return replace(self, pitch=median_hz * np.clip(ratios, 0.5, 1.7) ** spread * (ratios > 0))

    def with_formants(self, ratio: float) -> Voice:
        bins = np.arange(len(self.hertz))
        return replace(
            self, envelope=_between(self.envelope.T, np.minimum(bins / ratio, bins[-1])).T
        )

    def tilted(self, db_per_octave: float) -> Voice:
        octaves = np.log2(np.clip(self.hertz, 200, 3000) / 1000)
        return self.scaled(10 ** (db_per_octave * octaves / 10))

    def scaled(self, gains: Values) -> Voice:
        return replace(self, envelope=self.envelope * gains)

    def vowels(self) -> list[slice]:
        """The stretches that are voiced and loud for 60 ms or more."""
        power = self.power
        runs, _ = ndimage.label((self.pitch > 0) & (power > np.percentile(power, 90) / 30))
        spans = (span for (span,) in ndimage.find_objects(runs))
        return [span for span in spans if span.stop - span.start >= 0.06 * _FRAMES_PER_SECOND]

    def sound(self) -> Sound:
        rise = np.clip(self.hertz / 9000, 0, 1)
        noise_share = np.where(self.pitch[:, None] > 0, 10 ** (self.breath_db * (1 - rise) / 20), 1)
        envelope = np.ascontiguousarray(self.envelope) + 1e-16
        samples = pyworld.synthesize(
            self.pitch, envelope, noise_share, self.rate, 1000 / _FRAMES_PER_SECOND
        )
        return Sound(samples.astype(np.float32), self.rate)


def whispered(voice: Voice, random: Generator) -> Voice:
    low_cut = 1 / (1 + (random.uniform(200, 900) / (voice.hertz + 1)) ** random.uniform(3, 8))
    changed = (
        voice.with_formants(random.uniform(1, 1.12)).tilted(random.uniform(0, 6)).scaled(low_cut)
    )
    # Without a voice, vowels are no louder than consonants.
    softer = np.where(voice.pitch > 0, 10 ** random.uniform(-1, 0), 1)
    changed = changed.scaled(ndimage.gaussian_filter1d(softer, 4)[:, None])
    return replace(changed, pitch=np.zeros_like(voice.pitch))


def high(voice: Voice, random: Generator) -> Voice:
    voice = voice.pitched(_log_uniform(280, 750, random), random.uniform(0.6, 1.2))
    return voice.with_formants(random.uniform(1.08, 1.4))


def low(voice: Voice, random: Generator) -> Voice:
    voice = voice.pitched(random.uniform(48, 80), 0.7).with_formants(random.uniform(0.82, 1))
    creak = np.exp(random.uniform(0, 0.2) * random.standard_normal(len(voice.pitch)))
    return replace(voice, pitch=voice.pitch * creak)


def shouted(voice: Voice, random: Generator) -> Voice:
    voice = _drawn_out(voice, lambda: random.uniform(0, 0.25))
    voice = voice.pitched(random.uniform(200, 480), 0.6).with_formants(random.uniform(1, 1.15))
    roughness = np.exp(random.uniform(0, 0.04) * random.standard_normal(len(voice.pitch)))
    return replace(voice.tilted(random.uniform(3, 7)), pitch=voice.pitch * roughness)


def sung(voice: Voice, random: Generator) -> Voice:
    return _to_a_tune(_drawn_out(voice, lambda: random.exponential(0.25)), random)


def held(voice: Voice, random: Generator) -> Voice:
    return _to_a_tune(
        _drawn_out(voice, lambda: random.uniform(1, 3) * (random.random() < 0.6)), random
    )


def soprano(voice: Voice, random: Generator) -> Voice:
    """High notes sit on the first formant, so they are nearly pure, and easily taken for sirens."""
    voice = _drawn_out(voice, lambda: random.exponential(0.7))
    voice = _to_a_tune(voice, random, keynotes=(380, 680), vibrato_share=0.9)
    first_partial = (voice.hertz < 1.5 * voice.pitch[:, None]) * random.uniform(0, 2.8)
    louder = voice.scaled(10**first_partial)
    return louder.scaled((voice.power / louder.power)[:, None])


def laughing(voice: Voice, random: Generator) -> Voice:
    """Some vowels break into breathy bursts that start high and die away."""
    voice = _drawn_out(voice, lambda: random.uniform(0.6, 1.5) * (random.random() < 0.25))
    pitch, gains = voice.pitch.copy(), np.ones(len(voice.pitch))
    for span in voice.vowels():
        seconds = np.arange(span.stop - span.start) / _FRAMES_PER_SECOND
        if seconds[-1] > 0.6:
            phase = seconds * random.uniform(4, 6.5) % 1
            bursts = np.sin(np.pi * np.minimum(phase / random.uniform(0.4, 0.65), 1)) ** 2
            fall = random.uniform(1.4, 2.4) * np.exp(-0.25 * seconds - 0.25 * phase)
            pitch[span] = np.median(pitch[span]) * fall * (bursts > 0.1)
            gains[span] = (bursts + 0.02) * np.exp(-seconds)
    return replace(voice.scaled(gains[:, None]), pitch=pitch, breath_db=random.uniform(-22, -8))


@dataclass(frozen=True)
class Style:
    kind: str
    change: Callable[[Voice, Generator], Voice]
    minutes: float
    full_band: bool = False


STYLES = {
    "whisper": Style("whisper", whispered, 30),
    "sung": Style("singing", sung, 30),
    "held": Style("singing", held, 30),
    "soprano": Style("singing", soprano, 25),
    "high": Style("high", high, 16),
    "full-band-whisper": Style("whisper", whispered, 4, full_band=True),
    "full-band-sung": Style("singing", sung, 2, full_band=True),
    "shout": Style("shouting", shouted, 5),
    "low": Style("low", low, 4),
    "laugh": Style("laughter", laughing, 5),
}


def build(name: str, speech: Sequence[Record], folder: Path) -> Iterator[Record]:
    style, random = STYLES[name], generator(name)
    originals = [record for record in speech if record["kind"] in ("sentences", "words")]
    originals = full_band(originals) if style.full_band else originals
    weights = np.array([record["weight"] for record in originals])
    # Songs last much longer than their words.
    seconds = _PASSAGE_SECONDS / 2 if style.kind == "singing" else _PASSAGE_SECONDS
    left = style.minutes * 60
    for index in np.argsort(random.exponential(size=len(weights)) / weights):
        original = originals[index]
        sound = Sound.read(folder.parent / original["audio"])
        sound = sound.part(random.uniform(0, max(0, sound.seconds - seconds)), seconds)
        voice = Voice.of(sound if style.full_band else sound.at(CORPUS_RATE))
        if len(voice.vowels()) < 3:
            continue
        voice = style.change(replace(voice, breath_db=random.uniform(-45, -22)), random)
        yield stored(with_floor(voice.sound(), random), folder / str(index)) | {
            "kind": style.kind,
            "source": "vocoder",
            "speaker": original["speaker"],
            "language": original["language"],
        }
        if (left := left - len(voice.pitch) / _FRAMES_PER_SECOND) <= 0:
            return


def _drawn_out(voice: Voice, more_seconds: Callable[[], float]) -> Voice:
    """Each vowel lingers around its loudest frame."""
    lengths, power = np.ones(len(voice.pitch)), voice.power
    for span in voice.vowels():
        core = (power[span] / power[span].max()) ** 3
        lengths[span] += more_seconds() * _FRAMES_PER_SECOND * core / core.sum()
    ends = np.cumsum(lengths)
    return voice.at(np.interp(np.arange(ends[-1]), ends - lengths / 2, np.arange(len(ends))))


def _to_a_tune(
    voice: Voice,
    random: Generator,
    keynotes: tuple[float, float] = (80, 520),
    vibrato_share: float = 0.6,
) -> Voice:
    count, keynote = len(voice.pitch), _log_uniform(*keynotes, random)
    semitones, step = np.zeros(count), random.integers(len(_SCALE))
    for span in voice.vowels():
        start = span.start
        while start < span.stop:
            step = np.clip(step + random.integers(-2, 3), 0, len(_SCALE) - 1)
            semitones[start:] = _SCALE[step]
            start += round(random.uniform(0.4, 4) * _FRAMES_PER_SECOND)
    semitones = ndimage.gaussian_filter1d(semitones, random.uniform(3, 12))
    semitones += random.uniform(0.03, 0.2) * _wander(count, 25, random)
    semitones += random.uniform(0.01, 0.05) * _wander(count, 1, random)
    if random.random() < vibrato_share:
        turns = np.cumsum(random.uniform(4.5, 7) + 0.3 * _wander(count, 80, random))
        depth = random.uniform(0.2, 1.4) * special.expit(1 + _wander(count, 60, random))
        semitones += depth * np.sin(2 * np.pi * turns / _FRAMES_PER_SECOND)
    pitch = np.minimum(keynote * 2 ** (semitones / 12), 1100) * (voice.pitch > 0)
    voice = voice.with_formants(random.uniform(0.95, 1.05) + keynote / 3000)
    swell = 10 ** (0.15 * _wander(count, 40, random))
    return replace(voice.tilted(random.uniform(-3, 4)).scaled(swell[:, None]), pitch=pitch)


def _wander(count: int, frames: float, random: Generator) -> Values:
    """Smooth noise of deviation 1."""
    values = ndimage.gaussian_filter1d(random.standard_normal(count), frames)
    return np.asarray((values - values.mean()) / values.std())


def _between(rows: Values, places: Values) -> Values:
    below, part = places.astype(int), (places % 1)[:, None]
    return np.asarray(rows[below] * (1 - part) + rows[np.minimum(below + 1, len(rows) - 1)] * part)


def _log_uniform(least: float, most: float, random: Generator) -> float:
    return float(least * (most / least) ** random.random())
