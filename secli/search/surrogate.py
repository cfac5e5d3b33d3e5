"""A Gaussian process that says which candidates are most worth training next."""

import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from secli.search.space import Point, Space

type Values = NDArray[np.float64]

_SHARE_BOUNDS = (0.01, 10)


def propose(
    space: Space, costs: Mapping[Point, float], scores: Mapping[Point, float], count: int
) -> list[Point]:
    """Of the points with `costs`, the untried ones with the highest expected improvement."""
    features = dict(zip(costs, _features(space, costs)))
    untried = [point for point in costs if point not in scores]
    seen, heights = [features[point] for point in scores], list(_heights(scores))
    kernel, chosen = _prior(), list[Point]()
    while untried and len(chosen) < count:
        process = GaussianProcessRegressor(kernel, optimizer=None if chosen else "fmin_l_bfgs_b")
        with warnings.catch_warnings():
            # With so few scores, the fit often ends at a bound. That is what they are for.
            warnings.simplefilter("ignore", ConvergenceWarning)
            kernel = process.fit(seen, heights).kernel_
        means, spreads = process.predict([features[point] for point in untried], return_std=True)
        best = int(_expected_improvement(means - max(heights), spreads).argmax())
        chosen.append(untried.pop(best))
        # Taking its prediction for its score sends the rest of the batch elsewhere.
        seen.append(features[chosen[-1]])
        heights.append(means[best])
    return chosen


def _prior() -> kernels.Kernel:
    """A trend along each dimension, smooth departures from it, and the luck of a training."""
    trend = kernels.ConstantKernel(0.3, _SHARE_BOUNDS) * kernels.DotProduct(1, "fixed")
    departures = kernels.ConstantKernel(0.3, _SHARE_BOUNDS) * kernels.Matern(2, "fixed", nu=2.5)
    return trend + departures + kernels.WhiteKernel(0.1, _SHARE_BOUNDS)


def _features(space: Space, costs: Mapping[Point, float]) -> Values:
    """Each dimension's place among its options, and the logarithm of the cost, from -1 to 1."""
    options = space.dimensions.values()
    places = [[each.index(value) for each, value in zip(options, point)] for point in costs]
    columns = np.column_stack([places, np.log(list(costs.values()))])
    spans = np.ptp(columns, axis=0)
    scaled: Values = (2 * (columns - columns.min(0)) - spans) / np.where(spans, spans, 1)
    return scaled


def _heights(scores: Mapping[Point, float]) -> Values:
    """Standardised. A training that failed to start must not flatten the others' differences."""
    values = np.array(list(scores.values()))
    low, high = np.quantile(values, [0.25, 0.75])
    values = values.clip(min=low - (high - low))
    standardised: Values = (values - values.mean()) / (values.std() or 1)
    return standardised


def _expected_improvement(gains: Values, spreads: Values) -> Values:
    z = gains / spreads
    expected: Values = gains * ndtr(z) + spreads * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return expected
