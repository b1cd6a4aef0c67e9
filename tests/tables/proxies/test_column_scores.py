import itertools

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict

from pytest_leakaudit import audit_no_target_proxy
from pytest_leakaudit.tables.proxies.column_scores import Ranked, class_scores


def test_a_line_scores_like_leaving_one_out():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(60, 1))
    y = x[:, 0] + rng.normal(0, 0.5, 60)
    expected = r2_score(y, cross_val_predict(LinearRegression(), x, y, cv=60))
    assert audit_no_target_proxy(x, y).score == pytest.approx(expected)


def test_categories_score_like_leaving_each_pair_out():
    rng = np.random.default_rng(0)
    x, y = np.repeat(np.arange(8.0), [3, 4, 5, 6, 3, 4, 7, 8]), rng.integers(0, 3, 40)
    for code, score in enumerate(class_scores(Ranked(x[None]), y)[1][0]):
        wins = []
        for pair in itertools.product(np.flatnonzero(y == code), np.flatnonzero(y != code)):
            kept = ~np.isin(np.arange(40), pair)
            own, other = (np.mean(y[kept & (x == x[row])] == code) for row in pair)
            wins.append((own > other) + (own == other) / 2)
        assert score == pytest.approx(np.mean(wins))
