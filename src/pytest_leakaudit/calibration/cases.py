"""Scored cases in order of score: the one sort that every figure shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..core.tables import Array, Flags, Floats, Rows

_BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows of one yes-or-no question. `weights` and `groups` are None where they change nothing.

    A range of scores is a range of positions, and `cuts` are the positions between ranges.
    """

    scores: Floats
    outcomes: Flags
    weights: Floats | None = None
    groups: Rows | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | Rows) -> "Cases":
        return Cases(
            self.scores[rows],
            self.outcomes[rows],
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1],
        )

    def sorted(self) -> "Cases":
        """In an order that does not depend on the order given."""
        # Floats in [0, 1] sort as their bits do, and leave a spare bit to carry the outcome.
        keys = self.scores.view(np.uint64) << np.uint64(1)
        keys |= self.outcomes
        extras = [column for column in (self.groups, self.weights) if column is not None]
        if not extras:
            keys.sort()
            outcomes = (keys & np.uint64(1)).astype(bool)
            keys >>= np.uint64(1)
            return Cases(keys.view(np.float64), outcomes)
        order = np.argsort(keys)
        if not np.diff(keys[order]).all():
            order = np.lexsort([*extras, keys])
        return self[order]

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def mean(self, values: Array) -> float:
        return float(self.weighted(values).sum() / self.total_weight)

    @cached_property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @cached_property
    def whole(self) -> Rows:
        """The cuts that leave all cases in one range."""
        return np.array([0, len(self)])

    def tie_cuts(self) -> Rows:
        """The cuts that give each distinct score a range."""
        return np.flatnonzero(np.concatenate([[True], self.scores[1:] != self.scores[:-1], [True]]))

    def cuts_at(self, scores: Array) -> Rows:
        """Cuts just above each score; the first is 0 and the last is the number of cases."""
        return np.concatenate([[0], self.scores.searchsorted(scores, "right"), [len(self)]])

    def quantile_cuts(self, n_bins: int, *, weighted: bool = False) -> Rows:
        """Cuts into about equal parts, each moved to the nearer end of its tied scores."""
        if weighted and self.weights is not None:
            before = np.concatenate([[0], np.cumsum(self.weights)])
        else:
            before = np.arange(len(self) + 1.0)
        # Rounding must not settle a draw.
        targets = np.arange(1, n_bins) / n_bins * before[-1] * (1 + 1e-11)
        middles = self.scores[before.searchsorted(targets) - 1]
        left, right = self.scores.searchsorted(middles), self.scores.searchsorted(middles, "right")
        halfway = (before[left] + before[right]) / 2
        return distinct_cuts(self.whole, np.where(targets < halfway, left, right))


def distinct_cuts(*cuts: Rows) -> Rows:
    return np.array(sorted(set(np.concatenate(cuts).tolist())))


@lru_cache(maxsize=16)
def pooling_cuts(n: int) -> Rows:
    """Cuts into narrow ranges, narrowest at both ends, where sorted scores lie furthest apart."""
    # 256 ranges move no standard error by 1%; a large sample can afford more.
    angles = np.linspace(0, np.pi / 2, min(max(n // 64, 256), 4096) + 1)
    return np.unique(np.rint(n * np.sin(angles) ** 2).astype(np.intp))


def sums(values: Array, cuts: Rows) -> Floats:
    """The sum between each pair of distinct cuts."""
    return np.add.reduceat(values, cuts[:-1], axis=-1, dtype=np.float64)


def in_blocks(*columns: Array) -> Iterator[list[Array]]:
    """Pieces that fit the processor's cache: on a million rows that halves the time of a sum."""
    for start in range(0, len(columns[0]), _BLOCK):
        yield [np.ascontiguousarray(column[start : start + _BLOCK]) for column in columns]


def ratio_or(numerator: Array, denominator: Array, default: float) -> Floats:
    out = np.full(numerator.shape, default, dtype=np.float64)
    return np.asarray(np.divide(numerator, denominator, out=out, where=denominator > 0))
