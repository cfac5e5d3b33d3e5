"""What happens above 8.5 kHz, which the models do not hear.

    python recipes/benchmarks/whole_band.py CLEAN_FULL_BAND_SPEECH_FOLDER [MODEL]

Prints, for each rate, the change in that band's energy: for clean speech, and for white hiss alone.
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from secli import Enhancer
from secli.audio.find import find_audio


def change_db(enhancer, samples):
    cleaned = np.concatenate([enhancer.feed(samples), enhancer.flush()])
    first = round(8_500 * len(samples) / enhancer.rate)
    before, after = (np.sum(abs(np.fft.rfft(x)[first:]) ** 2) for x in (samples, cleaned))
    return round(float(10 * np.log10(after / before)), 2)


def main(folder, model="default"):
    sentences = [soundfile.read(path) for path in find_audio(Path(folder))]
    for rate in (44_100, 48_000, 96_000):
        enhancer = Enhancer(model, rate)
        changes = [change_db(enhancer, resample_poly(x, rate, own)) for x, own in sentences]
        hiss = change_db(enhancer, np.random.default_rng(0).normal(0, 0.01, 5 * rate))
        speech = {"speech_median_db": round(np.median(changes), 2), "speech_worst_db": min(changes)}
        print(json.dumps({"rate": rate, **speech, "hiss_db": hiss}))


if __name__ == "__main__":
    main(*sys.argv[1:])
