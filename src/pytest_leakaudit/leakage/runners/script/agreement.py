"""Whether values were made from loaded columns, row by row, and how much that proves."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ....core.columns import column_blocks, is_matrix, read_column
from ....core.hashing import MISSING, hash_cells
from ....core.tables import Array, Rows, Table, n_rows
from .sources import Sources

# Runs of neighbours show whether a column is sorted, and so agrees with wrong rows too.
_RUNS, _RUN = 8, 32
# One wrong guess in a thousand reaches this, even among ten thousand pairs of columns.
PROOF_BITS = 24


def sampled(rows: Rows) -> Rows:
    """A sample of the positions that hold a loaded row."""
    loaded = np.flatnonzero(rows >= 0)
    if len(loaded) <= _RUNS * _RUN:
        return loaded
    starts = np.linspace(0, len(loaded) - _RUN, _RUNS).astype(np.intp)
    return np.asarray(loaded[(starts[:, None] + np.arange(_RUN)).ravel()])


def as_numbers(table: Table) -> Array:
    """A matrix in which equal cells are equal, gaps are NaN, and numbers keep their order."""
    if sparse.issparse(table):  # its fullest columns
        rows = sparse.csr_array(table)
        fullest = np.argsort(-np.bincount(rows.indices, minlength=rows.shape[1]), kind="stable")
        return np.asarray(rows[:, fullest[:_RUN]].toarray(), dtype=float)
    blocks = column_blocks(table)
    matrix = np.empty((n_rows(table), sum(len(positions) for positions, _ in blocks)))
    for positions, block in blocks:
        matrix[:, positions] = block if is_matrix(block) else _column_as_numbers(block)[:, None]
    return matrix


def _column_as_numbers(block: Table) -> Array:
    column = read_column(block)
    if column.kind == "number":
        return column.cells
    hashes = hash_cells(column)
    return np.where(hashes == MISSING, np.nan, hashes >> np.uint64(11))


def loaded_numbers(sources: Sources, rows: Rows) -> Array:
    """The cells of these rows, in all of `sources.columns(rows)`."""
    places = {name: place for place, name in enumerate(sources.columns(rows))}
    matrix = np.full((len(rows), len(places)), np.nan)
    for source in sources.holding(rows):
        cells = as_numbers(sources.take(source, rows))[:, : len(source.columns)]
        columns = np.array([places[name] for name in source.columns])
        matrix[np.ix_(source.holds(rows), columns)] = cells
    return matrix


class Agreement(NamedTuple):
    """One entry for each loaded column."""

    holds: Array  # the values are a recoding of it, or rise or fall with it
    is_equal: Array  # but for single precision
    is_one_to_one: Array
    bits: Array  # the surprise, had the rows been wrong


class SortedColumns:
    """Loaded columns, sorted once, against which many others are held."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = matrix
        self._order = np.argsort(matrix, axis=0, kind="stable")
        cells = np.take_along_axis(matrix, self._order, axis=0)
        self._tied, self._rising = cells[1:] == cells[:-1], cells[1:] > cells[:-1]

    def agreement(self, values: Array) -> Agreement:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        steps = np.diff(codes[self._order], axis=0)
        n_tied, n_rising = self._tied.sum(axis=0), self._rising.sum(axis=0)
        is_function = ~(self._tied & (steps != 0)).any(axis=0)
        ups, downs = ((self._rising & (sign * steps > 0)).any(axis=0) for sign in (1, -1))
        is_monotone = ~(ups & downs)
        # Values that never recur are a function of anything, unless they keep its order.
        holds = is_function & (is_monotone | (n_tied >= n_rising)) & (n_tied + n_rising > 0)

        moves = np.diff(codes)
        equal_by_chance = max(((counts / len(codes)) ** 2).sum(), (moves == 0).sum() / len(codes))
        turns = np.count_nonzero(np.diff(np.sign(moves[moves != 0])))
        bits = np.maximum(
            -np.log2(equal_by_chance) * n_tied,
            is_monotone * turns * (n_tied + n_rising) / len(codes),
        )
        is_equal: Any = np.isclose(self._matrix, values[:, None], rtol=1e-6, atol=0).all(axis=0)
        bits = np.maximum(bits, is_equal * np.count_nonzero(moves) * (1 + np.log2(len(counts))))
        return Agreement(holds, is_equal, n_rising + 1 == len(counts), np.where(holds, bits, 0))


def is_made_from(values: Table, cells: Table) -> bool:
    """Whether each column of `values` is a function of some column of `cells`, in every row."""
    columns = as_numbers(cells)
    known = ~np.isnan(columns).all(axis=1)
    if known.sum() < 2:
        return True
    against = SortedColumns(columns[known])
    return all(against.agreement(one[known]).holds.any() for one in as_numbers(values).T[:_RUN])
