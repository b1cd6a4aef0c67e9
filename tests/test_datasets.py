import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pytest_leakaudit import top_features
from pytest_leakaudit.datasets import null_dataset, planted_dataset


@pytest.mark.parametrize("make", [null_dataset, planted_dataset])
def test_rows_are_sparse_compositions_with_balanced_labels(make):
    X, y = make(60, 400)
    assert X.shape == (60, 400)
    assert X.min() == 0
    np.testing.assert_allclose(X.sum(axis=1), 1)
    assert 0.7 < (X == 0).mean() < 0.8
    assert np.bincount(y).tolist() == [30, 30]


def test_the_seed_decides_the_data():
    np.testing.assert_array_equal(null_dataset()[0], null_dataset()[0])
    assert not np.array_equal(null_dataset(rng=1)[0], null_dataset(rng=2)[0])


def test_no_row_is_empty_even_with_two_features():
    assert null_dataset(500, 2)[0].any(axis=1).all()


def test_null_features_score_chance():
    X, y = null_dataset(4000, 20)
    assert max(abs(roc_auc_score(y, column) - 0.5) for column in X.T) < 0.03


def test_the_first_columns_carry_the_signal():
    X, y = planted_dataset(400, 100, n_signal=5, effect=2)
    assert set(top_features(X, y, 5)) == set(range(5))
    assert (X[y == 1, :5].mean(axis=0) > X[y == 0, :5].mean(axis=0)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_samples": 1}, "n_samples must be at least 2"),
        ({"n_features": 5, "n_signal": 6}, "at most n_features=5, got 6"),
        ({"effect": np.nan}, "effect must be finite"),
    ],
)
def test_bad_designs_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        planted_dataset(**arguments)
