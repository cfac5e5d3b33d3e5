"""A run's folder: its configuration, its log and its checkpoints."""

import json
from dataclasses import asdict
from pathlib import Path

import tomli_w
import torch

from secli.atomic import replacing
from secli.errors import SecliError
from secli.manifest import Record, format_record
from secli.models.denoiser import Denoiser
from secli.models.loading import BEST, LAST, load_weights, weights_of
from secli.tensorfile import Tensors, read_tensors, write_tensors
from secli.training.config import TrainConfig
from secli.training.optimiser import Optimiser, Progress

_OPTIMISER = "optimiser/"
_MAY_CHANGE_ON_RESUME = {"steps", "minutes", "device", "precision", "checkpoint_seconds"}


class RunFolder:
    def __init__(self, path: Path, config: TrainConfig) -> None:
        self.path, self.settings = (
            path.absolute(),
            config.model_dump(mode="json", exclude_none=True),
        )
        self.best, self.last = self.path / BEST, self.path / LAST
        self.config, self.log = self.path / "config.toml", self.path / "log.jsonl"

    def begin(
        self, model: Denoiser, optimiser: Optimiser, resume: bool, overwrite: bool
    ) -> Progress:
        if self.config.exists() and not (resume or overwrite):
            raise SecliError(f"{self.path} holds a run; --resume goes on, --overwrite starts again")
        if resume and self.last.exists():
            progress = self._restore(model, optimiser)
        else:
            progress = Progress()
            for stale in (self.best, self.last, self.log):
                stale.unlink(missing_ok=True)
        with replacing(self.config) as partial:
            partial.write_text(tomli_w.dumps(self.settings), encoding="utf-8")
        return progress

    def _restore(self, model: Denoiser, optimiser: Optimiser) -> Progress:
        header, tensors = read_tensors(self.last)
        for key in (header["training"].keys() | self.settings.keys()) - _MAY_CHANGE_ON_RESUME:
            if header["training"].get(key) != self.settings.get(key):
                raise SecliError(
                    f"{self.path} was started with another '{key}'; see its config.toml"
                )
        load_weights(model, tensors, self.last)
        state = {name: value for name, value in tensors.items() if name.startswith(_OPTIMISER)}
        optimiser.restore(
            {name.removeprefix(_OPTIMISER): torch.tensor(state[name]) for name in state}
        )
        progress = Progress(**header["progress"])
        lines = self.log.read_text().splitlines(keepends=True) if self.log.exists() else []
        with replacing(self.log) as partial:
            whole = (line for line in lines if line.endswith("\n"))
            partial.write_text("".join(x for x in whole if json.loads(x)["step"] <= progress.step))
        return progress

    def append(self, record: Record) -> None:
        with self.log.open("a") as file:
            print(format_record(record), file=file)

    def save_last(self, model: Denoiser, optimiser: Optimiser, progress: Progress) -> None:
        state = {_OPTIMISER + name: x.cpu().numpy() for name, x in optimiser.state().items()}
        self._save(self.last, weights_of(model) | state, progress)

    def save_best(self, model: Denoiser, progress: Progress) -> None:
        self._save(self.best, weights_of(model), progress)

    def _save(self, path: Path, tensors: Tensors, progress: Progress) -> None:
        header = {"config": self.settings["model"], "training": self.settings}
        write_tensors(path, "checkpoint", header | {"progress": asdict(progress)}, tensors)
