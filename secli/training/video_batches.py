"""Examples for the audio-visual models: sound, and the mouths that go with it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.signal import resample
from torch.utils.data import Dataset

from secli.data.pairs import Pairs
from secli.data.talkers import TalkerMixer, VideoSettings, video_records
from secli.errors import SecliError
from secli.training.batches import Batch
from secli.training.config import TrainConfig
from secli.video import MOUTH_PIXELS, PICTURE_RATE, SAMPLES_PER_PICTURE
from secli.video.mouths import Mouths
from secli.video.store import MouthStore

_WITHOUT_PICTURES = (
    *("rooms", "far", "second_talker", "band_limited", "coded", "clipped", "gain_control"),
    *("scene_change", "muted", "pauses", "noise_alone", "next_talker"),
)


class VideoPairs(Pairs):
    def __init__(self, manifests: Sequence[Path]) -> None:
        self.mouths = MouthStore([Path(record["video"]) for record in video_records(manifests)])
        super().__init__(manifests)

    def other_inputs(self, index: int, length: int) -> dict[str, Mouths]:
        pictures = -(-length // SAMPLES_PER_PICTURE)
        return {"mouths": self.mouths.read(index, 0, pictures)}


class VideoExamples(Dataset[Batch]):
    """Pieces start and end on picture boundaries."""

    def __init__(self, config: TrainConfig, settings: VideoSettings) -> None:
        data = config.data
        self.seed, self.settings, self.speed = config.seed, settings, config.mixing.speed
        for name in _WITHOUT_PICTURES:
            if getattr(config.mixing, name):
                raise SecliError(f"mixing.{name} does not work with the audio-visual models")
        self.pictures = max(round(data.seconds * PICTURE_RATE), 1)
        self.source: VideoPairs | TalkerMixer
        if data.pairs and not (data.speech or data.noise):
            self.source = VideoPairs(data.pairs)
            self.mouths, self.lengths = self.source.mouths, self.source.clean.lengths
            self.stores = [self.source.clean, self.source.noisy]
        elif data.speech and not (data.pairs or data.rooms):
            self.source = TalkerMixer(data.speech, data.noise, config.mixing, settings)
            self.mouths = MouthStore([Path(record["video"]) for record in self.source.records])
            self.lengths, self.stores = self.source.sound.lengths, self.source.stores
        else:
            raise SecliError(
                "this model needs either --speech, with or without --noise, or --pairs"
            )
        self._ends = np.cumsum(self.lengths)

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        index = int(np.searchsorted(self._ends, rng.integers(self._ends[-1]), side="right"))
        taken = (
            max(round(self.pictures * np.exp(rng.uniform(-1, 1) * self.speed)), 1)
            if self.speed
            else self.pictures
        )
        spare = round(self.lengths[index] / SAMPLES_PER_PICTURE) - taken
        first = int(rng.integers(max(spare, 0) + 1))
        start, length = first * SAMPLES_PER_PICTURE, taken * SAMPLES_PER_PICTURE
        if isinstance(self.source, TalkerMixer):
            (noisy, clean, *_), _ = self.source.mix(rng, index, start, length)
        else:
            pieces = self.source.read(index, start, length)
            noisy, clean = (np.pad(piece, (0, length - len(piece))) for piece in pieces)
        mouths = self.mouths.read(index, first, taken)
        if taken != self.pictures:
            # Both voices change alike, or their pitch would tell them apart.
            noisy, clean = resample(
                np.stack([noisy, clean]), self.pictures * SAMPLES_PER_PICTURE, axis=1
            )
            mouths = mouths[((np.arange(self.pictures) + 0.5) * taken / self.pictures).astype(int)]
        mouths = _varied(mouths, rng, self.settings)
        example = {"noisy": noisy, "clean": clean, "mouths": mouths}
        return {name: torch.from_numpy(np.ascontiguousarray(x)) for name, x in example.items()}


def _varied(mouths: Mouths, rng: np.random.Generator, settings: VideoSettings) -> Mouths:
    if rng.random() < settings.held:
        first = rng.integers(len(mouths))
        gap = mouths[first : first + rng.integers(PICTURE_RATE) + 2]
        gap[: len(gap) // 2], gap[len(gap) // 2 :] = gap[0], gap[-1]
    if rng.random() < settings.mirrored:
        mouths = torch.from_numpy(mouths).flip(-1).numpy()
    most = settings.shift_pixels
    top, left = rng.integers(2 * most + 1, size=2)
    padded = np.pad(mouths, ((0, 0), (most, most), (most, most)), "edge")
    return padded[:, top : top + MOUTH_PIXELS, left : left + MOUTH_PIXELS]
