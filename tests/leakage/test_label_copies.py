"""Columns that recode the labels are found, and look-alikes are not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pytest_leakaudit import audit_no_label_leakage
from pytest_leakaudit.core.labels import read_labels
from pytest_leakaudit.leakage.label_copies import find_label_copies

rng = np.random.default_rng(0)
ROWS = np.arange(200)
CLASSES, PRICE = rng.integers(3, size=200), rng.lognormal(12, 0.5, 200).round()


def is_copy(values, y, groups=None):
    table = pd.DataFrame({"noise": rng.normal(size=200), "candidate": values})
    return list(find_label_copies(table, read_labels(y, 200), ROWS, groups)) == [1]


@pytest.mark.parametrize(
    ("values", "y"),
    [
        (CLASSES.astype(float), CLASSES),
        (np.array(["b", "c", "a"])[CLASSES], CLASSES),
        (np.array([7.5, np.nan, 2])[CLASSES], CLASSES),
        (CLASSES, np.where(ROWS % 5, CLASSES, np.nan)),
        (np.where(ROWS % 7, CLASSES, np.nan), CLASSES),
        (np.where(ROWS % 7, np.log(PRICE), np.nan), PRICE),
        (np.sort(CLASSES) + 1, np.sort(CLASSES)),
        (PRICE, np.log(PRICE)),
        (-np.log(PRICE).round(4), PRICE),
        (PRICE // 20_000 * 2, PRICE // 20_000),
        (np.log(np.sort(PRICE)), np.sort(PRICE)),
    ],
)
def test_copies(values, y):
    assert is_copy(values, y)


@pytest.mark.parametrize(
    ("values", "y"),
    [
        (CLASSES > 0, CLASSES),
        (np.where(ROWS == 77, (CLASSES + 1) % 3, CLASSES), CLASSES),
        (PRICE, PRICE > 150_000),
        (PRICE + rng.normal(0, 5000, 200), PRICE),
        ([f"customer {row}" for row in ROWS], PRICE),
        (ROWS + 1000, np.sort(PRICE)),
        (np.cumsum(rng.integers(1, 9, 200)), np.sort(PRICE)),
        (pd.date_range("2024", periods=200), np.sort(PRICE)),
    ],
)
def test_look_alikes(values, y):
    assert not is_copy(values, y)


def test_groups_are_no_copy():
    groups = ROWS // 10
    assert is_copy(groups * 7 % 20, PRICE[groups])
    assert not is_copy(groups * 7 % 20, PRICE[groups], groups)


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_matrix, list])
def test_a_copy_moves_with_the_labels(kind):
    y = CLASSES % 2
    X = kind(np.column_stack([PRICE, 1 - y]))

    def column(position):
        return lambda X, y: (X.toarray() if sparse.issparse(X) else np.asarray(X))[:, [position]]

    assert audit_no_label_leakage(column(0), X, y).verdict == "pass"
    assert "Column 0 is a copy of the labels" in audit_no_label_leakage(column(1), X, y).advice


def test_a_copy_with_gaps_moves_with_the_labels_and_its_gaps_stay():
    X = pd.DataFrame({"city": ROWS % 9, "status": np.where(ROWS % 11, CLASSES, np.nan)})

    def leaky(X, y):
        return X.groupby("city").transform("mean")

    assert audit_no_label_leakage(leaky, X, CLASSES).verdict == "fail"
    assert audit_no_label_leakage(lambda X, y: X.dropna()[["city"]], X, CLASSES).verdict == "pass"
