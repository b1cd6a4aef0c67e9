"""Sparse compositions with two balanced classes, with or without a planted signal."""

import math
from statistics import NormalDist

import numpy as np

from .core.seeds import Rng, generator, resolve_seed
from .core.settings import finite_number, whole_number
from .core.tables import Array

# A log abundance is its feature's level plus noise, both standard normal. Three quarters fall
# below this limit, which is about the share of zeros in a species table of the gut.
_DETECTION_LIMIT = NormalDist(0, math.sqrt(2)).inv_cdf(0.75)


def null_dataset(
    n_samples: int = 100, n_features: int = 200, *, rng: Rng = None
) -> tuple[Array, Array]:
    """`(X, y)` whose labels are independent of the features: an honest score is chance.

    Parameters
    ----------
    n_samples, n_features, rng
        As for `planted_dataset`.

    Returns
    -------
    X, y : ndarray

    Examples
    --------
    >>> from pytest_leakaudit.datasets import null_dataset
    >>> X, y = null_dataset(40, 60)
    >>> X.shape, int(y.sum())
    ((40, 60), 20)
    """
    return planted_dataset(n_samples, n_features, n_signal=0, effect=0.0, rng=rng)


def planted_dataset(
    n_samples: int = 100,
    n_features: int = 200,
    n_signal: int = 8,
    effect: float = 2.0,
    *,
    rng: Rng = None,
) -> tuple[Array, Array]:
    """`(X, y)` where cases have `effect` log units more of the first `n_signal` features.

    The effect is added to absolute abundances. Those under a detection limit then become zero
    (never a row's largest), and rows are rescaled to sum 1.

    Parameters
    ----------
    n_samples : int, default 100
    n_features : int, default 200
    n_signal : int, default 8
    effect : float, default 2.0
    rng : int or numpy.random.Generator, optional
        By default the project's seed, so each call gives the same data.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        About three quarters of the cells are zero.
    y : ndarray of shape (n_samples,)
        Half are 1, in random order.

    Examples
    --------
    >>> from pytest_leakaudit.datasets import planted_dataset
    >>> X, y = planted_dataset()
    >>> bool(X[y == 1, :8].mean() > 2 * X[y == 0, :8].mean())
    True
    """
    check_design(n_samples, n_features, n_signal, effect)
    random = generator(resolve_seed(rng))
    y = random.permutation(np.arange(n_samples) % 2)
    logs = random.standard_normal(n_features) + random.standard_normal((n_samples, n_features))
    logs[y == 1, :n_signal] += effect
    largest = logs.max(axis=1, keepdims=True)
    X = np.exp(logs - largest)
    X[logs < np.minimum(largest, _DETECTION_LIMIT)] = 0
    return X / X.sum(axis=1, keepdims=True), y


def check_design(n_samples: int, n_features: int, n_signal: int, effect: float) -> None:
    whole_number("n_samples", n_samples, minimum=2)
    whole_number("n_features", n_features, minimum=2)
    finite_number("effect", effect)
    if whole_number("n_signal", n_signal, minimum=0) > n_features:
        raise ValueError(f"n_signal must be at most n_features={n_features}, got {n_signal!r}")
