"""Scores on held-out pairs, by which the best checkpoint is chosen."""

import math
from contextlib import suppress
from statistics import fmean

import torch
from torch import nn

from secli.errors import SecliError
from secli.metrics import UnscorableError
from secli.metrics.scores import Scores
from secli.training.batches import Batch, Counted, inputs_of, on_device
from secli.training.config import TrainConfig
from secli.training.hardware import Team
from secli.training.losses import Comparison

_METRICS = ("si_snr", "pesq")


def require_scorable(examples: Counted, metric: str) -> None:
    """Fail now if no checkpoint could ever be chosen by `metric`."""
    reason = ""
    for number in range(len(examples)) if metric in _METRICS else ():
        example = examples[number]
        try:
            getattr(Scores(example["clean"].numpy(), example["noisy"].numpy()), metric)
            return
        except UnscorableError as error:
            reason = str(error)
    if reason:
        raise SecliError(f"no validation pair has a {metric} ({reason}); see select_by")


def validate(
    model: nn.Module, examples: Counted, config: TrainConfig, team: Team
) -> dict[str, float]:
    """Mean `loss`, `si_snr` and `pesq`, each over the examples that have one. In float32."""
    team.share_statistics(model)
    model.eval()
    numbers = range(team.rank, len(examples), team.size)
    # Tuning cuDNN's kernels anew for each recording's length would cost more than it saves.
    tuning, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    own = [_score(model, examples[number], config, team.device) for number in numbers]
    torch.backends.cudnn.benchmark = tuning
    model.train()
    rows = [row for share in team.gathered(own) for row in share]
    columns = {name: [row[name] for row in rows if name in row] for name in ("loss", *_METRICS)}
    means = {name: fmean(values) for name, values in columns.items() if values}
    return means if math.isfinite(means["loss"]) else {}


@torch.no_grad()
def _score(
    model: nn.Module, example: Batch, config: TrainConfig, device: torch.device
) -> dict[str, float]:
    batch = on_device({name: tensor[None] for name, tensor in example.items()}, device)
    estimate = model(**inputs_of(batch))
    row = {"loss": float(sum(Comparison(model, estimate, batch, config.loss).terms().values()))}
    for metric in _METRICS:
        with suppress(UnscorableError):
            scores = Scores(example["clean"].numpy(), estimate.samples[0].cpu().numpy())
            row[metric] = getattr(scores, metric)
    return row
