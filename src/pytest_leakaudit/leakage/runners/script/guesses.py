"""Guesses at the loaded rows that a table holds, the cheapest first. None is trusted as it is."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from itertools import chain, islice, permutations
from typing import Any

import numpy as np

from ....core import tables
from ....core.hashing import hash_cells
from ....core.tables import Array, Rows, Table, as_array, has_counting_index, index_of, n_rows
from .agreement import as_numbers
from .sources import NO_ROWS, SPARSE, Sources, spread

# Bounds on the search, far above what one table is ever made from.
_LATEST, _COLUMNS = 12, 64
# Values that more loaded rows share do not tell a row.
_COPIES = 8
# So many steps up and down find one place in a series.
_PATTERN = 256


class Guesser:
    """Knows sequences of loaded rows that the script has held: whole tables, sides of splits."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.confused = NO_ROWS  # loaded rows that a join could not tell from others
        self._seen: list[Rows] = []  # the latest first
        self._hashed = cache(self._hash_column)

    def remember(self, *sequences: Rows | None) -> None:
        for rows in (rows for rows in sequences if rows is not None):
            self._seen = [rows, *(old for old in self._seen if not np.array_equal(old, rows))]

    def known(self, length: int) -> list[Rows]:
        seen = islice((rows for rows in self._seen if len(rows) == length), _LATEST)
        return [*seen, *(rows for rows in self._whole_tables() if len(rows) == length)]

    def at_hand(self, table: Table) -> Iterator[Rows]:
        """By the table's own index, or by its length; and the same ids in another table."""
        yield from self._by_index(table)
        yield from (known := self.known(n_rows(table)))
        yield from chain.from_iterable(map(self.sources.joined, known))

    def searched(self, table: Table, variables: Iterable[Any]) -> Iterator[Rows]:
        """By the script's other variables, by the table's values, or as a slice."""
        length = n_rows(table)
        arrays = (as_array(v) if tables.is_tensor(v) and v.ndim else v for v in variables)
        alive = [v for v in arrays if _is_dense(v) and v is not table]
        for other in (v for v in alive if n_rows(v) == length):
            yield from self._by_index(other)
        yield from self._cut_from(self._bases(), table, alive)
        longer = sorted((v for v in alive if n_rows(v) >= length and len(v.shape) > 1), key=n_rows)
        for other in longer[:_LATEST]:
            for rows in chain(islice(self._by_index(other), 2), self._by_values(other)):
                yield from self._cut_from([rows], table, alive) if len(rows) > length else [rows]
        yield from self._by_values(table)

    def _whole_tables(self) -> list[Rows]:
        """Each table, and those that share a column one after the other, as `concat` puts them."""
        spans = {source.start: np.arange(source.start, source.stop) for source in self.sources.all}
        starts: dict[Hashable, dict[int, None]] = {}
        for source in self.sources.all:
            for name in source.columns[:_COLUMNS]:
                starts.setdefault(name, {})[source.start] = None
        stacks = dict.fromkeys(tuple(found) for found in starts.values() if len(found) > 1)
        orders = (order for stack in stacks for order in islice(permutations(stack), 6))
        return [*spans.values(), *(np.concatenate([spans[s] for s in order]) for order in orders)]

    def _bases(self) -> list[Rows]:
        return [*self._whole_tables(), *self._seen[: _LATEST + 1]]

    def _by_index(self, table: Table) -> Iterator[Rows]:
        if (index := index_of(table)) is None or has_counting_index(table):
            return
        for source in self.sources.all:
            own = index_of(loaded := self.sources.read(source))
            if own is None or has_counting_index(loaded) or own.nlevels != index.nlevels:
                continue
            if own.is_unique and (found := own.get_indexer(index)).min() >= 0:
                yield source.start + found
        if index.dtype.kind in "iu" and index.min() >= 0:
            yield from (base[index.to_numpy()] for base in self._bases() if index.max() < len(base))

    def _cut_from(self, bases: list[Rows], table: Table, variables: list[Any]) -> Iterator[Rows]:
        """As if the table had been taken from one of `bases`, by a variable or as a slice."""
        length = n_rows(table)
        for selector in (as_array(v) for v in variables if len(v.shape) == 1):
            yield from self._selected(bases, selector, length)
        bases = [base for base in bases if len(base) > length and base.min() >= 0]
        for base in bases:
            yield from (base[-length:], base[:length])
        for base in bases if _is_dense(table) else ():
            yield from (base[start : start + length] for start in self._starts(table, base))

    def _selected(self, bases: list[Rows], values: Array, length: int) -> Iterator[Rows]:
        """As if the values were a mask, or positions of which the table took a stretch."""
        if values.dtype.kind == "b":
            for mask in (mask for mask in (values, ~values) if mask.sum() == length):
                yield from (base[mask] for base in bases if len(base) == len(mask))
        elif values.dtype.kind in "iu" and values.min() >= 0:
            if len(np.unique(values[:_PATTERN])) < len(values[:_PATTERN]):
                return
            # The first of them, the last, or the middle of three parts.
            starts = [0, len(values) - length, *map(len, self._seen[:2])]
            parts = [values[s : s + length] for s in starts if 0 <= s <= len(values) - length]
            yield from (base[part] for base in bases if values.max() < len(base) for part in parts)

    def _starts(self, table: Table, base: Rows) -> Iterator[int]:
        """Where a loaded column moves up and down as one of the table's does."""
        own = as_numbers(tables.take_rows(table, np.arange(min(n_rows(table), _PATTERN))))
        patterns = [_moves(own[:, j]) for j in dict.fromkeys((-1, 0, own.shape[1] // 2))]
        for name in (name for name in self.sources.columns(base)[-_COLUMNS:] if name != SPARSE):
            series = _moves(as_numbers(self.sources.cells(name, base))[:, 0])
            for pattern in patterns:
                pairs = zip(series, pattern, strict=True)
                found = (loaded.find(wanted) for loaded, wanted in pairs if len(set(wanted)) > 1)
                yield from (start for start in found if 0 <= start <= len(base) - n_rows(table))

    def _by_values(self, table: Table) -> Iterator[Rows]:
        """Join on the columns that came through unchanged. Equal rows are taken in their order."""
        own, loaded = np.zeros(n_rows(table), np.uint64), np.zeros(self.sources.n_rows, np.uint64)
        joined, factor = set(), np.uint64(1_000_003)
        for position, cells, loaded_cells in self._unchanged(table) if _is_dense(table) else ():
            longer = factor * own + cells, factor * loaded + loaded_cells
            if position not in joined and np.isin(*longer).all():
                own, loaded = longer
                joined.add(position)
        order = np.argsort(loaded, kind="stable")
        first, last = (np.searchsorted(loaded[order], own, side) for side in ("left", "right"))
        # A join on coarse values would make up rows that agree with them.
        if joined and np.median(last - first) <= _COPIES and _COPIES * len(set(first)) >= len(own):
            ranked = np.argsort(own, kind="stable")
            repeat = np.argsort(ranked) - np.searchsorted(own[ranked], own)
            alike = np.flatnonzero(np.isin(loaded, own[last - first > 1]))
            before, self.confused = self.confused, np.union1d(self.confused, alike)
            yield order[first + repeat % (last - first)]
            self.confused = before  # more guesses are wanted, so this one was not taken

    def _unchanged(self, table: Table) -> list[tuple[int, Array, Array]]:
        """The hashes of own and loaded columns that may be the same, the most varied first."""
        names, pairs = tables.column_names(table), []
        loaded = [name for name in self.sources.columns(self.sources.rows) if name != SPARSE]
        for j in spread(len(names), _COLUMNS).tolist():
            cells = hash_cells(tables.column(table, j))
            some = np.unique(cells[:_PATTERN])
            candidates = loaded if len(loaded) <= _COLUMNS else loaded[j : j + 2]
            for name in [names[j]] if tables.is_frame(table) and names[j] in loaded else candidates:
                loaded_cells, distinct = self._hashed(name, len(self.sources.all))
                if (distinct.take(np.searchsorted(distinct, some), mode="clip") == some).all():
                    pairs.append((-len(some), len(distinct), j, cells, loaded_cells))
        return [pair[2:] for pair in sorted(pairs, key=lambda pair: pair[:2])[:_COLUMNS]]

    def _hash_column(self, name: Hashable, n_sources: int) -> tuple[Array, Array]:
        """Its cells and its distinct values, which stay the same until more is loaded."""
        cells = hash_cells(self.sources.cells(name, self.sources.rows))
        return cells, np.unique(cells)


def _is_dense(value: Any) -> bool:
    plain = isinstance(value, np.ndarray) and value.ndim > 0 and not value.dtype.names
    labelled = hasattr(type(value), "shape") and (tables.is_frame(value) or tables.is_series(value))
    return (plain or labelled) and 0 not in value.shape


def _moves(values: Array) -> tuple[bytes, bytes]:
    """Where a series rises and falls, which scaling keeps; and where it stays, as recoding does."""
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    return (rises.astype(np.int8) - falls).tobytes(), (rises | falls).tobytes()
