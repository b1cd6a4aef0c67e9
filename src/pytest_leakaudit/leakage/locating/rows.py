"""Follow the watched rows through sorts, slices and joins, and recognise recoded labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.tables import Array
from .fingerprints import Column, Grid, Part
from .statements import Operation

Change = tuple[Part, Part]  # one column in the real run and in the probed one
Marked = tuple[Grid, Array]  # a table, and which of its rows are watched
_MAX_KEYS = 6


@dataclass(frozen=True)
class Watch:
    """What was perturbed, and which rows should not have noticed."""

    labels: bool
    rows: Array | None
    n_rows: int

    @property
    def follows_rows(self) -> bool:
        return self.rows is not None or not self.labels


def changed_rows(real: Part | None, probed: Part | None) -> Array | None:
    """Which cells of a column differ between the runs; None where that cannot be said."""
    both = _cells(real, probed)
    return None if both is None else both[0] != both[1]


def _cells(real: Part | None, probed: Part | None) -> tuple[Array, Array] | None:
    if real is None or probed is None or real.column is None or probed.column is None:
        return None
    first, second = real.column.cells, probed.column.cells
    if first is None or second is None or len(first) != len(second):
        return None
    return first, second


def is_recoding(result: Change, source: Change) -> bool:
    """Whether one rule turns each cell of `source` into that of `result`, in both runs."""
    new, old = _cells(*result), _cells(*source)
    if new is None or old is None or len(new[0]) != len(old[0]):
        return False
    changed = old[0] != old[1]
    if (new[0] != new[1])[~changed].any():
        return False
    # Rows that did not change matter only as further tests of the rule.
    rows = np.concatenate([np.flatnonzero(changed)[:2000], np.flatnonzero(~changed)[:2000]])
    before = np.concatenate([cells[rows] for cells in old])
    after = np.concatenate([cells[rows] for cells in new])
    clashes = len(np.unique(_joint([before, after]))) - len(np.unique(before))
    short_hashes = before.dtype == np.uint16 and len(np.unique(before)) > 100
    return clashes <= (len(rows) // 10 if short_hashes else 0)


def has_same_changes(result: Change, source: Change) -> bool:
    """Whether two columns change alike, up to the order of rows and the names of classes."""
    counts = []
    for change in (result, source):
        if (cells := _cells(*change)) is None:
            return False
        moves = _joint(cells)[cells[0] != cells[1]]
        counts.append(np.sort(np.unique(moves, return_counts=True)[1]))
    return bool(counts[0].sum() > 2 and counts[0].max() > 1 and np.array_equal(*counts))


def match_rows(
    grid: Grid, steady: set[object], sources: Sequence[Marked], operation: Operation
) -> Array | None:
    """Which rows are watched, found by looking each one up in the tables it came from.

    `steady` names the columns that are the same in both runs.
    """
    for keys, tables in _keys(grid, steady, sources, operation):
        own = _joint([key.cells for key in keys])
        known = np.concatenate([_joint([key.cells for key in keys]) for keys, _ in tables])
        marks = np.concatenate([watched for _, watched in tables])
        watched, free = np.isin(own, known[marks]), np.isin(own, known[~marks])
        if (watched | free).all() and (watched & free).mean() <= 0.2:
            # A total over both kinds of row is where they cross; a copy of either is not.
            return np.asarray(watched & ~free if operation.plain else watched)
    return None


def _keys(
    grid: Grid, steady: set[object], sources: Sequence[Marked], operation: Operation
) -> Iterator[tuple[list[Column], list[tuple[list[Column], Array]]]]:
    """Sets of columns that may identify a row, with their counterparts; the safest first."""
    indexed = [
        ([table.index], marks)
        for table, marks in sources
        if table.index is not None and table.index.cells is not None
    ]
    index = grid.index if grid.index and grid.index.cells is not None and indexed else None
    if index is not None and index in grid.columns.values() and grid.length < len(indexed[0][1]):
        index = None  # the keys of groups
    if index is not None and not grid.numbered:
        yield [index], indexed
    moved, found = [], []
    for name, column in grid.columns.items():
        others = [table.columns[name] for table, _ in sources if name in table.columns]
        if not others or any(other.cells is None for other in [column, *others]):
            continue
        if any(other.bag == column.bag for other in others):
            moved.append(name)
        elif len(found) < _MAX_KEYS and (operation.plain or name in steady):
            cells = np.concatenate([other.cells for other in others])
            if np.isin(column.cells[:200], cells).all():  # type: ignore[index]
                found.append(name)
    for names in (moved[: 2 * _MAX_KEYS], found):
        tables = [
            ([table.columns[name] for name in names], marks)
            for table, marks in sources
            if all(name in table.columns for name in names)
        ]
        if names and tables:
            yield [grid.columns[name] for name in names], tables
    if index is not None and grid.numbered and not operation.renumbers:
        same_length = [table for table in indexed if len(table[1]) == grid.length]
        if same_length:
            yield [index], same_length


def _joint(columns: Sequence[Array | None]) -> Array:
    joint = np.uint64(0)
    for cells in columns:
        assert cells is not None
        joint = cells.astype(np.uint64) + joint * np.uint64(0x100000001B3)
    return np.asarray(joint)
