"""The test: is miscalibration beyond the allowance proven?

The scores are cut into a few dozen cells. Each contrast is a weighted sum of the cells' errors,
tested against the truth inside the allowance that is least favourable to it, at its own share of
alpha. The shares sum to at most 1.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from ..core.tables import Rows
from .cases import Cases, distinct_cuts, sums
from .clustering import design_effects
from .design import Design, allowance
from .inputs import Floats
from .sampling import LabelPart, noise_scales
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
_QUANTILE_CELLS = 30
_TENTHS = np.arange(1, 10) / 10
_NEAR_ZERO = np.array([1e-6, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05])
_ENDS = np.concatenate([_NEAR_ZERO, 1 - _NEAR_ZERO[::-1]])
_END_SHARES = np.array([0.001, 0.003, 0.01, 0.03, 0.97, 0.99, 0.997, 0.999])
_HALF_WAVES = np.repeat(np.arange(2, 9), 2)[:, None]
_PHASES = np.tile([0, 0.5], 7)[:, None]


@dataclass(frozen=True)
class Suspect:
    """A range of sorted cases whose rate lies outside the allowance."""

    start: int
    stop: int
    above: bool
    log_p: float


@dataclass(frozen=True)
class Evidence:
    """Logs of p-values, adjusted for every contrast tried. The strongest suspect comes first."""

    log_p: float
    suspects: list[Suspect]


@dataclass(frozen=True)
class _Contrasts:
    """One row of `weights` for each test. The first `len(runs)` add up a run of cells."""

    cuts: Rows
    runs: Rows
    weights: Floats
    shares: Floats


def examine(cases: Cases, design: Design, *, mean_only: bool = False) -> Evidence:
    """Test sorted cases. With weights, a contrast must hold up under each of their readings."""
    room = allowance(cases.scores, design.tolerance, design.lenient_prevalence)
    edges = np.maximum(cases.scores - room, 0), np.minimum(cases.scores + room, 1)
    if mean_only or cases.scores[0] == cases.scores[-1]:
        share = np.array([_SHARES["slope"] + _SHARES["shift"]])
        contrasts = _Contrasts(cases.whole, np.array([[0, 1]]), np.ones((1, 1)), share)
    else:
        contrasts = _choose_contrasts(cases, design)
    inflation = design_effects(
        cases, design.label_part, design.correlation, contrasts.cuts, contrasts.weights
    )
    readings = design.label_part.readings()
    log_ps, departures = np.stack(
        [_test(cases, part, edges, contrasts, inflation) for part in readings], axis=1
    )
    log_p, strength = log_ps.max(axis=0), log_ps.sum(axis=0)
    adjusted = log_p - np.log(contrasts.shares)

    suspects: list[Suspect] = []
    candidates = np.flatnonzero(strength[: len(contrasts.runs)] < 0)
    candidates = candidates[np.argsort(strength[candidates], kind="stable")]
    while len(candidates):
        starts, stops = contrasts.cuts[contrasts.runs[candidates]].T
        best = candidates[0]
        above = departures[log_ps[:, best].argmin(), best] > 0
        suspects.append(Suspect(int(starts[0]), int(stops[0]), above, adjusted[best]))
        candidates = candidates[(stops <= starts[0]) | (starts >= stops[0])]
    return Evidence(min(float(adjusted.min()), 0), suspects)


def _choose_contrasts(cases: Cases, design: Design) -> _Contrasts:
    """From the scores alone: a contrast chosen by the outcomes would not keep its level."""
    deciles, tenths = cases.quantile_cuts(10), distinct_cuts(cases.cuts_at(_TENTHS))
    extremes = cases.scores[(_END_SHARES * len(cases)).astype(np.intp)]
    ends = distinct_cuts(cases.cuts_at(np.concatenate([_ENDS, extremes])))
    cuts = distinct_cuts(deciles, tenths, ends, cases.quantile_cuts(_QUANTILE_CELLS))
    n_cells, counts = len(cuts) - 1, np.diff(cuts)
    cells = np.arange(n_cells)

    ends = cuts.searchsorted(ends[:-1])
    lower = ends < n_cells / 2
    runs = {
        "shift": np.array([[0, n_cells]]),
        "deciles": cuts.searchsorted(deciles)[_pairs(len(deciles))],
        "tenths": cuts.searchsorted(tenths)[_pairs(len(tenths))],
        "ends": np.stack([ends * ~lower, np.where(lower & (ends > 0), ends, n_cells)], axis=1),
        "cells": np.stack([cells, cells + 1], axis=1),
    }
    bounds = np.concatenate(list(runs.values()))

    # Scores far smaller than the allowance can prove little, so they get no great leverage.
    centres = sums(cases.scores, cuts) / counts
    margin = np.clip(allowance(np.zeros(1), design.tolerance, design.prevalence), 1e-9, 0.1)
    softened = (centres + margin) / (1 + 2 * margin)
    sampled = design.label_part.in_sample(softened, centres)
    logits, information = special.logit(softened), counts * sampled * (1 - sampled) + 1e-300
    along = (centres - cases.scores[0]) / (cases.scores[-1] - cases.scores[0])
    shapes = {
        "slope": (logits - logits @ information / information.sum())[None],
        "waves": np.sin(np.pi * (_HALF_WAVES * along + _PHASES))
        / np.sqrt(softened * (1 - softened)),
    }
    sizes = {name: len(family) for name, family in (runs | shapes).items()}
    return _Contrasts(
        cuts,
        bounds,
        np.concatenate([(bounds[:, :1] <= cells) & (cells < bounds[:, 1:]), *shapes.values()]),
        np.repeat([_SHARES[name] / size for name, size in sizes.items()], list(sizes.values())),
    )


@cache
def _pairs(n: int) -> Rows:
    return np.stack(np.triu_indices(n, 1), axis=1)


def _test(
    cases: Cases,
    label_part: LabelPart,
    edges: tuple[Floats, Floats],
    contrasts: _Contrasts,
    inflation: Floats,
) -> tuple[Floats, Floats]:
    """Each contrast's log p-value (0 if plainly of no interest), and its signed departure."""
    base, cuts = label_part.removed_from(cases), contrasts.cuts
    totals = np.diff(cuts) if base.weights is None else sums(base.weights, cuts)
    positives = sums(base.weighted(cases.outcomes), cuts)
    low, high = (
        sums(base.weighted(label_part.in_sample(edge, cases.scores)), cuts) / totals
        for edge in edges
    )
    middle = (low + high) / 2
    pooled, of_positives, of_negatives = noise_scales(cases, label_part, cuts)
    scales = np.maximum(pooled, (1 - middle) * of_positives + middle * of_negatives)

    # Turn each contrast towards the side on which the outcomes fell.
    departure = contrasts.weights @ (positives - totals * middle)
    half_width = np.abs(contrasts.weights) @ (totals * (high - middle))
    excess = np.abs(departure) - half_width
    beyond = np.flatnonzero(excess > 1e-9 * scales.min())
    weights = contrasts.weights[beyond] * np.sign(departure[beyond])[:, None]
    rates = np.where(weights > 0, high, low)
    variance = (weights**2 * rates * (1 - rates)) @ (totals * scales) * inflation[beyond]
    deviation = np.sqrt(np.maximum(variance, 1e-30))
    z = excess[beyond] / deviation

    # Normal tails only screen: no contrast is significant on their word.
    promising = special.ndtr(-z) < 100 * contrasts.shares[beyond]
    is_run = beyond < len(contrasts.runs)
    if is_run.any():
        promising[np.argmax(z * is_run)] = True
    log_p = np.zeros(len(excess))
    if not promising.any():
        return log_p, departure
    chosen = beyond[promising]
    units = scales * inflation[chosen, None]
    one_sided = log_upper_tail(
        weights[promising] * units, totals / units, rates[promising], excess[chosen]
    )
    # A truth at one edge rarely crosses the other, so two sides cost less than twice one.
    z = np.maximum(-special.ndtri_exp(one_sided), 0)
    gap = half_width[chosen] / deviation[promising]
    log_p[chosen] = np.minimum(one_sided + np.log1p(np.exp(-2 * gap * (z + gap))), -1e-9)
    return log_p, departure
