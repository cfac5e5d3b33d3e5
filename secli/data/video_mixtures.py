"""Fixed mixtures of whole clips, for validation and tests."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from secli.atomic import replacing
from secli.audio.framing import MODEL_RATE
from secli.console import progress
from secli.data.talkers import TalkerMixer
from secli.errors import SecliError
from secli.manifest import Record

_SIDES = ("noisy", "clean")


def write_mixtures(
    mixer: TalkerMixer, folder: Path, count: int | None, seed: int, overwrite: bool
) -> Iterator[Record]:
    """The clips take turns as the target, in an order that the seed decides."""
    count = count or len(mixer.records)
    paths = [
        {side: folder.absolute() / side / f"{n:05}.wav" for side in _SIDES} for n in range(count)
    ]
    taken = (path for pair in paths for path in pair.values() if path.exists())
    if not overwrite and (first := next(taken, None)):
        raise SecliError(f"{first} exists; --overwrite replaces it")
    order = np.random.default_rng(seed).permutation(len(mixer.records))
    for number in progress("mixing", count, "mixture", iterable=range(count)):
        index, rng = int(order[number % len(order)]), np.random.default_rng([seed, number])
        mixture, competitor = mixer.mix(rng, index, 0, int(mixer.sound.lengths[index]))
        for side, path in paths[number].items():
            with replacing(path) as partial:
                soundfile.write(partial, getattr(mixture, side), MODEL_RATE, "FLOAT", format="WAV")
        target = mixer.records[index]
        yield {
            "id": f"{number:05}",
            **{side: str(path) for side, path in paths[number].items()},
            "video": target["video"],
            "snr_db": mixture.snr_db,
            "target": target.get("id"),
            "competitor": None if competitor is None else mixer.records[competitor].get("id"),
        }
