"""A source's noise or music, as files of at most half a minute."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from sound import FULL_RATE, Sound, joined, rms, stored
from source_table import Clip, Record, Source, generator, table

from secli.errors import SecliError

_FILE_SECONDS = 30
_SHORTEST_SECONDS = 2
_EXCERPTS, _EXCERPT_SECONDS = 3, 18


def esc50_sounds(use: str) -> dict[str, str]:
    return {row["clip"]: row["sound"] for row in table("esc50.tsv") if row["use"] == use}


def kind_of(label: str) -> str:
    """By the first pattern of noise-kinds.tsv that is found in a path, or in ESC-50's class."""
    for row in table("noise-kinds.tsv"):
        if re.search(row["pattern"], label, re.IGNORECASE):
            return row["kind"]
    raise SecliError(f"noise-kinds.tsv has no kind for {label}")


def recordings(source: Source, copies: Path) -> Iterator[tuple[str, Sound]]:
    """Each with a label that tells its kind."""
    sounds, random = esc50_sounds(source.use), generator(source.folder)
    takes: dict[str, list[Clip]] = defaultdict(list)
    for clip in source.clips(copies):
        name = clip.path.relative_to(copies / source.source).as_posix()
        takes[clip.labels.get("esc50") or clip.labels.get("clicks") or name].append(clip)
    for name, clips in takes.items():
        if "esc50" in clips[0].labels and name not in sounds:
            continue
        parts = [Sound.read(clip.path) for clip in clips]
        if "clicks" in clips[0].labels:
            for _ in range(-(-len(parts) // 12)):
                yield name, _strung(parts, kind_of(name), random)
        else:
            samples = np.trim_zeros(np.concatenate([part.samples for part in parts]))
            if len(samples):
                yield sounds.get(name, name), Sound(samples - samples.mean(), parts[0].rate)


def build(source: Source, copies: Path, folder: Path) -> Iterator[Record]:
    if source.kind == "music":
        labelled = (("music", part) for clip in source.clips(copies) for part in _excerpts(clip))
    else:
        labelled = ((kind_of(label), sound) for label, sound in recordings(source, copies))
    for number, (kind, sound) in enumerate(labelled):
        pieces = np.array_split(sound.samples, int(np.ceil(sound.seconds / _FILE_SECONDS)))
        for index, piece in enumerate(pieces):
            if rms(piece) <= rms(sound.samples) / 30:
                continue
            # A single bark, looped without a pause, would be a buzz.
            pause = max(0, _SHORTEST_SECONDS - len(piece) / sound.rate)
            yield stored(
                joined([Sound(piece, sound.rate)], [pause]), folder / f"{number}-{index}"
            ) | {
                "kind": kind,
                "source": source.name,
                "recording": f"{folder.name}/{number}",
            }


def _strung(clicks: list[Sound], kind: str, random: np.random.Generator) -> Sound:
    """Keys or footsteps, one after another at an uneven pace."""
    rate = clicks[0].rate
    pace, unevenness = (random.uniform(0.07, 0.2), 0.7) if kind == "typing" else (0.5, 0.1)
    samples, start = np.zeros(12 * rate, np.float32), 0
    while start < len(samples):
        click = clicks[random.integers(len(clicks))].at(rate).samples[: len(samples) - start]
        samples[start : start + len(click)] += click * random.uniform(0.4, 1)
        start += round(rate * pace * random.lognormal(0, unevenness))
    return Sound(samples, rate)


def _excerpts(track: Clip) -> Iterator[Sound]:
    """Spread over the track, without decoding the rest of it."""
    if track.path.suffix == ".g722":
        yield Sound.read(track.path).part(10, _EXCERPTS * _EXCERPT_SECONDS)
        return
    with soundfile.SoundFile(track.path) as file:
        size = _EXCERPT_SECONDS * file.samplerate
        count = min(_EXCERPTS, file.frames // size)
        for index in range(count):
            file.seek((2 * index + 1) * file.frames // (2 * count) - size // 2)
            samples = file.read(size, "float32", always_2d=True).mean(1)
            yield Sound(samples, file.samplerate).at(min(file.samplerate, FULL_RATE))
