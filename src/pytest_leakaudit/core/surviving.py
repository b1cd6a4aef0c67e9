"""Tell which columns of a table are left after a step that drops some."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from .tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    is_frame,
    is_missing,
    n_rows,
)

# Relative. It admits rounding to float32, or to the six digits of a text file.
RATIO_TOLERANCE = 1e-5
# So many rows tell apart the columns that have their zeros in the same places.
_ROWS_TO_SEARCH = 32


def surviving_columns(
    original: Table, reduced: Table, prefer: Sequence[int] | Rows = ()
) -> Rows | None:
    """The position in `original` of each column of `reduced`; None if some column is not its.

    The tables hold the same rows. Frames are paired by name. Other tables are paired by value,
    and each row may have been rescaled, as compositions are after a drop. Among equal columns,
    those in `prefer` are taken first.
    """
    if (named := surviving_names(original, reduced)) is not None:
        return named
    try:
        before, after = _as_csr(original), _as_csr(reduced)
    except (TypeError, ValueError):  # not numbers
        return None
    return _by_value(before, after, prefer) if after.shape[1] <= before.shape[1] else None


def surviving_names(original: Table, reduced: Table) -> Rows | None:
    """`surviving_columns`, where the names alone tell."""
    names, counts = column_names(reduced), Counter(column_names(original))
    # pandas numbers the columns of a frame that was made from an array.
    if not (is_frame(original) and is_frame(reduced)) or names == list(range(len(names))):
        return None
    if any(counts[name] != 1 for name in names) or len(set(names)) < len(names):
        return None
    position_of = {name: position for position, name in enumerate(column_names(original))}
    return np.array([position_of[name] for name in names], dtype=np.intp)


def _as_csr(table: Table) -> Any:
    if not sparse.issparse(table):
        values = as_array(table).reshape(n_rows(table), -1)
        table = np.where(is_missing(values), 0, values).astype(float)
    matrix = sparse.csr_array(table.astype(float, copy=True))
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0
    matrix.eliminate_zeros()
    return matrix


def _by_value(before: Any, after: Any, prefer: Sequence[int] | Rows) -> Rows | None:
    """Pair the columns on the rows whose factor is known, and learn the others' from the pairs."""
    factors = np.ones(after.shape[0])
    for attempt in range(3):
        if attempt:
            unknown = np.flatnonzero(np.isnan(factors))
            fullest = unknown[np.argsort(-np.diff(after.indptr)[unknown], kind="stable")]
            for row in fullest[:_ROWS_TO_SEARCH]:
                factors[row] = _row_factor(before[[row]].data, after[[row]].data)
        positions, unique = _nearest_columns(before, after, factors, prefer)
        if len(set(positions.tolist())) == len(positions):
            survivors = before[:, positions]
            expected = sparse.diags_array(np.nan_to_num(_factors(survivors, after))) @ survivors
            close = (abs(expected - after) - RATIO_TOLERANCE * abs(after)).data <= 0
            if close.all() and survivors.nnz == after.nnz:
                return positions
        sure = np.flatnonzero(unique & (attempt > 0))
        factors = _factors(before[:, positions[sure]], after[:, sure])
    return None


def _factors(before: Any, after: Any) -> Array:
    """What each row was multiplied by; NaN where one side is empty."""
    old, new = abs(before).sum(axis=1), abs(after).sum(axis=1)
    return np.asarray(np.divide(new, old, out=np.full(len(old), np.nan), where=old * new > 0))


def _row_factor(before: Array, after: Array) -> float:
    """The one factor that makes every value of a row from a value that it had; else NaN."""
    before, after = np.unique(np.abs(before)), np.unique(np.abs(after))
    factors = after.max(initial=0) / before
    for value in after[-2::-1][:_ROWS_TO_SEARCH]:
        sought = value / factors
        above = np.searchsorted(before[:-1], sought * (1 - RATIO_TOLERANCE))
        factors = factors[np.abs(before[above] - sought) <= RATIO_TOLERANCE * sought]
    return float(factors[0]) if len(factors) == 1 and len(after) else np.nan


def _nearest_columns(
    before: Any, after: Any, factors: Array, prefer: Sequence[int] | Rows
) -> tuple[Rows, Array]:
    """Each column's match, by a few random projections, and whether no other is as near."""
    weights = np.random.default_rng(0).uniform(1, 2, (len(factors), 4))
    known = ~np.isnan(factors)[:, None]

    def keys(matrix: Any, by_row: Array) -> Array:
        values = matrix.T @ np.where(known, weights / by_row[:, None], 0)
        return np.column_stack([values, (matrix != 0).T @ weights])

    distinct, group = np.unique(keys(before, np.ones(len(factors))), axis=0, return_inverse=True)
    group = group.ravel()
    matched = KDTree(distinct).query(keys(after, factors))[1]
    members: dict[int, list[int]] = {}
    for position in dict.fromkeys([*prefer, *range(len(group))]):
        members.setdefault(group[position], []).append(position)
    queues = (members[match] for match in matched)
    positions = [queue.pop(0) if len(queue) > 1 else queue[0] for queue in queues]
    return np.array(positions, dtype=np.intp), np.bincount(group)[matched] == 1
