"""Mouths cropped once into the cache, then memory-mapped."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from secli.atomic import replacing
from secli.cache import cache_folder
from secli.console import progress
from secli.identity import digest, file_stamp
from secli.video.mouths import Mouths, bridge, find_mouths, no_face

_LAYOUT = "mouths-1"


def cache_mouths(video: Path) -> Path:
    """The file of a video's mouths, (pictures, 88, 88), with the gaps bridged."""
    key = digest(_LAYOUT, file_stamp(video))
    path = cache_folder() / "mouths" / key[:2] / f"{key}.npy"
    if not path.exists():
        bridged = bridge(list(find_mouths(video)))
        if bridged is None:
            raise no_face(video)
        with replacing(path, made_from=[video]) as partial, partial.open("wb") as file:
            np.save(file, bridged[0])
    return path


class MouthStore:
    def __init__(self, videos: Sequence[Path]) -> None:
        with progress("finding mouths", len(videos), "video", iterable=videos) as bar:
            self._files = [cache_mouths(video) for video in bar]

    def read(self, index: int, first: int, count: int) -> Mouths:
        """The last picture is held where the sound runs on."""
        mouths = np.load(self._files[index], mmap_mode="r")
        return np.asarray(mouths[np.arange(first, first + count).clip(max=len(mouths) - 1)])
