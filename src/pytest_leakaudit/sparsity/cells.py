"""Any numeric table as a CSR matrix, so that dense and sparse input share one arithmetic."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..core.blocks import group_columns
from ..core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    as_names,
    check_table,
    column,
    column_names,
    index_of,
    is_frame,
    is_missing,
    is_tensor,
    table_like,
)
from ..core.text import first_few

Columns = Hashable | Iterable[Hashable]


@dataclass(frozen=True, eq=False)
class Cells:
    """A CSR matrix of float64, sorted and without stored zeros, and what its table was like."""

    matrix: Any
    names: Sequence[Hashable] | None = None
    dtype: type = np.float64  # the float type that a result is handed back in

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.matrix.shape[0]), int(self.matrix.shape[1])

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def values(self) -> Array:
        return np.asarray(self.matrix.data)

    @property
    def n_zeros(self) -> int:
        return self.size - len(self.values)

    @cached_property
    def row_counts(self) -> Rows:
        return np.asarray(np.diff(self.matrix.indptr), dtype=np.intp)

    @cached_property
    def places(self) -> Rows:
        """Each cell's position in the flattened table."""
        starts = self.per_cell(np.arange(self.shape[0]) * self.shape[1])
        return np.asarray(starts + self.matrix.indices)

    def per_cell(self, per_row: Array) -> Array:
        return np.repeat(per_row, self.row_counts)

    def per_row(self, operation: np.ufunc, per_cell: Array) -> Array:
        """Reduce each row's cells; 0 for a row that has none."""
        filled = self.row_counts > 0
        reduced = np.zeros(self.shape[0])
        reduced[filled] = operation.reduceat(per_cell, self.matrix.indptr[:-1][filled])
        return reduced

    def in_columns(self, positions: Rows) -> Rows:
        """Which cells lie in these columns."""
        wanted = np.zeros(self.shape[1], dtype=bool)
        wanted[positions] = True
        return np.flatnonzero(wanted.take(self.matrix.indices))

    def subset(self, cells: Rows) -> "Cells":
        """Only these cells, which are in ascending order."""
        bounds = np.searchsorted(cells, self.matrix.indptr)
        parts = self.values[cells], self.matrix.indices[cells], bounds
        return replace(self, matrix=_csr(*parts, self.shape))

    def widened(self, positions: Rows, n_columns: int) -> "Cells":
        """With its columns at `positions` among `n_columns`, and zeros in the others."""
        parts = self.values, positions[self.matrix.indices], self.matrix.indptr
        return replace(self, matrix=_csr(*parts, (self.shape[0], n_columns)).sorted_indices())

    def at(self, places: Rows) -> Array:
        """The values at any places, zeros included. CSR's own lookup scans a row for each."""
        if len(self.values) == 0:
            return np.zeros(len(places))
        nearest = np.searchsorted(self.places[:-1], places)
        return np.where(self.places[nearest] == places, self.values[nearest], 0.0)

    def name_of(self, position: int) -> Hashable:
        return int(position) if self.names is None else self.names[position]

    def first_labels(self, places: Rows) -> str:
        pairs = (divmod(int(place), self.shape[1]) for place in places[:3])
        shown = ", ".join(f"(row {row}, column {self.name_of(at)!r:.60})" for row, at in pairs)
        return f"{shown} and {len(places) - 3:,} more" if len(places) > 3 else shown

    def like(self, table: Table) -> Table:
        """These cells in the type of `table`, with its names, and its index if the rows are its."""
        matrix = self.matrix.astype(self.dtype, copy=False)
        if sparse.issparse(table):
            kind = sparse.csr_matrix if sparse.isspmatrix(table) else sparse.csr_array
            tidy = _csr(matrix.data, matrix.indices, matrix.indptr, self.shape)
            return kind(tidy).asformat(table.format)
        if is_tensor(table):  # counts would round the shares to 0
            table = table.float() if self.dtype is np.float32 else table.double()
        return table_like(table, matrix.toarray())


def _csr(values: Array, columns: Rows, bounds: Rows, shape: tuple[int, int]) -> Any:
    # 32-bit indices where they suffice: scikit-learn's trees take no others.
    integer = np.int32 if max(len(values), *shape) < 2**31 else np.int64
    indices = (part.astype(integer, copy=False) for part in (columns, bounds))
    return sparse.csr_array((values, *indices), shape=shape)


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
    if sparse.issparse(matrix):
        tidy = sparse.csr_array(matrix.astype(np.float64, copy=True))
        tidy.sum_duplicates()
        tidy.eliminate_zeros()
    else:  # several times as fast as SciPy's own conversion
        flat, (n_rows, n_columns) = matrix.reshape(-1), matrix.shape
        places, starts = np.flatnonzero(flat != 0), np.arange(n_rows + 1) * n_columns
        values, bounds = flat.take(places).astype(float, copy=False), places.searchsorted(starts)
        places -= np.repeat(starts[:-1], np.diff(bounds))
        tidy = _csr(values, places, bounds, (n_rows, n_columns))
    names = column_names(table) if is_frame(table) else None
    return Cells(tidy, names, np.float32 if matrix.dtype == np.float32 else np.float64)


def _numbers(name: str, table: Table) -> Array:
    if is_frame(table):  # beside numbers, some libraries hand over dates as day counts
        names = column_names(table)
        for position in group_columns(table)[1]:
            _floats(name, names[position], column(table, position))
    matrix = as_array(table)
    if matrix.dtype != object or matrix.ndim != 2:
        return matrix
    return np.column_stack([_floats(name, at, values) for at, values in enumerate(matrix.T)])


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
    if (index := index_of(wanted)) is not None and cells.names:
        by_name = dict(zip(index, flags, strict=True))
        if len(by_name) == len(flags) and by_name.keys() == set(cells.names):
            return [by_name[label] for label in cells.names]
    return flags
