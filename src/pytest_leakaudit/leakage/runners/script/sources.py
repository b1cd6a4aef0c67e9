"""The tables that a script loaded, under one numbering of all their rows."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....core import tables
from ....core.hashing import first_equal, hash_cells, hash_rows
from ....core.replacing import with_columns_of
from ....core.tables import Array, Rows, Table, column, take_rows
from ...probes.cell_changes import Change
from ...probes.feature_probes import ChangeRows, Features
from ..sandbox import Store

NO_ROWS = np.empty(0, dtype=np.intp)
# Rows enough to tell two columns apart.
_GLANCE = 512


@dataclass(frozen=True)
class Position:
    """The name of an array's column. Arrays of one layout, as in two files, share their names."""

    layout: tuple[Hashable, ...]
    number: int

    def __str__(self) -> str:
        return f"column {self.number}"


# The one column of a sparse matrix, which changes as a whole.
SPARSE = Position(("sparse",), 0)


@dataclass(frozen=True)
class Source:
    """A loaded table. Tables that describe the same rows, as X and y do, share `start`."""

    key: str
    name: str
    columns: tuple[Hashable, ...]
    start: int
    stop: int

    def holds(self, rows: Rows) -> Array:
        return (rows >= self.start) & (rows < self.stop)

    def own(self, rows: Rows) -> Rows:
        """Those of `rows` that it holds, by their position in its table."""
        return np.asarray(rows[self.holds(rows)] - self.start)


class EditStep(NamedTuple):
    """A change of some loaded rows and columns, with values from the rows `among`, or from all."""

    change: Change
    rows: Rows
    names: Collection[Hashable]
    among: Rows | None = None


@dataclass(frozen=True, eq=False)
class Edit:
    """Other values for what is loaded: `steps` change features, and `rows` get other `cells`."""

    steps: Sequence[EditStep] = ()
    rows: Rows = field(default_factory=lambda: NO_ROWS)
    cells: Mapping[Hashable, Array] = field(default_factory=dict)  # by column

    def applied(self, source: Source, table: Table) -> Table:
        changes = []
        for change, rows, names, among in self.steps:
            wanted = set(names)
            chosen = np.array([name in wanted for name in source.columns])
            if chosen.any() and source.holds(rows).any():
                pool = None if among is None else source.own(among)
                changes.append(ChangeRows(change, source.own(rows), chosen=chosen, among=pool))
        table = Features(table).changed(changes) if changes else table
        held = np.flatnonzero(source.holds(self.rows))
        held = held[np.argsort(self.rows[held])]
        for name in (name for name in self.cells if name in source.columns and len(held)):
            place, cells = {source.columns.index(name): 0}, self.cells[name][held]
            table = with_columns_of(table, place, cells, source.own(self.rows[held]))
        return table


