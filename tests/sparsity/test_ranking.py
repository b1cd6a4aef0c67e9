import numpy as np
import pytest
from sklearn.feature_selection import f_classif

from pytest_leakaudit import top_features

from .tables import counts, every_kind, huge_sparse


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_order_is_that_of_scikit_learns_f(n_classes, offset):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(80, 50)) * (rng.random((80, 50)) < 0.5),
        rng.integers(n_classes, size=80),
    )
    expected = np.argsort(-f_classif(X, y)[0])
    np.testing.assert_array_equal(top_features(X + offset, y, 50), expected)


def test_constant_columns_come_last_and_a_perfect_one_first():
    y = np.array([0, 0, 0, 1, 1, 1])
    X = np.column_stack([np.zeros(6), np.full(6, 0.1), [1, 2, 3, 1, 2, 3], [1, 2, 3, 2, 3, 4], y])
    assert top_features(X, y, 5).tolist() == [4, 3, 2, 0, 1]


def test_columns_with_equal_f_keep_their_order():
    X = np.zeros((9, 30))
    X[0] = np.random.default_rng(0).random(30)
    assert top_features(X, np.arange(9) % 2, 30).tolist() == list(range(30))


@every_kind
def test_every_kind_of_table_and_text_labels(convert):
    expected = top_features(counts(), np.arange(30) % 2, 8)
    np.testing.assert_array_equal(top_features(convert(counts()), ["no", "yes"] * 15, 8), expected)


def test_rows_without_a_label_are_left_out():
    y = [None] * 10 + ["a", "b"] * 10
    np.testing.assert_array_equal(
        top_features(counts(), y, 20), top_features(counts()[10:], y[10:], 20)
    )


def test_a_sparse_matrix_is_never_made_dense():
    y = np.arange(100_000) < 3
    assert top_features(huge_sparse(), y, 1).tolist() == [2]


@pytest.mark.parametrize(
    ("y", "k", "message"),
    [
        (np.arange(30) % 2, 21, "at most the number of features, 20"),
        (np.zeros(30), 3, "one class only"),
        (np.linspace(0, 1, 30), 3, "cut it into classes"),
        ([0, 1], 3, "2 values for 30 rows"),
    ],
)
def test_bad_input_is_named(y, k, message):
    with pytest.raises(ValueError, match=message):
        top_features(counts(), y, k)
