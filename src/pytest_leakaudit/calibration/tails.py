"""Tail probabilities of weighted sums of binomial counts.

Normal tails are far too thin for rare events; the saddlepoint approximation keeps its relative
accuracy however small the probability.
"""

import numpy as np
from scipy import special

from ..core.tables import Floats

_SURE = 1e-15  # a rate of exactly 0 or 1 has no odds to tilt
_MOST_STEPS = 40


def log_upper_tail(steps: Floats, trials: Floats, rates: Floats, excess: Floats) -> Floats:
    """For each row, log P(S − E[S] ≥ excess), where S = Σ steps × Binomial(trials, rates)."""
    # A negative step counts the other outcome upwards.
    rates = np.where(steps < 0, 1 - rates, rates).clip(_SURE, 1 - _SURE)
    steps = np.abs(steps)
    reach = steps * trials
    spread = reach * rates * (1 - rates)
    variance = _dots(spread, steps)
    mean, most = _dots(reach, rates), reach.sum(1)
    # Half a typical step is the continuity correction.
    target = np.minimum(mean + excess - variance / spread.sum(1) / 2, most * (1 - 1e-9))

    log_p = np.zeros(len(steps))
    far = target - mean > 0.1 * np.sqrt(variance)  # nearer, r* is 0 / 0 and p is near a half
    steps, trials, reach, rates, target = (v[far] for v in (steps, trials, reach, rates, target))
    tilt, variance, tilted = _solve_tilt(steps, reach, rates, target, mean[far], variance[far])
    cumulant = tilt * most[far] + _dots(trials, np.log(rates / tilted))
    entropy = np.maximum(tilt * target - cumulant, 1e-12)
    # Barndorff-Nielsen's r*, and Chernoff's bound where that is tighter.
    root = np.sqrt(2 * entropy)
    corrected = root + np.log(tilt * np.sqrt(variance) / root) / root
    log_p[far] = np.minimum(special.log_ndtr(-corrected), -entropy)
    return log_p


def _solve_tilt(
    steps: Floats, reach: Floats, rates: Floats, target: Floats, mean: Floats, variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """The exponential tilt that moves each sum's mean to `target`; the variance and rates there.

    Newton's method runs on the logit of the mean, which is linear for a single binomial.
    """
    most, curvature, odds_against = reach.sum(1), reach * steps, 1 / rates - 1
    goal, stride, tilted = (most - target) / target, 10 / steps.max(1), rates
    tilt, low, high = np.zeros(len(steps)), np.zeros(len(steps)), np.full(len(steps), np.inf)
    for _ in range(_MOST_STEPS):
        odds = np.maximum(most / mean - 1, 1e-15)
        change = np.log(odds / goal) * odds * mean**2 / np.maximum(variance * most, 1e-100)
        # The entropy is at its peak here, so it errs by only the square of this share.
        unsettled = np.abs(change) > 1e-2 * tilt
        if not unsettled.any():
            break
        low, high = np.where(change > 0, tilt, low), np.where(change > 0, high, tilt)
        # A flat stretch between two steep ones would throw a plain Newton step far away.
        proposal = tilt + np.minimum(change, 3 * tilt + stride)
        proposal = np.where((low < proposal) & (proposal < high), proposal, (low + high) / 2)
        tilt = np.where(unsettled, proposal, tilt)
        tilted = 1 / (1 + odds_against * np.exp(-tilt[:, None] * steps))
        mean, variance = _dots(reach, tilted), _dots(curvature, tilted * (1 - tilted)) + 1e-300
    return tilt, variance, tilted


def _dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", first, second))
