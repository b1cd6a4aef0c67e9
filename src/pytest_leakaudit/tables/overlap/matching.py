"""Rows matched on some of their columns, and the ways to show that a match is not chance."""

from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from ...core.hashing import Hashes, first_equal
from ...core.tables import Array, Rows
from .coincidence import Rarity
from .stacking import StackedTable, ValueCounts, is_filled, n_distinct
from .texts import CONTENT, TextKind

# The coincidences allowed among all pairs of rows. `Rarity` errs towards "common", so that these
# give the false alarms in benchmarks/disjoint_rates.py. A partial match has to be far rarer.
ALPHA_WHOLE = 0.03
ALPHA_PARTIAL = 1e-3
_ALPHA_WHOLESALE = 1e-4
# A shared row that missed proof by less than this factor prevents a pass. Chance is a poorer
# explanation when no two rows of one split are equal.
_CLOSE_CALL = 5
_CLOSE_CALL_IF_UNIQUE = 200


class RowMatch:
    """Rows matched on some `columns`. A row is `shared` if its `first` is in an earlier split."""

    def __init__(self, table: StackedTable, columns: Rows, hashes: Hashes | None = None) -> None:
        self.table, self.columns, self._hashes = table, columns, hashes
        self._rarity: Rarity | None = None

    @cached_property
    def hashes(self) -> Hashes:
        return self.table.hashes(self.columns) if self._hashes is None else self._hashes

    @cached_property
    def first(self) -> Rows:
        return first_equal(self.hashes) if len(self.columns) else self.table.rows

    @cached_property
    def shared(self) -> Array:
        return self.table.in_earlier_split(self.first)

    @cached_property
    def is_first(self) -> Array:
        return np.asarray(self.first == self.table.rows)

    @cached_property
    def repeats(self) -> Rows:
        """The rows whose first is in their own split."""
        return np.flatnonzero(~self.shared & ~self.is_first)

    @cached_property
    def n_equal(self) -> Rows:
        """For a row that is the first of its kind, how many there are."""
        return np.bincount(self.first, minlength=len(self.first))

    @cached_property
    def counts(self) -> ValueCounts:
        return ValueCounts(self.hashes, self.table.bounds)

    def partners(self, rows: Array) -> Rows:
        """The row that each of these matches, and -1 for all others."""
        return np.where(rows, self.first, -1)

    def is_refined_by(self, position: int) -> bool:
        """Whether one more column tells apart over 1% of the rows, where equal within a split."""
        finer = ValueCounts(self.hashes + self.table.hashes([position]), self.table.bounds)
        return finer.n_distinct > self.counts.n_distinct + max(1, self.table.n_rows // 100)

    def too_rare(self, alpha: float) -> Array:
        """The shared rows whose values are too rare to be met twice."""
        distinct, limit = np.flatnonzero(self.is_first), alpha / self.table.n_pairs
        self._rarity = Rarity(self.table, self.columns, distinct, self.repeats, limit)
        leaders = np.flatnonzero(np.bincount(self.first[self.shared]))
        rare = leaders[self._rarity.too_rare(leaders, self.n_equal[leaders])]
        return np.asarray(self.shared & np.isin(self.first, rare))

    def named_by(self, position: int, whole: "RowMatch") -> Array:
        """The shared rows that a column of texts identifies, as a path or a sentence does."""
        text = RowMatch(self.table, np.array([position]), self.table.column(position))
        known = is_filled(text.hashes)
        n_texts, n_values = np.count_nonzero(text.is_first & known), np.count_nonzero(known)
        # Oversampling repeats a text a few times; a category recurs far more often.
        are_many = n_texts >= min(n_values / 2, max(100, n_values / 10))
        # A name stands for one row, and brings it along wherever it is shared.
        names_one_row = np.count_nonzero(self.is_first & known) <= 1.1 * n_texts
        if self.table.text_kinds[position] == "code":
            n_brought = n_distinct(self.hashes[self.shared & known])
            names_one_row &= n_brought >= 0.8 * self.table.counts(position).n_shared
        named = self.shared & known & (are_many and names_one_row)
        return np.asarray(named & ~whole.is_boilerplate(text))

    def is_boilerplate(self, text: "RowMatch") -> Array:
        """The rows whose `text` goes with several rows of one split, as "no comment" does."""
        n_rows = np.bincount(text.first[self.is_first & ~text.shared], minlength=len(text.first))
        return np.asarray(n_rows[text.first] > 2)

    def texts(self, *kinds: TextKind) -> list[int]:
        """The columns of texts of these kinds. A text that stands alone counts as any kind."""
        alone, found = len(self.columns) == 1, self.table.text_kinds.items()
        return [j for j, kind in found if j in self.columns and (alone or kind in kinds)]

    def copies(self, alpha: float) -> Array:
        """The shared rows that are too rare for chance, or that a text, file or code names."""
        named = (self.named_by(j, self) for j in self.texts(*CONTENT, "code"))
        return np.asarray(np.any([self.too_rare(alpha), *named], axis=0))

    def is_copied_wholesale(self) -> bool:
        """Chance puts the two of a pair in one split about as often as in two; copying does not."""
        n_rows = self.table.n_rows
        seconds = (self.n_equal[self.first] == 2) & ~self.is_first
        chance = self.table.n_pairs / (n_rows * (n_rows - 1) / 2)
        n_apart = np.count_nonzero(seconds & self.shared)
        return bool(bdtrc(n_apart - 1, np.count_nonzero(seconds), chance) < _ALPHA_WHOLESALE)

    def is_decisive(self) -> bool:
        """Whether the shared rows that `too_rare` left unproven still allow a pass."""
        if self._rarity is None:
            return len(self.columns) > 0 and not self.shared.any()
        doubt = _CLOSE_CALL if len(self.repeats) else _CLOSE_CALL_IF_UNIQUE
        return bool(self._rarity.closest_call >= np.log(doubt) and self._rarity.tells_rows_apart())
