"""Audio files for tests, made on the spot."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soundfile

from secli.audio.reading import open_recording
from secli.audio.rewriting import rewrite

_ONE_KEY_FRAME = {"g": "100", "sc_threshold": "1000000000"}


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
    """Two seconds, with a sound track for each of `starts` (in seconds).

    Besides the muxer's options: `tags`, `bit_rate`, the encoder's `settings`, `chapters` by their
    start, an `attachment`, and a `clock` that gives each packet's time from its true one.
    """
    chapters, attachment = options.pop("chapters", {}), options.pop("attachment", None)
    clock, settings = options.pop("clock", None), options.pop("settings", {})
    tags, bit_rate = options.pop("tags", {}), options.pop("bit_rate", 96_000)
    picture_codec = "mpeg2video" if path.suffix.endswith("ts") else "mpeg4"
    with av.open(str(path), "w", container_options=options) as output:
        output.metadata.update(tags)
        pictures = (
            output.add_stream(picture_codec, 10, _ONE_KEY_FRAME, width=32, height=32)
            if video
            else None
        )
        sounds = [
            output.add_stream(codec, rate, settings, layout=layout, bit_rate=bit_rate)
            for _ in starts
        ]
        output.set_chapters(
            [
                {
                    "id": at + 1,
                    "start": at,
                    "end": at + 1,
                    "time_base": Fraction(1),
                    "metadata": {"title": title},
                }
                for at, title in chapters.items()
            ]
        )
        if attachment:
            output.add_attachment(*attachment)
        for index in range(20 if video else 0):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 10 * index, np.uint8))
            output.mux(pictures.encode(picture))
        if video:
            output.mux(pictures.encode())
        for stream, start in zip(sounds, starts):
            samples = tones(2 * rate, rate, stream.cctx.channels).reshape(1, -1)
            for at in range(0, 2 * rate, step := 4_800 if clock else 2 * rate):
                part = samples[:, at * stream.cctx.channels : (at + step) * stream.cctx.channels]
                frame = av.AudioFrame.from_ndarray(part, "flt", layout)
                frame.rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = at + int(start * rate)
                for packet in stream.encode(frame) + (
                    stream.encode() if at + step >= 2 * rate else []
                ):
                    if clock and packet.pts is not None:
                        time = clock(float(packet.pts * packet.time_base))
                        packet.pts = packet.dts = round(time / packet.time_base)
                    output.mux(packet)
    return path


def load(path):
    with open_recording(Path(path)) as recording:
        return np.concatenate([np.zeros((0, recording.channels)), *recording.blocks()])


def rewritten(source, gain=0.5, format=None):
    """The file with its sound scaled, and what `rewrite` says of it."""
    target = source.with_name("output")
    process = lambda sound: (gain * block for block in sound.blocks())  # noqa: E731
    return target, rewrite(source, target, process, format)


def scaled(source, gain=0.5, format=None):
    return rewritten(source, gain, format)[0]


def error_db(found, expected):
    return 10 * np.log10(np.sum((found - expected) ** 2) / np.sum(expected**2) + 1e-20)


def visible_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
