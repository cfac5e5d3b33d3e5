"""The element-wise operations, and Python's operators for anything that can `apply` them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

UNARY: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "round": np.rint,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
}
BINARY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "atan2": np.arctan2,
    "prelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "gate": lambda x, is_open: np.where(is_open > 0, x, 0),
}


class Arithmetic(ABC):
    @abstractmethod
    def apply(self, op: str, *others: Self | float) -> Self: ...

    @abstractmethod
    def like(self, value: float) -> Self:
        """A number, as the same kind of value."""

    def __add__(self, other: Self | float) -> Self:
        return self.apply("add", other)

    def __sub__(self, other: Self | float) -> Self:
        return self.apply("sub", other)

    def __mul__(self, other: Self | float) -> Self:
        return self.apply("mul", other)

    def __truediv__(self, other: Self | float) -> Self:
        return self.apply("div", other)

    def __rsub__(self, other: float) -> Self:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Self:
        return self.like(other) / self
