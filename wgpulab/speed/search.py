"""Which setting to try next: Bayesian optimisation, with a Gaussian process on the logarithm of the time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.dtypes import Array

_SPREAD_OUT = 6  # So many settings are tried far apart, before the model is asked.
_LENGTHS = (0.5, 1.0, 2.0)  # The model takes the one that fits best, in widths of a parameter's range.
_NOISE = 0.02  # This is the share of the variance that is put down to the clock.
_OPTIMISM = 1.0  # in standard deviations
_MOST_MODELLED = 200


def _coordinates(settings: Sequence[Mapping[str, Any]]) -> Array:
    """Put each setting in a cube. Numbers lie along an axis in their order, and other values get an axis each."""
    axes = []
    for name in dict.fromkeys(name for each in settings for name in each):
        values = [each.get(name) for each in settings]
        numbers = sorted({x for x in values if isinstance(x, int | float)})
        ranks: dict[Any, float] = {x: rank / max(len(numbers) - 1, 1) for rank, x in enumerate(numbers)}
        axes.append([ranks.get(x, 0.5) for x in values])
        axes += [[0.5 * (x == other) for x in values] for other in dict.fromkeys(values) if other not in ranks]
    return np.array(axes).T.reshape(len(settings), len(axes))


def _matern(distances: Array) -> Array:
    scaled = math.sqrt(5) * distances
    return np.asarray((1 + scaled + scaled**2 / 3) * np.exp(-scaled))


class Search:
    def __init__(self, settings: Sequence[Mapping[str, Any]]) -> None:
        self._points = _coordinates(settings)

    def next(self, times: Mapping[int, float | None]) -> int:
        """Choose an untried setting, by its position. `times` has those that were tried, with None for a failure."""
        tried = list(times)[-_MOST_MODELLED:]
        squares = np.square(self._points).sum(1)
        products = self._points @ self._points[tried].T
        distances = np.sqrt(np.maximum(squares[:, None] + squares[tried] - 2 * products, 0))
        logs = np.log([times[at] or np.nan for at in tried])
        if np.isfinite(logs).sum() < _SPREAD_OUT:
            # Corners tend to be slow or invalid, so some distance is enough.
            nearest = distances.min(1, initial=np.inf)
            promise = np.random.default_rng(len(times)).random(len(nearest)) + (nearest >= np.median(nearest))
        else:
            # Only the fast end matters, so a setting that is very slow, or fails, counts as merely slow.
            logs = np.fmin(logs, np.nanquantile(logs, 0.8))
            mean, deviation = _predicted(distances, tried, (logs - logs.mean()) / (logs.std() or 1))
            promise = _OPTIMISM * deviation - mean
        promise[list(times)] = -np.inf
        return int(promise.argmax())


def _predicted(distances: Array, tried: Sequence[int], observed: Array) -> tuple[Array, Array]:
    """Give the posterior's mean and standard deviation at every setting."""

    def fitted(length: float) -> tuple[float, float, Array]:
        covariance = _matern(distances[tried] / length) + _NOISE * np.eye(len(tried))
        inverse = np.linalg.inv(covariance)
        scale = max(observed @ inverse @ observed / len(tried), 1e-9)
        return len(tried) * math.log(scale) + np.linalg.slogdet(covariance)[1], scale, inverse

    fits = {length: fitted(length) for length in _LENGTHS}
    length = min(fits, key=lambda each: fits[each][0])
    (_, scale, inverse), similar = fits[length], _matern(distances / length)
    weights = similar @ inverse
    return weights @ observed, np.sqrt(scale * np.maximum(1 - (weights * similar).sum(1), 0))
