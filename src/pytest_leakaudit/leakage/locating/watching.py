"""Keep track, table by table, of the rows whose values the perturbation must not reach."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...core.tables import Array
from .differences import Change
from .fingerprints import Grid
from .matching import Marked, match_rows
from .operations import Operation
from .steps import Step

_MAX_ORDERS = 6


@dataclass(frozen=True)
class Watch:
    """What was perturbed, and which of the input rows should not have noticed."""

    labels: bool
    rows: Array | None
    n_rows: int


class WatchedRows:
    """Marks the watched rows of the real run's tables, one step after another."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._marks: dict[Grid | None, Array] = {}
        self._orders: list[Array] = []  # the marks of tables with every row, the latest first
        self._is_scrambled = False

    def crossed(self, change: Change) -> bool | None:
        """Whether a column differs in a watched row; None where that cannot be said."""
        return _crossed(change, self._marks.get(change.real.grid if change.real else None))

    def follow(
        self, real: Step, probed: Step, operation: Operation, changes: Iterable[Change]
    ) -> None:
        """Mark the tables that a step wrote."""
        if self._watch.labels and self._watch.rows is None:
            return
        by_table: dict[Grid | None, list[Change]] = {}
        for change in changes:
            by_table.setdefault(change.real.grid if change.real else None, []).append(change)
        for grid in dict.fromkeys(part.grid for part in real.writes.values()):
            if grid is None or grid in self._marks:
                continue
            columns = by_table.get(grid, [])
            if real.previous is None:
                marks = self._of_argument(grid, columns)
            else:
                marks = self._of_result(grid, columns, real, probed, operation)
            if marks is None:
                continue
            if self._scrambles(columns, marks, real, probed, operation):
                self._is_scrambled = True
                continue
            self._marks[grid] = marks
            if grid.length == self._watch.n_rows:
                others = (known for known in self._orders if not np.array_equal(known, marks))
                self._orders = [marks, *others][:_MAX_ORDERS]

    def _scrambles(
        self, columns: list[Change], marks: Array, real: Step, probed: Step, operation: Operation
    ) -> bool:
        """Sorting or filtering by a perturbed column leaves nothing to compare row by row."""
        if self._watch.labels or not operation.plain or not operation.sorts:
            return False
        reads = (Change(part, probed.reads.get(path)) for path, part in real.reads.items())
        return any(_crossed(change, marks) for change in columns) and not any(
            map(self.crossed, reads)
        )

    def _of_argument(self, grid: Grid, columns: list[Change]) -> Array | None:
        if self._watch.rows is not None and grid.length == self._watch.n_rows:
            marks = np.zeros(grid.length, dtype=bool)
            marks[self._watch.rows] = True
            return marks
        marks = np.ones(grid.length, dtype=bool)
        for change in columns:
            if (changed := change.rows) is None:
                return None
            marks &= ~changed
        return marks

    def _of_result(
        self, grid: Grid, columns: list[Change], real: Step, probed: Step, operation: Operation
    ) -> Array | None:
        if real.taken is not None and (marks := self._of_taken(grid, real)) is not None:
            return marks
        sources = self._sources(real, probed)
        aligned = [source for source in sources if source[0].length == grid.length]
        digests = {column.digest for column in grid.columns.values()}
        for table, marks in aligned:
            shared = sum(column.digest in digests for column in table.columns.values())
            if shared and (not operation.reorders or 2 * shared > len(table.columns)):
                return marks
        is_whole = grid.length == self._watch.n_rows
        if not (columns or is_whole):
            return None
        aligned = [source for source in aligned if _has_index_of(grid, source[0])]
        if operation.reorders or not aligned:
            steady = set(grid.columns) - {change.name for change in columns}
            untouched = [] if self._watch.labels else self._untouched(real, probed)
            matched = match_rows(grid, steady, sources + untouched, operation)
            if matched is not None:
                return matched
        if operation.keeps_order and aligned:
            # One figure for each column can have as many entries as some table has rows.
            is_summary = grid.width == 1 and any(table.width == grid.length for table, _ in sources)
            if is_summary and not (operation.plain or is_whole):
                return None
            guesses = [aligned[0][1]]
        else:
            guesses = self._orders[:1] if is_whole and operation.keeps_order else []
            guesses *= not self._is_scrambled
        # An array says nothing of its order, which `out[order] = values` may have changed.
        if is_whole and (not aligned or operation.selectors or not operation.keeps_order):
            for marks in guesses + self._orders:
                if _is_confined(columns, marks):
                    return marks
        return next(iter(guesses), None)

    def _of_taken(self, grid: Grid, access: Step) -> Array | None:
        """An access by position takes the marks as it took the rows."""
        selectors = access.operation.selectors
        tables = {part.grid for path, part in access.reads.items() if path[0] not in selectors}
        if len(tables) != 1 or (marks := self._marks.get(tables.pop())) is None:
            return None
        try:
            taken: Array = marks[access.taken]
        except IndexError:  # It was taken from a slice of that table.
            return None
        return taken if len(taken) == grid.length else None

    def _sources(self, real: Step, probed: Step) -> list[Marked]:
        """The marked tables that a step read: first those it used, and of them the perturbed."""
        ranks: dict[Grid, tuple[bool, bool]] = {}
        for path, part in real.reads.items():
            if part.grid is not None and part.grid in self._marks:
                rank = path[0] not in real.used, not Change(part, probed.reads.get(path)).differs
                ranks[part.grid] = min(rank, ranks.get(part.grid, rank))
        return [(grid, self._marks[grid]) for grid in sorted(ranks, key=ranks.__getitem__)]

    def _untouched(self, real: Step, probed: Step) -> list[Marked]:
        """Unmarked tables that the perturbation never reached, such as scaled training rows."""
        grids = dict.fromkeys(part.grid for part in real.reads.values())
        for path, part in real.reads.items():
            if Change(part, probed.reads.get(path)).differs:
                grids.pop(part.grid, None)
        unmarked = (grid for grid in grids if grid is not None and grid not in self._marks)
        return [(grid, np.ones(grid.length, dtype=bool)) for grid in unmarked]


def _crossed(change: Change, marks: Array | None) -> bool | None:
    changed = None if marks is None else change.rows
    return None if changed is None else bool(changed[marks].any())


def _is_confined(columns: list[Change], marks: Array) -> bool:
    """Whether some column spares the watched rows, by more than chance."""
    changed = (change.rows for change in columns)
    return any(rows is not None and rows.sum() > 4 and not rows[marks].any() for rows in changed)


def _has_index_of(grid: Grid, source: Grid) -> bool:
    if grid.index is None or source.index is None:
        return True
    return grid.index.digest == source.index.digest
