"""Audio files for tests, made on the spot."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soundfile

from secli.audio.reading import open_recording


def tones(length, rate=16_000, channels=1):
    """A sweep, which shows any delay, and is different in each channel."""
    time = np.arange(length)[:, None] / rate
    pitch = 200 + 70 * np.arange(channels)
    fade = np.minimum(1, 20 * time)
    return (0.4 * fade * np.sin(2 * np.pi * pitch * time * (1 + time / 4))).astype(np.float32)


def save(path, length=4_000, rate=16_000, channels=1, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tones(length, rate, channels), rate, **options)
    return path


def encode(path, codec, rate=48_000, layout="mono", *, starts=(0,), video=False, **options):
    """Two seconds, with a sound track for each of `starts` (in seconds)."""
    tags, bit_rate = options.pop("tags", {}), options.pop("bit_rate", 96_000)
    with av.open(str(path), "w", container_options=options) as output:
        output.metadata.update(tags)
        pictures = output.add_stream("mpeg4", 10, width=32, height=32) if video else None
        sounds = [output.add_stream(codec, rate, layout=layout, bit_rate=bit_rate) for _ in starts]
        for index in range(20 if video else 0):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 10 * index, np.uint8))
            output.mux(pictures.encode(picture))
        if video:
            output.mux(pictures.encode())
        for stream, start in zip(sounds, starts):
            samples = tones(2 * rate, rate, stream.cctx.channels).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
            frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), int(start * rate)
            output.mux(stream.encode(frame) + stream.encode())
    return path


def load(path):
    with open_recording(Path(path)) as recording:
        return np.concatenate([np.zeros((0, recording.channels)), *recording.blocks()])


def error_db(found, expected):
    return 10 * np.log10(np.sum((found - expected) ** 2) / np.sum(expected**2) + 1e-20)


def visible_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
