"""Keep track, table by table, of the rows whose values the perturbation must not reach."""

from collections.abc import Iterable

import numpy as np

from ...core.tables import Array
from .fingerprints import Grid, Part
from .rows import Marked, Watch, changed_rows, match_rows
from .statements import Operation
from .steps import Step


class WatchedRows:
    """Marks the watched rows of the real run's tables, one step after another."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._marks: dict[Grid, Array | None] = {}
        self._latest: Array | None = None  # of the last table that had every row

    def crossed(self, real: Part | None, probed: Part | None) -> bool | None:
        """Whether a column differs in a watched row; None where that cannot be said."""
        marks = self._marks.get(real.grid) if real and real.grid else None
        changed = None if marks is None else changed_rows(real, probed)
        return None if changed is None else bool(changed[marks].any())

    def follow(
        self,
        real: Step,
        probed: Step,
        operation: Operation,
        changes: Iterable[tuple[Part | None, Part | None]],
    ) -> None:
        """Mark the tables that a step wrote."""
        if not self._watch.follows_rows:
            return
        changed: dict[Grid, list[tuple[Part, Part | None]]] = {}
        for part, twin in changes:
            if part is not None and part.grid is not None:
                changed.setdefault(part.grid, []).append((part, twin))
        for grid in dict.fromkeys(part.grid for part in real.writes.values()):
            if grid is None or self._marks.get(grid) is not None:
                continue
            columns = changed.get(grid, [])
            if real.previous is None:
                marks = self._of_argument(grid, columns)
            else:
                marks = self._of_result(grid, columns, real, probed, operation)
            self._marks[grid] = marks
            # Sorting by a perturbed column leaves nothing to compare row by row.
            scrambles = operation.plain and (operation.sorts or real.role == "access")
            if scrambles and not self._watch.labels and not operation.combines:
                if any(self._is_scrambled(part, twin, real, probed) for part, twin in columns):
                    self._marks[grid] = self._latest = None
            elif marks is not None and grid.length == self._watch.n_rows:
                self._latest = marks
            if self._marks[grid] is not None and grid.length == self._watch.n_rows:
                self._latest = marks

    def _is_scrambled(self, part: Part, twin: Part | None, real: Step, probed: Step) -> bool:
        return bool(self.crossed(part, twin)) and not any(
            self.crossed(read, probed.reads.get(path)) for path, read in real.reads.items()
        )

    def _of_argument(self, grid: Grid, columns: list[tuple[Part, Part | None]]) -> Array | None:
        if self._watch.rows is not None and grid.length == self._watch.n_rows:
            marks = np.zeros(grid.length, dtype=bool)
            marks[self._watch.rows] = True
            return marks
        marks = np.ones(grid.length, dtype=bool)
        for change in columns:
            if (changed := changed_rows(*change)) is None:
                return None
            marks &= ~changed
        return marks

    def _of_result(
        self,
        grid: Grid,
        columns: list[tuple[Part, Part | None]],
        real: Step,
        probed: Step,
        operation: Operation,
    ) -> Array | None:
        sources = self._sources(real, probed)
        if real.taken is not None:
            root = next((part.grid for part in real.reads.values()), None)
            tables = {part.grid for path, part in real.reads.items() if _is_root(path, real)}
            if len(tables) == 1 and root and (marks := self._marks.get(root)) is not None:
                fits = not isinstance(real.taken, np.ndarray) or real.taken.dtype != bool
                if fits or len(real.taken) == len(marks):  # type: ignore[arg-type]
                    if len(taken := marks[real.taken]) == grid.length:
                        return taken
        aligned = [source for source in sources if source[0].length == grid.length]
        digests = {column.digest for column in grid.columns.values()}
        for table, marks in aligned:
            shared = sum(column.digest in digests for column in table.columns.values())
            if shared and (not operation.reorders or 2 * shared > len(table.columns)):
                return marks
        if not columns and grid.length != self._watch.n_rows:
            return None
        same_index = all(
            grid.index is None or table.index is None or table.index.digest == grid.index.digest
            for table, _ in aligned
        )
        if operation.reorders or not same_index or not aligned:
            steady = set[object](grid.columns) - {part.name for part, _ in columns}
            unmarked = self._steady_sources(real, probed)
            matched = match_rows(grid, steady, sources + unmarked, operation) if sources else None
            if matched is not None:
                return matched
            if not same_index or (operation.reorders and not _keeps_order(real)):
                return None
        # One figure for each column can have as many entries as some table has rows.
        if grid.width == 1 and not operation.plain and grid.length != self._watch.n_rows:
            if any(table.width == grid.length for table, _ in sources):
                return None
        if aligned:
            return aligned[0][1]
        lost = any(part.grid and part.grid.length == grid.length for part in real.reads.values())
        fresh = grid.length == self._watch.n_rows and not (lost and self._latest is None)
        return self._latest if fresh else None

    def _sources(self, real: Step, probed: Step) -> list[Marked]:
        """The marked tables that a step read: first those it used, and of them the perturbed."""
        ranks: dict[Grid, tuple[bool, bool]] = {}
        for path, part in real.reads.items():
            if part.grid is not None and self._marks.get(part.grid) is not None:
                same = path in probed.reads and probed.reads[path].digest == part.digest
                rank = path[0] not in real.used, same
                ranks[part.grid] = min(rank, ranks.get(part.grid, rank))
        return [(grid, self._marks[grid]) for grid in sorted(ranks, key=ranks.__getitem__)]  # type: ignore[misc]

    def _steady_sources(self, real: Step, probed: Step) -> list[Marked]:
        """Tables that the perturbation never reached, such as prepared training rows."""
        grids = {part.grid for part in real.reads.values()}
        for path, part in real.reads.items():
            if path not in probed.reads or probed.reads[path].digest != part.digest:
                grids.discard(part.grid)
        unmarked = (grid for grid in grids if grid and self._marks.get(grid) is None)
        return [
            (grid, np.ones(grid.length, dtype=bool)) for grid in unmarked if not self._watch.labels
        ]


def _is_root(path: tuple[object, ...], step: Step) -> bool:
    return path[0] not in step.operation.selectors


def _keeps_order(step: Step) -> bool:
    """Grouping, or joining columns, is the only sign of another order."""
    from .statements import called
    from .vocabulary import REORDERING

    assert step.statement is not None
    words = {called(node) for node in step.statement.walk()} & REORDERING
    return step.role != "access" and words <= {"groupby", "hstack", "append", "join", "merge"}
