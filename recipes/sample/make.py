"""Makes the sample: Piper's LJ Speech voice (public domain) in synthetic noise.

pip install piper-tts huggingface_hub; python recipes/sample/make.py
"""

from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import lfilter, resample_poly

from secli.data import CORPUS_RATE, noises
from secli.data.effects import from_db, rms

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
TEXT = (
    "The last ferry leaves at seven, so please bring your tickets, "
    "and a warm jacket, to the harbour."
)
SNR_DB = 8


def main() -> None:
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    )
    spoken = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(TEXT)])
    clean = 0.5 * np.pad(resample_poly(spoken, CORPUS_RATE, voice.config.sample_rate), 6400)
    rng, length = np.random.default_rng(0), len(clean)
    rumble = lfilter([1], [1, -0.9], noises.hiss(rng, length))
    parts = ((rumble, 1), (noises.hum(rng, length), 0.4), (noises.clatter(rng, length), 0.3))
    noise = sum(part * share / rms(part) for part, share in parts)
    noise *= rms(clean) / rms(noise) * from_db(-SNR_DB)
    for name, samples in (("clean", clean), ("noise", noise), ("noisy", clean + noise)):
        folder = Path(__file__).parent / name
        folder.mkdir(exist_ok=True)
        soundfile.write(folder / "sample.flac", samples, CORPUS_RATE)


if __name__ == "__main__":
    main()
