"""Whether two equal rows could be equal by chance.

The chance of drawing a row is estimated from the other distinct rows, one column after another,
rarest value first. Each value is conditioned on the earlier column that explains it best, so that
the zeros of a one-hot block, or the coordinates of a town, do not count as fresh evidence.
"""

import warnings
from functools import cached_property

import numpy as np

from ...core.hashing import MISSING, Hashes
from ...core.tables import Array, Rows
from ..sampling import spaced
from .stacking import StackedTable, is_filled

# Samples that bound the cost. Fewer rows or columns only ever make a row look more common.
_REFERENCE_ROWS = 10_000
_JUDGED_ROWS = 40
_READ_COLUMNS = 128
_USED_COLUMNS = 64
_ENOUGH_PEERS = 3  # fewer rows with a value say nothing of what goes with it
# An answer is a habit if a row gives it to this share of the questions, and this much more often
# than others do; coin flips seldom stray so far. A row that is mostly one or two such answers, as
# at the ends of a scale, is far more common than any pair of columns shows.
_HABITUAL, _MORE_OFTEN = 0.35, 1.4
_CENTRAL = 0.1  # standard deviations; the mean of one split lies nearer to that of all
_SELDOM = 0.25  # agreeing peers expected by luck; below it, a single one is not taken as a rule


class Rarity:
    """Judges rows by some `columns`, against the `distinct` rows of a table.

    A row is too rare when the chance of drawing it is below `limit`. `repeats` are the rows that
    equal an earlier one of their own split.
    """

    def __init__(
        self, table: StackedTable, columns: Rows, distinct: Rows, repeats: Rows, limit: float
    ) -> None:
        self._table, self._columns, self._distinct = table, columns, distinct
        self._repeats = spaced(repeats, _JUDGED_ROWS)
        self._log_limit = float(np.log(limit))
        self.closest_call = np.inf  # the log of the factor by which a row was not rare enough

    def too_rare(self, rows: Rows, n_copies: Rows) -> Array:
        """Which of these distinct rows, in ascending order, are too rare to be met twice.

        The likeliest copies are judged, and the rest follow the last of those.
        """
        filled = self._table.n_filled(rows, self._columns)
        order = np.lexsort((-filled, n_copies))
        order = order[filled[order] > 0]  # blank images and empty texts are alike by nature
        margins = np.array([self._margin(row) for row in rows[order[:_JUDGED_ROWS]]])
        judged = margins < 0
        self.closest_call = margins[~judged].min(initial=self.closest_call)
        rare = np.zeros(len(rows), dtype=bool)
        rare[order] = len(judged) > 0 and np.mean(judged[-10:]) > 0.5
        rare[order[:_JUDGED_ROWS]] = judged
        return rare

    def tells_rows_apart(self) -> bool:
        """Whether a copy of a typical row would be recognised."""
        return bool(np.median([self._margin(row) for row in spaced(self._distinct, 9)]) < 0)

    def _margin(self, row: int) -> float:
        """The log of the coincidences that rows this rare would give, over those allowed."""
        hashes = self._table.cells(np.array([row]), self._columns)[0]
        if len(hashes) <= _READ_COLUMNS:
            sample, read = self._sample, np.arange(len(hashes))
        else:  # each row of a wide table is judged by some of its filled cells, on a smaller sample
            read = spaced(np.flatnonzero(is_filled(hashes)), _READ_COLUMNS)
            rows = spaced(self._distinct, _REFERENCE_ROWS // 10)
            sample = _RowSample(self._table, rows, self._columns[read])
        is_filler = (hashes[read] == MISSING) | self._is_filled_in(row, hashes[read], sample)
        usual = (np.sum(hashes[read, None] == hashes, axis=1) - 1) / len(hashes)
        log_chance = sample.log_chance(row, hashes[read], usual, is_filler, self._log_limit)
        return log_chance - self._log_limit

    def _is_filled_in(self, row: int, hashes: Hashes, sample: "_RowSample") -> Array:
        """Which of a row's cells hold a mean or median that most repeated rows have too."""
        n_repeats = np.sum(self._table.cells(self._repeats, sample.columns) == hashes, axis=0)
        is_filled_in = n_repeats > max(1, len(self._repeats) / 2)
        if is_filled_in.any():
            numbers = self._table.numbers(np.r_[row, sample.rows], sample.columns[is_filled_in])
            with warnings.catch_warnings(action="ignore"):  # a column may be all gaps
                centres = np.array([np.nanmean(numbers, 0), np.nanmedian(numbers, 0)])
                near = abs(centres - numbers[0]) <= _CENTRAL * np.nanstd(numbers, 0)
            is_filled_in[is_filled_in] = near.any(axis=0)
        return np.asarray(is_filled_in)

    @cached_property
    def _sample(self) -> "_RowSample":
        return _RowSample(self._table, spaced(self._distinct, _REFERENCE_ROWS), self._columns)


class _RowSample:
    """A sample of distinct rows."""

    def __init__(self, table: StackedTable, rows: Rows, columns: Rows) -> None:
        self.rows, self.columns, self._hashes = rows, columns, table.cells(rows, columns)
        self._ties: dict[int, tuple[float, Array]] = {}

    def log_chance(
        self, row: int, hashes: Hashes, usual: Array, is_filler: Array, enough: float
    ) -> float:
        """The log of the chance of drawing this row; the sum stops once it is below `enough`.

        `usual` is the share of the row's own cells that have each value.
        """
        agrees = self._hashes == hashes
        agrees[self.rows == row] = False
        peers = np.count_nonzero(agrees, axis=0)
        share = (peers + 1) / (len(self.rows) + (row not in self.rows))
        is_habit = usual > np.maximum(_HABITUAL, _MORE_OFTEN * share)
        habit = sum(dict(zip(hashes[is_habit], usual[is_habit], strict=True)).values())
        explained = np.zeros(len(hashes))
        total = 0.0
        for position in np.argsort(peers, kind="stable")[:_USED_COLUMNS]:
            chance = share[position]
            if peers[position] >= _ENOUGH_PEERS:
                if is_habit[position] and habit > 0.5:
                    chance = max(chance, habit)
                agreeing = agrees[agrees[:, position]].sum(axis=0)
                # Among a few peers, one often agrees by luck with a value that is rare otherwise.
                lucky = (agreeing == 1) & (share * peers[position] < _SELDOM)
                implied = np.where(lucky, 0, agreeing / peers[position])
            elif is_filler[position]:
                continue
            else:
                lone_chance, implied = self._from_ties(position)
                chance = min(chance, lone_chance) if peers[position] == 0 else chance
            total += np.log(max(chance, explained[position]))
            if total < enough:
                break
            explained = np.maximum(explained, implied)
        return total

    def _from_ties(self, position: int) -> tuple[float, Array]:
        """For a value too rare to speak for itself, what the column's other values show.

        That is the chance of a value seen once (Good–Turing), and how often rows that tie in this
        column agree in each other. A few ties among many lone values say little.
        """
        if position not in self._ties:
            order = np.argsort(self._hashes[:, position])
            counts = np.unique(self._hashes[:, position], return_counts=True)[1]
            once, twice = (int(np.sum(counts == count)) for count in (1, 2))
            tied = (np.cumsum(counts) - counts)[counts > 1]
            one, other = self._hashes[order[tied]], self._hashes[order[tied + 1]]
            agreeing = ((one == other) & is_filled(one)).sum(axis=0)
            lone_chance = 2 * (twice + 1) / (max(once, 1) * len(order))
            self._ties[position] = lone_chance, agreeing / (len(tied) + 1 + once / 20)
        return self._ties[position]
