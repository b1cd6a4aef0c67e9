"""Point estimates, all read off cases that are already sorted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from ..core.tables import Floats
from .cases import Cases, distinct_cuts, in_blocks, pooling_cuts, sums
from .logistic import fit_logistic
from .losses import surprise

# A score this near to 0 or 1 is a certainty, or one clipped for a logarithm. Its logit says only
# where the clip was, and a single miss there would set the slope.
CERTAIN = 1e-12

# Where the curve is drawn, in the arcsine of the rank's root. Among the last half per cent of
# cases at either end it would be a guess.
_CURVE_RANKS = np.linspace(0.07, np.pi / 2 - 0.07, 30)


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of positives and of all cases at each distinct score, in ascending order."""

    scores: Floats
    positives: Floats
    totals: Floats

    @classmethod
    def of(cls, cases: Cases) -> "Tally":
        totals = np.ones(len(cases)) if cases.weights is None else cases.weights
        positives = totals * cases.outcomes
        if (cases.scores[1:] != cases.scores[:-1]).all():
            return cls(cases.scores, positives, totals)
        cuts = cases.tie_cuts()
        return cls(cases.scores[cuts[:-1]], sums(positives, cuts), sums(totals, cuts))

    @cached_property
    def pooled(self) -> tuple[Floats, "Tally"]:
        """Narrow ranges, which serve for whatever varies smoothly; and the top score of each."""
        cuts = pooling_cuts(len(self.scores))
        totals, tops = sums(self.totals, cuts), self.scores[cuts[1:] - 1]
        means = (sums(self.totals * self.scores, cuts) / totals).clip(self.scores[cuts[:-1]], tops)
        return tops, Tally(means, sums(self.positives, cuts), totals)

    @cached_property
    def uncertain(self) -> slice:
        """The scores that have a logit."""
        start = self.scores.searchsorted(CERTAIN, "right")
        return slice(start, self.scores.searchsorted(1 - CERTAIN))

    @cached_property
    def logits(self) -> Floats:
        scores = self.scores[self.uncertain]
        odds = 1 - scores
        return np.asarray(np.log(np.divide(scores, odds, out=odds), out=odds))


def measure(tally: Tally, *, with_negatives: bool = True) -> dict[str, float | None]:
    """Losses and areas. Over exclusive classes the positives' log losses add up to the whole."""
    brier = log_loss = misordered = precision = n_positive = n_negative = 0.0
    steps = []
    # From the highest score down, as a threshold that is lowered meets the cases.
    for scores, positives, totals in in_blocks(
        tally.scores[::-1], tally.positives[::-1], tally.totals[::-1]
    ):
        negatives, others = totals - positives, 1 - scores
        brier += float(positives @ others**2 + negatives @ scores**2)
        log_loss += float(positives @ surprise(scores))
        log_loss += float(negatives @ surprise(others)) if with_negatives else 0
        found, wrong = n_positive + positives.cumsum(), n_negative + negatives.cumsum()
        misordered += float(positives @ wrong - positives @ negatives / 2)
        precision += float(positives @ (found / (found + wrong)))
        n_positive, n_negative = float(found[-1]), float(wrong[-1])
        # Isotonic regression of the blocks' own steps is that of all the scores.
        steps.append(_isotonic_steps(negatives / totals, totals))
    total = n_positive + n_negative
    brier /= total

    # The decomposition of Dimitriadis, Gneiting and Jordan needs no bins, and so is exact.
    levels, sizes = _isotonic_steps(*np.hstack(steps)) if len(steps) > 1 else steps[0]
    recalibrated = float(sizes @ (levels * (1 - levels))) / total
    uncertainty = n_positive * n_negative / total**2
    return {
        "brier": brier,
        "reliability": max(brier - recalibrated, 0),
        "resolution": max(uncertainty - recalibrated, 0),
        "uncertainty": uncertainty,
        "log_loss": log_loss / total,
        "roc_auc": 1 - misordered / n_positive / n_negative if n_positive and n_negative else None,
        "pr_auc": precision / n_positive if n_positive else None,
    }


def _isotonic_steps(rates: Floats, weights: Floats) -> tuple[Floats, Floats]:
    fit = optimize.isotonic_regression(rates, weights=weights)
    return fit.x[fit.blocks[:-1]], fit.weights


def calibration_line(tally: Tally) -> dict[str, float | None]:
    """Observed over expected, and the logistic regressions of the outcome on the score's logit."""
    logits = tally.logits
    positives, totals = tally.positives[tally.uncertain], tally.totals[tally.uncertain]
    shifted = fit_logistic(logits, positives, totals, unit_slope=True)
    # Where one class lies wholly above the other, the best slope is infinite.
    positive, negative = positives > 0, positives < totals
    overlap = shifted and all(
        logits[-1 - lower[::-1].argmax()] > logits[upper.argmax()]
        for lower, upper in ((positive, negative), (negative, positive))
    )
    line = fit_logistic(logits, positives, totals) if overlap else None
    expected = float(tally.totals @ tally.scores)
    return {
        "slope": line and line[0],
        "intercept": line and line[1],
        "citl": shifted and shifted[1],
        "oe_ratio": float(tally.positives.sum()) / expected if expected > 1e-200 else None,
    }


def smooth_curve(tally: Tally, effective_rows: float) -> tuple[tuple[float, float], ...]:
    """Scores and their rates, by local linear regression, which leaves the diagonal straight.

    The kernel runs over ranks, so that it is as wide as the data are sparse.
    """
    _, pooled = tally.pooled
    scores, totals = pooled.scores, pooled.totals
    if len(scores) < 2:
        return ()
    # The arcsine spreads out the tails, where the scores of a rare event change the most.
    ranks = np.arcsin(np.sqrt((totals.cumsum() - totals / 2) / totals.sum()))
    at = distinct_cuts(ranks[:-1].searchsorted(_CURVE_RANKS))
    bandwidth = 0.6 * effective_rows**-0.2  # the usual rate; the factor suits 200 to 200,000 rows
    kernel = np.exp(np.square(ranks - ranks[at, None]) * (-0.5 / bandwidth**2))
    errors = pooled.positives - totals * scores
    moments = np.array([totals, totals * scores, totals * scores**2, errors, errors * scores])
    moments = moments @ kernel.T
    mean, square, error, product = moments[1:] / moments[0]
    slope = (product - mean * error) / (square - mean**2 + 1e-12)
    rates = (scores[at] + error + slope * (scores[at] - mean)).clip(0, 1)
    return tuple(zip(scores[at].tolist(), rates.tolist(), strict=True))
