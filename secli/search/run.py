"""A whole search, from its settings to the winner's TOML file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from secli.console import progress, say
from secli.errors import SecliError, unknown_name
from secli.executor import Executor, choose_executor
from secli.manifest import Record
from secli.models.registry import build_model
from secli.search import costs, proxy
from secli.search.folder import SearchFolder, settings_of
from secli.search.plot import draw_search
from secli.search.settings import SearchSettings
from secli.search.space import Point, Space, name_of
from secli.search.strategies import Evaluation, Search, Step
from secli.search.workers import local_trainers, one_at_a_time
from secli.settings import explain
from secli.training.batches import load_data
from secli.training.config import TrainConfig
from secli.training.resolve import resolve_config

SPACES = {path.stem: path for path in sorted(Path(__file__).with_name("spaces").glob("*.toml"))}


def resolve_search(
    source: str,
    options: Mapping[str, Any],
    sets: Iterable[str],
    resumed: SearchFolder | None = None,
) -> tuple[TrainConfig, SearchSettings]:
    """`source` is a shipped space's name, or a TOML file for `train` with a [search] table."""
    if source not in SPACES and not (Path(source).suffix or Path(source).exists()):
        raise unknown_name("space", source, SPACES)
    file = str(SPACES.get(source, Path(source).absolute()))
    config = resolve_config(file, options, sets, resumed.stored_settings() if resumed else None)
    kept = {"strategy": strategy} if resumed and (strategy := resumed.stored_strategy()) else {}
    try:
        return config, SearchSettings.model_validate(kept | (config.search or {}))
    except ValidationError as error:
        raise explain(error, "search") from None


