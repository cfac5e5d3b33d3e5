"""A run's folder: its configuration, its log, its curves and its checkpoints."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from secli.atomic import replacing
from secli.data.lock import locked
from secli.errors import SecliError
from secli.graph.locate import BEST, LAST
from secli.manifest import Record, format_record, read_records
from secli.privacy import Access
from secli.tensorfile import Tensors, read_tensors, write_tensors
from secli.training.config import TrainConfig
from secli.training.optimiser import RunState

_MAY_CHANGE_ON_RESUME = {
    *("steps", "minutes", "init"),
    *("device", "precision", "workers", "checkpoint_seconds"),
    *("replay", "compile", "data.mixers"),
}


def stored_settings(run: Path) -> dict[str, Any] | None:
    """What the run in this folder was started with, if there is one."""
    settings = read_tensors(run / LAST)[0].get("training") if (run / LAST).exists() else None
    return settings if isinstance(settings, dict) else None


class RunFolder:
    def __init__(self, path: Path, config: TrainConfig) -> None:
        self.path, self._settings = path.absolute(), _as_stored(config)
        self.best, self.last = self.path / BEST, self.path / LAST
        self.config, self.log = self.path / "config.toml", self.path / "log.jsonl"
        self.curves, self.failed_batch = self.path / "curves.png", self.path / "failed-batch.npz"
        self.access = Access.of(())
        """That of the recordings, once they are known."""
        self._others = (self.best, self.log, self.curves, self.failed_batch, self.config)

    def saved_state(self, resume: bool, overwrite: bool) -> tuple[RunState, Tensors] | None:
        """Where to go on from, or None for a new run. Changes nothing."""
        if self.path.exists() and not self.path.is_dir():
            raise SecliError(f"{self.path}: not a folder")
        if resume and self.last.exists():
            return self._read_last()
        if self.last.exists() and not overwrite:
            raise SecliError(f"{self.path} holds a run; --resume goes on, --overwrite starts again")
        for path in self._others:
            if path.exists() and not overwrite:
                raise SecliError(
                    f"{path} exists, with no {LAST} to resume; --overwrite replaces it"
                )
        return None

    def held(self) -> AbstractContextManager[None]:
        return locked(self.path / ".lock", f"{self.path}: another process is training there")

    def begin(self, state: Tensors, progress: RunState, resumed: bool) -> None:
        """`last` is written first, so a run that is killed at any moment can be resumed."""
        for stale in self.path.glob(".secli-*.partial"):
            stale.unlink()
        if resumed:
            self._cut_log(progress.step)
        else:
            for stale in (*self._others, self.last):
                stale.unlink(missing_ok=True)
            self.save(self.last, state, progress)
            self._cut_log(0)
        with replacing(self.config, self.access) as partial:
            partial.write_text(tomli_w.dumps(self._settings), encoding="utf-8")

    def append(self, record: Record) -> None:
        with self.log.open("a") as file:
            print(format_record(record), file=file)

    def save(self, path: Path, tensors: Tensors, progress: RunState) -> None:
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise SecliError(
                f"the weights are not finite after step {progress.step}; {self.kept()}"
            )
        header = {"config": self._settings["model"], "training": self._settings}
        write_tensors(
            path, "checkpoint", header | {"progress": asdict(progress)}, tensors, self.access
        )

    def save_failed(self, batch: Tensors) -> None:
        with replacing(self.failed_batch, self.access) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **batch)

    def kept(self) -> str:
        if not self.last.exists():
            return "no checkpoint was written"
        return f"{self.last} keeps step {read_tensors(self.last)[0]['progress']['step']}"

    def draw_curves(self) -> None:
        from secli.report.plots import draw, save_figure

        if self.log.exists() and (records := list(read_records(self.log))):
            save_figure(draw(records), self.curves, self.access)

    def _read_last(self) -> tuple[RunState, Tensors]:
        header, tensors = read_tensors(self.last)
        try:
            # Parsed again, so that settings newer than the checkpoint take their defaults.
            before = _flat(_as_stored(TrainConfig.parse(header["training"])))
            progress = RunState(**header["progress"])
        except KeyError, TypeError, SecliError:
            raise SecliError(f"{self.last}: not a checkpoint that can be resumed") from None
        now = _flat(self._settings)
        for key in sorted((before.keys() | now.keys()) - _MAY_CHANGE_ON_RESUME):
            if before.get(key) != now.get(key):
                change = f"{key} = {before.get(key)}, not {now.get(key)}"
                advice = f"`secli train {self.config}` has its settings"
                raise SecliError(f"{self.path} was started with {change}; {advice}")
        return progress, tensors

    def _cut_log(self, step: int) -> None:
        """Drop what came after the checkpoint, since those steps are taken again."""
        lines = self.log.read_bytes().split(b"\n")[:-1] if self.log.exists() else []
        kept = [line + b"\n" for line in lines if step and _step_of(line) <= step]
        with replacing(self.log, self.access) as partial:
            partial.write_bytes(b"".join(kept))


def _step_of(line: bytes) -> float:
    try:
        return float(json.loads(line)["step"])
    except ValueError, LookupError, TypeError:
        return float("inf")


def _as_stored(config: TrainConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_none=True)


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
