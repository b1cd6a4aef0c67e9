"""What sampling weights mean for the evidence.

A weight is taken as (a part that the label sets) × (a base weight). The first part only shifts the
odds of a positive among the sampled rows, so a case-control sample is tested exactly. The base
weights make the counts noisier.
"""

import numpy as np

from ..core.tables import Array, Rows
from .cases import Cases, range_of_row, ratio_or, sums
from .inputs import Floats

_ZONES = 20
_STANDARD_ERRORS = 2.0


def label_ratios(cases: Cases, default: tuple[float, ...] = (1.0,)) -> tuple[float, ...]:
    """The least and the greatest plausible weight of a positive over that of a like negative.

    Cases are compared within zones of score, because a sample drawn by score also gives the two
    classes unlike weights.
    """
    positive = cases.outcomes
    if cases.weights is None or positive.all() or not positive.any():
        return default
    cuts = cases.quantile_cuts(_ZONES)
    logs, counts, zone = np.log(cases.weights), np.diff(cuts), range_of_row(cuts)
    centred_label = positive - (sums(positive, cuts) / counts)[zone]
    if centred_label.any():
        logs -= (sums(logs, cuts) / counts)[zone]
    else:
        centred_label, logs = positive - positive.mean(), logs - logs.mean()
    information = centred_label @ centred_label
    estimate = centred_label @ logs / information
    residuals = logs - estimate * centred_label
    margin = _STANDARD_ERRORS * np.sqrt(np.mean(residuals**2) / information)

    # A class whose weights vary more is as noisy as one whose weights are all larger.
    uneven = [_noise_scale(np.exp(residuals[rows])) for rows in (positive, ~positive)]
    candidates = [estimate - margin, estimate + margin, estimate + np.log(uneven[0] / uneven[1])]
    if np.ptp(candidates) < 1e-6:
        return (float(np.exp(estimate)),)
    return float(np.exp(min(candidates))), float(np.exp(max(candidates)))


def _noise_scale(weights: Floats) -> float:
    return float(weights @ weights / weights.sum())


def middle_ratio(ratios: tuple[float, ...]) -> float:
    return float(np.sqrt(ratios[0] * ratios[-1]))


def in_sample(rates: Floats, ratio: float) -> Floats:
    """The share of positives among sampled rows, given their share in the population."""
    return rates if ratio == 1 else rates / (rates + ratio * (1 - rates))


def without_label_part(cases: Cases, ratio: float) -> Cases:
    if cases.weights is None:
        return cases
    base = np.where(cases.outcomes, cases.weights / ratio, cases.weights)
    return Cases(cases.scores, cases.outcomes, base, cases.groups)


def noise_scales(cases: Cases, cuts: Rows) -> tuple[Floats, Floats, Floats]:
    """Σw² / Σw in each range: of all cases, of the positives and of the negatives (0 if none)."""
    if cases.weights is None:
        ones = np.ones(len(cuts) - 1)
        return ones, ones, ones

    def scale(weights: Array) -> Floats:
        return ratio_or(sums(weights**2, cuts), sums(weights, cuts), 0)

    return (
        scale(cases.weights),
        scale(cases.weighted(cases.outcomes)),
        scale(cases.weighted(~cases.outcomes)),
    )
