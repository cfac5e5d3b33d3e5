"""Element-wise functions as branch-free vector code, good to about one part in a million."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from secli.engine.assembly import Vector

# Adding this to a float leaves the nearest whole number in its lowest bits.
_ROUNDER = 1.5 * 2**23
_MANTISSA_BITS = 23
_SIGN_BIT = -(2**31)
_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))

# name: (function, interval, degree)
_FITS: dict[str, tuple[Callable[[Any], Any], tuple[float, float], int]] = {
    "exp2": (np.exp2, (-0.5, 0.5), 5),
    "log1p/x": (lambda x: np.log1p(x) / x, (math.sqrt(0.5) - 1, math.sqrt(2) - 1), 8),
    "sin/x of turns²": (lambda s: np.sin(math.tau * np.sqrt(s)) / np.sqrt(s), (0, 1 / 16), 4),
    "atan/x of x²": (lambda s: np.arctan(np.sqrt(s)) / np.sqrt(s), (0, 1), 8),
}


@cache
def _coefficients(name: str) -> list[float]:
    function, interval, degree = _FITS[name]
    fit = Chebyshev.interpolate(function, degree, interval).convert(kind=Polynomial)
    return [float(coefficient) for coefficient in fit.coef]


def _polynomial(name: str, x: Vector) -> Vector:
    *lower, highest = _coefficients(name)
    result = x.like(highest)
    for coefficient in reversed(lower):
        result = result * x + coefficient
    return result


def _exp(x: Vector, scale: float = 1) -> Vector:
    """e ** (scale × x), which saturates instead of overflowing."""
    power = (x * (scale / math.log(2))).apply("max", -125).apply("min", 125)
    whole = power + _ROUNDER
    fraction = _polynomial("exp2", power - (whole - _ROUNDER))
    return fraction.bits("add", whole.bits("shl", _MANTISSA_BITS))


def _log(x: Vector) -> Vector:
    exponent = x.bits("sub", _SQRT_HALF_BITS).bits("ashr", _MANTISSA_BITS)
    near_zero = x.bits("sub", exponent.bits("shl", _MANTISSA_BITS)) - 1
    octaves = exponent.bits("add", x.like(_ROUNDER)) - _ROUNDER
    return near_zero * _polynomial("log1p/x", near_zero) + octaves * math.log(2)


def _round(x: Vector) -> Vector:
    return x.apply("abs").if_below(2**22, x + _ROUNDER - _ROUNDER, x)


def _sin_of_turns(turns: Vector) -> Vector:
    turns = turns - _round(turns)
    folded = turns.apply("min", 0.5 - turns).apply("max", -0.5 - turns)
    return folded * _polynomial("sin/x of turns²", folded * folded)


def _atan2(y: Vector, x: Vector) -> Vector:
    across, up = x.apply("abs"), y.apply("abs")
    ratio = across.apply("min", up) / across.apply("max", up).apply("max", 1e-37)
    angle = ratio * _polynomial("atan/x of x²", ratio * ratio)
    angle = across.if_below(up, math.pi / 2 - angle, angle)
    x_sign = x.bits("and", _SIGN_BIT).bits("or", x.like(1))
    return x_sign.if_below(0, math.pi - angle, angle).bits("or", y.bits("and", _SIGN_BIT))


def _mish(x: Vector) -> Vector:
    raised = _exp(x.apply("min", 20))
    grown = raised * (raised + 2)
    return x * grown / (grown + 2)


_FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "exp": _exp,
    "log": _log,
    "round": _round,
    "sin": lambda x: _sin_of_turns(x * (1 / math.tau)),
    "cos": lambda x: _sin_of_turns(x * (1 / math.tau) + 0.25),
    "atan2": _atan2,
    "tanh": lambda x: 1 - 2 / (_exp(x, 2) + 1),
    "sigmoid": lambda x: 1 / (_exp(x, -1) + 1),
    "silu": lambda x: x / (_exp(x, -1) + 1),
    "mish": _mish,
    "prelu": lambda x, slope: x.if_below(0, x * slope, x),
    "gate": lambda x, is_open: x.like(0).if_below(is_open, x, 0),
}


def evaluate(op: str, first: Vector, *others: Vector) -> Vector:
    return _FUNCTIONS[op](first, *others) if op in _FUNCTIONS else first.apply(op, *others)
