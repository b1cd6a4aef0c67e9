"""Follow the watched rows, which the probe must not reach, from table to table by their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ...core.hashing import combine, shared_codes
from ...core.tables import Array
from .changes import Change, alike, is_rotation
from .steps import Hashed, Layout

_MAX_KEYS = 6  # columns that identify a row; more only cost time
MIN_ROWS = 8  # A shorter table of unknown rows is a summary.


class Pair(NamedTuple):
    """One table in both runs."""

    real: Layout
    probed: Layout | None

    def changes(self) -> Iterator[Change]:
        theirs = self.probed.columns if self.probed else {}
        changes = (Change(part, theirs.get(path)) for path, part in self.real.columns.items())
        return (change for change in changes if change.digests[0] != change.digests[1])


@dataclass(frozen=True, eq=False)
class Marks:
    """Where the watched rows of one table are in the real run."""

    watched: Array
    in_place: bool = True  # False once the probed run has sorted or filtered its rows otherwise
    pooled: bool = False  # Some rows are totals over watched and other rows.
    guessed: bool = False  # The rows were lost track of.

    @property
    def is_informative(self) -> bool:
        return bool(not self.guessed and self.watched.any() and not self.watched.all())

    def are_reached(self, change: Change) -> bool | None:
        """Whether a column differs in a watched row; None where that cannot be said."""
        if change.cells and self.in_place:
            return bool(self.watched[change.rows].any())
        if not (change.probed and change.cells_of_each_run):
            return None
        real, offered = change.cells_of_each_run
        wanted = real[self.watched]
        values, counts = np.unique(wanted, return_counts=True)
        offered = np.sort(offered)
        found = np.searchsorted(offered, values, "right") - np.searchsorted(offered, values)
        return bool((found < counts).any())


class WatchedRows:
    """Marks each table from the tables that it was made of."""

    def __init__(self, watched: Array | None) -> None:
        self._given = watched
        self._marks: dict[Pair, Marks] = {}

    def of(self, change: Change) -> Marks | None:
        return self._marks.get(table) if (table := table_of(change)) else None

    def mark_source(self, table: Pair) -> None:
        changes = [change for change in table.changes() if change.form != "counter"]
        in_place = table.probed is not None and table.probed.length == table.real.length
        if self._given is not None and len(self._given) == table.real.length:
            self._marks[table] = Marks(self._given, in_place)
        elif changes and in_place:
            watched = np.ones(table.real.length, dtype=bool)
            watched[np.concatenate([change.rows for change in changes])] = False
            self._marks[table] = Marks(watched)

    def mark_taken(self, table: Pair, owner: Pair, real: Array | slice, probed: object) -> None:
        """For a subscript of `owner`, which takes these rows in each run."""
        marks = self._marks.get(owner)
        if marks and len(watched := marks.watched[real]) == table.real.length:
            in_place = marks.in_place and np.array_equal(np.asarray(real), np.asarray(probed))
            self._marks.setdefault(table, replace(marks, watched=watched, in_place=in_place))

    def mark(self, table: Pair, inputs: list[Pair], nearby: list[Pair]) -> None:
        """`nearby` are the statement's other tables, which may hold the keys of a groupby."""
        if table not in self._marks and (marks := self._infer(table, inputs, nearby)):
            self._marks[table] = marks

    def _infer(self, table: Pair, inputs: list[Pair], nearby: list[Pair]) -> Marks | None:
        length, changes = table.real.length, list(table.changes())
        marked = [source for source in inputs if source in self._marks]
        aligned = [source for source in marked if source.real.length == length]
        if not aligned and table.real.width == 1 and any(s.real.width == length for s in marked):
            return None  # It is one row, or has one figure for each column.
        counts = [_shared_and_moved(table.real, source.real) for source in aligned]
        if counts and (best := max(counts))[0] >= max(1, best[1]):
            return self._marks[aligned[counts.index(best)]]
        unmoved = [source for source, (_, moved) in zip(aligned, counts, strict=True) if not moved]
        may_have_moved = marked and (not unmoved or len(unmoved) < len(aligned))
        if may_have_moved and (marks := self._match(table, [*dict.fromkeys(inputs + nearby)])):
            return marks
        if unmoved:  # Of inputs in different orders, trust one that the probe changed.
            return self._marks[max(unmoved, key=lambda source: any(source.changes()))]
        if aligned:
            return None
        # A list that a loop has filled is most likely in the order of the latest table as long.
        latest = (m for m in reversed(self._marks.values()) if len(m.watched) == length)
        is_filled_alike = changes and all(change.cells for change in changes)
        if is_filled_alike and (marks := next((m for m in latest if m.is_informative), None)):
            return marks
        # Rows in time order, as weekly totals are, are watched up to the first that differs.
        first = min((change.rows[0] if len(change.rows) else 0 for change in changes), default=0)
        if first and length >= MIN_ROWS:
            return Marks(np.arange(length) < first, guessed=True)
        return None

    def _match(self, table: Pair, inputs: Sequence[Pair]) -> Marks | None:
        """Find the rows of a table in its inputs, after a sort, filter, join or aggregation."""
        is_steady = not any(table.changes())
        # An input that the probe never reached, such as the training rows, is watched throughout.
        sources = {
            source: self._marks.get(source) or Marks(np.ones(source.real.length, dtype=bool))
            for source in inputs
            if source in self._marks
            or (not any(source.changes()) and (source.real.width > 1 or not is_steady))
        }
        # No more than half may be ambiguous.
        best: tuple[tuple[float, bool], Marks | None] = (0.5, False), None
        # A steady input may hold the same rows as a marked one, so it is tried only if needed.
        for keys, with_steady in product(_keys(table, list(sources)), (False, True)):
            twins = {source: [_twin(key, source.real) for key in keys] for source in sources}
            chosen = [s for s in sources if all(twins[s]) and (with_steady or s in self._marks)]
            hashes = _row_hashes([keys, *(twins[source] for source in chosen)])
            if not (hashes and chosen) or (is_steady and self._marks.keys().isdisjoint(chosen)):
                continue
            own, known = shared_codes(hashes[0], np.concatenate(hashes[1:]))
            marks = np.concatenate([sources[source].watched for source in chosen])
            n_watched, n_free = (
                np.bincount(known[rows], minlength=len(own))[own] for rows in (marks, ~marks)
            )
            if not (n_watched + n_free).all():
                continue
            ambiguous = np.count_nonzero(n_watched * n_free) / max(1, len(own))
            # Keys that repeat in the input and have one row each are those of groups.
            are_keys = all(isinstance(key.name, str) for key in keys) or is_steady
            is_grouped = are_keys and own.max(initial=0) + 1 == len(own)
            if ambiguous and is_grouped and best[0][0]:
                return Marks(n_watched > 0, pooled=True)
            found = Marks(n_free == 0, guessed=any(sources[source].guessed for source in chosen))
            in_place = all(sources[source].in_place for source in chosen) and not any(
                change.real in keys and (not change.cells or found.are_reached(change))
                for change in table.changes()
            )
            # A steady table may only be one side of a join, whose other side has probed rows.
            rank = ambiguous, not (is_steady or any(any(one.changes()) for one in chosen))
            best = min(best, (rank, replace(found, in_place=in_place)), key=itemgetter(0))
            if not any(rank):
                break
        return best[1]


