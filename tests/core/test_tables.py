import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from pytest_leakaudit.core.tables import (
    as_array,
    column,
    column_names,
    copy_table,
    factorize,
    insert_column,
    is_frame,
    is_missing,
    named_column,
    rearrange_rows,
    table_like,
    take_rows,
    without_columns,
)

ROWS = np.array([2, 0])


@pytest.mark.parametrize("duplicate", [copy_table, lambda table: take_rows(table, np.arange(2))])
@pytest.mark.parametrize(
    ("make", "cell"),
    [
        (lambda: [[1], [2]], lambda table: table[0]),
        (lambda: np.array([[1], [2, 3]], dtype=object), lambda table: table[0]),
        (lambda: pd.Series([[1], [2]]), lambda table: table.iloc[0]),
        (lambda: pd.DataFrame({"a": [1, 2], "b": [[1], [2]]}), lambda table: table.iloc[0, 1]),
    ],
)
def test_a_copy_shares_no_cell_that_can_be_changed(duplicate, make, cell):
    table = make()
    cell(duplicate(table)).append(9)
    assert cell(table) == [1]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_sparse_rows_keep_their_type(kind):
    taken = take_rows(kind(np.eye(3)), ROWS)
    assert type(taken) is kind
    np.testing.assert_array_equal(taken.toarray(), np.eye(3)[ROWS])


def test_only_an_index_that_counts_rows_is_renumbered():
    assert list(rearrange_rows(pd.Series([5, 6, 7]), ROWS).index) == [0, 1]
    assert list(rearrange_rows(pd.Series([5, 6, 7], list("abc")), ROWS).index) == ["c", "a"]


@pytest.mark.parametrize(
    "values",
    [
        ["b", None, "a"],
        ["b", float("nan"), "a"],
        [2, None, 1],
        pd.Series([2, None, 1], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series(["b", None, "a"], dtype="string"),
        pd.Series([2, None, 1], dtype="category"),
        pd.Series(pd.to_datetime(["2021", None, "2020"], utc=True)),
        pd.Series(pd.to_datetime(["2021", None, "2020"])).astype("date32[pyarrow]"),
        pl.Series(["b", None, "a"]),
        pl.Series([2, None, 1]),
        pa.chunked_array([pa.array(["b", None, "a"]).dictionary_encode()]),
        pa.array([2, None, 1]),
        np.ma.masked_equal([2, 0, 1], 0),
    ],
)
def test_gaps_are_found_however_they_are_held(values):
    assert is_missing(as_array(values)).tolist() == [False, True, False]
    assert factorize(as_array(values))[1].tolist() == [1, -1, 0]


def test_columns_are_left_out_by_name_or_position():
    assert list(without_columns(pd.DataFrame({"a": [1], "b": [2]}), ["a", "z"])) == ["b"]
    assert without_columns(pl.DataFrame({"a": [1], "b": [2]}), ["a"]).columns == ["b"]
    assert without_columns(np.array([[1, 2]]), [0]).tolist() == [[2]]
    assert without_columns(pl.DataFrame({"^a$": [1], "b": [2]}), ["^a$"]).columns == ["b"]


RECORDS = [{"a": 1, "b": "x"}, {"a": 2, "b": None}, {"a": 3, "b": "z"}]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, list]


@pytest.mark.parametrize("make", FRAMES)
def test_every_frame_takes_the_same_operations(make):
    frame = make(RECORDS)
    assert is_frame(frame)
    taken = take_rows(copy_table(frame), ROWS)
    assert column(taken, 0).tolist() == [3, 1]
    assert is_missing(as_array(named_column("y", frame, "b"))).tolist() == [False, True, False]
    moved = insert_column(without_columns(taken, ["a"]), 1, "a", named_column("y", taken, "a"))
    assert type(moved) is type(frame)
    assert column_names(moved) == ["b", "a"]
    assert column(moved, 1).tolist() == [3, 1]
    assert column_names(frame) == ["a", "b"]
    rebuilt = table_like(frame, np.eye(2))
    assert (type(rebuilt), column_names(rebuilt)) == (type(frame), ["a", "b"])
    np.testing.assert_array_equal(as_array(rebuilt), np.eye(2))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tensor_keeps_its_dtype_and_no_gradient_reaches_the_original(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.eye(3, dtype=getattr(torch, dtype), requires_grad=True)
    for other in (copy_table(tensor), take_rows(tensor, ROWS), table_like(tensor, np.eye(3))):
        assert other.dtype == tensor.dtype
        other.sum().backward()
    assert tensor.grad is None
    np.testing.assert_array_equal(as_array(take_rows(tensor, ROWS)), np.eye(3)[ROWS])
