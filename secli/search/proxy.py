"""Scoring candidates by short trainings. Each result is stored as it finishes."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from secli.atomic import replacing
from secli.data.store import Store, listed_records
from secli.errors import SecliError
from secli.manifest import ANY_FIELDS, Record, format_record
from secli.models.loading import parameter_count
from secli.search.costs import real_time_factor, trust_architecture
from secli.search.settings import SearchSettings
from secli.training.batches import Batch
from secli.training.config import TrainConfig
from secli.training.loop import Trainer
from secli.training.losses import si_snr_bels

RESULT, VERSION = "evaluation.json", 1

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


def mean_si_snr(pairs: Iterable[Batch]) -> float:
    """Of the noisy sides, in dB."""
    return fmean(
        10 * float(si_snr_bels(pair["noisy"][None], pair["clean"][None], zero_mean=True))
        for pair in pairs
        if pair["clean"].any()
    )


def evaluate(task: Task) -> Record:
    """Train a candidate, or go on where its training was stopped."""
    config, settings, folder = task
    trust_architecture(config.model)
    trainer = Trainer(config, folder, resume=True, candidate=True)
    trained, valid = trainer.run(), trainer.data.valid
    if valid is None or "valid_si_snr" not in trained:
        raise SecliError(f"{folder}: this candidate's validation score is not finite")
    before = mean_si_snr(valid[number] for number in range(len(valid)))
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


def fit_line(proxies: Sequence[float], finals: Sequence[float]) -> tuple[float, float] | None:
    """Slope and intercept. None unless it rises, since it would then spoil the ranking."""
    if np.ptp(proxies) == 0:
        return None
    slope, intercept = np.polyfit(proxies, finals, 1)
    return (float(slope), float(intercept)) if slope > 0 else None
