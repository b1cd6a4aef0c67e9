"""Logistic regression on one variable, for the calibration slope and for Platt scaling.

By hand, because a general solver would take longer than the rest of the audit.
"""

import math

import numpy as np

from ..core.tables import Floats
from .cases import in_blocks, pooling_cuts, sums

Line = tuple[float, float]  # slope, intercept

_MOST_STEPS = 100
# The curvature changes so slowly that a step which moves no logit further lowers the loss.
_SAFE_STEP = 1.75
# Newton's method squares the error, so a step that moves no logit further leaves about 1e-10.
_LAST_STEP = 3e-5
# With more points, a first fit on pooled ones leaves a single step to take on all of them.
_MANY_POINTS = 10_000


def fit_logistic(
    x: Floats, positives: Floats, totals: Floats, *, unit_slope: bool = False
) -> Line | None:
    """The line of greatest likelihood, for `x` in ascending order; None if none is found."""
    total, events = float(totals.sum()), float(positives.sum())
    if not 0 < events < total:
        return None
    seen = float(positives @ x), events
    # A start that saturates most points would leave the method no curvature to follow.
    slope = 1.0 if unit_slope else 8 / max(float(x[-1] - x[0]), 8)
    start = slope, math.log(events / (total - events)) - slope * float(totals @ x) / total
    if len(x) > _MANY_POINTS:
        cuts = pooling_cuts(len(x))
        pooled = sums(totals, cuts)
        start = _newton(sums(totals * x, cuts) / pooled, pooled, seen, start, unit_slope) or start
    return _newton(x, totals, seen, start, unit_slope)


def logistic_loss(line: Line, x: Floats, totals: Floats, seen: Line) -> float:
    """The negative log likelihood. `seen` is the positives' sum of `x`, and their number."""
    logits = line[0] * x + line[1]
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return float(totals @ softplus) - seen[0] * line[0] - seen[1] * line[1]


def _newton(x: Floats, totals: Floats, seen: Line, line: Line, unit_slope: bool) -> Line | None:
    lowest, highest = float(x[0]), float(x[-1])
    for _ in range(_MOST_STEPS):
        moments = [_moments(line, *block) for block in in_blocks(x, totals)]
        expected_x, expected, xx, x1, n = map(math.fsum, zip(*moments, strict=True))
        lack_x, lack = seen[0] - expected_x, seen[1] - expected
        if unit_slope:
            tilt, shift = 0.0, lack / max(n, 1e-12 * seen[1])
        elif (determinant := xx * n - x1**2) > 1e-12 * xx * n:
            tilt = (n * lack_x - x1 * lack) / determinant
            shift = (xx * lack - x1 * lack_x) / determinant
        else:
            return None
        size = max(abs(tilt * lowest + shift), abs(tilt * highest + shift))
        moved = line[0] + tilt, line[1] + shift
        if size > _SAFE_STEP:
            loss = logistic_loss(line, x, totals, seen)
            while size > _SAFE_STEP and logistic_loss(moved, x, totals, seen) > loss:
                size, moved = size / 2, ((line[0] + moved[0]) / 2, (line[1] + moved[1]) / 2)
        if size < _LAST_STEP:
            return moved
        line = moved
    return None


def _moments(line: Line, x: Floats, totals: Floats) -> tuple[float, ...]:
    """The expected positives' sum of `x` and their number, then the curvature of the loss."""
    fitted = 1 / (1 + np.exp(np.minimum(-line[0] * x - line[1], 700)))  # faster than expit
    expected, unfitted = totals * fitted, 1 - fitted
    expected_x = expected * x
    curvature = (expected_x * x) @ unfitted, expected_x @ unfitted, expected @ unfitted
    return expected @ x, totals @ fitted, *curvature
