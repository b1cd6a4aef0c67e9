"""Any numeric table as its non-zero cells, so that dense and sparse input share one arithmetic."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    as_names,
    check_table,
    column,
    is_frame,
    is_missing,
    is_pandas,
    is_polars,
)
from ..core.text import first_few

__tracebackhide__ = True

Columns = Hashable | Iterable[Hashable]


@dataclass(frozen=True, eq=False)
class Cells:
    """`places` are ascending row-major positions; `names` are a frame's column names."""

    shape: tuple[int, int]
    places: Rows
    values: Array
    names: Sequence[Hashable] | None = None
    dtype: type = np.float64  # the float type that a result is handed back in

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def n_zeros(self) -> int:
        return self.size - len(self.places)

    @cached_property
    def row_bounds(self) -> Rows:
        return np.searchsorted(self.places, np.arange(self.shape[0] + 1) * self.shape[1])

    @cached_property
    def row_counts(self) -> Rows:
        return np.diff(self.row_bounds)

    @cached_property
    def columns(self) -> Rows:
        starts = self.per_cell(np.arange(self.shape[0]) * self.shape[1])
        return np.subtract(self.places, starts, out=starts)

    def per_cell(self, per_row: Array) -> Array:
        return np.repeat(per_row, self.row_counts)

    def per_row(self, operation: np.ufunc, per_cell: Array) -> Array:
        """Reduce each row's cells; 0 for a row that has none."""
        filled = self.row_counts > 0
        reduced = np.zeros(self.shape[0])
        reduced[filled] = operation.reduceat(per_cell, self.row_bounds[:-1][filled])
        return reduced

    def in_columns(self, positions: Rows) -> Rows:
        """Which cells lie in these ascending columns."""
        if len(positions) == 0:
            return np.empty(0, dtype=np.intp)
        wanted = np.zeros(self.shape[1], dtype=bool)
        wanted[positions] = True
        return np.flatnonzero(wanted.take(self.columns))

    def subset(self, cells: Rows) -> "Cells":
        return replace(self, places=self.places[cells], values=self.values[cells])

    def at(self, places: Rows) -> Array:
        """The values at any places, zeros included."""
        if len(self.places) == 0:
            return np.zeros(len(places))
        nearest = np.searchsorted(self.places[:-1], places)
        return np.where(self.places[nearest] == places, self.values[nearest], 0.0)

    def take(self, rows: Rows) -> "Cells":
        counts = self.row_counts[rows]
        shifts = self.row_bounds[rows] - (np.cumsum(counts) - counts)
        cells = np.arange(counts.sum()) + np.repeat(shifts, counts)
        moves = np.repeat((np.arange(len(rows)) - rows) * self.shape[1], counts)
        shape = len(rows), self.shape[1]
        return replace(
            self, shape=shape, places=self.places[cells] + moves, values=self.values[cells]
        )

    def label(self, place: int) -> str:
        row, position = divmod(int(place), self.shape[1])
        name = position if self.names is None else self.names[position]
        return f"(row {row}, column {name!r:.60})"

    def first_labels(self, places: Rows) -> str:
        shown = ", ".join(self.label(place) for place in places[:3])
        return f"{shown} and {len(places) - 3:,} more" if len(places) > 3 else shown

    def dense(self) -> Array:
        flat: Array = np.zeros(self.size, dtype=self.dtype)
        flat[self.places] = self.values
        return flat.reshape(self.shape)

    def _by_column(self) -> Array:
        transposed: Array = np.zeros(self.shape[::-1], dtype=self.dtype)
        transposed[self.columns, self.per_cell(np.arange(self.shape[0]))] = self.values
        return transposed

    def like(self, table: Table) -> Table:
        """These cells in the type of `table`, with its names, and its index if the rows are its."""
        if sparse.issparse(table):
            kind = sparse.csr_matrix if sparse.isspmatrix(table) else sparse.csr_array
            # 32-bit indices where they suffice: scikit-learn's trees take no others.
            integer = np.int32 if max(len(self.places), *self.shape) < 2**31 else np.int64
            parts = self.columns.astype(integer), self.row_bounds.astype(integer)
            matrix = kind((self.values.astype(self.dtype), *parts), shape=self.shape)
            return matrix.asformat(table.format)
        if is_polars(table):
            return type(table)(self._by_column(), schema=table.columns, orient="col")
        dense = self.dense()
        if is_pandas(table):
            index = table.index if len(table) == len(dense) else None
            return type(table)(dense, index=index, columns=table.columns, copy=False)
        if isinstance(table, list | tuple):
            return type(table)(dense.tolist())
        return dense.view(np.matrix) if isinstance(table, np.matrix) else dense


def stacked(parts: Sequence[Cells]) -> Cells:
    """Tables of one shape, each below the last."""
    first = parts[0]
    return replace(
        first,
        shape=(len(parts) * first.shape[0], first.shape[1]),
        places=np.concatenate([part.places + at * first.size for at, part in enumerate(parts)]),
        values=np.concatenate([part.values for part in parts]),
    )