@dataclass
class Sources:
    store: Store
    all: list[Source] = field(default_factory=list)
    _tables: dict[str, Table] = field(default_factory=dict)
    _joins: dict[tuple[Source, Source], Rows] = field(default_factory=dict)

    def read(self, source: Source) -> Table:
        """Its table, which must not be changed."""
        if source.key not in self._tables:
            self._tables[source.key] = self.store[source.key]
        return self._tables[source.key]

    def take(self, source: Source, rows: Rows) -> Table:
        """Those of `rows` that a source holds."""
        return take_rows(self.read(source), source.own(rows))

    @property
    def rows(self) -> Rows:
        return np.arange(self.n_rows)

    @property
    def n_rows(self) -> int:
        return max((source.stop for source in self.all), default=0)

    @cached_property
    def row_hashes(self) -> Array:
        hashes = np.zeros(self.n_rows, dtype=np.uint64)
        for source in self.all:
            hashes[source.start : source.stop] += hash_rows(self.read(source))
        return hashes

    @cached_property
    def has_twin(self) -> Array:
        """For each row, whether another equals it in every column. Ask once all is loaded."""
        return recurs(self.row_hashes)

    def add(self, name: str, table: Table, label: str | None) -> Source:
        """A table stands beside those of its length, unless a column of theirs disagrees."""
        columns, length = _names_of(table, label), tables.n_rows(table)
        alike = [source for source in self.all if source.stop - source.start == length]
        taken = {source.start for source in alike if self._disagrees(source, table, columns)}
        start = next((source.start for source in alike if source.start not in taken), self.n_rows)
        source = Source(f"source {len(self.all)}", name, columns, start, start + length)
        self.all.append(source)
        self._tables[source.key] = self.store[source.key] = table
        return source

    def _disagrees(self, source: Source, table: Table, columns: tuple[Hashable, ...]) -> bool:
        places = {name: position for position, name in enumerate(source.columns)}
        pairs = [(j, places[name]) for j, name in enumerate(columns) if name in places]
        if not pairs or sparse.issparse(table):
            return bool(pairs)
        a, b = (take_rows(t, spread(tables.n_rows(t), _GLANCE)) for t in (table, self.read(source)))
        return any((hash_cells(column(a, i)) != hash_cells(column(b, j))).any() for i, j in pairs)

    def holding(self, rows: Rows) -> list[Source]:
        return [source for source in self.all if source.holds(rows).any()]

    def columns(self, rows: Rows) -> list[Hashable]:
        """The names of all columns that some of these rows have."""
        return list(dict.fromkeys(name for source in self.holding(rows) for name in source.columns))

    def cells(self, name: Hashable, rows: Rows) -> Array:
        """The values of a column, and None in rows that lack it."""
        found = [
            (s.holds(rows), column(self.read(s), s.columns.index(name))[s.own(rows)])
            for s in self.holding(rows)
            if name in s.columns
        ]
        if found and found[0][0].all():
            return found[0][1]
        numeric = found and all(values.dtype.kind in "biuf" for _, values in found)
        cells = np.full(len(rows), np.nan if numeric else None)
        for held, values in found:
            cells[held] = values
        return cells

    def joined(self, rows: Rows) -> list[Rows]:
        """The same rows in each other table that has their ids, as a file of labels has."""
        found = []
        for own in (s for s in self.all if len(rows) and s.holds(rows).all()):
            for other in (source for source in self.all if source.start != own.start):
                if (own, other) not in self._joins:
                    self._joins[own, other] = self._join(own, other)
                if len(join := self._joins[own, other]) and (at := join[own.own(rows)]).min() >= 0:
                    found.append(other.start + at)
        return found

    def _join(self, *both: Source) -> Rows:
        """Where each row of one table is in another, by the first column of ids that both have."""
        for name in filter((set(both[1].columns) - {SPARSE}).__contains__, both[0].columns):
            cells = [column(self.read(source), source.columns.index(name)) for source in both]
            are_ids = not any(
                c.dtype.kind == "f" or recurs(hash_cells(c[:_GLANCE])).any() for c in cells
            )
            if are_ids and (found := positions_in(*map(hash_cells, cells))).max() >= 0:
                return found
        return NO_ROWS

    def named(self, *wanted: Hashable) -> list[Hashable]:
        """The columns that a user may mean by these names, or by positions in an array."""
        found = []
        for source in self.all if wanted else ():
            for j, name in enumerate(source.columns):
                meanings = (j, j - len(source.columns)) if isinstance(name, Position) else (name,)
                found += [name for meaning in meanings if meaning in wanted]
        return found

    def describe(self, rows: Rows) -> str:
        return " and ".join(list(dict.fromkeys(source.name for source in self.holding(rows)))[:2])


def distinct_rows(*sequences: Rows) -> Rows:
    """The loaded rows among these, in order. Counting them is many times quicker than sorting."""
    rows = np.concatenate(sequences)
    return np.flatnonzero(np.bincount(rows[rows >= 0]))


def spread(length: int, limit: int) -> Rows:
    """At most `limit` positions, evenly from the first to the last."""
    return np.linspace(0, length - 1, min(length, limit)).astype(np.intp)


def recurs(hashes: Array) -> Array:
    return np.asarray(np.bincount(first := first_equal(hashes))[first] > 1)


def positions_in(wanted: Array, hashes: Array) -> Rows:
    """Where each of `wanted` stands among distinct `hashes`, or -1."""
    order = np.argsort(hashes)
    found = order[np.searchsorted(hashes, wanted, sorter=order).clip(max=len(hashes) - 1)]
    return np.where(hashes[found] == wanted, found, -1)


def _names_of(table: Table, label: str | None) -> tuple[Hashable, ...]:
    if tables.is_frame(table):
        return tuple(tables.column_names(table))
    if name := (getattr(table, "name", None) if tables.is_series(table) else None) or label:
        return (name,)
    if sparse.issparse(table):
        return (SPARSE,)
    values = tables.as_array(table)
    layout = *values.shape[1:], values.dtype.kind in "biuf"
    return tuple(Position(layout, number) for number in range(len(tables.column_names(values))))
