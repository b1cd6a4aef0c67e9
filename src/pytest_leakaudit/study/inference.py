"""Intervals and tests over replicates."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from scipy import stats

from ..core.settings import finite_number
from ..core.tables import Array

__tracebackhide__ = True

_RESAMPLES, _BATCH = 10_000, 250
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Contrast:
    """One condition's score less another's. One replicate gives NaN for `interval` and `p_value`.

    `interval` is the 95% percentile bootstrap interval of `mean`, and `p_value` that of a
    one-sided t-test that the mean is above zero.
    """

    name: str
    values: Array
    mean: float
    interval: tuple[float, float]
    p_value: float

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.name} {self.mean:+.4f} [{low:+.4f}, {high:+.4f}]   p {self.p_value:.2g}"


def contrast_of(name: str, values: Array) -> Contrast:
    values.flags.writeable = False
    mean = float(values.mean())
    if len(values) == 1:
        return Contrast(name, values, mean, (math.nan, math.nan), math.nan)
    return Contrast(name, values, mean, _bootstrap_interval(values), _p_value(values))


def _bootstrap_interval(values: Array) -> tuple[float, float]:
    # NumPy has frozen RandomState's stream, so a stored interval can always be recomputed.
    draws, n = np.random.RandomState(0), len(values)
    means = [
        values[draws.randint(n, size=(_BATCH, n), dtype=np.int64)].mean(axis=1)
        for _ in range(_RESAMPLES // _BATCH)
    ]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def _p_value(values: Array) -> float:
    n = len(values)
    if np.ptp(values) < _ROUNDING:  # t is undefined, and only the signs are left
        return 0.5**n if values.mean() > _ROUNDING else 1.0
    return float(stats.t.sf(values.mean() / stats.sem(values), n - 1))


@overload
def holm(p_values: Mapping[Any, float]) -> dict[Any, float]: ...
@overload
def holm(p_values: Iterable[float]) -> Array: ...
def holm(p_values: Iterable[Any]) -> Any:
    """Holm's adjusted p-values, in the order given; a mapping gives a dict with the same keys."""
    if isinstance(p_values, Mapping):
        return dict(zip(p_values, holm(list(p_values.values())).tolist(), strict=True))
    if not isinstance(p_values, Iterable):
        raise TypeError(f"p_values must hold a family of p-values, got {p_values!r}")
    raw = np.array([finite_number("a p-value", value) for value in p_values])
    if len(outside := raw[(raw < 0) | (raw > 1)]):
        raise ValueError(f"a p-value must lie from 0 to 1, got {outside[0]}")
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)