def table_of(change: Change) -> Pair | None:
    if change.real is None or change.real.layout is None:
        return None
    return Pair(change.real.layout, change.probed.layout if change.probed else None)


def _shared_and_moved(table: Layout, source: Layout) -> tuple[int, int]:
    """How many columns came through as they were, and how many in another order."""
    own = [p for p in table.columns.values() if p.form != "counter" and not p.is_constant]
    theirs = {part.unordered: part for part in source.columns.values()}
    digests = {part.digest for part in source.columns.values()}
    shared = sum(part.digest in digests for part in own)
    moved = [part for part in own if part.digest not in digests and part.unordered in theirs]
    return shared, sum(not is_rotation(part, theirs[part.unordered]) for part in moved)


def _keys(table: Pair, sources: Sequence[Pair]) -> Iterator[list[Hashed]]:
    """Sets of columns that may identify a row, the safest first."""
    drawn = [part for part in table.real.columns.values() if _is_drawn(part, sources)]
    changed = {change.real for change in table.changes()}
    steady = [part for part in drawn if part not in changed]
    index = [part for part in drawn if part.form == "index"]
    # A maximum is a value of its column too, but only the keys tell whose maximum it is.
    yield from filter(None, [index, steady[:_MAX_KEYS], (steady[:2] + drawn)[:_MAX_KEYS]])
    yield from ([part] for part in drawn[:_MAX_KEYS] if len(drawn) > 1)


def _is_drawn(part: Hashed, sources: Sequence[Pair]) -> bool:
    twins = (_twin(part, source.real) for source in sources)
    known = [twin.cells for twin in twins if twin and twin.cells is not None]
    if part.cells is None or not known or part.form == "counter":
        return False
    own, *theirs = alike([part.cells[:: len(part.cells) // 8 + 1], *known])
    return all(any(cell in cells for cells in theirs) for cell in own)


def _twin(part: Hashed, layout: Layout) -> Hashed | None:
    """The column of another table that has the same cells in any order, or else the same name."""
    columns = layout.columns.values()
    same = (other for other in columns if other.unordered == part.unordered)
    named = (
        other
        for other in columns
        if other.name == part.name
        and (part.name is not None or _is_index(other) == _is_index(part))
    )
    return next(named, None) or (None if _is_index(part) else next(same, None))


def _is_index(part: Hashed) -> bool:
    return part.form in ("index", "counter")


def _row_hashes(tables: Sequence[Sequence[Hashed | None]]) -> list[Array]:
    """One hash for each row of each table; nothing if some cells were not kept."""
    keys = [[getattr(part, "cells", None) for part in key] for key in zip(*tables, strict=True)]
    if any(cells is None for key in keys for cells in key):
        return []
    cut = [alike(key) for key in keys]  # type: ignore[arg-type]
    return [combine(columns) for columns in zip(*cut, strict=True)]
