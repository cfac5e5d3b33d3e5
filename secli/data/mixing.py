"""Batches of noisy and clean pairs, made from speech and noise on any device.

A mixture depends only on its own draws. Until it is complete, a sound is a row of spectra.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from secli.audio.framing import Samples
from secli.data import noises
from secli.data.corpus import Corpus, MadeSounds, Sounds, cut_pieces
from secli.data.device import Device, Rows
from secli.data.draws import Chosen, Draws, Values
from secli.data.effects import Effects, source_length
from secli.data.mix_settings import MixSettings
from secli.data.rooms import dried, made_room, measured_room

_SYNTHETIC = {noises.hiss: 0.5, noises.hum: 0.17, noises.whine: 0.1, noises.clatter: 0.23}
_VOICE_LIKE = {noises.chimes: 0.5, noises.beeps: 0.2, noises.siren: 0.12, noises.steam: 0.18}
# Pieces of one speed share a transform, so there are few speeds.
_SPEED_STEPS = 5
_CROWD = (6, 15)
_TREBLE_HZ = 8000

type Cut = Callable[[Draws, int], tuple[Rows, Values]]
"""Gives pieces of so many samples, and their bandwidths."""


class Mixtures(NamedTuple):
    noisy: Rows
    clean: Rows
    snr_db: Values
    """NaN for clean speech."""


class _Voices(NamedTuple):
    heard: Rows
    wanted: Rows
    bandwidths: Values
    far: Values
    """1 for a far talker, else 0."""


class Mixer:
    def __init__(
        self,
        settings: MixSettings,
        speech: Corpus,
        noise: Corpus,
        rooms: Corpus | None = None,
        device: Device = Device(),  # noqa: B008
    ) -> None:
        self.settings, self.speech, self.noise, self.rooms = settings, speech, noise, rooms
        self.device, self.rate = device, speech.rate
        for corpus in filter(None, (speech, noise, rooms)):
            corpus.decode()
        speech.hold(device)
        noise.hold(device)
        makers = (*_SYNTHETIC, *_VOICE_LIKE, noises.rumble)
        self.made = {make: MadeSounds(make, self.rate) for make in makers}

    def mix(self, draws: Draws, length: int) -> Mixtures:
        return _Batch(self, length).mixtures(draws)

    def noises(self, draws: Draws, length: int) -> Rows:
        """Noise alone, at an RMS of 1."""
        return self.device.samples(_Batch(self, length).noises(draws), length)


class _Batch:
    def __init__(self, mixer: Mixer, length: int) -> None:
        self.mixer, self.settings, self.device = mixer, mixer.settings, mixer.device
        self.length, self.effects = length, Effects(mixer.device, mixer.rate, length)

    def mixtures(self, draws: Draws) -> Mixtures:
        settings, device, effects = self.settings, self.device, self.effects
        (noisy, clean, snr_db), far = self._scenes(draws)

        def scale(rows: Chosen, envelope: Rows) -> None:
            noisy[rows] *= envelope
            clean[rows] *= envelope

        if len(rows := draws.chosen(settings.interrupted)):
            some = draws[rows]
            later = 1 - effects.ending(some)
            unsaid = clean[rows] * later * device.column(1.0 * (some.uniform() < 0.6))
            sound = device.samples(self._noise(some, voice_like=True), self.length)
            noisy[rows] += sound * later * device.column(some.gain(-10, 4)) - unsaid
            clean[rows] -= unsaid
        if len(rows := draws.chosen(settings.scene_change)):
            some = draws[rows]
            later, first = self._scenes(some)[0], effects.ending(some)
            scale(rows, first)
            second = (1 - first) * device.column(some.gain(-35, 5))
            noisy[rows] += later.noisy * second
            clean[rows] += later.clean * second
        if len(rows := draws.chosen(settings.gain_control * (1 + 9 * far))):
            scale(rows, effects.gain_control(draws[rows], noisy[rows]))
        if len(rows := draws.chosen(settings.clipped)):
            peaks = device.xp.amax(abs(noisy[rows]), -1)[:, None]
            ceiling = peaks * device.column(draws[rows].uniform(0.2, 0.8))
            noisy[rows], clean[rows] = (x[rows].clip(-ceiling, ceiling) for x in (noisy, clean))
        coded = draws.uniform() / (settings.coded or 1e-99)
        for half, code in enumerate((effects.companded, effects.transform_coded)):
            if len(rows := np.flatnonzero((half <= 2 * coded) & (2 * coded < half + 1))):
                noisy[rows] = code(draws[rows], noisy[rows])
        if len(rows := draws.chosen(settings.muted)):
            start = draws[rows].uniform(-0.1, 0.6)
            scale(rows, effects.gap(start, start + draws[rows].uniform(0.1, 0.35)))
        # The floor keeps faint noise in a pause from being raised to the level of speech.
        gain = device.column(draws.gain(*settings.level_db)) / device.levels(noisy).clip(min=0.3)
        return Mixtures(noisy * gain, clean * gain, snr_db)

    def _scenes(self, draws: Draws) -> tuple[Mixtures, Values]:
        settings, device, effects = self.settings, self.device, self.effects
        noisy, clean, bandwidths, far = self._talkers(draws)
        snr_db = draws.uniform(*settings.snr_db)
        alone = draws.uniform() < settings.noise_alone
        snr_db[(draws.uniform() < settings.clean) & ~alone] = np.nan
        if alone.any():
            noisy[np.flatnonzero(alone)] = clean[np.flatnonzero(alone)] = 0
        if len(rows := np.flatnonzero(~np.isnan(snr_db))):
            noise = self.noises(draws[rows])
            if self.mixer.rate > 2 * _TREBLE_HZ:
                # Noise where the speech has no treble would teach a model to remove all treble.
                top = bandwidths[rows].clip(min=_TREBLE_HZ)
                noise = device.at_level(noise * effects.low_pass(top, 250))
            noisy[rows] += noise * device.column(10 ** (-snr_db[rows] / 20))
        if len(rows := draws.chosen(settings.band_limited)):
            gains = effects.band_limit(draws[rows])
            noisy[rows] *= gains
            clean[rows] *= gains
        sides = (device.samples(side, self.length) for side in (noisy, clean))
        return Mixtures(next(sides), next(sides), snr_db), far

    def _talkers(self, draws: Draws) -> _Voices:
        settings, device = self.settings, self.device
        voices = self._voices(draws, settings.far)
        if len(rows := draws.chosen(settings.second_talker)):
            # A far one may be the louder, as from a loudspeaker.
            second = self._voices(draws[rows], 0.7)
            gain = device.column(draws[rows].gain(-15, 0) * (1 + 11 * second.far))
            heard = voices.heard[rows] + second.heard * gain
            same_level = device.levels(voices.heard[rows]) / device.levels(heard).clip(min=1e-12)
            voices.heard[rows] = heard * same_level
            voices.wanted[rows] = (voices.wanted[rows] + second.wanted * gain) * same_level
        return voices

    def _voices(self, draws: Draws, far_share: float) -> _Voices:
        settings, device, effects = self.settings, self.device, self.effects
        speeds = draws.uniform(-1, 1) * (draws.uniform() < 0.6)
        heard, bandwidths = self._played(self._speech, draws, speeds, settings.speed)
        levels = device.levels(heard)
        if settings.colouring:
            strength = settings.colouring * draws.uniform()
            heard *= effects.equaliser(draws, 4 * strength, draws.uniform(-3, 2) * strength)
        far, wanted = draws.uniform() < far_share, heard * 1
        if len(rows := np.flatnonzero(far | (draws.uniform() < settings.rooms))):
            rooms = self._rooms(draws[rows], far[rows])
            drier = dried(rooms, self.mixer.rate, settings.drying)
            # The tail wraps round to the piece's start, where it stands for earlier sound.
            heard[rows] *= device.spectra(device.floats(rooms), self.length)
            wanted[rows] *= device.spectra(device.floats(drier), self.length)
        if settings.kept_rumble_db is not None:
            wanted = effects.with_less_rumble(wanted, settings.kept_rumble_db)
        gain = levels / device.levels(heard).clip(min=1e-20)
        return _Voices(heard * gain, wanted * gain, bandwidths, far.astype(np.float64))

    def _speech(self, draws: Draws, count: int) -> tuple[Rows, Values]:
        exact = self.settings.exact_snr
        pieces, bandwidths = self._cut(self.mixer.speech, draws, count, loop=False, audible=exact)
        if len(rows := draws.chosen(self.settings.next_talker)):
            some = draws[rows]
            later, own = self._cut(self.mixer.speech, some, count, loop=False, audible=True)
            first = self.effects.ending(some, count)
            gain = self.device.column(some.gain(-8, 4))
            pieces[rows] = pieces[rows] * first + later * gain * (1 - first)
            bandwidths[rows] = np.minimum(bandwidths[rows], own)
        if exact:
            pieces = self.device.at_level(pieces)
        if len(rows := draws.chosen(self.settings.pauses)):
            start, end = np.sort(1.8 * draws[rows].table(2) - 0.5).T
            pieces[rows] *= self.effects.gap(start, end, count)
        return pieces, bandwidths

    def noises(self, draws: Draws) -> Rows:
        settings, device = self.settings, self.device
        total, rows = self._noise(draws), np.arange(len(draws))
        while len(rows := rows[draws[rows].chosen(settings.more_noises)]):
            total[rows] += self._noise(draws[rows]) * device.column(draws[rows].gain(-15, 5))
        if len(rows := draws.chosen(settings.rumble)):
            rumble = self._looped(self.mixer.made[noises.rumble])(draws[rows], self.length)[0]
            rumble *= self.effects.swell(draws[rows], self.length) ** 0.5
            gain = device.column(draws[rows].gain(-10, 15))
            total[rows] += device.at_level(device.spectra(rumble), gain)
        return device.at_level(total)

    def _noise(self, draws: Draws, voice_like: bool = False) -> Rows:
        settings, effects, made = self.settings, self.effects, self.mixer.made
        # Each kind's share, its pieces, and how much it is changed in speed, in tilt and by rooms.
        kinds: list[tuple[float, Cut, float, float, float]] = [
            *(
                (p * (voice_like or settings.voice_like), self._looped(made[x]), 1, 0.3, 0.4)
                for x, p in _VOICE_LIKE.items()
            ),
            (settings.babble, self._crowd, 1, 0.5, 0.85),
            *(
                (settings.synthetic * p, self._looped(made[x]), 0, 1.5, 0.2)
                for x, p in _SYNTHETIC.items()
            ),
            (1, self._looped(self.mixer.noise), 3, 1, 0.2),
        ]
        shares, cuts, speed, tilt, echo = zip(*kinds)
        chosen = np.cumsum(shares).searchsorted(draws.uniform())
        spectra = self._silence(len(draws))
        for kind in np.unique(chosen):
            some = draws[rows := np.flatnonzero(chosen == kind)]
            change = speed[kind] * settings.speed
            spectra[rows] = self._played(
                self._swelling(cuts[kind]), some, some.uniform(-1, 1), change
            )[0]
        if strength := settings.colouring:
            tilts = strength * draws.uniform(-7, 2) * np.take(tilt, chosen)
            spectra *= effects.equaliser(draws, strength * draws.uniform(1, 7), tilts)
        if len(rows := draws.chosen(strength * np.take(echo, chosen))):
            rooms = self._rooms(draws[rows], np.zeros(len(rows), bool))
            rooms[:, 0] *= draws[rows].uniform() ** 2
            echoes = self.device.spectra(self.device.floats(rooms), self.length)
            spectra[rows] *= echoes * self.length
        return self.device.at_level(spectra)

    def _crowd(self, draws: Draws, count: int) -> tuple[Rows, Values]:
        """Too many voices, too even in level, for any to be understood."""
        device, sizes = self.device, draws.uniform(*_CROWD).astype(int)
        total = device.zeros(len(draws), count)
        for voice in range(sizes.max()):
            some = draws[rows := np.flatnonzero(sizes > voice)]
            pieces, _ = self._cut(self.mixer.speech, some, count, loop=False, audible=False)
            total[rows] += pieces * device.column(some.gain(-6, 0))
        if len(rows := draws.chosen(0.4)):
            clatter, _ = self._looped(self.mixer.made[noises.clatter])(draws[rows], count)
            total[rows] += clatter * device.column(draws[rows].gain(-12, 5))
        return total, np.full(len(draws), self.mixer.rate / 2)

    def _looped(self, sounds: Sounds) -> Cut:
        return lambda draws, count: self._cut(sounds, draws, count, loop=True, audible=True)

    def _swelling(self, cut: Cut) -> Cut:
        def swelling(draws: Draws, count: int) -> tuple[Rows, Values]:
            pieces, bandwidths = cut(draws, count)
            if len(rows := draws.chosen(self.settings.colouring * 0.25)):
                pieces[rows] *= self.effects.swell(draws[rows], count)
            return pieces, bandwidths

        return swelling

    def _cut(self, sounds: Sounds, draws: Draws, count: int, **how: bool) -> tuple[Rows, Values]:
        return cut_pieces(sounds, draws.generators(), count, self.device, **how)

    def _played(self, cut: Cut, draws: Draws, shares: Values, most: float) -> tuple[Rows, Values]:
        """Faster or slower, by those shares of the most, which also shifts the pitch."""
        speeds = np.exp(np.rint(shares * _SPEED_STEPS) * (most / _SPEED_STEPS))
        spectra, bandwidths = self._silence(len(draws)), np.zeros(len(draws))
        for speed in np.unique(speeds):
            rows, count = np.flatnonzero(speeds == speed), source_length(self.length, speed)
            pieces, own = cut(draws[rows], count)
            kept = self.device.spectra(pieces)[:, : spectra.shape[1]]
            spectra[rows, : kept.shape[1]] = kept
            bandwidths[rows] = own.clip(max=self.mixer.rate / 2) * (count / self.length)
        return spectra, bandwidths

    def _rooms(self, draws: Draws, far: np.ndarray) -> Samples:
        """Responses that start with their direct sound."""
        given, responses = self.mixer.rooms, []
        for random, is_far in zip(draws.generators(), far.tolist()):
            if given is None or random.random() < self.settings.made_rooms:
                responses.append(made_room(random, self.mixer.rate, is_far))
            else:
                measured = given.pick(random, self.device).samples
                responses.append(measured_room(measured, random, self.mixer.rate, is_far))
        rooms = np.zeros((len(responses), min(max(map(len, responses)), self.length)), np.float32)
        for room, response in zip(rooms, responses):
            room[: len(response)] = response[: len(room)]
        return rooms

    def _silence(self, count: int) -> Rows:
        xp = self.device.xp
        return xp.zeros((count, self.length // 2 + 1), dtype=xp.complex64, device=self.device.name)
