"""Which candidates are tried: by a surrogate, by PPO with progressive shrinking, or at random.

All are decided by the seed, the costs and the evaluations alone. A search therefore resumes by
running again over those that it has stored.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch

from secli.errors import SecliError
from secli.search.controller import Controller, Episode
from secli.search.settings import SearchSettings
from secli.search.space import Point, Space

_CONSIDERED_POINTS = 1000
_BEFORE_THE_SURROGATE = 4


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
        price: Callable[[Sequence[Point]], Iterable[float]],
    ) -> None:
        """`price` gives costs without training. Only the surrogate asks for them."""
        self.space, self.settings, self._evaluate, self._price = space, settings, evaluate, price
        self.found: dict[Point, Evaluation] = {}
        self.controller: Controller | None = None
        self.keeps_to_budget = settings.strategy == "surrogate"
        self._costs: dict[Point, float] = {}

    def run(self, known: Sequence[Point] = ()) -> Iterator[Step]:
        """`known` are candidates that have been paid for already."""
        first = list(dict.fromkeys([self.reference, *known]))
        self._find(first)
        yield from (Step(0, point, self.reward(point)) for point in first)
        strategies = {"surrogate": self._surrogate, "random": self._random}
        yield from strategies.get(self.settings.strategy, self._ppo)()

    @cached_property
    def reference(self) -> Point:
        """The first candidate, by whose score the others' are divided."""
        return self._affordable[-1] if self.keeps_to_budget else self.space.baseline

    def spread_out(self, seed: int) -> Iterator[Point]:
        """Both ends of what may be trained, then the rest in a random order."""
        if self.keeps_to_budget:
            points = self._affordable
            order = np.random.default_rng(seed).permutation(len(points))
            smallest, rest = points[0], (points[index] for index in order)
        else:
            smallest, rest = self.space.smallest, (point for point in self.space.shuffled(seed))
        ends = list(dict.fromkeys(filter(self.space.allows, (self.reference, smallest))))
        return chain(ends, (point for point in rest if point not in ends))

    def reward(self, point: Point) -> float:
        weights, found = self.settings.reward, self.found[point]
        overrun = max(0, found.cost / self.settings.budget - 1)
        return weights.quality * self._quality(point) - weights.overrun * overrun

    def fits(self, point: Point) -> bool:
        return self.found[point].cost <= self.settings.budget

    def standing(self, point: Point) -> tuple[bool, float]:
        """The reward would trade a small overrun for quality, but a budget is a promise."""
        return self.fits(point), self.reward(point)

    def winner(self) -> Point:
        return max(self.found, key=self.standing)

    def state(self, point: Point) -> list[float]:
        sizes = [value / scale for value, scale in zip(point, self.space.scales)]
        cost = self.found[point].cost / self.found[self.space.baseline].cost
        return [*sizes, cost, self._quality(point)]

    def _quality(self, point: Point) -> float:
        divisor = max(self.found[self.reference].score, self.settings.reward.floor_db)
        return self.found[point].score / divisor

    def _room(self) -> int:
        """How many more candidates may be tried."""
        return self.settings.most_candidates - len(self.found)

    def _find(self, points: Iterable[Point]) -> None:
        unknown = dict.fromkeys(point for point in points if point not in self.found)
        new = list(unknown)[: self._room()]
        self.found.update(zip(new, self._evaluate(new), strict=True))

    def _in_batches(self, choose: Callable[[int], Iterable[Point]]) -> Iterator[Step]:
        """`choose` gives up to so many new points, and they train side by side."""
        episode = 0
        while points := list(choose(min(self.settings.workers, self._room()))):
            self._find(points)
            episode += 1
            yield from (Step(episode, p, self.reward(p), n) for n, p in enumerate(points))

    def _random(self) -> Iterator[Step]:
        fresh = (p for p in self.space.shuffled(self.settings.seed) if p not in self.found)
        return self._in_batches(lambda count: islice(fresh, count))

    def _within_budget(self, more: Iterable[Point]) -> dict[Point, float]:
        """Of every point priced so far, and `more`."""
        new = [point for point in more if point not in self._costs]
        self._costs.update(zip(new, self._price(new), strict=True))
        return {p: cost for p, cost in self._costs.items() if cost <= self.settings.budget}

    @cached_property
    def _affordable(self) -> list[Point]:
        """Cheapest first."""
        costs = self._within_budget(self.space.sample(_CONSIDERED_POINTS))
        if not costs:
            advice = f"--resume can go on with one of {min(self._costs.values()):,.9g} or more"
            raise SecliError(f"no architecture is within the budget; {advice}")
        return sorted(costs, key=costs.__getitem__)

    def _surrogate(self) -> Iterator[Step]:
        from secli.search.surrogate import propose

        fresh = (p for p in self.spread_out(self.settings.seed) if p not in self.found)

        def choose(count: int) -> Iterable[Point]:
            if len(self.found) < _BEFORE_THE_SURROGATE and (points := list(islice(fresh, count))):
                return points
            # Where only a sample of the space is priced, this lets the search climb out of it.
            costs = self._within_budget(self.space.neighbours(self.winner()))
            return propose(self.space, costs, {p: x.score for p, x in self.found.items()}, count)

        return self._in_batches(choose)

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
