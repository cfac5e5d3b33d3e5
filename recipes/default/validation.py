#!/usr/bin/env python3
"""Builds the validation set of `default` from the sources that training never meets.

OUT/conditions.jsonl is for evaluate.py, and OUT/choosing.jsonl for `secli train --valid`.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from recorded_noise import recordings
from recorded_rooms import read_response
from recorded_speech import passages, speakers
from scipy.signal import oaconvolve
from sound import FULL_RATE, Sound, levelled, rms
from source_table import HELD_OUT_SPEAKERS, Record, Source, generator, sources, write_manifest

from secli.audio.framing import Samples
from secli.data import CORPUS_RATE
from secli.errors import SecliError

PIECES = 24
SECONDS = 5.5
LEVEL_DB = (-34, -22)


@dataclass(frozen=True)
class Condition:
    """`voices` and `noises` are kinds of sources.tsv."""

    voices: str | None
    noises: str | None = None
    snr_db: tuple[float, float] = (0, 10)
    choosing: int = 0
    """How many of its pieces also help to choose checkpoints."""
    rate: int = CORPUS_RATE
    in_rooms: bool = False
    judged_by: str = "reference"
    """Or "lost" where `clean` is not what a denoiser should give, or "fall" where there is none."""


CONDITIONS = {
    "english": Condition("english", "everyday-noise", (0, 20), choosing=24),
    "streets": Condition("languages", "street-noise", choosing=12),
    "markets": Condition("languages", "market-noise", choosing=12),
    "kitchens": Condition("languages", "kitchen-noise", choosing=12),
    "singing": Condition("singing", "everyday-noise", (10, 20), choosing=6),
    "shouting": Condition("shouting", "street-noise", (5, 15), choosing=4),
    "whispering": Condition("whispering", "everyday-noise", (10, 20), choosing=6),
    "clean": Condition("languages", choosing=4),
    "full-band": Condition("full-band", "street-noise", (0, 15), rate=FULL_RATE),
    "children": Condition("children", "everyday-noise", (10, 20)),
    "rooms": Condition("rooms", judged_by="lost"),
    "far": Condition("languages", "everyday-noise", (10, 20), in_rooms=True, judged_by="lost"),
    "tonal": Condition(None, "tonal-noise", judged_by="fall"),
}


def in_turn[T](groups: Iterable[Iterator[T]]) -> Iterator[T]:
    """One of each group, and round again until all have run out."""
    left = list(groups)
    while left:
        group = left.pop(0)
        for item in islice(group, 1):
            yield item
            left.append(group)


def voices_of(source: Source, copies: Path, random: Generator) -> Iterator[tuple[str, Sound]]:
    def clean_passages(speaker: str) -> Iterator[tuple[str, Sound]]:
        kind = "words" if source.kind == "whispering" else "sentences"
        # The few whispers that there are come round again, in another order.
        for _ in range(3 if source.kind == "whispering" else 1):
            for sound, clearance in passages(clips[speaker], kind, random, SECONDS):
                if sound.seconds >= SECONDS and clearance >= float(source.least_clearance_db):
                    yield speaker, sound

    clips = speakers(source, copies)
    names = [name for name in clips if source.name != "librispeech" or name in HELD_OUT_SPEAKERS]
    return in_turn(clean_passages(names[index]) for index in random.permutation(len(names)))


def noises_of(source: Source, copies: Path, random: Generator) -> Iterator[Sound]:
    sounds = [sound for _, sound in recordings(source, copies) if sound.seconds >= 2]
    return cycle(sounds[index] for index in random.permutation(len(sounds)))


def excerpt(noise: Sound, rate: int, random: Generator) -> Samples:
    """The louder of two, since some recordings are mostly pause. A short one is looped."""
    starts = random.uniform(0, max(0, noise.seconds - SECONDS), 2)
    loudest = max(
        (noise.part(start, SECONDS) for start in starts), key=lambda part: rms(part.samples)
    )
    return np.resize(loudest.at(rate).samples, round(SECONDS * rate))


def pieces(name: str, copies: Path, out: Path) -> Iterator[Record]:
    condition, random, rows = CONDITIONS[name], generator(name), sources("valid")
    voices = in_turn(voices_of(row, copies, random) for row in rows if row.kind == condition.voices)
    noises = in_turn(noises_of(row, copies, random) for row in rows if row.kind == condition.noises)
    rooms = cycle(clip for row in rows if row.kind == "room" for clip in row.clips(copies))
    for number in range(PIECES):
        record: Record = {
            "id": f"{name}-{number:02}",
            "condition": name,
            "judged_by": condition.judged_by,
        }
        clean = noisy = np.zeros(round(SECONDS * condition.rate), np.float32)
        if condition.voices:
            record["speaker"], voice = next(voices, ("", None))
            if voice is None:
                raise SecliError(f"too few clean recordings of the kind '{condition.voices}'")
            if condition.in_rooms:
                room = read_response(next(rooms).path).at(voice.rate)
                voice = Sound(oaconvolve(voice.samples, room.samples), voice.rate)
            clean = noisy = levelled(voice.at(condition.rate)).samples[: len(clean)]
        if condition.noises:
            noise = excerpt(next(noises), condition.rate, random)
            if condition.voices:
                record["snr_db"] = round(random.uniform(*condition.snr_db), 1)
                noise *= rms(clean) / rms(noise) / 10 ** (record["snr_db"] / 20)
            noisy = clean + noise
        gain = min(10 ** (random.uniform(*LEVEL_DB) / 20) / rms(noisy), 0.95 / np.abs(noisy).max())
        files = {"noisy": noisy, "clean": clean} if condition.voices else {"noisy": noisy}
        for field, samples in files.items():
            record[field] = f"{field}/{record['id']}.flac"
            (out / field).mkdir(parents=True, exist_ok=True)
            soundfile.write(out / record[field], samples * gain, condition.rate)
        yield record


def build(copies: Path, out: Path) -> None:
    made = {name: list(pieces(name, copies, out)) for name in CONDITIONS}
    write_manifest(out / "conditions.jsonl", (record for name in made for record in made[name]))
    chosen = (record for name in made for record in made[name][: CONDITIONS[name].choosing])
    write_manifest(out / "choosing.jsonl", chosen)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", type=Path, metavar="COPIES")
    parser.add_argument("out", type=Path, metavar="OUT")
    try:
        build(**vars(parser.parse_args()))
    except SecliError as error:
        sys.exit(f"error: {error}")
