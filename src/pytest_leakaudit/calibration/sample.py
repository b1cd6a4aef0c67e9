"""Sorted cases, with the rules that judge them and what is known of how they were drawn."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..core.settings import finite_number, one_of, read_share, whole_number
from ..core.tables import Floats
from .cases import Cases
from .clustering import correlation_bound, effective_rows
from .sampling import Sampling

FEWEST_EVENTS = 10  # with fewer, a rate half as large could not be told apart
_MOST_BINS = 1000  # with groups, the work grows with the square of the bins


def allowance(scores: Floats, tolerance: float, prevalence: float) -> Floats:
    """How far the true rate may lie from each score."""
    room = 1 - scores  # in place from here: a new array takes longer than the arithmetic
    room *= scores
    np.maximum(room, prevalence * (1 - prevalence), out=room)
    room *= 4 * tolerance
    return room


@dataclass
class Rules:
    """The arguments of `audit_calibrated` that say how to judge. Making them checks them."""

    tolerance: float
    alpha: float
    n_bins: int
    strategy: str
    min_bin_count: int
    at: Any  # becomes a list of distinct scores
    certify: bool

    def __post_init__(self) -> None:
        self.tolerance = finite_number("tolerance", self.tolerance)
        self.alpha = read_share("alpha", self.alpha)
        self.n_bins = whole_number("n_bins", self.n_bins, minimum=1)
        self.min_bin_count = whole_number("min_bin_count", self.min_bin_count, minimum=1)
        at = [] if self.at is None else [self.at] if isinstance(self.at, Real | str) else self.at
        self.at = list(dict.fromkeys(read_share("at", score, closed=True) for score in at))
        if not 0 <= self.tolerance < 1:
            raise ValueError(
                f"tolerance must lie in [0, 1), such as 0.02 for 2 points; got {self.tolerance:g}"
            )
        if self.n_bins > _MOST_BINS:
            raise ValueError(f"n_bins must be at most {_MOST_BINS:,}, got {self.n_bins}")
        one_of("strategy", self.strategy, ("quantile", "uniform"))
        if not isinstance(self.certify, bool | np.bool_):
            raise TypeError(f"certify must be True or False, got {self.certify!r}")


@dataclass(frozen=True, eq=False)
class SortedSample:
    """`cases` may be a part of a sample. The other fields always describe the whole of it."""

    cases: Cases
    rules: Rules
    prevalence: float
    # Chance moves the prevalence, and so the allowance, along with the errors under test.
    # The gate therefore takes the plausible prevalence that allows the most.
    lenient_prevalence: float
    sampling: Sampling
    correlation: float

    @classmethod
    def of(cls, unsorted: Cases, rules: Rules) -> "SortedSample":
        cases = unsorted.sorted()
        sampling = Sampling.of(cases)
        correlation = correlation_bound(cases, sampling)
        prevalence = cases.mean(cases.outcomes)
        rarer, n = min(prevalence, 1 - prevalence), effective_rows(cases, correlation)
        lenient = min(rarer + 2 * (np.sqrt(rarer * (1 - rarer) / n) + 1 / n), 0.5)
        return cls(cases, rules, prevalence, lenient, sampling, correlation)

    def part(self, sorted_cases: Cases) -> "SortedSample":
        return replace(self, cases=sorted_cases)

    def allowed_rates(self) -> tuple[Floats, Floats]:
        """The lowest and the highest true rate that the gate allows each case."""
        scores = self.cases.scores
        room = allowance(scores, self.rules.tolerance, self.lenient_prevalence)
        low, high = scores - room, np.add(scores, room, out=room)
        return np.maximum(low, 0, out=low), np.minimum(high, 1, out=high)

    def is_rare(self) -> bool:
        """Whether one of the two outcomes is both seen and predicted too seldom to judge.

        Groups discount events as they do rows: ten visits of one sick patient are not ten events.
        With weights, events are counted in units of the weight that an unseen one could have.
        """
        cases = self.cases
        if cases.weights is None:
            positives = np.array([np.count_nonzero(cases.outcomes), cases.scores.sum()])
            negatives = len(cases) - positives
        else:
            worth = cases.weights / self.sampling.at(cases.scores)[1]
            rates = np.array([cases.outcomes, cases.scores])
            negatives, positives = (1 - rates) @ worth[0], rates @ worth[1]
        discount = effective_rows(cases, 0) / effective_rows(cases, self.correlation)
        return bool(min(negatives.max(), positives.max()).round(6) < FEWEST_EVENTS * discount)
