"""Point metrics, all read off cases that are already sorted."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from .cases import Cases, sums
from .inputs import Cost, Flags, Floats

# scikit-learn's clip: a certain miss costs 36, not infinity.
EPSILON = float(np.finfo(np.float64).eps)

_WARM_START_POINTS = 2000
_MOST_STEPS = 100


@dataclass(frozen=True)
class Tally:
    """The weight of positives and of negatives at each distinct score, in ascending order."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, cases: Cases) -> "Tally":
        positives, negatives = cases.weighted(cases.outcomes), cases.weighted(~cases.outcomes)
        rises = cases.scores[1:] != cases.scores[:-1]
        if rises.all():
            return cls(cases.scores, positives.astype(float), negatives.astype(float))
        cuts = np.concatenate([[0], np.flatnonzero(rises) + 1, [len(cases)]])
        return cls(cases.scores[cuts[:-1]], sums(positives, cuts), sums(negatives, cuts))


@dataclass(frozen=True)
class Metrics:
    brier: float
    reliability: float
    resolution: float
    uncertainty: float
    positive_log_loss: float  # the positives' part: summed over classes it is the whole
    roc_auc: float | None
    pr_auc: float | None


@dataclass(frozen=True)
class Losses:
    """Mean losses per case. `cost` is None unless costs were given."""

    brier: float
    log_loss: float
    cost: float | None = None

    @classmethod
    def mean_of(cls, by_name: dict[str, Floats]) -> "Losses":
        return cls(**{name: float(values.mean()) for name, values in by_name.items()})

    def __str__(self) -> str:
        return " / ".join(
            f"{v:.3f}" for v in (self.brier, self.log_loss, self.cost) if v is not None
        )


def measure(tally: Tally) -> Metrics:
    scores, positives, negatives = tally.scores, tally.positives, tally.negatives
    n_positive, n_negative = float(positives.sum()), float(negatives.sum())
    total = n_positive + n_negative
    brier = float(positives @ (1 - scores) ** 2 + negatives @ scores**2) / total

    # Only scores that hold a positive add to either area, or start a step of the isotonic fit.
    hits = np.flatnonzero(positives > 0)
    found = positives[hits]
    between = sums(negatives, np.append(hits, len(scores))) if len(hits) else found
    found_above, wrong_above = np.cumsum(found[::-1])[::-1], np.cumsum(between[::-1])[::-1]
    tied = negatives[hits]
    misordered = float(found @ (wrong_above - tied / 2))

    # The decomposition of Dimitriadis, Gneiting and Jordan needs no bins, and so is exact.
    recalibrated = 0.0
    if len(hits):
        sizes = np.stack([found + tied, np.maximum(between - tied, 0)], axis=1).ravel()
        rates = np.stack([found / (found + tied), np.zeros(len(hits))], axis=1).ravel()
        filled = sizes > 0
        fit = optimize.isotonic_regression(rates[filled], weights=sizes[filled])
        levels = fit.x[fit.blocks[:-1]]
        recalibrated = float(fit.weights @ (levels * (1 - levels))) / total
    uncertainty = n_positive * n_negative / total**2
    return Metrics(
        brier=brier,
        reliability=max(brier - recalibrated, 0),
        resolution=max(uncertainty - recalibrated, 0),
        uncertainty=uncertainty,
        positive_log_loss=float(found @ surprise(scores[hits])) / total,
        roc_auc=1 - misordered / n_positive / n_negative if n_positive and n_negative else None,
        pr_auc=float(found @ (found_above / (found_above + wrong_above))) / n_positive
        if n_positive
        else None,
    )


def negative_log_loss(tally: Tally) -> float:
    """The negatives' part of the log loss of one column of scores."""
    total = tally.positives.sum() + tally.negatives.sum()
    return float(tally.negatives @ surprise(1 - tally.scores) / total)


def surprise(probability_of_outcome: Floats) -> Floats:
    return np.asarray(-np.log(np.clip(probability_of_outcome, EPSILON, 1 - EPSILON)))


def threshold_for(cost: Cost) -> float:
    """The score from which acting costs less than not acting."""
    return cost[0] / (cost[0] + cost[1])


def losses(
    outcomes: Flags, scores: Floats, cost: Cost | None, threshold: float | None = None
) -> dict[str, Floats]:
    """Each row's Brier score, log loss and, given `cost`, cost."""
    by_name = {
        "brier": (scores - outcomes) ** 2,
        "log_loss": surprise(np.where(outcomes, scores, 1 - scores)),
    }
    if cost is not None:
        by_name["cost"] = costs(outcomes, scores, cost, threshold)
    return by_name


def costs(outcomes: Flags, scores: Floats, cost: Cost, threshold: float | None = None) -> Floats:
    flagged = scores >= (threshold_for(cost) if threshold is None else threshold)
    return np.asarray(cost[0] * (flagged & ~outcomes) + cost[1] * (~flagged & outcomes))


def slope_and_intercept(tally: Tally) -> tuple[float, float] | tuple[None, None]:
    """The logistic regression of the outcome on the score's logit; None where it has no optimum."""
    clipped = np.clip(tally.scores, EPSILON, 1 - EPSILON)
    logits = np.log(clipped / (1 - clipped))
    positive, negative = tally.positives > 0, tally.negatives > 0
    for lower, upper in ((positive, negative), (negative, positive)):
        if not lower.any() or logits[-1 - lower[::-1].argmax()] <= logits[upper.argmax()]:
            return None, None

    totals = tally.positives + tally.negatives
    centre = totals @ logits / totals.sum()
    logits -= centre
    start = np.array([0, np.log(tally.positives.sum() / tally.negatives.sum())])
    if len(logits) > 10 * _WARM_START_POINTS:
        cuts = np.linspace(0, len(logits), _WARM_START_POINTS).astype(np.intp)
        pooled = sums(totals, cuts)
        means = sums(totals * logits, cuts) / pooled
        rough = _fit_logistic(means, sums(tally.positives, cuts), pooled, start)
        start = start if rough is None else rough
    fit = _fit_logistic(logits, tally.positives, totals, start)
    return (None, None) if fit is None else (float(fit[0]), float(fit[1] - fit[0] * centre))


def _fit_logistic(x: Floats, positives: Floats, totals: Floats, start: Floats) -> Floats | None:
    """Newton's method, by hand because a general solver would outlast the rest of the audit."""
    seen, reach = np.array([positives @ x, positives.sum()]), np.array([max(-x[0], x[-1]), 1])

    def loss(line: Floats) -> float:
        return float(totals @ np.logaddexp(0, line[0] * x + line[1]) - seen @ line)

    line = start
    for _ in range(_MOST_STEPS):
        fitted = special.expit(line[0] * x + line[1])
        expected = totals * fitted
        variance = expected * (1 - fitted)
        leverage = variance * x
        xx, x1, n = leverage @ x, leverage.sum(), variance.sum()
        if not (determinant := xx * n - x1**2) > 1e-12 * xx * n:
            return None
        gradient = seen - [expected @ x, expected.sum()]
        step = np.array([[n, -x1], [-x1, xx]]) @ gradient / determinant
        # A step that moves no logit by more than 1 always lowers the loss.
        while np.abs(step) @ reach > 1 and loss(line + step) > loss(line):
            step /= 2
        line = line + step
        if np.abs(step) @ reach < 1e-5:
            return np.asarray(line)
    return None
