"""Hypothesis strategies for scores, labels and compositions.

Awkward inputs are built on purpose, never filtered for, and shrink toward few rows of round
float64 numbers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike, NDArray

from .core.settings import whole_number

__all__ = [
    "ScoredLabels",
    "SparsifyProblem",
    "compositions",
    "probabilities",
    "raw_scores",
    "scored_labels",
    "sparsify_problems",
]

Floats = NDArray[np.floating[Any]]
Sizes = tuple[int, int]  # the least and the most

_FLOATS = (np.float64, np.float32)
_ROUND_PROBABILITIES = (0.5, 0.0, 1.0, 0.25, 0.75, 0.1, 0.9)
_EXTREME_PROBABILITIES = (1e-7, 1 - 1e-7, 1e-16, 1 - 1e-16, 1e-30, 1e-300)
_PROBABILITY = st.sampled_from(_ROUND_PROBABILITIES + _EXTREME_PROBABILITIES) | st.floats(
    0, 1, allow_subnormal=False
)
_RAW_SCORE = st.integers(-3, 3) | st.floats(-40, 40, allow_subnormal=False)
_SCALES = [1.0, 1e3, 1e9, 1e-9]
_WEIGHT_KINDS = (
    st.integers(0, 4),
    st.integers(0, 1000),
    st.sampled_from([0, 1, 1 + 1e-15, 1 + 1e-13, 1 + 3e-7, 2]),
    st.sampled_from([0, 1, 0.3, 0.1, 1e-2, 1e-4, 1e-6, 1e-9, 1e-12]),
)


class ScoredLabels(NamedTuple):
    """The arguments of a calibrator's `fit`."""

    scores: Floats
    labels: NDArray[np.int64]


class SparsifyProblem(NamedTuple):
    """The arguments of a sparsifier."""

    X: Floats
    target: float
    protected: list[int]


def probabilities(
    *, min_rows: int = 1, max_rows: int = 200, dtypes: Sequence[DTypeLike] = _FLOATS
) -> st.SearchStrategy[Floats]:
    """Vectors in [0, 1], with ties, near ties, exact 0 and 1, and values down to 1e-300.

    Parameters
    ----------
    min_rows, max_rows : int
    dtypes : list, optional
        float64, float32 or, by default, both.

    Returns
    -------
    SearchStrategy of ndarray

    Examples
    --------
    >>> from hypothesis import find
    >>> from pytest_leakaudit.strategies import probabilities
    >>> find(probabilities(), lambda scores: len(scores) > 1).shape
    (2,)
    """
    return _vectors(_PROBABILITY, [1.0], _sizes("rows", min_rows, max_rows), _float_types(dtypes))


def raw_scores(
    *, min_rows: int = 1, max_rows: int = 200, dtypes: Sequence[DTypeLike] = _FLOATS
) -> st.SearchStrategy[Floats]:
    """Vectors of margins or logits, with ties and near ties, at scales from 1e-9 to 1e9.

    Parameters
    ----------
    min_rows, max_rows : int
    dtypes : list, optional
        float64, float32 or, by default, both.

    Returns
    -------
    SearchStrategy of ndarray

    Examples
    --------
    >>> from hypothesis import find
    >>> from pytest_leakaudit.strategies import raw_scores
    >>> find(raw_scores(), lambda scores: scores.min() < 0).shape
    (1,)
    """
    return _vectors(_RAW_SCORE, _SCALES, _sizes("rows", min_rows, max_rows), _float_types(dtypes))


def scored_labels(
    scores: st.SearchStrategy[Floats] | None = None,
) -> st.SearchStrategy[ScoredLabels]:
    """Scores (`probabilities()` by default) with 0/1 labels, down to one positive in all.

    Both classes are present, unless `scores` is a strategy that gives a single row.

    Parameters
    ----------
    scores : SearchStrategy, optional
        Of vectors, such as `raw_scores(min_rows=2)`.

    Returns
    -------
    SearchStrategy of ScoredLabels

    Examples
    --------
    >>> from hypothesis import find
    >>> from pytest_leakaudit.strategies import scored_labels
    >>> sorted(find(scored_labels(), lambda rows: True).labels.tolist())
    [0, 1]
    """
    if scores is not None and not isinstance(scores, st.SearchStrategy):
        raise TypeError(f"scores must be a strategy such as raw_scores(), got {scores!r:.80}")
    return _labelled(probabilities(min_rows=2) if scores is None else scores)


