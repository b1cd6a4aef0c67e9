"""Replace some columns of any kind of table, keeping its type and all other columns."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from .blocks import with_cells, with_columns
from .tables import (
    Array,
    Rows,
    Table,
    as_array,
    column,
    column_names,
    is_frame,
    is_pandas,
    is_series,
    n_rows,
    refill_rows,
    series_of,
    table_like,
)


def with_donated_cells(table: Table, positions: Sequence[int], donors: Rows) -> Table:
    """A table in which row i holds the cells of row `donors[i]`, in the columns at `positions`."""
    same = {position: position for position in positions}
    return with_columns_of(table, same, refill_rows(table, donors), np.arange(len(donors)))


def with_columns_of(table: Table, positions: Mapping[int, int], source: Table, rows: Rows) -> Table:
    """A table whose `rows`, which ascend, hold `source`: `positions` maps its columns to those."""
    ours, theirs = list(positions), list(positions.values())
    names = column_names(table)
    same_kind = type(table) is type(source) and len(rows) == n_rows(table)
    if same_kind and names == column_names(source) and ours == theirs == list(range(len(names))):
        return source
    if sparse.issparse(table):
        own = sparse.csr_array(table)
        columns, order = np.arange(len(names)), np.arange(n_rows(table))
        columns[ours] = len(names) + np.array(theirs)
        order[rows] = len(order) + np.arange(len(rows))
        new = sparse.hstack([own[rows], sparse.csr_array(source)], format="csc")[:, columns]
        return type(table)(sparse.vstack([own, new], format="csr")[order])
    if sparse.issparse(source):
        source = source.toarray()
    if is_series(table):
        return _with_cells(table, rows, column(source, theirs[0]))
    if is_frame(table):
        pairs = zip(series_of(table, ours), theirs, strict=True)
        patched = (_with_cells(old, rows, column(source, j)) for old, j in pairs)
        series = series_of(source, theirs) if same_kind else patched
        return with_columns(table, (), dict(zip(ours, series, strict=True)))
    values, cells = as_array(table), np.transpose([column(source, j) for j in theirs])
    values = np.array(values, float if _needs_floats(values, cells) else None, order="C")
    values.reshape(len(values), -1)[rows[:, None], ours] = cells
    return table_like(table, values)


def _with_cells(series: Table, rows: Rows, cells: Array) -> Table:
    widens = is_pandas(series) and _needs_floats(series, cells)
    return with_cells(series.astype(float) if widens else series, rows, cells)


def _needs_floats(values: Table, cells: Array) -> bool:
    """A gap turns NumPy's integers into floats, as in a file."""
    is_whole = isinstance(values.dtype, np.dtype) and values.dtype.kind in "biu"
    return is_whole and cells.dtype.kind == "f" and bool(np.isnan(cells).any())
