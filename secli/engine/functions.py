"""Element-wise functions as branch-free vector code, good to about one part in a million."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from secli.engine.assembly import Vector

# Adding this to a float leaves the nearest whole number in its lowest bits.
_ROUNDER = 1.5 * 2**23
_MANTISSA_BITS = 23
# It stops short enough of 1 that rounding never takes a sigmoid below zero.
_TANH_ENDS = 7.5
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


@cache
def _tanh_fraction() -> list[np.ndarray]:
    """P and Q of x × P(x²) / Q(x²). Each fit is weighted by the Q of the one before."""
    x = _TANH_ENDS * np.cos(np.linspace(0, math.pi / 2, 400, endpoint=False))[:, None]
    powers, below = (x / _TANH_ENDS) ** (2 * np.arange(5)), np.eye(5)[0]
    rows = np.hstack([powers[:, :4] * x, -powers * np.tanh(x)])
    for _ in range(5):
        weighted = rows / (powers @ below)[:, None]
        fit = np.linalg.lstsq(np.delete(weighted, 4, 1), -weighted[:, 4])[0]
        above, below = fit[:4], np.r_[1, fit[4:]]
    return [part / _TANH_ENDS ** (2 * np.arange(len(part))) for part in (above, below)]


def _polynomial(coefficients: Iterable[float], x: Vector) -> Vector:
    *lower, highest = coefficients
    result = x.like(highest)
    for coefficient in reversed(lower):
        result = result * x + coefficient
    return result


def _exp(x: Vector, scale: float = 1) -> Vector:
    """e ** (scale × x), which saturates instead of overflowing."""
    power = (x * (scale / math.log(2))).apply("max", -125).apply("min", 125)
    whole = power + _ROUNDER
    fraction = _polynomial(_coefficients("exp2"), power - (whole - _ROUNDER))
    return fraction.bits("add", whole.bits("shl", _MANTISSA_BITS))


def _log(x: Vector) -> Vector:
    exponent = x.bits("sub", _SQRT_HALF_BITS).bits("ashr", _MANTISSA_BITS)
    near_zero = x.bits("sub", exponent.bits("shl", _MANTISSA_BITS)) - 1
    octaves = exponent.bits("add", x.like(_ROUNDER)) - _ROUNDER
    return near_zero * _polynomial(_coefficients("log1p/x"), near_zero) + octaves * math.log(2)


def _round(x: Vector) -> Vector:
    return x.apply("abs").if_below(2**22, x + _ROUNDER - _ROUNDER, x)


def _sin_of_turns(turns: Vector) -> Vector:
    turns = turns - _round(turns)
    folded = turns.apply("min", 0.5 - turns).apply("max", -0.5 - turns)
    return folded * _polynomial(_coefficients("sin/x of turns²"), folded * folded)


def _atan2(y: Vector, x: Vector) -> Vector:
    across, up = x.apply("abs"), y.apply("abs")
    ratio = across.apply("min", up) / across.apply("max", up).apply("max", 1e-37)
    angle = ratio * _polynomial(_coefficients("atan/x of x²"), ratio * ratio)
    angle = across.if_below(up, math.pi / 2 - angle, angle)
    x_sign = x.bits("and", _SIGN_BIT).bits("or", x.like(1))
    return x_sign.if_below(0, math.pi - angle, angle).bits("or", y.bits("and", _SIGN_BIT))


def _tanh(x: Vector, scale: float = 1) -> Vector:
    """scale × tanh(scale × x)"""
    x = x.apply("max", -_TANH_ENDS / scale).apply("min", _TANH_ENDS / scale)
    above, below = (part * scale ** (2 * np.arange(len(part))) for part in _tanh_fraction())
    return x * _polynomial(above * scale**2, x * x) / _polynomial(below, x * x)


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
    "tanh": _tanh,
    "sigmoid": lambda x: _tanh(x, 0.5) + 0.5,
    "silu": lambda x: x / (_exp(x, -1) + 1),
    "mish": _mish,
    "prelu": lambda x, slope: x.if_below(0, x * slope, x),
    "gate": lambda x, is_open: x.like(0).if_below(is_open, x, 0),
}


def evaluate(op: str, first: Vector, *others: Vector) -> Vector:
    return _FUNCTIONS[op](first, *others) if op in _FUNCTIONS else first.apply(op, *others)
