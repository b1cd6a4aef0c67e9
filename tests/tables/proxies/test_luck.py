import itertools

import numpy as np
import pytest

from pytest_leakaudit import assert_no_target_proxy, audit_no_target_proxy
from pytest_leakaudit.tables.proxies.luck import beyond_luck


@pytest.mark.parametrize(("n", "n_cases"), [(12, 6), (16, 8), (400, 2), (60, 3)])
def test_luck_among_many_columns_is_inconclusive(n, n_cases):
    X = np.random.default_rng(0).normal(size=(n, 2000))
    result = audit_no_target_proxy(X, np.arange(n) < n_cases)
    assert (result.verdict, result.columns) == ("inconclusive", ())
    assert result.score > 0.95


def test_a_proxy_among_many_columns_is_proven_on_forty_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2000)), np.arange(40) % 2
    assert_no_target_proxy(X, y)
    X[:, 1234] += 10 * y
    assert audit_no_target_proxy(X, y).columns == (1234,)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("column", [[0, 1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 2, 2]])
def test_the_bound_on_luck_holds_over_every_shuffle(column, ordered):
    shuffles = set(itertools.permutations([0, 0, 0, 1, 1, 2, 2]))
    x = np.array(column, dtype=float)
    proven = [beyond_luck(x, np.array(codes), 0.1, ordered=ordered) for codes in shuffles]
    assert 0 < np.mean(proven) <= 0.1
