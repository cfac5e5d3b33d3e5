"""A search's folder: what it was started with, its candidates, and its results."""

import json
import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from matplotlib.figure import Figure

from secli.atomic import replacing
from secli.data.lock import locked
from secli.errors import SecliError
from secli.manifest import Record, format_record, read_records
from secli.report.plots import save_figure
from secli.training.config import TrainConfig

VERSION = 1


class SearchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.identity, self.candidates = self.path / "search.json", self.path / "candidates"
        self.trajectory, self.plot = self.path / "trajectory.jsonl", self.path / "search.png"
        self.winner, self.timings = self.path / "winner.toml", self.path / "timings.json"
        self._results = (self.trajectory, self.plot, self.winner, self.timings)

    def check(self, identity: dict[str, Any], resume: bool, overwrite: bool) -> None:
        """Stored evaluations depend on `identity`'s search and training. Changes nothing."""
        if self.path.exists() and not self.path.is_dir():
            raise SecliError(f"{self.path}: not a folder")
        if not self.identity.exists():
            for path in (self.candidates, *self._results):
                if path.exists():
                    raise SecliError(f"{path} exists, and is not part of a search")
        elif resume:
            self._require_same(identity)
        elif not overwrite:
            choices = "--resume goes on, --overwrite starts again"
            raise SecliError(f"{self.path} holds a search; {choices}")

    def stored_settings(self) -> dict[str, Any] | None:
        """The training settings of the search in this folder, if there is one."""
        return self._stored_identity()["training"] if self.identity.exists() else None

    def stored_strategy(self) -> str | None:
        """That of the latest run in this folder, if there is one."""
        if not self.identity.exists():
            return None
        return self._stored_identity()["strategy"] or self._traced_strategy()

    def _traced_strategy(self) -> str:
        """Release 0.1.0 stored none, and its default was PPO, but a finished search shows it."""
        steps = list(read_records(self.trajectory)) if self.trajectory.exists() else []
        if any(step.get("violation") for step in steps):
            return "ppo-penalties"
        return "random" if any(x.get("episode") and not x.get("action") for x in steps) else "ppo"

    def stored_timings(self) -> dict[str, float]:
        """The real-time factors of untrained candidates, by name."""
        try:
            stored = json.loads(self.timings.read_bytes()) if self.timings.exists() else {}
            if all(0 < rtf < math.inf for rtf in stored.values()):
                return dict(stored)
        except ValueError, TypeError, AttributeError:
            pass
        raise SecliError(f"{self.timings}: damaged; delete it to time the candidates again")

    def write_timings(self, timings: dict[str, float]) -> None:
        _write(self.timings, json.dumps(timings, indent=2))

    def _stored_identity(self) -> dict[str, Any]:
        try:
            stored = json.loads(self.identity.read_bytes())
            if stored["version"] > VERSION:
                raise SecliError(f"{self.identity}: this format version needs a newer secli")
            # Parsed again, so that settings newer than the search take their defaults.
            training = TrainConfig.parse(stored["training"])
            identity = {"search": dict(stored["search"]), "training": settings_of(training)}
            return identity | {"strategy": stored.get("strategy")}
        except ValueError, LookupError, TypeError:
            raise SecliError(f"{self.identity}: not a search that can be resumed") from None

    def _require_same(self, identity: dict[str, Any]) -> None:
        before, now = (x["search"] | x["training"] for x in (self._stored_identity(), identity))
        for key in sorted(before.keys() | now.keys()):
            if key not in ("device", "workers") and before.get(key) != now.get(key):
                raise SecliError(f"{self.path} was started with another '{key}'; see search.json")

    @contextmanager
    def begun(self, identity: dict[str, Any], overwrite: bool) -> Iterator[None]:
        with locked(self.path / ".lock", f"{self.path}: another process is searching there"):
            if overwrite and self.identity.exists():
                self._stored_identity()  # so that nothing but a search is ever deleted
                if self.candidates.exists():
                    shutil.rmtree(self.candidates)
                for path in self._results:
                    path.unlink(missing_ok=True)
            _write(self.identity, json.dumps({"version": VERSION, **identity}, indent=2))
            yield

    def write_results(self, steps: Sequence[Record], figure: Figure, winner: TrainConfig) -> None:
        _write(self.trajectory, "".join(format_record(step) + "\n" for step in steps))
        save_figure(figure, self.plot)
        _write(self.winner, tomli_w.dumps(settings_of(winner)))


def settings_of(config: TrainConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_none=True, exclude={"search"})


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