def compositions(
    *,
    min_rows: int = 1,
    max_rows: int = 6,
    min_columns: int = 2,
    max_columns: int = 7,
    dtypes: Sequence[DTypeLike] = _FLOATS,
) -> st.SearchStrategy[Floats]:
    """Matrices whose rows sum to 1, with zeros, ties, near ties and shares down to 1e-12.

    Parameters
    ----------
    min_rows, max_rows, min_columns, max_columns : int
    dtypes : list, optional
        float64, float32 or, by default, both.

    Returns
    -------
    SearchStrategy of ndarray

    Examples
    --------
    >>> from hypothesis import find
    >>> from pytest_leakaudit.strategies import compositions
    >>> find(compositions(min_rows=3), lambda X: True).sum(axis=1)
    array([1., 1., 1.])
    """
    rows, columns = _sizes("rows", min_rows, max_rows), _sizes("columns", min_columns, max_columns)
    return _matrices(rows, columns, _float_types(dtypes))


def sparsify_problems(
    matrices: st.SearchStrategy[Floats] | None = None,
) -> st.SearchStrategy[SparsifyProblem]:
    """A matrix (`compositions()` by default), a target share of zeros and protected positions.

    The target can be reached while each row keeps its largest unprotected cell.

    Parameters
    ----------
    matrices : SearchStrategy, optional
        Of matrices whose rows sum to 1.

    Returns
    -------
    SearchStrategy of SparsifyProblem

    Examples
    --------
    >>> from hypothesis import find
    >>> from pytest_leakaudit.strategies import sparsify_problems
    >>> find(sparsify_problems(), lambda problem: True).protected
    []
    """
    if matrices is not None and not isinstance(matrices, st.SearchStrategy):
        raise TypeError(f"matrices must be a strategy such as compositions(), got {matrices!r:.80}")
    return _problems(compositions() if matrices is None else matrices)


def _sizes(noun: str, low: int, high: int) -> Sizes:
    low = whole_number(f"min_{noun}", low, minimum=1)
    return low, whole_number(f"max_{noun}", high, minimum=low)


def _float_types(dtypes: Sequence[DTypeLike]) -> list[np.dtype[Any]]:
    if not isinstance(dtypes, list | tuple):
        raise TypeError(f"dtypes must be a list such as [np.float64], got {dtypes!r}")
    types = [np.dtype(dtype) for dtype in dtypes]
    if not types or any(dtype not in _FLOATS for dtype in types):
        raise ValueError(f"dtypes must hold float64, float32 or both, got {dtypes!r}")
    return types


@st.composite
def _vectors(
    draw: st.DrawFn, cells: st.SearchStrategy[float], scales: list[float], sizes: Sizes, dtypes: Any
) -> Floats:
    dtype, scale = draw(st.sampled_from(dtypes)), draw(st.sampled_from(scales))
    drawn = draw(st.lists(cells, min_size=sizes[0], max_size=sizes[1]))
    values: Floats = (np.array(drawn, dtype=float) * scale).astype(dtype)
    if not draw(st.booleans()):
        return values
    # Repeat the values, exactly or a few rounding steps nearer zero.
    rows = np.arange(draw(st.integers(len(values), sizes[1])))
    laps, source = np.divmod(rows, len(values))
    nudge = draw(st.sampled_from([0, 1, 16])) * np.finfo(dtype).eps
    repeated: Floats = (values[source] * (1 - nudge * (laps % 3))).astype(dtype)
    return repeated


@st.composite
def _labelled(draw: st.DrawFn, vectors: st.SearchStrategy[Floats]) -> ScoredLabels:
    scores = draw(vectors)
    n_rows = len(scores)
    # One integer holds every label, which keeps long vectors cheap and shrinks to few positives.
    bits = 0 if draw(st.booleans()) else draw(st.integers(0, 2**n_rows - 1))
    labels = np.array([bits >> row & 1 for row in range(n_rows)], dtype=np.int64)
    if labels.min() == labels.max():
        labels[-1 - draw(st.integers(0, n_rows - 1))] ^= 1
    return ScoredLabels(scores, labels)


@st.composite
def _matrices(draw: st.DrawFn, heights: Sizes, widths: Sizes, dtypes: Any) -> Floats:
    dtype, cells = draw(st.sampled_from(dtypes)), draw(st.sampled_from(_WEIGHT_KINDS))
    row = st.tuples(*[cells] * draw(st.integers(*widths)))
    rows = st.lists(row, min_size=heights[0], max_size=heights[1])
    weights = np.array(draw(rows), dtype=float)
    weights[~weights.any(axis=1)] = 1
    shares: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(dtype)
    return shares


@st.composite
def _problems(draw: st.DrawFn, matrices: st.SearchStrategy[Floats]) -> SparsifyProblem:
    X = draw(matrices)
    width = X.shape[1]
    protected = draw(st.lists(st.integers(0, width - 1), unique=True, max_size=width // 2))
    free_in_row = np.count_nonzero(np.delete(X, protected, axis=1), axis=1)
    capacity = int(np.maximum(free_in_row - 1, 0).sum())
    # Counted down from capacity, so that a shrunk matrix still has cells to lose.
    added = capacity - draw(st.integers(0, capacity))
    return SparsifyProblem(X, (int((X == 0).sum()) + added) / X.size, protected)
