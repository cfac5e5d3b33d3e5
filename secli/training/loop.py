"""The training loop."""

import time
from collections import Counter
from pathlib import Path

import torch
from torch.utils.data import default_collate

from secli.console import progress as progress_bar
from secli.errors import SecliError
from secli.manifest import Record
from secli.models.denoiser import build_model
from secli.models.loading import load_weights, read_stored
from secli.training.batches import open_data
from secli.training.config import TrainConfig
from secli.training.losses import Comparison
from secli.training.optimiser import Optimiser, rate_factor
from secli.training.run_folder import RunFolder
from secli.training.validation import validate

_LOG_EVERY = 50


class Trainer:
    def __init__(self, config: TrainConfig, folder: Path, resume: bool, overwrite: bool) -> None:
        torch.set_flush_denormal(True)
        torch.manual_seed(config.seed)
        self.config = config
        self.model = build_model(config.model)
        if config.init:
            load_weights(self.model, read_stored(config.init)[1], config.init)
        self.optimiser = Optimiser(self.model, config.optimiser)
        self.examples, self.valid = open_data(config)
        self.folder = RunFolder(folder, config)
        self.progress = self.folder.begin(self.model, self.optimiser, resume, overwrite)

    def budget_used(self) -> float:
        steps, minutes = self.config.steps, self.config.minutes
        by_steps = self.progress.step / steps if steps else 0
        return min(1, max(by_steps, self.progress.seconds / 60 / minutes if minutes else 0))

    def run(self) -> Record:
        progress, saved_at = self.progress, time.monotonic()
        sums: Counter[str] = Counter()
        with progress_bar("training", 100, "%", initial=int(100 * self.budget_used())) as bar:
            while self.budget_used() < 1:
                began = time.monotonic()
                sums.update(self._step() | {"steps": 1})
                progress.seconds += time.monotonic() - began
                finished = self.budget_used() >= 1
                if finished or progress.step % _LOG_EVERY == 0:
                    count = sums.pop("steps")
                    self._log({name: total / count for name, total in sums.items()})
                    sums.clear()
                if finished or progress.step % self.config.validate_every == 0:
                    self._validate()
                if finished or time.monotonic() - saved_at >= self.config.checkpoint_seconds:
                    self.folder.save_last(self.model, self.optimiser, progress)
                    saved_at = time.monotonic()
                bar.update(int(100 * self.budget_used()) - bar.n)
        chosen = self.folder.best if self.folder.best.exists() else self.folder.last
        return {"checkpoint": chosen, "steps": progress.step, "minutes": progress.seconds / 60}

    def _step(self) -> dict[str, float]:
        config, step = self.config, self.progress.step
        numbers = range(step * config.data.batch, (step + 1) * config.data.batch)
        batch = default_collate([self.examples[number] for number in numbers])
        clean = batch.pop("clean")
        with torch.autocast("cpu", enabled=config.precision != "float32"):
            estimate = self.model(**batch)
        terms = Comparison(estimate, clean, batch["noisy"], self.model.framing, config.loss).terms()
        loss = torch.stack(list(terms.values())).sum()
        loss.backward()
        rate = config.optimiser.rate * rate_factor(
            config.schedule, self.progress, self.budget_used()
        )
        if not self.optimiser.step(rate):
            raise SecliError(f"the loss is not finite at step {step + 1}")
        self.progress.step += 1
        return {name: term.item() for name, term in ({"loss": loss} | terms).items()} | {
            "rate": rate
        }

    def _validate(self) -> None:
        if self.valid is None:
            return
        scores = validate(self.model, self.valid, self.config)
        self._log({f"valid_{name}": score for name, score in scores.items()})
        self.progress.note_validation_loss(scores["loss"], self.config.schedule.patience)
        by = self.config.select_by
        score = -scores[by] if by == "loss" else scores[by]
        if self.progress.best_score is None or score > self.progress.best_score:
            self.progress.best_score = score
            self.folder.save_best(self.model, self.progress)

    def _log(self, values: dict[str, float]) -> None:
        self.folder.append({"step": self.progress.step, "seconds": self.progress.seconds} | values)
