"""Mixtures written to files, for validation, tests, or training on fixed pairs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from secli.atomic import replacing
from secli.audio.framing import MODEL_RATE, Samples
from secli.audio.pcm import Quantiser
from secli.console import progress
from secli.data.assignments import parse_assignment
from secli.data.effects import rms
from secli.data.mixing import MIX_PRESETS, Mixer, MixSettings, Mixture
from secli.data.splits import list_split
from secli.data.store import Corpus, Source, Store, path_in
from secli.errors import SecliError, unknown_name
from secli.manifest import Record
from secli.settings import merged

_SIDES = ("noisy", "clean")
_CEILING = 0.99


def mix_settings(preset: str, options: Record, sets: Iterable[str]) -> MixSettings:
    """Later ones win. Unlike training's, a file's SNR is exact unless `sets` says otherwise."""
    if preset not in MIX_PRESETS:
        raise unknown_name("preset", preset, MIX_PRESETS)
    values = {"exact_snr": True} | MIX_PRESETS[preset] | options
    for assignment in sets:
        values = merged(values, parse_assignment(assignment.removeprefix("mixing.")))
    return MixSettings.parse(values)


class _TracedCorpus(Corpus):
    """Remembers which recordings were read."""

    def __init__(self, sources: Sequence[Path], split: str | None, by: str) -> None:
        chosen: Sequence[Source] = sources
        if split:
            chosen = [tuple(map(path_in, list_split(sources, split, by)))]
        super().__init__(chosen)
        self.used: dict[str, None] = {}

    def read(self, store: Store, index: int, start: int, count: int) -> Samples:
        self.used[str(store.paths[index])] = None
        return super().read(store, index, start, count)


def write_mixtures(
    settings: MixSettings,
    sources: dict[str, Sequence[Path]],
    folder: Path,
    *,
    count: int,
    seconds: float,
    seed: int,
    split: str | None,
    overwrite: bool,
) -> Iterator[Record]:
    """`sources` has `speech`, `noise` and `rooms`. A mixture depends on the seed and its number."""
    if sources["rooms"] and not settings.rooms:
        raise SecliError("--rooms needs a share of speech in rooms: --set rooms=0.5")
    corpora = {
        kind: _TracedCorpus(paths, split, "speaker" if kind == "speech" else "recording")
        for kind, paths in sources.items()
        if paths
    }
    length = round(seconds * MODEL_RATE)

    def make(number: int) -> tuple[Mixture, Record]:
        for corpus in corpora.values():
            corpus.used.clear()
        mixer = Mixer(settings, corpora["speech"], corpora["noise"], corpora.get("rooms"))
        mixture = mixer.mix(np.random.default_rng([seed, number]), length)
        used = {f"{kind}_sources": list(corpus.used) for kind, corpus in corpora.items()}
        return mixture, used | ({"split": split} if split else {})

    return write_pairs(make, folder, count, overwrite)


def write_pairs(
    make: Callable[[int], tuple[Mixture, Record]], folder: Path, count: int, overwrite: bool
) -> Iterator[Record]:
    """Numbered 16-bit files in `noisy` and `clean`. `make` gives each its audio and more fields."""

    def paths_of(number: int) -> dict[str, Path]:
        return {side: folder.absolute() / side / f"{number:05}.wav" for side in _SIDES}

    for number in () if overwrite else range(count):
        for path in (path for path in paths_of(number).values() if path.exists()):
            raise SecliError(f"{path} exists; --overwrite replaces it")
    for number in progress("mixing", count, "mixture", iterable=range(count)):
        mixture, fields = make(number)
        # A mixture that would clip is turned down, and its target with it.
        gain = _CEILING / max(float(np.abs(mixture[:2]).max()), _CEILING)
        for side, path in paths_of(number).items():
            words = Quantiser(16).words(getattr(mixture, side) * gain)
            with replacing(path) as partial, partial.open("wb") as file:
                soundfile.write(file, words, MODEL_RATE, "PCM_16", format="WAV")
        yield {
            "id": f"{number:05}",
            **{side: str(path) for side, path in paths_of(number).items()},
            "seconds": len(mixture.noisy) / MODEL_RATE,
            "snr_db": None if mixture.snr_db is None else round(mixture.snr_db, 3),
            "level_db": round(float(20 * np.log10(max(rms(mixture.noisy) * gain, 1e-6))), 3),
            **fields,
        }
