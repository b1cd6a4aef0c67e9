"""Change the features of some rows, keeping the table's type, shape, index and dtypes."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from ..core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    copy_table,
    factorize,
    is_frame,
    is_missing,
    is_pandas,
    is_polars,
    refill_rows,
    series_of,
)

Change = Literal["highest", "lowest", "above", "below", "unseen", "later"]
"""
highest, lowest: every cell takes its column's last or first value, which moves a mean, a median,
    a mode or a frequency, and is a value that the code must accept.
above, below: floats leave their column's range.
unseen: whole numbers, dates and texts take values that no row has.
later: every cell moves up its column's order, so a row that was sorted last stays last.
"""


@dataclass(frozen=True, eq=False)
class ChangeFeatures:
    change: Change
    rows: Rows
    spared: Collection[Hashable] = ()

    def __call__(self, X: Table) -> Table:
        if sparse.issparse(X):
            return self._sparse(X)
        if is_frame(X):
            return self._frame(X)
        if is_pandas(X) or is_polars(X):
            return self._series(X, in_frame=False)
        values = as_array(X)
        flat = values.reshape(len(values), -1)
        if flat.dtype.kind in "iuf":
            changed = flat.copy()
            changed[self.rows] = _changed_numbers(flat, self.rows, self.change)
        else:
            changed = np.column_stack([self._cells(cells, in_frame=False) for cells in flat.T])
        spared = [j for j in range(flat.shape[1]) if j in self.spared] if self.spared else []
        changed[:, spared] = flat[:, spared]
        table = changed.reshape(values.shape)
        if isinstance(X, np.ndarray):
            return table
        return type(X)(table if isinstance(X[0], np.ndarray) else table.tolist())

    def _sparse(self, X: Table) -> Table:
        rows = sparse.csr_array(X)
        donors, factor = np.arange(X.shape[0]), np.ones(X.shape[0], dtype=X.dtype)
        filled = np.diff(rows.indptr)
        if self.change in ("highest", "lowest"):
            donors[self.rows] = filled.argmax() if self.change == "highest" else filled.argmin()
        else:
            donors[self.rows] = np.roll(self.rows, 1)
            factor[self.rows] = 0 if self.change == "below" else 3
        changed = sparse.csr_array(rows[donors].multiply(factor[:, None]))
        return type(X)(changed)

    def _frame(self, X: Table) -> Table:
        changed = [
            series if name in self.spared else self._series(series, in_frame=True)
            for name, series in zip(column_names(X), series_of(X), strict=True)
        ]
        if is_polars(X):
            return X.with_columns(changed)
        frame = type(X)({j: series.array for j, series in enumerate(changed)}, index=X.index)
        frame = frame.astype({j: object for j, s in enumerate(changed) if s.dtype == object})
        frame.columns = X.columns
        return frame

    def _series(self, series: Table, in_frame: bool) -> Table:
        values = as_array(series)
        dtype = str(series.dtype).lower()
        listed = dtype.startswith(("categor", "enum"))
        if listed and self.change == "later" and getattr(series.dtype, "ordered", "enum" in dtype):
            return series  # its order is not that of its values
        plain = values.ndim == 1 and not listed and values.dtype.kind != "b"
        if plain and values.dtype.kind in "iufM" and self.change not in ("highest", "lowest"):
            shift = np.zeros(len(values), dtype=(values[:0] - values[:0]).dtype)
            if (step := _step(values, self.change, whole="int" in dtype)) is None:
                return series
            shift[self.rows] = step
            return _plus(series, shift)
        texts = plain and self.change == "unseen" and _holds_texts(values)
        if texts or (is_pandas(series) and plain and _as_numbers(values) is not None):
            cells = self._cells(values, in_frame)
            if is_polars(series):
                return type(series)(series.name, cells.tolist(), dtype=series.dtype)
            return type(series)(cells, index=series.index, name=series.name, dtype=series.dtype)
        return refill_rows(series, self._donors(values, in_frame))

    def _cells(self, values: Array, in_frame: bool) -> Array:
        if self.change == "unseen" and _holds_texts(values):
            cells = values.astype(object)
            distinct = len(set(cells.tolist())) == len(cells)
            cells[self.rows] = [f"unseen{row}" for row in self.rows] if distinct else "unseen"
            return cells.astype(str) if values.dtype.kind == "U" else cells
        if (numbers := _as_numbers(values)) is not None:
            cells = values.copy()
            cells[self.rows] = _changed_numbers(numbers, self.rows, self.change)
            return cells
        return values[self._donors(values, in_frame)]

    def _donors(self, values: Array, in_frame: bool) -> Rows:
        """For each row, the row whose cell it takes."""
        donors = np.arange(len(values))
        if self.change in ("above", "below", "unseen"):
            return donors
        if values.dtype.kind == "f" and values.ndim == 1:
            finite = np.flatnonzero(np.isfinite(values))
            if len(finite):
                pick = np.argmax if self.change == "highest" else np.argmin
                donors[self.rows] = finite[pick(values[finite])]
            return donors
        try:
            codes = factorize(values)[1] if values.ndim == 1 else donors.copy()
        except TypeError:  # cells that cannot be hashed count as all different
            codes = donors.copy()
        if codes.max() < 0:
            return donors
        bearer = np.empty(codes.max() + 1, dtype=np.intp)
        bearer[codes[codes >= 0]] = donors[codes >= 0]
        if self.change == "later":
            present = self.rows[codes[self.rows] >= 0]
            step = codes[present] + 1
            last = len(bearer) - 1
            donors[present] = bearer[
                step % 2 if values.dtype == bool and last else step.clip(0, last)
            ]
        elif not (in_frame and len(bearer) == len(values) and _is_key(values[0])):
            donors[self.rows] = bearer[-1 if self.change == "highest" else 0]
        return donors


def _changed_numbers(matrix: Array, rows: Rows, change: Change) -> Array:
    """The new cells of `rows`, for all columns at once."""
    if change in ("highest", "lowest"):
        return _range(matrix)[change == "highest"]
    step = _step(matrix, change, whole=matrix.dtype.kind != "f")
    return matrix[rows] if step is None else np.asarray(matrix[rows] + step)


def _range(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind == "f":
        values = np.where(np.isinf(values), np.nan, values)
    return np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)


def _step(values: Array, change: Change, whole: bool) -> Array | None:
    """What to add so that cells leave their column's range; None to leave these alone."""
    low, high = _range(values)
    if values.dtype.kind == "M":
        return np.asarray(high - low + np.timedelta64(1, "D")) if change == "unseen" else None
    if change != "later" and whole != (change == "unseen"):
        return None
    if values.dtype.kind != "f":
        room = np.iinfo(values.dtype).max - high.astype(float)
        return np.asarray(np.clip(high.astype(float) - low + 1, 0, room // 1), dtype=values.dtype)
    span = np.nan_to_num(np.where(high > low, high - low, np.abs(high) + 1))
    step = span + 1 if whole else 1.25 * span
    return np.asarray(-step if change == "below" else step, dtype=values.dtype)


def _plus(series: Table, shift: Array) -> Table:
    if is_polars(series):
        shift = shift.astype("m8[us]") if shift.dtype.kind == "m" else shift
        return (series + type(series)(shift)).cast(series.dtype).alias(series.name)
    return (copy_table(series) + shift).astype(series.dtype)


def _holds_texts(values: Array) -> bool:
    present = values[~is_missing(values)]
    return len(present) > 0 and all(isinstance(cell, str) for cell in present[:100])


def _as_numbers(values: Array) -> Array | None:
    """Numbers that are held as Python objects, as in the array of a frame of mixed dtypes."""
    if values.dtype != object or not all(type(cell) in (int, float) for cell in values):
        return None
    return np.array(values.tolist())


def _is_key(cell: object) -> bool:
    """A column of distinct ids stays distinct, or a join on it would multiply the rows."""
    return not (isinstance(cell, str) and " " in cell) and bool(np.isscalar(cell))
