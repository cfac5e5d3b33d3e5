"""Finding validation audio among the training data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import soundfile

from secli.console import say
from secli.data.pairs import Pairs
from secli.data.store import Store
from secli.errors import SecliError

_ORIGIN = "secli mixed this from "
_MOST_NAMED = 64


def origin_comment(sounds: Sequence[str]) -> str:
    """For a mixture's file, so that it can be traced without its record."""
    return _ORIGIN + " ".join(sounds[:_MOST_NAMED])


def refuse_leaks(valid: Pairs, speech: Sequence[Store], noise: Sequence[Store]) -> None:
    """Finds the same files, lossless copies of them, and mixtures made from them."""
    heard, sounds = _known(speech), valid.clean.sounds
    leaks = [
        (record["clean"], found[0])
        for index, record in enumerate(valid.records)
        if valid.clean.levels[index]
        if (found := [heard[name] for name in (sounds[index], *_origins(record)) if name in heard])
    ]
    if leaks:
        (pair, source), share = leaks[0], f"{len(leaks)} of {len(valid)}"
        cause = f"the speech of {share} validation pairs is also in the training data"
        advice = "`secli prepare-data split` and `mix --split` keep them apart"
        raise SecliError(f"{cause}, such as {pair} in {source}; {advice}")
    noises = _known(noise)
    if any(x in noises for record in valid.records for x in _paths(record.get("noise_sources"))):
        say("validation shares noise recordings with training, which will flatter its scores")


def _known(stores: Sequence[Store]) -> dict[str | Path, Path]:
    return {
        name: path
        for store in stores
        for path, sound, segment in zip(store.paths, store.sounds, store.segments)
        # Another part of a file may be another speaker's.
        for name in ((sound,) if segment and segment.start is not None else (sound, path.resolve()))
    }


def _origins(record: dict[str, object]) -> Iterator[str | Path]:
    yield from _paths(record.get("speech_sources"))
    yield from _paths([record.get("video")])
    with (
        Path(str(record["clean"])).open("rb") as file,
        suppress(soundfile.LibsndfileError),
        soundfile.SoundFile(file) as sound,
    ):
        yield from sound.comment.partition(_ORIGIN)[2].split()


def _paths(field: object) -> list[Path]:
    listed = field if isinstance(field, list) else []
    return [Path(path).resolve() for path in listed if isinstance(path, str)]
