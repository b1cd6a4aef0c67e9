"""Several tables as one, although they may differ in type, in column order and in width."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ...core.columns import Column, column_blocks, is_matrix, joined, read_column
from ...core.hashing import MISSING, Hashes, column_weights, hash_block, hash_cells
from ...core.tables import Array, Rows, Table, as_array, is_tensor, n_rows
from ..names import given_names, not_ignored
from .texts import TextKind, hash_contents, text_kind


class ValueCounts:
    """How the values of a column, given as hashes, fall into the splits. Gaps do not count."""

    def __init__(self, hashes: Hashes, bounds: Rows) -> None:
        known = [part[part != MISSING] for part in np.split(hashes, bounds[1:-1])]
        self.n_values, self.n_overall = sum(map(len, known)), n_distinct(np.concatenate(known))
        # The distinct values in each split. The usual id has no repeat, which spares these sorts.
        count = len if self.n_overall == self.n_values else n_distinct
        self.by_split = np.array([count(part) for part in known])
        self.n_distinct = int(self.by_split.sum())
        self.n_shared = self.n_distinct - self.n_overall  # those that an earlier split has as well
        self.never_repeats = self.n_distinct == self.n_values > 0  # within a split, that is
        # Like a row number that counts from 0 in each split, or the subjects of a panel.
        self.mostly_recurs = 2 * self.n_shared > self.n_distinct - int(self.by_split.max())
        self.restarts = self.never_repeats and self.mostly_recurs


class _Split:
    """One table's blocks. Column j of the stack is column `offset[j]` of `blocks[block[j]]`."""

    def __init__(self, table: Table) -> None:
        found = column_blocks(table)
        self.blocks: list[Table] = []
        self.block, self.offset = np.zeros((2, sum(len(p) for p, _ in found)), dtype=np.intp)
        for positions, cells in found:
            self.put(positions, cells)

    def put(self, positions: Rows | list[int], cells: Table) -> None:
        self.block[positions], self.offset[positions] = len(self.blocks), np.arange(len(positions))
        self.blocks.append(cells)

    def keep(self, positions: Rows | list[int]) -> None:
        self.block, self.offset = self.block[positions], self.offset[positions]

    def pieces(self, columns: Rows) -> Iterator[tuple[Rows, Table, Rows]]:
        """For each block: places in `columns`, the block, and those columns' places in it."""
        numbers = self.block[columns]
        for number in np.flatnonzero(np.bincount(numbers)):
            places = np.flatnonzero(numbers == number)
            yield places, self.blocks[number], self.offset[columns[places]]

    def column(self, position: int) -> Table:
        cells = self.blocks[self.block[position]]
        return _dense(cells[:, [self.offset[position]]])[:, 0] if is_matrix(cells) else cells

    def per_column(self, of_block: Callable[[Table], Any]) -> Array:
        return np.array([of_block(cells) for cells in self.blocks])[self.block]


