"""How much less rows tell when they come in groups, such as the visits of one patient."""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from ..core.tables import Array, Floats, Rows
from .cases import Cases, ratio_or, sums
from .sampling import Sampling, in_sample

_FITTED_PARAMETERS = 2  # the straight line that `_residuals` takes out
# Few events say little on how events cluster, so this many fully correlated ones are added.
_PRIOR_EVENTS = 3
_TYPICAL_LEVEL = 0.002  # of one contrast, at the default alpha


def correlation_bound(cases: Cases, sampling: Sampling) -> float:
    """The upper 95% bound on the correlation of errors within a group, pooled over groups."""
    if cases.groups is None:
        return 0.0
    sizes = np.bincount(cases.groups)[cases.groups]
    shared = sizes > 1
    if not shared.any():
        return 0.0
    # Dividing keeps a few large groups from drowning what the rest say.
    residuals, deviations = (
        (values / np.sqrt(sizes))[shared] for values in _residuals(cases, sampling)
    )
    seen = np.bincount(cases.groups[shared], residuals) ** 2
    if_identical = np.bincount(cases.groups[shared], deviations) ** 2
    most_inflation = if_identical.sum() / (deviations @ deviations)
    if not seen.any() or most_inflation <= 1:
        return 1.0
    # Satterthwaite's degrees of freedom, from the groups' sizes and from their errors.
    freedom = min(_evenness(if_identical), 3 * _evenness(seen))
    if freedom < _FITTED_PARAMETERS + 1:
        return 1.0
    inflation = seen.sum() / (residuals @ residuals)
    inflation *= freedom / special.chdtri(freedom - _FITTED_PARAMETERS, 0.95)
    bound = np.clip((inflation - 1) / (most_inflation - 1), 0, 1)
    positives = np.count_nonzero(cases.outcomes[shared])
    events = min(positives, len(residuals) - positives)
    return float((events * bound + _PRIOR_EVENTS) / (events + _PRIOR_EVENTS))


def design_effects(
    cases: Cases, sampling: Sampling, correlation: float, cuts: Rows, contrasts: Floats
) -> Floats:
    """By what factor groups raise the variance of each contrast of the ranges between `cuts`.

    The pooled correlation misses rows that are more alike when their scores are, and a sandwich
    estimate is too small by chance, so the larger of the two counts.
    """
    if cases.groups is None:
        return np.ones(len(contrasts))
    positions = (cases.groups, np.repeat(np.arange(len(cuts) - 1), np.diff(cuts)))

    def inflation(values: Floats, weights: Floats) -> Floats:
        by_group = sparse.csr_array((values, positions))
        together = ((weights @ (by_group.T @ by_group).toarray()) * weights).sum(1)
        return ratio_or(together, weights**2 @ sums(values**2, cuts), 1)

    residuals, deviations = _residuals(cases, sampling)
    pooled = 1 + correlation * (inflation(deviations, contrasts) - 1)
    sandwich = inflation(residuals, contrasts)
    # With few groups the sandwich is itself uncertain: widen it as Student's t would, but not
    # beyond the worst that groups of these sizes can do.
    freedom = max(_evenness(np.bincount(cases.groups)) - _FITTED_PARAMETERS, 1)
    widening = (special.stdtrit(freedom, _TYPICAL_LEVEL) / special.ndtri(_TYPICAL_LEVEL)) ** 2
    widened = np.minimum(sandwich * widening, inflation(deviations, np.abs(contrasts)))
    return np.asarray(np.max([pooled, sandwich, widened], axis=0).clip(1))


def effective_rows(cases: Cases, correlation: float) -> float:
    """The number of independent, equally weighted rows that would fix a mean as well."""
    if cases.weights is None and cases.groups is None:
        return len(cases)
    weights = cases.weighted(np.ones(len(cases)))
    variance = weights @ weights
    if cases.groups is not None:
        variance += correlation * (np.sum(np.bincount(cases.groups, weights) ** 2) - variance)
    return round(float(weights.sum() ** 2 / variance), 6)


def _residuals(cases: Cases, sampling: Sampling) -> tuple[Floats, Floats]:
    """Each row's error and its standard deviation, times its weight over the typical one.

    A straight line is taken out first, or plain miscalibration would pass for correlation.
    """
    typical, _ = sampling.at(cases.scores)
    relative = cases.weighted(1 / np.where(cases.outcomes, typical[1], typical[0]))
    base, predicted = replace(cases, weights=relative), in_sample(cases.scores, typical)
    rate = base.mean(cases.outcomes)
    residuals, centred = cases.outcomes - rate, predicted - base.mean(predicted)
    if (spread := base.mean(centred**2)) > 1e-24:
        residuals -= centred * base.mean(centred * residuals) / spread
    # The floor keeps a score of 0 or 1, which can still be wrong, from counting as noiseless.
    variances = np.maximum(predicted * (1 - predicted), 0.05 * rate * (1 - rate) + 1e-12)
    return base.weighted(residuals), base.weighted(np.sqrt(variances))


def _evenness(values: Array) -> float:
    shares = values / values.sum()
    return float(1 / (shares @ shares))
