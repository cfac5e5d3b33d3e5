"""Scores on held-out pairs, by which the best checkpoint is chosen."""

import math
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from statistics import fmean

import torch

from secli.errors import SecliError
from secli.executor import Executor, Pending
from secli.metrics import UnscorableError
from secli.metrics.quality import has_pesq
from secli.metrics.scores import Scores, those_scorable
from secli.models.denoiser import Model
from secli.models.loading import weights_of
from secli.training.batches import Batch, ValidationExamples, inputs_of, on_device
from secli.training.config import TrainConfig
from secli.training.losses import FOR_FILES, Comparison

_METRICS = ("si_snr", "pesq")


def require_scorable(examples: ValidationExamples, metric: str) -> None:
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


class Validation:
    """Making one runs the model, in float32. `scorers` judge its output as training goes on."""

    def __init__(
        self, model: Model, examples: ValidationExamples, config: TrainConfig, scorers: Executor
    ) -> None:
        self.weights = {name: x.copy() for name, x in weights_of(model).items()}
        self._jobs: list[tuple[str, Pending[dict[str, float]]]] = []
        model.eval()
        # Tuning or compiling kernels anew for each recording's length costs more than it saves.
        tuning, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
        with torch.compiler.set_stance("force_eager") if config.compile else nullcontext():
            self.loss = fmean(
                self._run(model, examples[index], config, scorers) for index in range(len(examples))
            )
        torch.backends.cudnn.benchmark = tuning
        model.train()

    @torch.no_grad()
    def _run(self, model: Model, example: Batch, config: TrainConfig, scorers: Executor) -> float:
        device = next(model.parameters()).device
        batch = on_device({name: tensor[None] for name, tensor in example.items()}, device)
        estimate = model(**inputs_of(batch))
        for prefix, form in (("", estimate), (FOR_FILES, estimate.for_files)):
            if form:
                pair = example["clean"].numpy(), form.samples[0].cpu().numpy()
                metrics = _METRICS if has_pesq() else ("si_snr",)
                self._jobs.append((prefix, scorers.submit(partial(those_scorable, *pair, metrics))))
        return float(sum(Comparison(model, estimate, batch, config.loss).terms().values()))

    def done(self) -> bool:
        return all(job.done() for _, job in self._jobs)

    def scores(self) -> dict[str, float]:
        """Means, each over the examples that have that score. Waits until it is `done`."""
        columns = defaultdict[str, list[float]](list)
        for prefix, job in self._jobs:
            for name, score in job.result().items():
                columns[prefix + name].append(score)
        means = {name: fmean(values) for name, values in columns.items()}
        return {"loss": self.loss, **means} if math.isfinite(self.loss) else {}


def merit(scores: dict[str, float], by: str) -> float | None:
    """Higher is better. A model's two forms count alike."""
    found = [scores[name] for name in (by, FOR_FILES + by) if name in scores]
    return fmean(found) * (-1 if by == "loss" else 1) if found else None
