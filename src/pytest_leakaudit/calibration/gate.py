"""The test: is miscalibration beyond the allowance proven?

The scores are cut into a few dozen cells. Each contrast is a weighted sum of the cells' errors,
tested against the truth inside the allowance that is least favourable to it, at its own share of
alpha. The shares sum to at most 1.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from ..core.tables import Floats, Rows
from .cases import distinct_cuts, sums
from .clustering import design_effects
from .sample import SortedSample, allowance
from .sampling import Counts, in_sample
from .tails import log_upper_tail

_SHARES = {
    "slope": 0.48,  # over- or underconfidence, the commonest fault
    "shift": 0.16,  # all scores too high or too low
    "waves": 0.2,  # smooth errors that change sign
    "deciles": 0.07,  # every run of adjacent deciles
    "tenths": 0.04,  # every run of adjacent tenths of [0, 1]
    "ends": 0.03,  # the most confident scores, however few
    "cells": 0.02,  # each narrow range by itself
}
_QUANTILE_CELLS = 30  # several to each half of the shortest wave, and a multiple of the deciles
_TENTHS = np.arange(1, 10) / 10
# Confident errors hide inside a decile, so the ends are cut finely, by score and by rank.
_NEAR_ZERO = np.array([1e-6, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05])
_ENDS = np.concatenate([_NEAR_ZERO, 1 - _NEAR_ZERO[::-1]])
_END_SHARES = np.array([0.001, 0.003, 0.01, 0.03, 0.97, 0.99, 0.997, 0.999])
# One half wave is the shift or the slope; more than eight is a spike, which a cell finds.
_HALF_WAVES = np.repeat(np.arange(2, 9), 2)[:, None]
_PHASES = np.tile([0, 0.5], 7)[:, None]


@dataclass(frozen=True)
class Suspect:
    """A range of sorted cases whose rate lies outside the allowance."""

    rows: slice
    above: bool
    log_p: float


@dataclass(frozen=True)
class _Contrasts:
    """One row of `weights` for each test. The first `len(runs)` add up a run of cells."""

    cuts: Rows
    runs: Rows
    weights: Floats
    shares: Floats


def examine(sample: SortedSample, *, mean_only: bool = False) -> tuple[float, list[Suspect]]:
    """The log of the p-value, and the suspects, strongest first; all adjusted for every contrast.

    With `mean_only`, the test is only whether the mean score comes true.
    """
    cases = sample.cases
    if mean_only or cases.scores[0] == cases.scores[-1]:
        share = np.array([_SHARES["slope"] + _SHARES["shift"]])
        contrasts = _Contrasts(cases.whole, np.array([[0, 1]]), np.ones((1, 1)), share)
    else:
        contrasts = _choose_contrasts(sample)
    log_p, departures = _test(sample, contrasts)
    adjusted = log_p - np.log(contrasts.shares)

    suspects: list[Suspect] = []
    candidates = np.flatnonzero(log_p[: len(contrasts.runs)] < 0)
    candidates = candidates[np.argsort(log_p[candidates], kind="stable")]
    while len(candidates):
        starts, stops = contrasts.cuts[contrasts.runs[candidates]].T
        best = candidates[0]
        suspects.append(Suspect(slice(starts[0], stops[0]), departures[best] > 0, adjusted[best]))
        candidates = candidates[(stops <= starts[0]) | (starts >= stops[0])]
    return min(float(adjusted.min()), 0), suspects


def _choose_contrasts(sample: SortedSample) -> _Contrasts:
    """From the scores alone: a contrast chosen by the outcomes would not keep its level."""
    cases, tolerance = sample.cases, sample.rules.tolerance
    deciles, tenths = cases.quantile_cuts(10), distinct_cuts(cases.cuts_at(_TENTHS))
    extremes = cases.scores[(_END_SHARES * len(cases)).astype(np.intp)]
    ends = distinct_cuts(cases.cuts_at(np.concatenate([_ENDS, extremes])))
    cuts = distinct_cuts(deciles, tenths, ends, cases.quantile_cuts(_QUANTILE_CELLS))
    n_cells, counts = len(cuts) - 1, cuts[1:] - cuts[:-1]
    cells = np.arange(n_cells)

    ends = cuts.searchsorted(ends[:-1])
    lower = ends < n_cells / 2
    runs = {
        "shift": np.array([[0, n_cells]]),
        "deciles": np.array([*combinations(cuts.searchsorted(deciles), 2)]),
        "tenths": np.array([*combinations(cuts.searchsorted(tenths), 2)]),
        "ends": np.array([ends * ~lower, np.where(lower & (ends > 0), ends, n_cells)]).T,
        "cells": np.array([cells, cells + 1]).T,
    }
    bounds = np.concatenate(list(runs.values()))

    # Scores far smaller than the allowance can prove little, so they get no great leverage.
    centres = sums(cases.scores, cuts) / counts
    margin = min(max(allowance(np.zeros(1), tolerance, sample.prevalence)[0], 1e-9), 0.1)
    softened = (centres + margin) / (1 + 2 * margin)
    sampled = in_sample(softened, sample.sampling.at(centres)[0])
    logits, information = special.logit(softened), counts * sampled * (1 - sampled) + 1e-300
    along = (centres - cases.scores[0]) / (cases.scores[-1] - cases.scores[0])
    waves = np.sin(np.pi * (_HALF_WAVES * along + _PHASES)) / np.sqrt(softened * (1 - softened))
    shapes = {"slope": (logits - logits @ information / information.sum())[None], "waves": waves}
    sizes = {name: len(family) for name, family in (runs | shapes).items()}
    shares = np.repeat([_SHARES[name] / size for name, size in sizes.items()], list(sizes.values()))
    in_run = (bounds[:, :1] <= cells) & (cells < bounds[:, 1:])
    return _Contrasts(cuts, bounds, np.concatenate([in_run, *shapes.values()]), shares)


def _test(sample: SortedSample, contrasts: _Contrasts) -> tuple[Floats, Floats]:
    """Each contrast's log p-value (0 if plainly of no interest), and its signed departure."""
    cases, cuts = sample.cases, contrasts.cuts
    counts = sample.sampling.count(cases, cuts)
    positives, totals = counts.rows[1], counts.rows.sum(0)
    low, high = (
        in_sample(sums(cases.weighted(edge), cuts) / counts.mass.sum(0), counts.typical).clip(0, 1)
        for edge in sample.allowed_rates()
    )
    middle = (low + high) / 2

    # Turn each contrast towards the side on which the outcomes fell.
    departure = contrasts.weights @ (positives - totals * middle)
    half_width = np.abs(contrasts.weights) @ (totals * (high - middle))
    excess = np.abs(departure) - half_width
    beyond = np.flatnonzero(excess > 1e-9)
    weights = contrasts.weights[beyond] * np.sign(departure[beyond])[:, None]
    rates = np.where(weights > 0, high, low)
    variances = weights**2 * rates * (1 - rates) * totals
    inflation = design_effects(cases, sample.sampling, sample.correlation, cuts, weights)
    if cases.weights is not None:
        inflation *= _weighting_effects(counts, weights, rates, variances, excess[beyond])
    deviation = np.sqrt(np.maximum(variances.sum(1) * inflation, 1e-30))
    z = excess[beyond] / deviation

    # Normal tails only screen: no contrast is significant on their word. One whose normal tail
    # is a hundred times its share of a whole is not worth the saddlepoint.
    promising = special.ndtr(-z) < 100 * contrasts.shares[beyond]
    is_run = beyond < len(contrasts.runs)
    if is_run.any():
        promising[np.argmax(z * is_run)] = True
    log_p = np.zeros(len(excess))
    if not promising.any():
        return log_p, departure
    chosen = beyond[promising]
    units = inflation[promising, None]
    one_sided = log_upper_tail(
        weights[promising] * units, totals / units, rates[promising], excess[chosen]
    )
    # A truth at one edge rarely crosses the other, so two sides cost less than twice one.
    z = np.maximum(-special.ndtri_exp(one_sided), 0)
    gap = half_width[chosen] / deviation[promising]
    log_p[chosen] = np.minimum(one_sided + np.log1p(np.exp(-2 * gap * (z + gap))), -1e-9)
    return log_p, departure


def _weighting_effects(
    counts: Counts, weights: Floats, rates: Floats, variances: Floats, excess: Floats
) -> Floats:
    """Each contrast's variance, over what it would be if every row had the typical weight.

    If the model is right, the excess is made of rows that the sample lacks. They are put back with
    the weight that an unseen row could have. Half of them count: a tail depends on the mean of the
    variance on the way from what was seen to what was predicted.
    """
    steps = np.abs(weights) * np.array([rates, 1 - rates])
    lacking = np.array([weights > 0, weights < 0])
    shares = (variances + 1e-300) / (variances + 1e-300).sum(1, keepdims=True)
    put_back = excess[:, None] / 2 * shares * steps * lacking
    plain = (steps**2 * counts.rows[:, None] + put_back).sum((0, 2)) + 1e-300
    seen = (steps**2 * (counts.squares / counts.typical**2)[:, None]).sum((0, 2)) + 1e-300
    unseen = (put_back * (counts.unseen / counts.typical)[:, None]).sum((0, 2))
    # A range that lacks its heavy rows has lost its size too, which no ratio of the two restores.
    return np.asarray(np.maximum((seen + unseen) / plain, unseen / (variances.sum(1) + 1e-30)))