class SearchRun:
    """Making one checks all that can be checked, and decodes the data."""

    def __init__(
        self,
        config: TrainConfig,
        settings: SearchSettings,
        path: Path,
        resume: bool,
        overwrite: bool,
    ) -> None:
        self.config, self.settings, self.overwrite = config, settings, overwrite
        self.space, self.folder = Space(settings), SearchFolder(path)
        if config.data.valid is None:
            raise SecliError("a search needs --valid, to score its candidates")
        if config.init:
            raise SecliError("init: a search trains its candidates from scratch")
        if settings.strategy == "surrogate":
            import_module("secli.search.surrogate")  # scikit-learn may be missing
        self._try_each_option()
        decisive = {"measure", "chunk_frames", "proxy_epochs", "proxy_steps"}
        search = settings.model_dump(include=decisive) | {"dimensions": list(settings.dimensions)}
        training = settings_of(config)
        self.identity = {"strategy": settings.strategy, "search": search, "training": training}
        self.folder.check(self.identity, resume, overwrite)
        data = load_data(config)
        if overwrite or not self.folder.identity.exists():
            data.refuse_leaks()
        self.epoch = proxy.steps_per_epoch(config)
        self.proxy_steps = settings.proxy_steps or max(round(settings.proxy_epochs * self.epoch), 1)
        self.line: tuple[float, float] | None = None
        self._results: dict[tuple[Point, bool], Record] = {}
        self._trained = 0

    def _try_each_option(self) -> None:
        baseline = self.space.baseline
        for axis, options in enumerate(self.space.dimensions.values()):
            for option in options:
                point = (*baseline[:axis], option, *baseline[axis + 1 :])
                if self.space.allows(point) and (option != baseline[axis] or axis == 0):
                    build_model(self.space.model(self.config.model, point))

    def run(self, cluster: str | None = None) -> Iterator[Record]:
        """A record for each candidate, as it is first tried."""
        settings = self.settings
        with (
            self.folder.begun(self.identity, self.overwrite),
            choose_executor(cluster, partial(local_trainers, settings.workers)) as executor,
            progress("searching", settings.candidates, "candidate") as bar,
        ):
            evaluate, price = partial(self._evaluate, executor), partial(self._price, executor)
            search = Search(self.space, settings, evaluate, price)
            known = self._calibrate(executor, search) if settings.calibrate else []
            steps, numbers = [], dict[Point, int]()
            for step in search.run(known):
                steps.append(step)
                if step.point not in numbers:
                    numbers[step.point] = len(numbers) + 1
                    bar.update()
                    yield {"candidate": len(numbers), **self._described(search, step.point)}
            self._conclude(search, steps)

    def _training(self, point: Point, fully: bool) -> TrainConfig:
        changes: dict[str, Any] = {
            "model": self.space.model(self.config.model, point),
            "search": None,
        }
        if not fully:
            changes |= dict.fromkeys(("steps", "validate_every"), self.proxy_steps)
            changes["minutes"] = None
        return self.config.model_copy(update=changes | {"select_by": "si_snr"})

    def _train(self, executor: Executor, points: Sequence[Point], fully: bool) -> list[Record]:
        ending = "-full" if fully else ""
        folders = {point: self.folder.candidates / (name_of(point) + ending) for point in points}
        stored = {point: proxy.stored_result(folder) for point, folder in folders.items()}
        missing = [point for point in points if stored[point] is None]
        tasks = [(self._training(p, fully), self.settings, folders[p]) for p in missing]
        results = executor.map(partial(one_at_a_time, proxy.evaluate), tasks)
        fresh = dict(zip(missing, results, strict=True))
        self._trained += len(fresh)
        self._results |= {(point, fully): stored[point] or fresh[point] for point in points}
        return [self._results[point, fully] for point in points]

    def _evaluate(self, executor: Executor, points: Sequence[Point]) -> list[Evaluation]:
        slope, intercept = self.line or (1, 0)
        evaluations, timings = [], self.folder.stored_timings()
        for point, result in zip(points, self._train(executor, points, fully=False)):
            # A second timing differs a little, and could put it over the budget after all.
            cost = timings.get(name_of(point)) or result[self.settings.measure]
            evaluations.append(Evaluation(slope * result["si_snri"] + intercept, cost))
        return evaluations

    def _price(self, executor: Executor, points: Sequence[Point]) -> list[float]:
        models = {name_of(point): self.space.model(self.config.model, point) for point in points}
        if self.settings.measure == "parameters":
            return [costs.parameters_of(model) for model in models.values()]
        timings = self.folder.stored_timings()
        missing = [name for name in models if name not in timings]
        time = partial(costs.untrained_real_time_factor, self.settings.chunk_frames)
        measured = executor.map(partial(one_at_a_time, time), (models[name] for name in missing))
        with progress("timing", len(missing), "candidate", iterable=measured) as bar:
            for name, rtf in zip(missing, bar, strict=True):
                timings[name] = rtf
                self.folder.write_timings(timings)
        return [timings[name] for name in models]

    def _calibrate(self, executor: Executor, search: Search) -> list[Point]:
        """Train both ends of the space, and some points between, briefly and then fully."""
        count = self.settings.calibrate
        points = list(islice(search.spread_out(self.config.seed), count))
        if len(points) < count:
            within = " within the budget" if search.keeps_to_budget else ""
            cause = f"the space has only {len(points)} architectures{within}"
            raise SecliError(f"search.calibrate: {cause}")
        proxies, finals = (
            [result["si_snri"] for result in self._train(executor, points, fully)]
            for fully in (False, True)
        )
        self.line = proxy.fit_line(proxies, finals)
        if self.line is None:
            say("full scores do not rise with the proxy's; using the proxy's as they are")
        else:
            say(f"full score = {self.line[0]:.3f} × proxy {self.line[1]:+.3f} dB")
        return points

    def _described(self, search: Search, point: Point) -> Record:
        result = self._results[point, False]
        return {
            "name": name_of(point),
            **self.space.values(point),
            "parameters": result["parameters"],
            self.settings.measure: search.found[point].cost,
            "proxy_si_snri": result["si_snri"],
            "predicted_si_snri": search.found[point].score if self.line else None,
            "full_si_snri": self._results.get((point, True), {}).get("si_snri"),
            "reward": search.reward(point),
            "within_budget": search.fits(point),
        }

    def _conclude(self, search: Search, steps: list[Step]) -> None:
        rows = [
            {"step": number, **self._described(search, step.point), **step._asdict()}
            for number, step in enumerate(steps)
        ]
        for row in rows:
            del row["point"]
        points = (step.point for step in steps)
        path = list(dict.fromkeys(accumulate(points, lambda *two: max(two, key=search.reward))))
        winner = search.winner()
        final = self._training(winner, True).model_copy(update={"select_by": self.config.select_by})
        self.folder.write_results(rows, draw_search(search, path, bool(self.line)), final)
        for point in path:
            step = next(number for number, step in enumerate(steps) if step.point == point)
            say(f"step {step}: {self._summary(search, point)}")
        epochs = sum(result["steps"] for result in self._results.values()) / self.epoch
        spent = f"{len(search.found)} candidates, {epochs:,.1f} epochs"
        say(f"{len(steps) - 1} steps, {spent}; {self._trained} trainings in this run")
        if not search.fits(winner):
            say("no candidate is within the budget; --resume can go on with more --episodes")
        say(f"winner {self._summary(search, winner)}; see {self.folder.winner}")

    def _summary(self, search: Search, point: Point) -> str:
        score, cost = search.found[point]
        size = f"RTF {cost:.4f}" if self.settings.measure == "rtf" else f"{cost:,} parameters"
        quality = f"{score:.2f} dB {'predicted' if self.line else 'by proxy'}"
        return f"{name_of(point)}, {size}, {quality}, reward {search.reward(point):.3f}"
