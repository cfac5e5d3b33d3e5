"""Fixed mixtures of whole clips, for validation and tests."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from secli.data.mixtures import Mixture, write_pairs
from secli.data.talkers import TalkerMixer
from secli.manifest import Record


def write_mixtures(
    mixer: TalkerMixer, folder: Path, count: int | None, seed: int, overwrite: bool
) -> Iterator[Record]:
    """The clips take turns as the target, in an order that the seed decides."""
    records = mixer.records
    order = np.random.default_rng(seed).permutation(len(records))

    def make(number: int) -> tuple[Mixture, Record]:
        index, rng = int(order[number % len(order)]), np.random.default_rng([seed, number])
        mixture, competitor = mixer.mix(rng, index, 0, int(mixer.sound.lengths[index]))
        return mixture, {
            "video": records[index]["video"],
            "target": records[index].get("id"),
            "competitor": None if competitor is None else records[competitor].get("id"),
        }

    return write_pairs(make, mixer.stores, folder, count or len(records), overwrite)
