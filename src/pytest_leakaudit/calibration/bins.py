"""The reliability table: ranges of scores, how often each came true, and how sure that is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import special

from ..core.tables import Floats, Rows
from .cases import distinct_cuts, ratio_or, sums
from .clustering import design_effects
from .sample import SortedSample, allowance
from .sampling import Counts


@dataclass(frozen=True, kw_only=True)
class Bin:
    """The cases scored from `low` to `high`. The rates are None when there are none.

    `count` and `positives` are rows; `predicted`, `observed` and `share` are weighted.
    """

    low: float
    high: float
    count: int = 0
    positives: int = 0
    predicted: float | None = None
    observed: float | None = None
    interval: tuple[float, float] = (0.0, 1.0)
    allowance: float | None = None
    share: float = 0.0
    thin: bool = True
    offending: bool = False

    @property
    def largest_error(self) -> float:
        return 0.0 if self.predicted is None else largest_error(self.predicted, self.interval)


def largest_error(predicted: float, interval: tuple[float, float]) -> float:
    """How far the true rate could lie from the predicted one."""
    return max(predicted - interval[0], interval[1] - predicted)


def reliability_table(sample: SortedSample, offending: Iterable[Bin] = ()) -> tuple[Bin, ...]:
    """Marks the bins that lie mostly in an `offending` range, and the one that holds most of it."""
    cases, n_bins = sample.cases, sample.rules.n_bins
    if sample.rules.strategy == "quantile":
        bins = _between(sample, cuts := cases.quantile_cuts(n_bins, weighted=True))
    else:
        edges = np.arange(n_bins + 1) / n_bins
        filled = iter(_between(sample, distinct_cuts(cuts := cases.cuts_at(edges[1:-1]))))
        bins = [
            replace(next(filled), low=low, high=high) if count else Bin(low=low, high=high)
            for count, (low, high) in zip(np.diff(cuts), pairwise(edges.tolist()), strict=True)
        ]
    for scores in offending:
        start = cases.scores.searchsorted(scores.low)
        overlap = np.diff(cuts.clip(start, start + scores.count))
        for position in {overlap.argmax(), *np.flatnonzero(2 * overlap > np.diff(cuts))}:
            bins[position] = replace(bins[position], offending=True)
    return tuple(bins)


def bin_near(sample: SortedSample, score: float) -> tuple[Bin, slice]:
    """The cases within 0.05 of a score, or half its distance from 0 or 1 if that is less."""
    reach = min(0.05, max(min(score, 1 - score) / 2, 0.001))
    low, high = round(max(score - reach, 0.0), 12), round(min(score + reach, 1.0), 12)
    # The slack keeps a float32 score that is meant to lie on the edge.
    rows = slice(*sample.cases.scores.searchsorted([low - 1e-7, high + 1e-7]))
    found = bin_of(sample, rows) if rows.start < rows.stop else Bin(low=low, high=high)
    return replace(found, low=low, high=high), rows


def bin_of(sample: SortedSample, rows: slice = slice(None)) -> Bin:
    part = sample.cases[rows]
    (found,) = _between(sample.part(part), part.whole)
    return replace(found, share=part.total_weight / sample.cases.total_weight)


def _between(sample: SortedSample, cuts: Rows) -> list[Bin]:
    cases, rules = sample.cases, sample.rules
    counts = sample.sampling.count(cases, cuts)
    totals = counts.mass.sum(0)
    positives = counts.mass[1] if cases.weights is None else sums(cases.outcomes, cuts)
    each = np.eye(len(totals))
    inflation = design_effects(cases, sample.sampling, sample.correlation, cuts, each)
    rows = counts.rows.sum(0) ** 2 / (counts.squares / counts.typical**2).sum(0) / inflation
    lows, highs = _rate_intervals(counts, inflation, rules.alpha)
    first, last = cases.scores[cuts[:-1]], cases.scores[cuts[1:] - 1]
    predicted = (sums(cases.weighted(cases.scores), cuts) / totals).clip(first, last)
    room = sums(cases.weighted(allowance(cases.scores, rules.tolerance, sample.prevalence)), cuts)
    return [
        Bin(
            low=float(first[i]),
            high=float(last[i]),
            count=int(cuts[i + 1] - cuts[i]),
            positives=int(positives[i]),
            predicted=float(predicted[i]),
            observed=float(counts.mass[1, i] / total),
            interval=(float(lows[i]), float(highs[i])),
            allowance=float(room[i] / total),
            share=float(total / cases.total_weight),
            thin=bool(rows[i] < rules.min_bin_count - 1e-6),
        )
        for i, total in enumerate(totals)
    ]


def _rate_intervals(counts: Counts, inflation: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval, carried over to weights as Fay and Feuer did for rates.

    Each class's share is bounded from below by adding one unseen row to the other class.
    """
    unseen = counts.unseen * inflation
    own, other = counts.mass, (counts.mass + unseen)[::-1]
    own_unit = ratio_or(counts.squares * inflation, own, 1)
    other_unit = (counts.squares * inflation + unseen**2)[::-1] / other
    least = special.betaincinv(own / own_unit, other / other_unit, alpha / 2)
    least = np.where(own > 0, least * own_unit / (least * own_unit + (1 - least) * other_unit), 0)
    return least[1], 1 - least[0]