def read_cells(name: str, table: Table) -> Cells:
    """The non-zero cells, as 64-bit floats. NaN, infinite and negative ones are among them."""
    check_table(name, table)
    matrix = table if sparse.issparse(table) else _numbers(name, table)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ValueError(
            f"{name} must have a row for each sample and a column for each feature, "
            f"got shape {matrix.shape}"
        )
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {matrix.dtype}")
    n_rows, n_columns = map(int, matrix.shape)
    if sparse.issparse(matrix):
        tidy = sparse.csr_array(matrix.astype(np.float64, copy=True))
        tidy.sum_duplicates()
        tidy.eliminate_zeros()
        places = np.repeat(np.arange(n_rows) * n_columns, np.diff(tidy.indptr)) + tidy.indices
        values = tidy.data
    else:
        flat = matrix.reshape(-1)
        places = np.flatnonzero(flat != 0)
        values = flat.take(places).astype(np.float64, copy=False)
    names = list(table.columns) if is_frame(table) else None
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    return Cells((n_rows, n_columns), places, values, names, dtype)


def _numbers(name: str, table: Table) -> Array:
    matrix = as_array(table)
    # Beside numbers, polars hands over dates as day counts.
    dated = is_polars(table) and is_frame(table) and any(t.is_temporal() for t in set(table.dtypes))
    if not dated and (matrix.dtype != object or matrix.ndim != 2):
        return matrix
    if is_frame(table):
        parts = [(label, column(table, at)) for at, label in enumerate(table.columns)]
    else:
        parts = list(enumerate(matrix.T))
    return np.column_stack([_floats(name, label, values) for label, values in parts])


def _floats(name: str, label: Hashable, values: Array) -> Array:
    try:
        if values.dtype.kind in "biuf":
            return values.astype(float)
        if values.dtype == object and not any(isinstance(value, str) for value in values):
            return np.where(is_missing(values), np.nan, values).astype(float)
    except (TypeError, ValueError):
        pass
    raise TypeError(
        f"{name} must hold numbers only, but column {label!r} does not: "
        "drop it, or convert it to numbers"
    )


def check_finite(name: str, cells: Cells) -> None:
    if not (finite := np.isfinite(cells.values)).all():
        raise ValueError(
            f"{name} has missing or infinite values at {cells.first_labels(cells.places[~finite])}"
            ": fill them (0 for a feature that was not seen), or drop those rows"
        )


def read_abundances(name: str, table: Table) -> Cells:
    """Cells that are all finite and positive."""
    cells = read_cells(name, table)
    if not 0 < cells.values.min(initial=1) <= cells.values.max(initial=1) < np.inf:
        check_finite(name, cells)
        raise ValueError(
            f"{name} has negative values at {cells.first_labels(cells.places[cells.values < 0])}: "
            "pass counts, percentages or proportions, from before any log or centring"
        )
    return cells


def read_columns(name: str, wanted: Columns, cells: Cells) -> Rows:
    """Ascending positions, from positions, names or a mask. An int is always a position."""
    n_columns = cells.shape[1]
    items: list[Any] = [] if wanted is None else as_names(wanted)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        return np.flatnonzero(_mask(name, wanted, items, cells))
    if len(items) == n_columns > 2 and all(isinstance(i, Integral) and i in (0, 1) for i in items):
        raise ValueError(f"{name} looks like a mask of 0 and 1: pass it as bools, or as positions")
    positions_of: dict[Hashable, list[int]] = {}
    for position, label in enumerate(cells.names or ()):
        positions_of.setdefault(label, []).append(position)
    positions = []
    for item in items:
        if isinstance(item, Integral) and not isinstance(item, bool):
            if not 0 <= int(item) < n_columns:
                raise ValueError(
                    f"{name} holds position {item}, outside 0 to {n_columns - 1}. An int is always "
                    "a position: for columns named by numbers pass X.columns.isin(names)"
                )
            positions.append(int(item))
        elif isinstance(item, Hashable) and item in positions_of:
            positions.extend(positions_of[item])
        else:
            known = f"has {first_few(cells.names, 8)}" if cells.names else "has no column names"
            raise ValueError(
                f"{name} holds {item!r:.60}, which is neither a position nor a column: "
                f"the table {known}"
            )
    return np.unique(np.array(positions, dtype=np.intp))


def _mask(name: str, wanted: Any, flags: list[Any], cells: Cells) -> list[Any]:
    if len(flags) != cells.shape[1]:
        raise ValueError(f"{name} is a mask of {len(flags):,} for {cells.shape[1]:,} columns")
    if is_pandas(wanted) and cells.names:
        by_name = dict(zip(wanted.index, flags, strict=True))
        if len(by_name) == len(flags) and by_name.keys() == set(cells.names):
            return [by_name[label] for label in cells.names]
    return flags
