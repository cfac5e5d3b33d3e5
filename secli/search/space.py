"""The architectures that a search may try, and the moves between them."""

import copy
import math
from collections.abc import Iterator
from itertools import islice, pairwise, product
from typing import Any

import numpy as np

from secli.errors import SecliError, unknown_name
from secli.search.settings import Number, SearchSettings

type Point = tuple[Number, ...]
"""A value for each dimension."""

_DRAWS_BEFORE_GIVING_UP = 20_000


class Space:
    """Action 2i lowers dimension i by one option, and action 2i + 1 raises it."""

    def __init__(self, settings: SearchSettings) -> None:
        self.dimensions, self.constraints = settings.dimensions, settings.constraints
        _check(settings)
        largest = {name: options[-1] for name, options in self.dimensions.items()}
        self.baseline = tuple((largest | settings.baseline).values())
        self.smallest = tuple(options[0] for options in self.dimensions.values())
        self.scales = [scale or 1 for scale in (largest | settings.scales).values()]
        self.actions = [f"{name}{sign}" for name in self.dimensions for sign in "-+"]
        if not self.allows(self.baseline):
            raise SecliError("search.baseline is not in the space, or breaks a constraint")

    def values(self, point: Point) -> dict[str, Number]:
        return dict(zip(self.dimensions, point))

    def allows(self, point: Point) -> bool:
        values = self.values(point)
        return all(values[name] in self.dimensions[name] for name in values) and all(
            math.prod(values[name] for name in rule.product)
            <= (values[rule.at_most] if isinstance(rule.at_most, str) else rule.at_most)
            for rule in self.constraints.values()
        )

    def move(self, point: Point, action: int) -> Point | None:
        """None if that leaves the space."""
        axis, raises = divmod(action, 2)
        options = list(self.dimensions.values())[axis]
        position = options.index(point[axis]) + (1 if raises else -1)
        if not 0 <= position < len(options):
            return None
        moved = (*point[:axis], options[position], *point[axis + 1 :])
        return moved if self.allows(moved) else None

    def mask(self, point: Point) -> list[bool]:
        return [self.move(point, action) is not None for action in range(len(self.actions))]

    def points(self) -> Iterator[Point]:
        return filter(self.allows, product(*self.dimensions.values()))

    def sample(self, count: int) -> list[Point]:
        """Every point; or of a larger space, its smallest and about `count` others."""
        if math.prod(map(len, self.dimensions.values())) <= count:
            return list(self.points())
        drawn = [self.smallest, *islice(self.shuffled(seed=0), count)]
        return list(dict.fromkeys(filter(self.allows, drawn)))

    def neighbours(self, point: Point) -> list[Point]:
        return list(filter(None, (self.move(point, x) for x in range(len(self.actions)))))

    def shuffled(self, seed: int) -> Iterator[Point]:
        """Distinct points, drawn uniformly without listing a space that may be vast."""
        rng, drawn, misses = np.random.default_rng(seed), set(), 0
        while misses < _DRAWS_BEFORE_GIVING_UP:
            point = tuple(each[rng.integers(len(each))] for each in self.dimensions.values())
            misses += 1
            if point not in drawn and self.allows(point):
                drawn.add(point)
                misses = 0
                yield point

    def model(self, base: dict[str, Any], point: Point) -> dict[str, Any]:
        """The configuration `base`, with the point's values in place."""
        model = copy.deepcopy(base)
        for name, value in self.values(point).items():
            key, _, index = name.partition(".")
            try:
                if index:
                    model[key][int(index)] = value
                else:
                    model[key] = value
            except LookupError, TypeError, ValueError:
                raise SecliError(f"search.dimensions: the model has no '{name}'") from None
        return model


def name_of(point: Point) -> str:
    return "-".join(f"{value:.12g}" for value in point)


def _check(settings: SearchSettings) -> None:
    for name, options in settings.dimensions.items():
        if not options or any(low >= high for low, high in pairwise(options)):
            raise SecliError(f"search.dimensions.{name}: needs options in rising order")
    named = [*settings.baseline, *settings.scales]
    for rule in settings.constraints.values():
        named += [name for name in (*rule.product, rule.at_most) if isinstance(name, str)]
    for name in named:
        if name not in settings.dimensions:
            raise unknown_name("dimension", name, settings.dimensions)
