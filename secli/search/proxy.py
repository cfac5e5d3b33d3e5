"""Scoring candidates by short trainings. Each result is stored as it finishes."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch

from secli.atomic import replacing
from secli.backends import open_network
from secli.backends.network import AudioVisualNetwork
from secli.data.store import Store, listed_records
from secli.enhance.latency import time_chunks
from secli.errors import SecliError
from secli.manifest import ANY_FIELDS, Record, format_record
from secli.models.loading import parameter_count
from secli.models.outside import is_outside
from secli.models.registry import allow_architecture
from secli.search.settings import SearchSettings
from secli.training.config import TrainConfig
from secli.training.loop import Trainer
from secli.training.losses import si_snr_bels

RESULT, VERSION = "evaluation.json", 1
_TIMINGS, _TIMED_SECONDS = 5, 2

type Task = tuple[TrainConfig, SearchSettings, Path]


def steps_per_epoch(config: TrainConfig) -> float:
    data = config.data
    sources = data.speech or data.pairs
    if not sources:
        raise SecliError("a search needs --speech or --pairs")
    stores = (Store.of(listed_records(source, ANY_FIELDS), ANY_FIELDS) for source in sources)
    seconds = sum(int(store.lengths.sum()) / store.rate for store in stores)
    return seconds / (data.batch * data.seconds)


def stored_result(folder: Path) -> Record | None:
    path = folder / RESULT
    if not path.exists():
        return None
    try:
        result: Record = json.loads(path.read_bytes())
        if result["version"] > VERSION:
            raise SecliError(f"{path}: format version {result['version']} needs a newer secli")
        if all(math.isfinite(result[name]) for name in ("si_snri", "parameters", "steps")):
            return result
    except ValueError, LookupError, TypeError:
        pass
    raise SecliError(f"{path}: damaged; delete its folder to train that candidate again")


def evaluate(task: Task) -> Record:
    """Train a candidate, or go on where its training was stopped."""
    config, settings, folder = task
    # A worker has imported nothing yet, and this configuration is the user's own.
    if is_outside(name := config.model["architecture"]):
        allow_architecture(name)
    trainer = Trainer(config, folder, resume=True, candidate=True)
    trained, valid = trainer.run(), trainer.data.valid
    if valid is None or "valid_si_snr" not in trained:
        raise SecliError(f"{folder}: this candidate's validation score is not finite")
    pairs = (valid[number] for number in range(len(valid)))
    before = fmean(
        10 * float(si_snr_bels(pair["noisy"][None], pair["clean"][None], zero_mean=True))
        for pair in pairs
        if pair["clean"].any()
    )
    result = {
        "version": VERSION,
        "si_snri": trained["valid_si_snr"] - before,
        "parameters": parameter_count(trainer.model),
        "steps": trained["steps"],
    }
    if settings.measure == "rtf":
        result["rtf"] = real_time_factor(folder, settings.chunk_frames)
    with replacing(folder / RESULT) as partial:
        partial.write_text(format_record(result))
    # With the optimiser's state, it is three times the size of the best checkpoint.
    trainer.folder.last.unlink()
    return result


def real_time_factor(run: Path, chunk_frames: int) -> float:
    """In CPU time on one core, which other workers disturb far less than they do the clock."""
    network = open_network(run)
    if isinstance(network, AudioVisualNetwork):
        with _threads(1):
            return float(network.time_clips(_TIMED_SECONDS)["cpu_rtf"])
    if (lookahead := network.lookahead_frames) is None:
        raise SecliError("this architecture is not causal; search by --parameters")
    runs = (time_chunks(network, lookahead, chunk_frames, _TIMED_SECONDS) for _ in range(_TIMINGS))
    return float(median(run["cpu_rtf"] for run in runs))


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def fit_line(proxies: Sequence[float], finals: Sequence[float]) -> tuple[float, float] | None:
    """Slope and intercept. None unless it rises, since it would then spoil the ranking."""
    if np.ptp(proxies) == 0:
        return None
    slope, intercept = np.polyfit(proxies, finals, 1)
    return (float(slope), float(intercept)) if slope > 0 else None
