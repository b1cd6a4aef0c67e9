"""Intervals and tests over replicates."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from scipy import stats

from ..core.settings import read_share
from ..core.tables import Array
from ..core.text import encodable

_RESAMPLES = 10_000  # part of the store's format
_BATCH = 250  # bounds the memory
_ROUNDING = 1e-12  # two different ROC-AUCs lie much further apart


@dataclass(frozen=True, eq=False)
class Contrast:
    """One condition's score less another's, from `StudyResult.contrast`.

    Attributes
    ----------
    name : str
        Such as "A−B".
    values : ndarray
        The difference in each replicate.
    mean : float
    interval : (float, float)
        The 95% percentile interval of `mean`, from 10,000 bootstrap resamples [1]_. It is too
        narrow with only a handful of replicates, and NaN with one.
    p_value : float
        Of a one-sided t-test that the mean is above zero. NaN with one replicate.

    References
    ----------
    .. [1] B. Efron and R. J. Tibshirani, "An Introduction to the Bootstrap", 1993, chapter 13.
    """

    name: str
    values: Array
    mean: float
    interval: tuple[float, float]
    p_value: float

    def __str__(self) -> str:
        low, high = self.interval
        figures = f"{self.mean:+.4f} [{low:+.4f}, {high:+.4f}]   p {self.p_value:.2g}"
        return encodable(f"{self.name} {figures}")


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
    """Adjust a family of p-values by Holm's step-down method [1]_.

    Parameters
    ----------
    p_values : iterable of float, or a mapping of them

    Returns
    -------
    ndarray or dict
        In the order given; a mapping gives a dict with the same keys.

    References
    ----------
    .. [1] S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal
       of Statistics 6(2), 65-70, 1979.

    Examples
    --------
    >>> from pytest_leakaudit.study import holm
    >>> holm({"forest": 0.01, "boosting": 0.04})
    {'forest': 0.02, 'boosting': 0.04}
    """
    if isinstance(p_values, Mapping):
        return dict(zip(p_values, holm(list(p_values.values())).tolist(), strict=True))
    if not isinstance(p_values, Iterable):
        raise TypeError(f"p_values must hold a family of p-values, got {p_values!r}")
    raw = np.array([read_share("a p-value", value, closed=True) for value in p_values])
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)
