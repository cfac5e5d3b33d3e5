"""A source's speech, joined by speaker into files of 10 to 20 seconds."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from sound import Sound, clearance_db, joined, levelled, stored, with_floor, without_long_silences
from source_table import HELD_OUT_SPEAKERS, Clip, Record, Source, generator

from secli.errors import SecliError

KINDS = ("sentences", "words", "singing", "shouting")
_FILE_SECONDS = 11
_SHORTEST_SECONDS = 2
# More of one voice adds little.
_MOST_FILES = {"sentences": 120, "words": 30}


def speakers(source: Source, copies: Path) -> dict[str, list[Clip]]:
    clips = defaultdict(list)
    for clip in source.clips(copies):
        clips[source.speaker_of(clip)].append(clip)
    return clips


def passages(
    clips: Sequence[Clip], kind: str, random: np.random.Generator, seconds: float = _FILE_SECONDS
) -> Iterator[tuple[Sound, float]]:
    """One speaker's clips in a random order, joined, each passage with its clearance in dB."""
    margin, longest_gap = (0.3, 0.2) if kind == "sentences" else (0.08, 0.25)
    whole: list[Sound] = []
    trimmed: list[Sound] = []
    for left, index in zip(
        reversed(range(len(clips))), random.permutation(len(clips)), strict=True
    ):
        if sound := _audible(clips[index].path):
            whole.append(levelled(sound))
            trimmed.append(without_long_silences(whole[-1], margin))
        if sum(part.seconds for part in trimmed) >= (seconds if left else _SHORTEST_SECONDS):
            gaps = random.uniform(0.02, longest_gap, len(trimmed)).tolist()
            yield with_floor(joined(trimmed, gaps), random), clearance_db(whole)
            whole, trimmed = [], []


def build(source: Source, copies: Path, folder: Path) -> Iterator[Record]:
    for speaker, clips in speakers(source, copies).items():
        if speaker in HELD_OUT_SPEAKERS:
            continue
        made = passages(clips, source.kind, generator(f"{source.folder} {speaker}"))
        for number, (sound, clearance) in enumerate(islice(made, _MOST_FILES.get(source.kind))):
            yield stored(sound, folder / f"{speaker.replace('/', '-')}-{number}") | {
                "kind": source.kind,
                "source": source.name,
                "speaker": speaker,
                "language": source.language_of(clips[0]),
                "clearance_db": round(clearance, 1),
            }


def _audible(path: Path) -> Sound | None:
    try:
        sound = Sound.read(path)
    except SecliError as error:
        print(f"left out: {error}", file=sys.stderr)
        return None
    return sound if sound.seconds >= 0.1 and sound.frames().var(1).any() else None
