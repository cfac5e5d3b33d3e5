"""Small videos for the tests. The face is scikit-image's sample portrait; its mouth is painted."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

RATE = 16_000
TINY = {
    "architecture": "av-tasnet",
    "encoder": 32,
    "bottleneck": 16,
    "repeats": 1,
    "blocks": 2,
    "expansion": 1.5,
    "visual": 256,
    "visual_width": 0.0625,
    "mouth_pooling": 4,
    "kernel": 640,
    "basis": "fourier",
}


@cache
def _portrait():
    return Image.fromarray(data.astronaut()).convert("L").crop((130, 30, 322, 206))


def face(openness=0.0):
    picture = _portrait().copy()
    if openness:
        reach = 6 * openness
        ImageDraw.Draw(picture).ellipse((80, 116 - reach, 108, 116 + reach), fill=0)
    return picture


def scenery(seed=0):
    coarse = np.random.default_rng(seed).integers(60, 200, (3, 3), np.uint8)
    return Image.fromarray(coarse).resize(_portrait().size, Image.Resampling.BICUBIC)


def mouth_crop(openness=0.0):
    picture = Image.new("L", (48, 48), 170)
    reach = 1 + 12 * openness
    ImageDraw.Draw(picture).ellipse((8, 24 - reach, 40, 24 + reach), fill=20)
    return picture


def hiss(seconds, seed=0, rate=RATE):
    return 0.05 * np.random.default_rng(seed).standard_normal(round(seconds * rate), np.float32)


def write_video(path, pictures, sound=None, fps=25, rate=RATE, rotation=0, **timing):
    """`timing`: picture_start and sound_start, in seconds, and gap=(at, length) in the sound."""
    path.parent.mkdir(parents=True, exist_ok=True)
    container = {".mkv": "matroska", ".mov": "mov"}.get(path.suffix, "mov")
    with av.open(str(path), "w", container) as file:
        video = file.add_stream("mjpeg", Fraction(fps), options={"qmin": "2", "qmax": "2"})
        (video.cctx.width, video.cctx.height), video.cctx.pix_fmt = pictures[0].size, "yuvj420p"
        if rotation:
            video.set_display_rotation(rotation)
        audio = None if sound is None else file.add_stream("pcm_f32le", rate, layout="mono")
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture.convert("RGB"))
            frame.pts = number + round(timing.get("picture_start", 0) * fps)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        gap_at, gap = timing.get("gap", (0, 0))
        for start in range(0, len(sound), rate // 10) if audio else ():
            frame = av.AudioFrame.from_ndarray(
                sound[None, start : start + rate // 10], "flt", "mono"
            )
            late = timing.get("sound_start", 0) + gap * (start >= gap_at * rate)
            frame.rate, frame.time_base, frame.pts = (
                rate,
                Fraction(1, rate),
                start + round(late * rate),
            )
            file.mux(audio.encode(frame))
    return path


def write_talk(path, seed, pictures=20):
    """A clip whose voice sounds when its mouth is open."""
    rng = np.random.default_rng(seed)
    speaking = rng.permutation(np.arange(pictures // 4) % 2).repeat(4)
    time = np.arange(pictures * 640) / RATE
    voice = np.sin(2 * np.pi * rng.uniform(200, 3000) * time) * speaking.repeat(640)
    sound = (0.1 * voice).astype(np.float32) + hiss(pictures / 25, seed) / 100
    return write_video(path, [mouth_crop(x) for x in speaking], sound)


def as_sets(table, values):
    return [x for key, value in values.items() for x in ("--set", f"{table}.{key}={value!r}")]
