"""What sparsifiers are given, in the search and as pinned examples."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ..strategies import SparsifyProblem, sparsify_problems
from .engine import Examples


def _problem(weights: Any, added: int, protected: Sequence[int] = ()) -> SparsifyProblem:
    X = np.array(weights, dtype=float)
    X /= X.sum(axis=1, keepdims=True)
    return SparsifyProblem(X, (int((X == 0).sum()) + added) / X.size, list(protected))


def _small_problems() -> Iterator[SparsifyProblem]:
    yield _problem([[1, 2, 3, 4, 10]], 2)
    yield _problem([[1, 2, 3, 4, 10]], 2, [0])
    yield _problem([[1, 2, 0, 7], [5, 0, 3, 12]], 0, [1])
    yield _problem([[1, 3, 5, 8, 20, 2], [2, 30, 0, 9, 6, 1], [3, 0, 11, 40, 7, 0]], 4, [5, 0])
    # Ties across the cut.
    yield _problem([[1, 1, 1, 1, 6]] * 3, 6)
    # A flat row among peaked ones lies wholly below the cut, and its protected cell is no help.
    peaked = [[60, 39, 1, 0, 0], [0, 55, 43, 0, 2], [30, 0, 0, 67, 3]]
    yield _problem([*peaked, [1, 1, 1, 1, 1]], 9)
    yield _problem([[23, 24, 26, 27, 0], *peaked], 5, [4])
    # Rows with one cell, and with protected cells only.
    yield _problem([[0, 0, 1, 0, 0], [1, 3, 0, 0, 0], [2, 1, 3, 5, 9], [1, 4, 8, 2, 16]], 3, [0, 1])
    # Cells far below any threshold: protected ones, and more than the target asks for.
    yield _problem([[1e-9, 3e-9, 1, 2, 3, 9], [2e-12, 1e-8, 5, 1, 8, 3]], 3, [0, 1])
    yield _problem([[1e-9, 2e-9, 4e-9, 8e-9, 1, 2]], 1)


@cache
def _pinned_problems() -> list[SparsifyProblem]:
    rng = np.random.default_rng(0)
    shape = (37, 23)
    abundances = rng.lognormal(sigma=1.5, size=shape) * (rng.random(shape) < 0.7)
    counts = rng.multinomial(60, rng.dirichlet(np.full(shape[1], 2.0)), size=shape[0])
    problems = list(_small_problems())
    for weights in (abundances, counts):
        for share, protected in ((0.03, [4]), (0.31, []), (0.62, [22, 0, 7, 11]), (0.97, [9, 8])):
            free = np.count_nonzero(np.delete(weights, protected, axis=1), axis=1)
            problems.append(_problem(weights, int(share * (free - 1).sum()), protected))
    problems.append(_problem(rng.lognormal(size=(300, 41)), 7001, [3, 40]))
    single = _problem(abundances, 200, [2, 5])
    return [*problems, single._replace(X=single.X.astype(np.float32))]


GENERAL = Examples(sparsify_problems(), _pinned_problems)


def _tied_rows(n_rows: int, n_tied: int, quarters: int) -> SparsifyProblem:
    """Equal rows, each with one peak, where some quarters of the tied cells have to go."""
    return _problem([[n_tied] + [1] * n_tied] * n_rows, n_rows * n_tied * quarters // 4)


_PINNED_TIES = [(2, 80, 2), (100, 6, 2), (40, 100, 2), (40, 100, 1), (40, 100, 3)]
_ties = st.integers(2, 8), st.sampled_from([16, 32, 64]), st.sampled_from([2, 1, 3])
TIED = Examples(st.builds(_tied_rows, *_ties), lambda: (_tied_rows(*tie) for tie in _PINNED_TIES))
