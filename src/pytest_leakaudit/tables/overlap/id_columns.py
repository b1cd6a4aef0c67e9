"""Which columns identify a row, as opposed to describing it. Values decide, never names."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from ...core.hashing import MISSING, Hashes, hash_rows
from ...core.tables import Array, Rows
from ..sampling import spaced
from .stacking import StackedTable, ValueCounts
from .texts import CONTENT

# A sample rules out most columns. Its size bounds the cost on tall tables and on wide ones.
_SAMPLE_ROWS = 2048
_SAMPLE_CELLS = 2**18
_MOST_CANDIDATES = 1000  # beyond that these are counts or pixels, and no table has so many ids
_MOST_KEYS = 4  # each costs a pass over the table
_MOST_KEY_COLUMNS = 32  # their triples are 5,000
_MOST_KEYS_TRIED = 30
_MANY_VALUES = 20  # fewer are waves, folds or the names of splits, rather than subjects
# Values drawn at random avoid this many expected repeats less than once in a hundred tables.
_REPEATS_AVOIDED = 5
_RARE_COLLISION = 1e-3  # a third of the false alarms that the whole audit allows itself


@dataclass(frozen=True)
class Key:
    """Columns that never repeat within a split, and have values in two splits.

    `by_design` means that chance explains neither; a mere amount can happen never to repeat.
    """

    columns: tuple[int, ...]
    counts: ValueCounts
    by_design: bool


class IdColumns:
    """The roles of a table's columns, of which the caller has declared `groups` and `times`.

    A copy often gets a new id, so rows are compared without the `ids`: the columns without
    fractions that have no value in two splits, or that number the rows of each split afresh.
    """

    def __init__(
        self, table: StackedTable, groups: Collection[int] = (), times: Collection[int] = ()
    ) -> None:
        self._table, self._columns, self.counts = table, table.columns, table.counts
        whole, self.measurements, coarse = self._candidates()
        self._unique = [j for j in whole if self.counts(j).never_repeats]
        years = [j for j in coarse if self._rises_across_splits(j)]
        self.ids = [j for j in sorted({*whole, *years, *groups, *times}) if self._is_id(j)]
        # Ids that several rows share, as they do a day or a subject.
        self.repeating = [
            j for j in self.ids if j not in groups and not self.counts(j).never_repeats
        ]
        dates = [j for j in self.ids if j in times or j in table.dates]
        rising = [j for j in self.repeating if self._rises_across_splits(j)]
        # The ids that could be times; and those that surely are, or are a panel's few waves.
        self.ordered = sorted({*dates, *rising})
        self.times = sorted({*dates, *(j for j in rising if not self._has_many_values(j))})

    def tell_splits_apart(self) -> bool:
        """Whether some id shows the rows to be different ones: a split's own name does not."""
        n_splits = len(self._table.sizes)
        return any(
            j in self._unique
            or self._has_many_values(j)
            or (j in self.times and self.counts(j).n_distinct > n_splits)
            for j in self.ids
            if not self.counts(j).n_shared
        )

    def keys(self, *, measurements: bool) -> Iterator[Key]:
        """The columns, alone or as two or three, by which rows of two splits can be paired."""
        table = self._table
        fine = [j for j in self.measurements if measurements and self.counts(j).never_repeats]
        shared = [j for j in (*self._unique, *fine) if self.counts(j).n_shared]
        # Where no column ever repeats, as in a list of ids, there is nothing else for a row to be.
        all_unique = len(self._unique) + len(fine) == len(self._columns)
        for j in shared[:_MOST_KEYS]:
            yield Key((j,), self.counts(j), all_unique or self._is_unique_by_design(j))
        if len(self._columns) <= _MOST_KEY_COLUMNS:
            for columns in self._joint_keys():
                counts = ValueCounts(table.hashes(columns), table.bounds)
                room = math.prod(self.counts(j).n_overall for j in columns)
                if counts.never_repeats and self._is_crowded(room):
                    yield from [Key(columns, counts, by_design=True)] if counts.n_shared else []
                    return

    def _is_id(self, position: int) -> bool:
        table, counts = self._table, self.counts(position)
        kind = table.text_kinds.get(position)
        if kind in CONTENT or 2 * counts.n_values <= table.n_rows:
            return False
        if not counts.n_shared:
            return True
        if not counts.restarts or position in table.dates:
            return False
        # Row numbers lie close together, even after some rows were dropped.
        return kind == "code" if kind else self._room(position) < 10 * table.n_rows

    def _has_many_values(self, position: int) -> bool:
        return self.counts(position).n_distinct >= _MANY_VALUES

    def _rises_across_splits(self, position: int) -> bool:
        if position in self._table.texts:  # "wave 2" may follow "wave 1", but "test" is no time
            is_code = self._table.text_kinds[position] == "code"
            return is_code and not self._has_many_values(position)
        values, starts = self._table.values(position), self._table.bounds[:-1]
        lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        return bool(np.all(highs[:-1] < lows[1:]))

    def _is_unique_by_design(self, position: int) -> bool:
        if position in self._table.texts:
            return self._table.text_kinds[position] != "word"  # namesakes are common
        room = self._room(position)
        return self._is_crowded(room) or self._table.n_pairs / room < _RARE_COLLISION

    def _is_crowded(self, room: float) -> bool:
        """Whether rows that drew at random from so many values would repeat within a split."""
        sizes = self._table.sizes.astype(float)
        return bool(room * _REPEATS_AVOIDED <= sizes @ (sizes - 1) / 2)

    def _room(self, position: int) -> float:
        """Roughly how many values a number could have taken, given its spread and its digits."""
        values = self._table.values(position)
        values = spaced(values[np.isfinite(values)], _SAMPLE_ROWS)
        low, high = np.quantile(values, [0.25, 0.75]) if len(values) else (0, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            is_single = np.array_equal(values.astype(np.float32), values)
            steps = [10.0**-d for d in range(9) if np.array_equal(values.round(d), values)]
        if steps and steps[0] == 1 and np.abs(values).max(initial=0) < 2**62:
            steps.append(float(np.gcd.reduce(np.diff(values).astype(np.int64))))  # days, thousands
        step = max([*steps, (abs(low) + abs(high)) * (2**-24 if is_single else 2**-53), 1e-300])
        return float(2 * (high - low) / step + 1)

    def _candidates(self) -> tuple[list[int], list[int], list[int]]:
        """The columns that, in a sample, never repeat within a split or keep each value to one.

        These are the ones without fractions; one with fractions that never repeats, which pairs
        rows up as well as the next would; and those with fractions that repeat.
        """
        table, columns = self._table, self._columns
        if table.holds_images:
            return [], [], []
        # An id is zero at most once in a split, which leaves few columns of a sparse matrix.
        few = table.numbers(spaced(range(table.n_rows), 4), columns)
        is_wide = len(columns) > _MOST_KEY_COLUMNS
        plausible = few.any(axis=0) & ~(is_wide & _has_fractions(few))
        columns = np.union1d(columns[plausible], np.r_[columns[:1], columns[-1:]])
        size = np.clip(_SAMPLE_CELLS // (len(columns) * len(table.sizes) + 1), 8, _SAMPLE_ROWS)
        rows = [spaced(range(start, stop), size) for start, stop in pairwise(table.bounds)]
        samples = [table.cells(own, columns) for own in rows]
        within = sum(map(_n_repeats, samples))
        kept = np.asarray((within == 0) | (within == _n_repeats(np.concatenate(samples))))
        if np.count_nonzero(kept) > _MOST_CANDIDATES:
            kept[1:-1] = False
        has_fractions = _has_fractions(table.numbers(np.concatenate(rows), columns))
        fine, coarse = (columns[kept & has_fractions & mask] for mask in (within == 0, within > 0))
        return columns[kept & ~has_fractions].tolist(), fine[:1].tolist(), coarse.tolist()

    def _joint_keys(self) -> Iterator[tuple[int, ...]]:
        """Pairs and triples that might name a row together, as a store and a day do."""
        table, sizes = self._table, self._table.sizes
        start = table.bounds[sizes.argmax()]
        rows = spaced(range(start, start + sizes.max()), 4 * _SAMPLE_ROWS)
        columns = np.setdiff1d(self._columns, self._unique)
        sample = table.cells(rows, columns)
        n_distinct = (len(rows) - _n_repeats(sample)).tolist()
        # A column that hardly repeats adds nothing to a key but room.
        coarse = [place for place, count in enumerate(n_distinct) if 1 < count < 0.9 * len(rows)]
        rooms = sorted(
            (room, places)
            for size in (2, 3)
            for places in combinations(coarse, size)
            if (room := math.prod(n_distinct[place] for place in places)) >= len(rows)
            and self._is_crowded(room)
        )
        for _, places in rooms[:_MOST_KEYS_TRIED]:
            if not _n_repeats(hash_rows(sample[:, places])):
                yield tuple(columns[list(places)].tolist())


def _n_repeats(hashes: Hashes) -> Rows:
    ordered = np.sort(hashes, axis=0)
    return np.asarray(((ordered[1:] == ordered[:-1]) & (ordered[1:] != MISSING)).sum(axis=0))


def _has_fractions(numbers: Array) -> Array:
    return np.asarray((np.floor(numbers) < numbers).any(axis=0))