class StackedTable:
    """The rows of all tables in turn: those of table i lie in `bounds[i] : bounds[i + 1]`.

    Its `columns` are those that all tables have, less those in `ignore`. Frames pair them by name,
    and other tables by position. A frame that is wider than an array beside it is paired without
    its `named` columns. Every cell is held as a number: a time as microseconds, and a text as part
    of its hash. Numbers stay where the caller holds them, and are not copied.
    """

    def __init__(
        self,
        tables: Mapping[Any, Table],
        named: Collection[Hashable] = (),
        ignore: Sequence[Hashable] = (),
    ) -> None:
        self.sizes = np.array([n_rows(table) for table in tables.values()])
        self.bounds = np.r_[0, np.cumsum(self.sizes)]
        self.n_rows = int(self.bounds[-1])
        self.rows = np.arange(self.n_rows)
        # A row can be a copy of those in earlier splits; in a lone table, of any row before it.
        self._n_earlier = np.repeat(self.bounds[:-1], self.sizes) if len(tables) > 1 else self.rows
        self.n_pairs = max(1.0, float(self._n_earlier.sum()))

        self.tables = _with_lists_read(tables)
        self.holds_images = all(len(getattr(t, "shape", ())) > 2 for t in self.tables.values())
        self._splits = [_Split(table) for table in self.tables.values()]
        self.names, self.unpaired = _pair_columns(self.tables, self._splits, [*named, *ignore])
        self.columns = np.flatnonzero(not_ignored(self.names, ignore, self.unpaired))
        self._weights = column_weights(len(self.names) + 1)
        self._bits: int | None = None
        self._counts: dict[int, ValueCounts] = {}
        self.texts: dict[int, Column] = {}
        self.text_kinds: dict[int, TextKind] = {}
        self.originals: dict[int, list[Table]] = {}  # the parts of each column of texts or arrays
        self.dates: set[int] = set()
        numeric = np.all([split.per_column(is_matrix) for split in self._splits], axis=0)
        for position in self.columns[~numeric[self.columns]].tolist():
            self._read_column(position, [split.column(position) for split in self._splits])
        self._round_to_narrowest_float()

    def named(self, positions: Iterable[int]) -> str:
        return " and ".join(repr(self.names[position]) for position in positions)

    def positions(self, names: Collection[Hashable]) -> list[int]:
        return [j for j in self.columns.tolist() if self.names[j] in names] if names else []

    def in_earlier_split(self, others: Rows) -> Array:
        """Given another row for each row: which of those it could be a copy of."""
        return others < self._n_earlier

    def by_pair_of_splits(self, partners: Rows) -> Iterator[tuple[int, int, Rows]]:
        """A split, an earlier one, and the rows of the first whose partner is in the second."""
        rows = np.flatnonzero(partners >= 0)
        pairs = self._split_of(rows) * len(self.sizes) + self._split_of(partners[rows])
        for pair in np.flatnonzero(np.bincount(pairs)).tolist():
            yield *divmod(pair, len(self.sizes)), rows[pairs == pair]

    def rounded(self, bits: int) -> "StackedTable":
        """This table, with fractions rounded to so many binary digits in `hashes` and `cells`."""
        table = copy.copy(self)
        table._bits = bits
        return table

    def append_times(self, times: Array) -> int:
        """Add a column that has no name and is not among `columns`, and return its position."""
        position = len(self.names)
        for split in self._splits:
            split.block, split.offset = np.append(split.block, 0), np.append(split.offset, 0)
        self._read_column(position, np.split(times, self.bounds[1:-1]))
        return position

    def hashes(self, columns: Rows | Sequence[int]) -> Hashes:
        """One hash for each row. Those of two sets of columns add up to that of both."""
        columns = np.asarray(columns, dtype=np.intp)
        hashes = np.zeros(self.n_rows, dtype=np.uint64)
        for split, own in zip(self._splits, np.split(hashes, self.bounds[1:-1]), strict=True):
            for places, block, offsets in split.pieces(columns):
                weights = np.zeros(block.shape[1], dtype=np.uint64)
                weights[offsets] = self._weights[columns[places]]
                hash_block(block, weights, bits=self._bits, out=own)
        return hashes

    def column(self, position: int) -> Hashes:
        """The hash of each cell of one column."""
        return np.concatenate([hash_cells(split.column(position)) for split in self._splits])

    def values(self, position: int) -> Array:
        """One column as floats."""
        return np.concatenate([split.column(position) for split in self._splits], dtype=float)

    def counts(self, position: int) -> ValueCounts:
        if position not in self._counts:
            self._counts[position] = ValueCounts(self.column(position), self.bounds)
        return self._counts[position]

    def cells(self, rows: Rows, columns: Rows) -> Hashes:
        """The hashes of some cells."""
        hashes = np.empty((len(rows), len(columns)), dtype=np.uint64, order="F")
        for place, piece in self._gather(rows, columns):
            hashes[place] = hash_cells(_dense(piece), bits=self._bits)
        return hashes

    def numbers(self, rows: Rows, columns: Rows) -> Array:
        """Some cells as floats."""
        numbers = np.empty((len(rows), len(columns)))
        for place, piece in self._gather(rows, columns):
            numbers[place] = _dense(piece)
        return numbers

    def matrix(self, columns: Rows) -> Table:
        """Whole columns as floats, which stay sparse if every table is."""
        if all(map(sparse.issparse, self.tables.values())):
            parts = [piece for _, piece in self._gather(self.rows, columns)]
            return sparse.vstack(parts, "csr", dtype=float)
        return self.numbers(self.rows, columns)

    def n_filled(self, rows: Rows, columns: Rows) -> Rows:
        """How many of these cells, in each row, are neither zero nor missing."""
        counts = np.zeros(len(rows), dtype=np.intp)
        for (own, _), piece in self._gather(rows, columns):
            counts[own[:, 0]] += (abs(piece) > 0).sum(axis=1)
        return counts

    def _split_of(self, rows: Rows) -> Rows:
        return np.asarray(self.bounds.searchsorted(rows, "right") - 1)

    def _gather(self, rows: Rows, columns: Rows) -> Iterator[tuple[tuple[Rows, ...], Table]]:
        owners = self._split_of(rows)
        for number in np.flatnonzero(np.bincount(owners)):
            own = np.flatnonzero(owners == number)[:, None]
            for places, block, offsets in self._splits[number].pieces(columns):
                yield (own, places), block[rows[own] - self.bounds[number], offsets]

    def _read_column(self, position: int, parts: list[Table]) -> None:
        column = joined([read_column(part) for part in parts]).parsed()
        values = column.values
        if column.kind == "time":
            self.dates.add(position)
            values = column.microseconds
        elif column.kind == "text":
            self.texts[position], self.originals[position] = column, parts
            kind = self.text_kinds[position] = text_kind(values)
            hashes = hash_contents(values, kind)
            values = (hashes >> np.uint64(11)).astype(float)  # the 53 bits that a float holds
            values[hashes == MISSING], values[hashes == hash_cells([""])] = np.nan, 0
        own = np.split(column.by_row(values), self.bounds[1:-1])
        for split, cells in zip(self._splits, own, strict=True):
            split.put([position], cells[:, None])

    def _round_to_narrowest_float(self) -> None:
        """A value that one split stored as float32 is no longer there to compare in full."""
        widths = np.array([split.per_column(_float_bytes)[self.columns] for split in self._splits])
        for width in (2, 4):
            for split, own in zip(self._splits, widths, strict=True):
                wider = self.columns[(widths.min(axis=0) == width) & (own > width)]
                for places, block, offsets in list(split.pieces(wider)):
                    with np.errstate(over="ignore"):
                        split.put(wider[places], block[:, offsets].astype(f"f{width}"))


