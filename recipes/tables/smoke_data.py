"""smoke_data.py FOLDER: speech, noise and mouth videos, made from the sample. Nothing real."""

import sys
from pathlib import Path

import av
import numpy as np
import soundfile
from PIL import Image, ImageDraw

from secli.data import CORPUS_RATE
from secli.video import PICTURE_RATE, SAMPLES_PER_PICTURE

SAMPLE = Path(__file__).parents[1] / "sample"
SPEAKERS, VIDEOS = 4, 30


def write_mouth_video(path: Path, sound: np.ndarray) -> None:
    """An ellipse that opens with the sound's level."""
    levels = sound.reshape(-1, SAMPLES_PER_PICTURE).std(axis=1)
    with av.open(path, "w") as file:
        video = file.add_stream("mpeg4", PICTURE_RATE, width=48, height=48)
        audio = file.add_stream("pcm_f32le", CORPUS_RATE, layout="mono")
        for reach in 1 + 12 * levels / levels.max():
            picture = Image.new("RGB", (48, 48), "grey")
            ImageDraw.Draw(picture).ellipse((8, 24 - reach, 40, 24 + reach), fill="black")
            file.mux(video.encode(av.VideoFrame.from_image(picture)))
        frame = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
        frame.sample_rate = CORPUS_RATE
        file.mux([*audio.encode(frame), *audio.encode(), *video.encode()])


def main(folder: Path) -> None:
    speech, noise = (
        soundfile.read(SAMPLE / name / "sample.flac", dtype="float32")[0]
        for name in ("clean", "noise")
    )
    speech = speech[CORPUS_RATE // 2 : -CORPUS_RATE // 2]
    for number in range(SPEAKERS):
        # Another rate makes another voice. The very same samples would be refused as a leak.
        for kind, samples in (("speech", speech), ("noise", noise)):
            path = folder / kind / str(number) / f"{number}.flac"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, samples[number:], CORPUS_RATE + 1000 * number)
    (folder / "video").mkdir(exist_ok=True)
    for number, start in enumerate(np.linspace(0, len(speech) - CORPUS_RATE, VIDEOS, dtype=int)):
        write_mouth_video(folder / "video" / f"{number}.mkv", speech[start : start + CORPUS_RATE])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
