"""Mixtures of a talker who is seen with noise, or with a competing talker who is not."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from secli.audio.framing import Samples
from secli.audio.segments import real_segment
from secli.data.corpus import Corpus
from secli.data.draws import Draws
from secli.data.effects import from_db, rms
from secli.data.mix_settings import MixSettings, Share
from secli.data.mixing import Mixer
from secli.data.mixtures import Mixture
from secli.data.store import Store
from secli.errors import SecliError
from secli.manifest import Record, read_records
from secli.settings import Settings


class VideoSettings(Settings):
    """Shares are probabilities."""

    talkers: Share = 0.5
    """A competing talker instead of noise. Without noise, every mixture has one."""
    same_talker: Share = 0.5
    """The competitor is another clip of the same speaker, so that only the lips can decide."""
    stagger_seconds: NonNegativeFloat = 0.3
    """The competitor starts at the same point of its clip, give or take this deviation."""
    held: Share = 0.15
    """The mouth stands still for up to a second, as it does where a face is lost."""
    shift_pixels: Annotated[int, Field(ge=0, le=20)] = 6
    mirrored: Share = 0.5


def video_records(manifests: Sequence[Path]) -> list[Record]:
    records = []
    for manifest in manifests:
        if manifest.is_dir():
            raise SecliError(f"{manifest}: videos need a manifest; see `prepare-data videos`")
        for record in read_records(manifest):
            if not record.get("video"):
                raise SecliError(f"{manifest}: '{record.get('id')}' has no 'video'")
            if real_segment(Path(record["video"]), record):
                cause = "has 'start' or 'duration', and a video is only taken whole"
                raise SecliError(f"{manifest}: '{record.get('id')}' {cause}")
            records.append(record)
    if not records:
        raise SecliError(f"{manifests[0]}: no videos")
    return records


class TalkerMixer:
    """A record's sound is its `clean`, or else that of its `video`."""

    def __init__(
        self,
        manifests: Sequence[Path],
        noise: Sequence[Path],
        mixing: MixSettings,
        settings: VideoSettings,
    ) -> None:
        self.records, self.mixing, self.settings = video_records(manifests), mixing, settings
        self.sound = Store([Path(one.get("clean") or one["video"]) for one in self.records])
        if not self.sound.levels.all():
            raise SecliError(f"{self.sound.paths[int(self.sound.levels.argmin())]}: is silent")
        if len(self.records) < 2 and (settings.talkers or not noise):
            raise SecliError(f"{manifests[0]}: a competing talker needs a second video")
        self._noise = None
        if noise:
            voices = Corpus(manifests, fields=("clean", "video"))
            self._noise = Mixer(mixing, voices, Corpus(noise))
        self._clips_of: dict[str, list[int]] = {}
        for index, record in enumerate(self.records):
            self._clips_of.setdefault(str(record.get("speaker")), []).append(index)

    @property
    def stores(self) -> list[Store]:
        """The talkers' sound, then the noises."""
        return [self.sound, *(self._noise.noise.stores if self._noise else ())]

    def mix(
        self, rng: np.random.Generator, index: int, start: int, length: int
    ) -> tuple[Mixture, int | None]:
        """Also gives the competing clip's index, if there is one."""
        piece = self.sound.read(index, start, length)
        noisy = clean = np.pad(self._levelled(piece, index), (0, length - len(piece)))
        snr_db = competitor = None
        if rng.random() >= self.mixing.clean:
            if self._noise and rng.random() >= self.settings.talkers:
                other = self._noise.noises(Draws.of(int(rng.integers(2**62)), [0]), length)[0]
            else:
                competitor = self._competitor(rng, index)
                start += round(rng.normal(0, self.settings.stagger_seconds) * self.sound.rate)
                other = self._levelled(self._looped(competitor, start, length), competitor)
            snr_db = rng.uniform(*self.mixing.snr_db)
            noisy = clean + other * from_db(-snr_db)
        gain = from_db(rng.uniform(*self.mixing.level_db)) / max(rms(noisy), 0.3)
        return Mixture(noisy * gain, clean * gain, snr_db), competitor

    def _levelled(self, piece: Samples, index: int) -> Samples:
        """To an RMS of 1, but a pause is not raised to the level of speech."""
        return piece / np.float32(max(rms(piece), self.sound.levels[index] / 2))

    def _competitor(self, rng: np.random.Generator, index: int) -> int:
        clips: Sequence[int] = self._clips_of[str(self.records[index].get("speaker"))]
        if len(clips) < 2 or rng.random() >= self.settings.same_talker:
            clips = range(len(self.records))
        chosen = clips[int(rng.integers(len(clips) - 1))]
        return clips[-1] if chosen == index else chosen

    def _looped(self, index: int, start: int, count: int) -> Samples:
        parts, start = [], start % int(self.sound.lengths[index])
        while count:
            parts.append(self.sound.read(index, start, count))
            start, count = 0, count - len(parts[-1])
        return np.concatenate(parts)
