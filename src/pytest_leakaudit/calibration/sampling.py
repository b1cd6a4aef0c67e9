"""How much population one sampled row stands for, and how much an unseen row could.

Where the label and the score fix the weight, dividing each class by its weight gives the sampled
counts back, and the test is exact. Where a third variable such as a screening test moves it too,
a few heavy rows carry much of a class. A sample that happens to lack them looks both miscalibrated
and precise, so the evidence must also survive the heavy rows that could have been missed.
"""

from dataclasses import dataclass

import numpy as np

from ..core.tables import Flags, Floats, Rows
from .cases import Cases, sums

# The heaviest stratum that is allowed for though no row shows it, over the lightest row. Without
# some bound no weighted sample could prove anything.
_WIDEST_RATIO = 200
# Fewer rows cannot show what the weights depend on, so any row could have had any of them.
_FEWEST_EFFECTIVE_ROWS = 20


@dataclass(frozen=True, eq=False)
class Counts:
    """Ranges of scores. Each array has a line for the negatives, then one for the positives."""

    mass: Floats  # Σw
    squares: Floats  # Σw²
    typical: Floats
    unseen: Floats

    @property
    def rows(self) -> Floats:
        """How many rows of typical weight would make up the mass."""
        return self.mass / self.typical


@dataclass(frozen=True, eq=False)
class Sampling:
    """The weight of a typical and of an unseen negative and positive, at each distinct score."""

    scores: Floats
    typical: Floats
    unseen: Floats

    @classmethod
    def of(cls, cases: Cases) -> "Sampling":
        weights = cases.weights
        if weights is None:
            return cls(np.zeros(1), np.ones((2, 1)), np.ones((2, 1)))
        cuts, classes = cases.tie_cuts(), np.array([~cases.outcomes, cases.outcomes])
        heaviest = np.maximum.reduceat(weights * classes, cuts[:-1], axis=1)
        local, beyond = _local_weights(heaviest)
        of_tie = np.repeat(heaviest, np.diff(cuts), axis=1)
        spread = max(_spread(weights[c], tie[c]) for c, tie in zip(classes, of_tie, strict=True))
        if weights.sum() ** 2 / (weights @ weights) < _FEWEST_EFFECTIVE_ROWS:
            spread = weights.max() / weights.min()

        by_class = [weights[c] if c.any() else weights for c in classes]
        # The weight of the rows that make up the variance: the largest would be one row's luck.
        heavy = max(own**2 @ own / (own @ own) for own in by_class)
        # One such row is added, or a small class that lacks them would seem light throughout.
        typical = np.array([[(own @ own + heavy**2) / (own.sum() + heavy)] for own in by_class])
        # A class that was thinned as a whole, and again by stratum, may have lost a whole stratum,
        # and with it a part of the spread. Half as much again held alpha in simulation.
        thinned = np.array([[a.min() > np.median(b)] for a, b in (by_class, by_class[::-1])])
        heavy = np.maximum(heavy, thinned * _WIDEST_RATIO * weights.min())
        least = local / spread
        unseen = np.clip(heavy, least, local * spread ** (1 + thinned / 2))
        # Beyond its last row a class may have been thinned as much as the other class is there.
        lightest = local.min(axis=1, keepdims=True)
        unseen = np.maximum(unseen, beyond * lightest * (least / lightest)[::-1])
        # Nothing shows how far a class without any row was thinned.
        unseen[~classes.any(axis=1)] = max(_WIDEST_RATIO * weights.min(), unseen.max())
        return cls(cases.scores[cuts[:-1]], np.clip(typical, least, local * spread), unseen)

    def at(self, scores: Floats) -> tuple[Floats, Floats]:
        """The typical and the unseen weights at some of the sample's scores."""
        if np.array_equal(scores, self.scores):
            return self.typical, self.unseen
        positions = self.scores[:-1].searchsorted(scores)
        return self.typical.take(positions, axis=1), self.unseen.take(positions, axis=1)

    def count(self, cases: Cases, cuts: Rows) -> Counts:
        if cases.weights is None:
            positives = sums(cases.outcomes, cuts)
            rows = np.array([cuts[1:] - cuts[:-1] - positives, positives])
            ones = np.ones(rows.shape)
            return Counts(rows, rows, ones, ones)
        weights = np.array([~cases.outcomes, cases.outcomes]) * cases.weights
        mass = sums(weights, cuts)
        typical, unseen = (
            sums(values * cases.weights, cuts) / mass.sum(0) for values in self.at(cases.scores)
        )
        return Counts(mass, sums(weights**2, cuts), typical, unseen)


def in_sample(rates: Floats, typical: Floats) -> Floats:
    """The share of positives among rows of typical weight, given their share of the population."""
    return np.asarray(rates * typical[0] / (rates * typical[0] + (1 - rates) * typical[1]))


def _local_weights(heaviest: Floats) -> tuple[Floats, Flags]:
    """Each class's weight at every score, given its heaviest row there or 0; and where the score
    lies beyond all the rows of the class.

    A class can be absent just because a range is thinly sampled, so in a gap it weighs as much as
    its heavier neighbour, and rises further if the other class does.
    """
    below, above = np.stack([_neighbours(own) for own in heaviest], axis=1)
    ratios = heaviest / np.fmin(below, above)[::-1]
    following = heaviest[::-1] * [np.fmin(*_neighbours(ratio)) for ratio in ratios]
    local = np.where(heaviest > 0, heaviest, np.fmax(np.fmax(below, above), following))
    return np.where(np.isnan(local), local[::-1], local), np.isnan(below + above)


def _neighbours(values: Floats) -> tuple[Floats, Floats]:
    """The nearest positive value at or before each position, and at or after it; else NaN."""
    held = values > 0
    padded, before = np.concatenate([[np.nan], values[held], [np.nan]]), np.cumsum(held)
    return padded[before], padded[before + 1 - held]


def _spread(weights: Floats, heaviest_of_tie: Floats) -> float:
    """By what factor something other than the score moves one class's weights.

    The score explains a step. It does not explain a step that the next row takes back, or unlike
    weights on equal scores.
    """
    steps = np.diff(np.log(weights))
    taken_back = np.minimum(np.abs(steps[1:]), np.abs(steps[:-1]))[steps[1:] * steps[:-1] < 0]
    return float(max(np.exp(taken_back.max(initial=0)), (heaviest_of_tie / weights).max(initial=1)))