def is_filled(hashes: Hashes) -> Array:
    """Which cells are neither zero nor missing."""
    return np.asarray((hashes != 0) & (hashes != MISSING))


def n_distinct(hashes: Hashes) -> int:
    """Several times quicker than `np.unique`."""
    ordered = np.sort(hashes)
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _dense(cells: Table) -> Array:
    return np.asarray(cells.toarray() if sparse.issparse(cells) else cells)


def _float_bytes(block: Table) -> int:
    return int(block.dtype.itemsize) if is_matrix(block) and block.dtype.kind == "f" else 8


def _with_lists_read(tables: Mapping[Any, Table]) -> dict[Any, Table]:
    """Where images or sequences differ in size, each is one cell, in every split."""
    read = {
        name: as_array(table)
        if is_tensor(table) or (isinstance(table, list | tuple) and not given_names(table))
        else table
        for name, table in tables.items()
    }
    arrays = {name: table for name, table in read.items() if isinstance(table, np.ndarray)}
    sizes = {array[0].size for array in arrays.values() if array.ndim > 2}
    are_ragged = (array.ndim == 1 and np.ndim(array[0]) > 0 for array in arrays.values())
    if len(sizes) > 1 or any(are_ragged):
        read |= {name: np.fromiter(array, dtype=object) for name, array in arrays.items()}
    return read


def _pair_columns(
    tables: Mapping[Any, Table], splits: list[_Split], named: Collection[Hashable]
) -> tuple[Sequence[Hashable], list[Hashable]]:
    """Keep the columns that all splits have; return their names, and those of the others."""
    given = [_distinct_names(table) for table in tables.values()]
    widths = [len(split.block) for split, own in zip(splits, given, strict=True) if own is None]
    names = next((own for own in given if own is not None), None) or range(len(splits[0].block))
    if widths and len(names) not in widths and not isinstance(names, range):
        names = [name for name in names if name not in named]
    for key, split, own in zip(tables, splits, given, strict=True):
        if own is None and len(split.block) != len(names):
            raise ValueError(
                f"splits[{key!r}] has {len(split.block):,} columns where another split has "
                f"{len(names):,}: pass the same columns in each, or data frames, which are paired "
                "by name"
            )
    if all(own is None or own == names for own in given):
        return names, []
    # pandas numbers the columns that polars can only name "0", "1", ...
    places = [{str(n): j for j, n in enumerate(names if own is None else own)} for own in given]
    shared = [name for name in names if all(str(name) in place for place in places)]
    for split, place in zip(splits, places, strict=True):
        split.keep([place[str(name)] for name in shared])
    common = set(map(str, shared))
    return shared, list({n: None for own in given for n in own or () if str(n) not in common})


def _distinct_names(table: Table) -> list[Hashable] | None:
    names = given_names(table)
    if names is not None and len(set(names)) < len(names):
        seen: Counter[Hashable] = Counter()
        for position, name in enumerate(names):
            seen[name] += 1
            names[position] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names
