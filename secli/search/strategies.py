"""Which candidates are tried: PPO with progressive shrinking, or random search.

Both are decided by the seed and the evaluations alone. A search therefore resumes by running
again over the evaluations that it has stored.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import torch

from secli.search.controller import Controller, Episode
from secli.search.settings import SearchSettings
from secli.search.space import Point, Space


class Evaluation(NamedTuple):
    score: float
    """The gain in SI-SNR, in dB."""
    cost: float
    """In the budget's measure."""


class Step(NamedTuple):
    episode: int
    """0 for the candidates that come before the search."""
    point: Point
    reward: float
    walker: int = 0
    action: str | None = None
    violation: bool = False


class Search:
    def __init__(
        self,
        space: Space,
        settings: SearchSettings,
        evaluate: Callable[[Sequence[Point]], Iterable[Evaluation]],
    ) -> None:
        self.space, self.settings, self._evaluate = space, settings, evaluate
        self.found: dict[Point, Evaluation] = {}
        self.controller: Controller | None = None

    def run(self, known: Sequence[Point] = ()) -> Iterator[Step]:
        """`known` are candidates that have been paid for already."""
        first = list(dict.fromkeys([self.space.baseline, *known]))
        self._find(first)
        yield from (Step(0, point, self.reward(point)) for point in first)
        yield from self._random() if self.settings.strategy == "random" else self._ppo()

    def reward(self, point: Point) -> float:
        weights, found = self.settings.reward, self.found[point]
        overrun = max(0, found.cost / self.settings.budget - 1)
        return weights.quality * self._quality(point) - weights.overrun * overrun

    def fits(self, point: Point) -> bool:
        return self.found[point].cost <= self.settings.budget

    def winner(self) -> Point:
        """The reward would trade a small overrun for quality, but a budget is a promise."""
        return max(self.found, key=lambda point: (self.fits(point), self.reward(point)))

    def state(self, point: Point) -> list[float]:
        sizes = [value / scale for value, scale in zip(point, self.space.scales)]
        cost = self.found[point].cost / self.found[self.space.baseline].cost
        return [*sizes, cost, self._quality(point)]

    def _quality(self, point: Point) -> float:
        baseline = max(self.found[self.space.baseline].score, self.settings.reward.floor_db)
        return self.found[point].score / baseline

    def _room(self) -> int:
        """How many more candidates may be tried."""
        settings = self.settings
        steps = settings.episodes * settings.episode_steps * settings.workers
        return (settings.candidates or steps + max(settings.calibrate, 1)) - len(self.found)

    def _find(self, points: Iterable[Point]) -> None:
        unknown = dict.fromkeys(point for point in points if point not in self.found)
        new = list(unknown)[: self._room()]
        self.found.update(zip(new, self._evaluate(new), strict=True))

    def _random(self) -> Iterator[Step]:
        fresh = (p for p in self.space.shuffled(self.settings.seed) if p not in self.found)
        episode = 0
        while points := list(islice(fresh, min(self.settings.workers, self._room()))):
            self._find(points)
            episode += 1
            yield from (Step(episode, p, self.reward(p), n) for n, p in enumerate(points))

    def _ppo(self) -> Iterator[Step]:
        settings, start = self.settings, self.space.baseline
        if not any(self.space.mask(start)):
            return
        actions = len(self.space.actions)
        self.controller = Controller(self.state(start), actions, settings.controller, settings.seed)
        for episode in range(1, settings.episodes + 1):
            visited = [start]
            for step in self._episode(self.controller, episode, start):
                visited.append(step.point)
                yield step
            if not self._room():
                return
            start = max(visited, key=self.reward)

    def _mask(self, point: Point) -> list[bool]:
        masked = self.settings.strategy == "ppo"
        return self.space.mask(point) if masked else [True] * len(self.space.actions)

    def _episode(self, controller: Controller, episode: int, start: Point) -> Iterator[Step]:
        """A walker for each worker leaves `start`, and their candidates train side by side."""
        points = [start] * self.settings.workers
        states, masks, actions, rewards = [], [], [], []
        for _ in range(self.settings.episode_steps):
            states.append(torch.tensor([self.state(point) for point in points]))
            masks.append(torch.tensor([self._mask(point) for point in points]))
            actions.append(controller.act(torch.stack(states, 1), torch.stack(masks, 1)))
            moves = [self.space.move(p, int(action)) for p, action in zip(points, actions[-1])]
            points = [move or point for move, point in zip(moves, points)]
            self._find(points)
            steps = [
                self._step(episode, walker, point, int(actions[-1][walker]), moves[walker] is None)
                for walker, point in enumerate(points)
                if point in self.found
            ]
            yield from steps
            if not self._room():
                return
            rewards.append(torch.tensor([step.reward for step in steps]))
        controller.learn(Episode(*(torch.stack(x, 1) for x in (states, masks, actions, rewards))))

    def _step(self, episode: int, walker: int, point: Point, action: int, violation: bool) -> Step:
        reward = self.reward(point) - self.settings.reward.violation * violation
        return Step(episode, point, reward, walker, self.space.actions[action], violation)
