"""Tail probabilities of weighted sums of binomial counts.

Normal tails are far too thin for rare events; the saddlepoint approximation keeps its relative
accuracy however small the probability.
"""

import numpy as np
from scipy import special

from .inputs import Floats

_SURE = 1e-15
_MOST_STEPS = 40


def log_upper_tail(steps: Floats, trials: Floats, rates: Floats, excess: Floats) -> Floats:
    """For each row, log P(S − E[S] ≥ excess), where S = Σ steps × Binomial(trials, rates)."""
    # A negative step counts the other outcome upwards.
    rates = np.clip(np.where(steps < 0, 1 - rates, rates), _SURE, 1 - _SURE)
    steps = np.abs(steps)
    reach = steps * trials
    spread = reach * rates * (1 - rates)
    typical_step = (spread * steps).sum(1) / spread.sum(1)
    mean, most = (reach * rates).sum(1), reach.sum(1)
    # Half a step is the continuity correction.
    target = np.minimum(mean + excess - typical_step / 2, most * (1 - 1e-9))

    log_p = np.zeros(len(steps))
    far = target - mean > 0.1 * np.sqrt(typical_step * spread.sum(1))
    if not far.any():
        return log_p
    steps, reach, rates, target = steps[far], reach[far], rates[far], target[far]
    logits = special.logit(rates)
    tilt, variance = _solve_tilt(steps, reach, logits, target)
    cumulant = np.logaddexp(0, logits + tilt[:, None] * steps) + np.log1p(-rates)
    entropy = np.maximum(tilt * target - (trials[far] * cumulant).sum(1), 1e-12)
    # Barndorff-Nielsen's r*, and Chernoff's bound where that is tighter.
    root = np.sqrt(2 * entropy)
    corrected = root + np.log(tilt * np.sqrt(variance) / root) / root
    log_p[far] = np.minimum(special.log_ndtr(-corrected), -entropy)
    return log_p


def _solve_tilt(
    steps: Floats, reach: Floats, logits: Floats, target: Floats
) -> tuple[Floats, Floats]:
    """The exponential tilt that moves each sum's mean to `target`, and the variance there.

    Newton's method runs on the logit of the mean, which is linear for a single binomial.
    """
    most, curvature = reach.sum(1), reach * steps
    goal = np.log(target / (most - target))
    tilt, low, high = np.zeros(len(steps)), np.zeros(len(steps)), np.full(len(steps), np.inf)
    for _ in range(_MOST_STEPS):
        tilted = special.expit(logits + tilt[:, None] * steps)
        mean = np.einsum("ij,ij->i", reach, tilted)
        variance = np.einsum("ij,ij->i", curvature, tilted * (1 - tilted)) + 1e-300
        room = np.maximum(most - mean, most * 1e-15)
        gap = goal - np.log(mean / room)
        change = gap / np.maximum(variance * most / (mean * room), 1e-100)
        unsettled = np.abs(change) > 1e-4 * tilt
        if not unsettled.any():
            break
        low, high = np.where(gap > 0, tilt, low), np.where(gap > 0, high, tilt)
        # A flat stretch between two steep ones would throw a plain Newton step far away.
        proposal = np.minimum(tilt + change, 4 * tilt + 10 / steps.max(1))
        proposal = np.where((low < proposal) & (proposal < high), proposal, (low + high) / 2)
        tilt = np.where(unsettled, proposal, tilt)
    return tilt, variance
