"""Finding a frontal face in a picture, with scikit-image's LBP cascade."""

from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

# Pictures are scaled so that the smallest face sought has this many pixels; the cascade's has 24.
_FINE_PIXELS, _COARSE_PIXELS = 48, 26
# Face widths, as shares of the picture's shorter side. Large faces are quicker to rule out.
_WIDTH_RANGES = ((0.25, 1.0), (0.1, 0.3))


class Face(NamedTuple):
    """The centre and the side of a square, in pixels."""

    x: float
    y: float
    width: float

    def is_near(self, other: Face) -> bool:
        return max(abs(mine - theirs) for mine, theirs in zip(self, other)) < 0.3 * self.width


@cache
def _cascade() -> Cascade:
    return Cascade(lbp_frontal_face_cascade_filename())  # type: ignore[no-untyped-call]


def find_face(picture: Image.Image, last: Face | None) -> Face | None:
    """The face that was at `last` if it is still about there, or else the largest."""
    if last and (face := _look_around(picture, last)):
        return face
    side = min(picture.size)
    for least, most in _WIDTH_RANGES:
        rough = _largest(picture, (0, 0, *picture.size), least * side, most * side, _COARSE_PIXELS)
        # The second look places the face more exactly, and drops most false alarms.
        if rough and (face := _look_around(picture, rough)):
            return face
    return None


def _look_around(picture: Image.Image, face: Face) -> Face | None:
    x, y, reach = round(face.x), round(face.y), round(0.8 * face.width)
    region = (x - reach, y - reach, x + reach, y + reach)
    return _largest(picture, region, 0.75 * face.width, 1.35 * face.width, _FINE_PIXELS)


def _largest(
    picture: Image.Image, region: tuple[int, int, int, int], least: float, most: float, pixels: int
) -> Face | None:
    if least < 12:
        return None
    part, scale = picture.crop(region), pixels / least
    size = (round(part.width * scale), round(part.height * scale))
    largest = min(round(most * scale), *size)
    found = _cascade().detect_multi_scale(
        np.array(part.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)),
        scale_factor=1.1,
        step_ratio=1,
        min_size=(pixels, pixels),
        max_size=(largest, largest),
        min_neighbor_number=4,
    )
    if not found:
        return None
    box = max(found, key=lambda box: box["width"])
    x, y = ((box[key] + box["width"] / 2) / scale for key in "cr")
    return Face(region[0] + x, region[1] + y, box["width"] / scale)
