"""robustness.py MODEL VALID: a model's two forms on quiet and long input, and its sense of speech.

VALID is what validation.py built. With `webrtcvad-wheels`, WebRTC's detector is scored too.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from pesq import pesq
from scipy.stats import rankdata

from secli import Enhancer, denoise
from secli.backends import compiled, open_network
from secli.data import CORPUS_RATE
from secli.data.decode import decode_mono
from secli.manifest import format_record, read_records

HOP = 320
# A frame is speech if its clean signal is within 30 dB of the piece's loud frames.
FAINTEST_SPEECH = 1e-3


def report(case: str, **figures: float) -> None:
    print(format_record({"case": case} | {k: round(float(x), 3) for k, x in figures.items()}))


def db(samples: np.ndarray, reference: np.ndarray) -> float:
    return 10 * np.log10(np.mean(samples**2) / np.mean(reference**2) + 1e-20)


def level_and_length(name: str, network, noisy: np.ndarray, clean: np.ndarray) -> None:
    """Ten pieces, end to end, are repeated twenty times."""

    def score(cleaned: np.ndarray) -> float:
        pieces = zip(np.split(clean, 10), np.split(cleaned, 10))
        return np.mean([pesq(CORPUS_RATE, *pair, "wb") for pair in pieces])

    repeats = denoise(np.tile(noisy, 20), CORPUS_RATE, model=network).reshape(20, -1)
    quiet = denoise(noisy * 0.03, CORPUS_RATE, model=network)
    report(f"PESQ, {name}", first=score(repeats[0]), last=score(repeats[-1]), quiet=score(quiet))


def seams(network, noisy: np.ndarray) -> None:
    """Against one backward pass over the whole, in the second before each window ends."""
    windowed, step = denoise(noisy, CORPUS_RATE, model=network), compiled.WINDOW_FRAMES * HOP
    compiled.WINDOW_FRAMES = len(noisy) // HOP
    whole = denoise(noisy, CORPUS_RATE, model=network)
    near = np.arange(len(noisy)) % step > step - CORPUS_RATE
    report(
        "difference in dB",
        at_seams=db((windowed - whole)[near], whole[near]),
        overall=db(windowed - whole, whole),
    )


def area_under_curve(scores: np.ndarray, labels: np.ndarray) -> float:
    positives = labels.sum()
    return (rankdata(scores)[labels].mean() - (positives + 1) / 2) / (len(labels) - positives)


def speech_detection(network, pairs: list[list[np.ndarray]]) -> None:
    labels, ours, theirs = [], [], []
    for noisy, clean in pairs:
        hops, enhancer = noisy[: len(noisy) // HOP * HOP].reshape(-1, HOP), Enhancer(network)
        power = np.square(clean[: hops.size]).reshape(hops.shape).mean(axis=1)
        labels += list(power > FAINTEST_SPEECH * np.percentile(power, 95))
        for hop in hops:
            enhancer.process(hop)
            ours.append(enhancer.speech_probability)
        if find_spec("webrtcvad"):
            from webrtcvad import Vad

            # It gives no probability, so its four settings vote.
            detectors, words = (
                [Vad(mode) for mode in range(4)],
                (hops.clip(-1, 1) * 32_767).astype("i2"),
            )
            theirs += [
                sum(x.is_speech(hop.tobytes(), CORPUS_RATE) for x in detectors) for hop in words
            ]
    scores = {"secli": ours} | ({"webrtc": theirs} if theirs else {})
    areas = {name: area_under_curve(np.array(x), np.array(labels)) for name, x in scores.items()}
    report("area under the ROC curve", **areas)


def main(model: str, valid: str) -> None:
    records = read_records(Path(valid, "conditions.jsonl"))
    records = [x for x in records if x["judged_by"] == "reference" and x["condition"] != "clean"]
    pairs = [[decode_mono(Path(x[field])) for field in ("noisy", "clean")] for x in records]
    live, files = open_network(model), open_network(model, live=False)
    noisy, clean = map(np.concatenate, zip(*pairs[:: len(pairs) // 10][:10]))
    speech_detection(live, pairs)
    level_and_length("live", live, noisy, clean)
    level_and_length("files", files, noisy, clean)
    seams(files, np.tile(noisy, 3))


if __name__ == "__main__":
    main(*sys.argv[1:])
