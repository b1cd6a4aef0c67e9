import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from pytest_leakaudit.core.surviving import surviving_columns
from pytest_leakaudit.core.tables import take_columns

TABLES = {
    "dense": lambda rng: rng.normal(size=(40, 30)),
    "abundances": lambda rng: rng.lognormal(0, 3, (60, 200)) * (rng.random((60, 200)) < 0.1),
    "small counts": lambda rng: rng.poisson(np.geomspace(0.01, 3, 80), (50, 80)),
    "counts without zeros": lambda rng: 1 + rng.poisson(2, (30, 20)),
    "gaps": lambda rng: np.where(rng.random((40, 30)) < 0.1, np.nan, rng.random((40, 30))),
}


@pytest.mark.parametrize("rescale", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", TABLES)
def test_columns_are_found_by_value_in_any_order(kind, dtype, rescale):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = TABLES[kind](rng)
        kept = rng.permutation(X.shape[1])[: X.shape[1] // 2]
        reduced = (X[:, kept] * rng.uniform(1, 9, (len(X), 1)) ** rescale).astype(dtype)
        found = surviving_columns(X, reduced)
        assert len(set(found)) == len(kept)
        np.testing.assert_array_equal(X[:, found], X[:, kept])


@pytest.mark.parametrize("convert", [sparse.csc_matrix, pd.DataFrame, np.ndarray.tolist])
def test_other_tables_without_names(convert):
    X = TABLES["dense"](np.random.default_rng(0))
    assert surviving_columns(convert(X), convert(X[:, [7, 2]])).tolist() == [7, 2]


def test_frames_are_paired_by_name_whatever_they_hold():
    frame = pl.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [0.5, 0.1]})
    assert surviving_columns(frame, pd.DataFrame({"c": [9, 9], "b": [1, 1]})).tolist() == [2, 1]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, pa.table, lambda d: pd.DataFrame(d).to_dict("records")]
)
def test_taken_columns_keep_their_names_and_type(convert):
    frame = convert({"a": [1, 2], "b": ["x", "y"], "c": [0.5, 0.1]})
    taken = take_columns(frame, np.array([2, 0]))
    assert type(taken) is type(frame)
    assert surviving_columns(frame, taken).tolist() == [2, 0]


def test_among_equal_columns_the_preferred_survive():
    X = np.array([[1, 0, 0, 0], [2, 0, 0, 0]])
    assert surviving_columns(X, X[:, :3], prefer=[3]).tolist() == [0, 3, 1]


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X[:, :5] ** 2,
        lambda X: X[:, :5] - X[:, :5].mean(axis=0),
        lambda X: X[:, [1, 1, 2]],
        lambda X: X[:, :5] * (np.arange(len(X)) > 0)[:, None],
        lambda X: np.column_stack([X, X[:, 0]]),
        lambda X: np.full((len(X), 2), "text"),
    ],
)
def test_columns_that_are_not_the_originals_have_no_match(change):
    X = TABLES["dense"](np.random.default_rng(0))
    assert surviving_columns(X, change(X)) is None
