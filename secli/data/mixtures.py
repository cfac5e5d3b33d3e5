"""Mixtures written to files, for validation, tests, or training on fixed pairs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from secli.atomic import replacing
from secli.audio.framing import Samples
from secli.audio.pcm import Quantiser
from secli.console import progress, say
from secli.data.assignments import parse_assignment
from secli.data.corpus import Corpus
from secli.data.draws import Draws
from secli.data.effects import rms
from secli.data.leaks import origin_comment
from secli.data.mix_settings import MIX_PRESETS, MixSettings
from secli.data.mixing import Mixer
from secli.data.splits import group_names, list_split
from secli.data.store import Store, path_in
from secli.errors import SecliError, unknown_name
from secli.manifest import Record
from secli.privacy import Access
from secli.settings import merged

_SIDES = ("noisy", "clean")
_CEILING = 0.99
_MIXTURES_PER_RECORDING, _FEWEST_SPEAKERS = 10, 3


class Mixture(NamedTuple):
    noisy: Samples
    clean: Samples
    snr_db: float | None
    """None for clean speech."""
    sounds: Sequence[str] = ()
    """The speech that went into it, as `Store.sounds` names it."""


def mix_settings(preset: str, options: Record, sets: Iterable[str]) -> MixSettings:
    """Later ones win. Unlike training's, a file's SNR is exact unless `sets` says otherwise."""
    if preset not in MIX_PRESETS:
        raise unknown_name("preset", preset, MIX_PRESETS)
    values = {"exact_snr": True} | MIX_PRESETS[preset] | options
    for assignment in sets:
        values = merged(values, parse_assignment(assignment.removeprefix("mixing.")))
    return MixSettings.parse(values)


def write_mixtures(
    settings: MixSettings,
    sources: dict[str, Sequence[Path]],
    folder: Path,
    *,
    count: int,
    seconds: float,
    rate: int,
    seed: int,
    split: str | None,
    overwrite: bool,
) -> Iterator[Record]:
    """`sources` has `speech`, `noise` and `rooms`. A mixture depends on the seed and its number."""
    if sources["rooms"] and not settings.rooms:
        raise SecliError("--rooms needs a share of speech in rooms: --set rooms=0.5")
    corpora = {
        kind: Corpus([list_split(paths, split, _grouping(kind))] if split else paths, rate)
        for kind, paths in sources.items()
        if paths
    }
    drawn: dict[str, set[int]] = {kind: set() for kind in corpora}

    @cache
    def prepared() -> tuple[Mixer, list[str]]:
        mixer = Mixer(settings, corpora["speech"], corpora["noise"], corpora.get("rooms"))
        return mixer, [sound for store in mixer.speech.stores for sound in store.sounds]

    def make(number: int) -> tuple[Mixture, Record]:
        mixer, sounds = prepared()
        noisy, clean, snr_db = (x[0] for x in mixer.mix(Draws.of(seed, [number]), length))
        origin = [sounds[position] for position in mixer.speech.drawn]
        fields: Record = {}
        for kind, corpus in corpora.items():
            paths = (str(path_in(corpus.records[position])) for position in corpus.drawn)
            fields[f"{kind}_sources"] = list(dict.fromkeys(paths))
            drawn[kind].update(corpus.drawn)
            corpus.drawn.clear()
        mixture = Mixture(noisy, clean, None if np.isnan(snr_db) else float(snr_db), origin)
        return mixture, fields | ({"split": split} if split else {})

    length = round(seconds * rate)
    stores = [store for corpus in corpora.values() for store in corpus.stores]
    yield from write_pairs(make, stores, folder, count, overwrite)
    for line in _tally(count, corpora, drawn):
        say(line)


def _grouping(kind: str) -> str:
    return "speaker" if kind == "speech" else "recording"


def _tally(count: int, corpora: dict[str, Corpus], drawn: dict[str, set[int]]) -> Iterator[str]:
    def counted(number: int, noun: str) -> str:
        return f"{number:,} {noun}{'s' * (number != 1)}"

    recordings, noises = (
        len({path_in(corpora[kind].records[position]) for position in drawn[kind]})
        for kind in ("speech", "noise")
    )
    names = group_names(corpora["speech"].records, "speaker")[1]
    speakers = {names[position] for position in drawn["speech"]}
    known = "" not in speakers or recordings == 1
    voices = counted(len(speakers), "speaker") if known else "unnamed speakers"
    speech = f"{counted(recordings, 'recording')} of {voices}"
    yield f"{counted(count, 'mixture')} from {speech}, and {counted(noises, 'noise recording')}"
    few_speakers = known and len(speakers) < _FEWEST_SPEAKERS < count
    if few_speakers or count > _MIXTURES_PER_RECORDING * recordings:
        yield "that is too few recordings or speakers: scores on these will say little of others"


def write_pairs(
    make: Callable[[int], tuple[Mixture, Record]],
    stores: Sequence[Store],
    folder: Path,
    count: int,
    overwrite: bool,
) -> Iterator[Record]:
    """Numbered 16-bit files in `noisy` and `clean`. `make` gives each its audio and more fields."""

    def paths_of(number: int) -> dict[str, Path]:
        return {side: folder.absolute() / side / f"{number:05}.wav" for side in _SIDES}

    for number in () if overwrite else range(count):
        for path in (path for path in paths_of(number).values() if path.exists()):
            raise SecliError(f"{path} exists; --overwrite replaces it")
    rate, access = stores[0].rate, Access.of(path for store in stores for path in store.paths)
    for number in progress("mixing", count, "mixture", iterable=range(count)):
        mixture, fields = make(number)
        # A mixture that would clip is turned down, and its target with it.
        gain = _CEILING / max(float(np.abs(mixture[:2]).max()), _CEILING)
        for side, path in paths_of(number).items():
            words = Quantiser(16).words(getattr(mixture, side) * gain)
            with (
                replacing(path, access) as partial,
                partial.open("wb") as file,
                soundfile.SoundFile(file, "w", rate, 1, "PCM_16", format="WAV") as wav,
            ):
                if side == "clean" and mixture.sounds:
                    wav.comment = origin_comment(mixture.sounds)
                wav.write(words)
        yield {
            "id": f"{number:05}",
            **{side: str(path) for side, path in paths_of(number).items()},
            "seconds": len(mixture.noisy) / rate,
            "snr_db": None if mixture.snr_db is None else round(mixture.snr_db, 3),
            "level_db": round(float(20 * np.log10(max(rms(mixture.noisy) * gain, 1e-6))), 3),
            **fields,
        }
