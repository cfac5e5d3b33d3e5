"""The training loop."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import torch

from secli.console import progress as progress_bar
from secli.console import say
from secli.data.device import Device
from secli.errors import SecliError
from secli.executor import Executor
from secli.executor.processes import Processes
from secli.graph.locate import locate
from secli.manifest import Record
from secli.models.loading import load_weights
from secli.models.outside import is_outside
from secli.privacy import Access
from secli.tensorfile import read_tensors
from secli.training.batches import Batch, Data, batches, example_numbers, load_data
from secli.training.config import TrainConfig
from secli.training.hardware import ProcessGroup
from secli.training.learner import Learner
from secli.training.optimiser import RunState, rate_factor
from secli.training.run_folder import RunFolder
from secli.training.trial import try_out
from secli.training.validation import Validation, merit, require_scorable

_LOG_EVERY = 50
_FEWEST_LOG_LINES = 20
_DRAW_SECONDS = 60


class Trainer:
    """Making one checks all that can be checked, and decodes the data. Only the leader writes.

    For a `candidate`, it is the search that checks the data and reports progress.
    """

    def __init__(
        self,
        config: TrainConfig,
        folder: Path,
        resume: bool = False,
        overwrite: bool = False,
        data: Data | None = None,
        candidate: bool = False,
    ) -> None:
        self.config, self.group, self.progress = config, ProcessGroup(config), RunState()
        self.folder, self.learner = RunFolder(folder, config), Learner(config, self.group)
        self.model = self.learner.model
        if is_outside(config.model["architecture"]):
            try_out(self.model)
        self._saved = self.folder.saved_state(resume, overwrite) if self.group.leads else None
        if config.init and self.group.leads and not self._saved:
            tensors = read_tensors(locate(config.init, runs_first=True).stored_path())[1]
            load_weights(self.model, self.model.grown(tensors), config.init)
        mixing_device = Device() if config.data.mixers else self.group.mixing_device()
        self.data = data or load_data(config, mixing_device)
        self.folder.access = Access.of(self.data.paths())
        self._validation: tuple[Validation, RunState] | None = None
        self._speaks = not candidate
        if not candidate and self.group.leads and not self._saved:
            self.data.refuse_leaks()
        if self.data.valid is not None:
            require_scorable(self.data.valid, config.select_by)

    def run(self) -> Record:
        """Train until the budget is spent. The record names the best checkpoint."""
        group, folder = self.group, self.folder
        with folder.held() if group.leads else nullcontext(), group.assembled():
            if saved := group.gathered(self._saved)[0]:
                self.progress = saved[0]
                self.learner.restore(saved[1], folder.last)
            if group.leads:
                folder.begin(self.learner.state(), self.progress, resumed=bool(saved))
            try:
                # These start the fork server, which must import what every later worker needs.
                apart = Processes(group.workers, __name__) if group.workers else None
                with self.learner.stepping(), apart or Executor() as self._scorers:
                    self._train()
            except torch.OutOfMemoryError:
                raise SecliError("out of GPU memory; lower data.batch or data.seconds") from None
            if group.leads:
                folder.draw_curves()
        return {
            "checkpoint": folder.best if folder.best.exists() else folder.last,
            "steps": self.progress.step,
            "minutes": self.progress.seconds / 60,
            **self.progress.best,
            "device": group.device.type,
            "precision": group.precision,
        }

    def budget_used(self) -> float:
        steps, minutes = self.config.steps, self.config.minutes
        by_steps = self.progress.step / steps if steps else 0
        return min(1, max(by_steps, self.progress.seconds / 60 / minutes if minutes else 0))

    def _train(self) -> None:
        config, progress, leads = self.config, self.progress, self.group.leads
        if config.init and progress.step == 0:
            self._validate()  # so that the best checkpoint is never worse than the start
            self._settle(wait=False)
        upcoming = batches(self.data.examples, progress.step, config, self.group)
        log_every = min(_LOG_EVERY, max((config.steps or 10**9) // _FEWEST_LOG_LINES, 1))
        saved_at = drawn_at = time.monotonic()
        shown = {"initial": int(100 * self.budget_used()), "disable": None if leads else True}
        with progress_bar("training", 100, "%", **shown) as bar:
            while self.budget_used() < 1:
                self._step(upcoming)
                finished = self.budget_used() >= 1
                if finished or progress.step % log_every == 0:
                    bar.set_postfix(step=progress.step, loss=self._log_means(), refresh=False)
                validating = finished or progress.step % config.validate_every == 0
                validated = self._settle(wait=validating)
                if validating:
                    self._validate()
                    validated = self._settle(wait=finished)
                now = time.monotonic()
                # A run that went on from here would never get the scores that are under way.
                due = now - saved_at >= config.checkpoint_seconds and not self._validation
                if leads and (validated or due or (validating and not self.data.valid)):
                    self.folder.save(self.folder.last, self.learner.state(), progress)
                    saved_at = now
                if (
                    leads
                    and (validated or validating)
                    and not finished
                    and now - drawn_at >= _DRAW_SECONDS
                ):
                    self.folder.draw_curves()
                    drawn_at = now
                bar.update(int(100 * self.budget_used()) - bar.n)

    def _step(self, upcoming: Iterator[Batch]) -> None:
        config, progress, began = self.config, self.progress, time.monotonic()
        rate = config.optimiser.rate * rate_factor(config.schedule, progress, self.budget_used())
        terms = self.learner.step(batch := next(upcoming), progress.step, rate)
        if terms is None:
            raise self._not_finite(batch)
        # The time is averaged with the terms, so that every process stops at the same step.
        elapsed = terms["loss"].new_tensor(time.monotonic() - began)
        seconds, *means = self.group.mean(torch.stack([elapsed, *terms.values()])).tolist()
        progress.step += 1
        progress.seconds += seconds
        for name, value in (*zip(terms, means), ("rate", rate), ("steps", 1)):
            progress.unlogged[name] = progress.unlogged.get(name, 0) + value

    def _not_finite(self, share: Batch) -> SecliError:
        numbers = example_numbers(self.progress.step, self.config.data.batch)
        message = (
            f"the loss or its gradient is not finite at step {self.progress.step + 1}, in the"
            f" batch of examples {numbers[0]} to {numbers[-1]} of seed {self.config.seed}"
        )
        shares = self.group.gathered({name: x.cpu() for name, x in share.items()})
        if self.group.leads:
            rows = {name: torch.stack([one[name] for one in shares], 1) for name in share}
            self.folder.save_failed({name: x.flatten(0, 1).numpy() for name, x in rows.items()})
            self.folder.draw_curves()
            message += f" (saved as {self.folder.failed_batch.name}); {self.folder.kept()}"
        self.group.gathered(None)  # torchrun ends the leader as soon as another process fails
        return SecliError(message)

    def _validate(self) -> None:
        config, progress, loss = self.config, self.progress, None
        if self.data.valid is None:
            self._tell(progress, {})
            return
        self.group.share_statistics(self.model)
        if self.group.leads:
            validation = Validation(self.model, self.data.valid, config, self._scorers)
            self._validation, loss = (validation, replace(progress)), validation.loss
        if math.isfinite(loss := self.group.gathered(loss)[0] or 0):
            progress.note_validation_loss(loss, config.schedule.patience)

    def _settle(self, wait: bool) -> bool:
        """Take in the scores of the validation that is under way. Says whether there were any."""
        if not self._validation or not (wait or self._validation[0].done()):
            return False
        (validation, then), self._validation = self._validation, None
        scores, progress = validation.scores(), self.progress
        named = {f"valid_{name}": score for name, score in scores.items()}
        self._log(named, then)
        self._tell(then, named)
        score = merit(scores, self.config.select_by)
        if score is not None and (progress.best_score is None or score > progress.best_score):
            progress.best_score, progress.best = score, {"best_step": then.step, **named}
            then = replace(then, best_score=score, best=progress.best)
            self.folder.save(self.folder.best, validation.weights, then)
        return True

    def _tell(self, at: RunState, scores: dict[str, float]) -> None:
        """Off a terminal there is no progress bar."""
        if self.group.leads and self._speaks and not sys.stderr.isatty():
            figures = "".join(f", {name} {score:.4g}" for name, score in scores.items())
            say(f"step {at.step}, {at.seconds / 60:.1f} min, {self.budget_used():.0%}{figures}")

    def _log_means(self) -> float:
        """Log the means since the last line, and return the loss's."""
        sums, self.progress.unlogged = self.progress.unlogged, {}
        count = sums.pop("steps")
        self._log({name: total / count for name, total in sums.items()}, self.progress)
        return sums["loss"] / count

    def _log(self, values: dict[str, float], at: RunState) -> None:
        if self.group.leads:
            position = {"step": at.step, "seconds": at.seconds}
            self.folder.append(position | values)
