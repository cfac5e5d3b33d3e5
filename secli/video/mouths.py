"""The talker's mouth in each picture of a video, in constant memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from secli.errors import SecliError
from secli.video import MOUTH_PIXELS, PICTURE_RATE
from secli.video.faces import Face, find_face
from secli.video.pictures import read_pictures

type Mouths = NDArray[np.uint8]
"""(88, 88) for one picture, or (pictures, 88, 88)."""

_LOOK_EVERY = 5
# A picture's mouth is placed by the faces seen within this many pictures of it.
_REACH = 15
_LARGEST_CROP = 128
_LEAST_CONTRAST = 2
_LEAST_LIKENESS = 0.5


class _Sighting(NamedTuple):
    number: int
    face: Face
    sketch: NDArray[np.float64]


def no_face(path: Path) -> SecliError:
    return SecliError(f"{path}: no face found; it must look towards the camera")


def find_mouths(path: Path, rate: float = PICTURE_RATE) -> Iterator[Mouths | None]:
    """`rate` for each second of the video's sound; None where no face shows."""
    pictures = read_pictures(path, rate)
    for first in pictures:
        if first is None or _is_blank(np.asarray(first)):
            yield None
            continue
        opening = [first, *islice(pictures, PICTURE_RATE)]
        if _are_mouth_crops([picture for picture in opening[::_LOOK_EVERY] if picture]):
            yield from map(_as_it_is, chain(opening, pictures))
        else:
            yield from _follow(chain(opening, pictures))


def _is_blank(pixels: Mouths) -> bool:
    return bool(pixels[::4, ::4].std() < _LEAST_CONTRAST)


def _are_mouth_crops(pictures: list[Image.Image]) -> bool:
    width, height = pictures[0].size
    if width != height or width > _LARGEST_CROP:
        return False
    return 2 * sum(find_face(picture, None) is not None for picture in pictures) < len(pictures)


def _as_it_is(picture: Image.Image | None) -> Mouths | None:
    if picture is None:
        return None
    mouth = np.asarray(picture.resize((MOUTH_PIXELS, MOUTH_PIXELS), Image.Resampling.BILINEAR))
    return None if _is_blank(mouth) else mouth


def _follow(pictures: Iterable[Image.Image | None]) -> Iterator[Mouths | None]:
    waiting: deque[tuple[int, Image.Image | None]] = deque()
    sightings: deque[_Sighting] = deque(maxlen=2 * _REACH // _LOOK_EVERY + 1)
    for number, picture in enumerate(pictures):
        if picture and number % _LOOK_EVERY == 0:
            face = find_face(picture, sightings[-1].face if sightings else None)
            if face:
                sightings.append(_Sighting(number, face, _sketch(picture, face)))
        waiting.append((number, picture))
        if len(waiting) > _REACH:
            yield _mouth(*waiting.popleft(), sightings)
    yield from (_mouth(number, picture, sightings) for number, picture in waiting)


def _mouth(
    number: int, picture: Image.Image | None, sightings: Iterable[_Sighting]
) -> Mouths | None:
    close = [seen for seen in sightings if abs(seen.number - number) < _REACH]
    if picture is None or not close:
        return None
    nearest = min(close, key=lambda seen: abs(seen.number - number))
    # The detector's boxes jitter by more than lips move, so neighbours are averaged.
    same = [seen for seen in close if seen.face.is_near(nearest.face)]
    weights = [_REACH - abs(seen.number - number) for seen in same]
    # Between two looks, the face may have gone: a cut, a hand, a blank picture.
    if _sketch(picture, nearest.face) @ nearest.sketch < _LEAST_LIKENESS:
        return None
    mouth = _crop(picture, Face(*np.average([seen.face for seen in same], 0, weights)))
    return None if _is_blank(mouth) else mouth


def _sketch(picture: Image.Image, face: Face) -> NDArray[np.float64]:
    """A few of the face's pixels, scaled so that the product of two is their correlation."""
    x, y, reach = face.x, face.y, face.width / 2
    box = (x - reach, y - reach, x + reach, y + reach)
    pixels = np.array(picture.transform((24, 24), Image.Transform.EXTENT, box), float).ravel()
    pixels -= pixels.mean()
    return np.asarray(pixels / (np.linalg.norm(pixels) + 1e-9))


def _crop(picture: Image.Image, face: Face) -> Mouths:
    """A square of half the face's width, centred 0.8 of the way down the face."""
    side = min(face.width / 2, *picture.size)
    left = min(max(face.x - side / 2, 0), picture.width - side)
    top = min(max(face.y + 0.3 * face.width - side / 2, 0), picture.height - side)
    box = (left, top, left + side, top + side)
    return np.asarray(picture.resize((MOUTH_PIXELS,) * 2, Image.Resampling.BILINEAR, box))


def bridge(mouths: Sequence[Mouths | None]) -> tuple[Mouths, NDArray[np.intp]] | None:
    """Fill each gap with the nearest mouth, and say how many pictures away that was.

    None if there is no mouth at all.
    """
    seen = np.flatnonzero([mouth is not None for mouth in mouths])
    if not len(seen):
        return None
    numbers = np.arange(len(mouths))
    nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, numbers)]
    return np.array([mouths[number] for number in nearest]), np.abs(nearest - numbers)
