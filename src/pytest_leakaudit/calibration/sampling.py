"""What sampling weights mean for the evidence.

A weight is taken as (a part that the label sets) × (a base weight). The first part only shifts the
odds of a positive among the sampled rows, so a case-control sample is tested exactly. The base
weights make the counts noisier. Any split is unbiased; a wrong one misjudges the noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.tables import Rows
from .cases import Cases, range_of_row, ratio_or, sums
from .inputs import Flags, Floats

_ZONES = 20
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class LabelPart:
    """The log of a positive's weight over a like negative's, at some scores.

    `doubt` holds the least and the greatest plausible addition to it.
    """

    scores: Floats
    logs: Floats
    doubt: tuple[float, ...] = (0.0,)

    def readings(self) -> list["LabelPart"]:
        return [LabelPart(self.scores, self.logs + s) if s else self for s in self.doubt]

    def ratio(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(np.interp(scores, self.scores, self.logs)))

    def in_sample(self, rates: Floats, scores: Floats) -> Floats:
        """The share of positives among sampled rows, given their share in the population."""
        return rates if self is EQUAL else rates / (rates + self.ratio(scores) * (1 - rates))

    def removed_from(self, cases: Cases) -> Cases:
        if cases.weights is None:
            return cases
        base = cases.weights.copy()
        base[cases.outcomes] /= self.ratio(cases.scores[cases.outcomes])
        return replace(cases, weights=base)


EQUAL = LabelPart(np.zeros(1), np.zeros(1))


def estimate_label_part(cases: Cases, default: LabelPart = EQUAL) -> LabelPart:
    """Compare the classes within zones of score, since a sample drawn by score also gives them
    unlike weights."""
    positive = cases.outcomes
    if cases.weights is None or positive.all() or not positive.any():
        return default
    cuts = cases.quantile_cuts(min(_ZONES, 1 + len(cases) // _ZONES))
    if not np.any(sums(positive, cuts) % np.diff(cuts)):
        cuts = cases.whole  # no zone holds both classes
    counts, zone = np.diff(cuts), range_of_row(cuts)
    label, logs = (v - (sums(v, cuts) / counts)[zone] for v in (positive, np.log(cases.weights)))
    information = sums(label**2, cuts)
    local = ratio_or(sums(label * logs, cuts), information, 0)
    mixed = information > 0
    residuals = logs - local[zone] * label
    noise = residuals @ residuals / max(len(cases) - len(counts) - mixed.sum(), 1)

    # Each zone's estimate is drawn to the common one, unless zones differ by more than chance.
    local, information = local[mixed], information[mixed]
    common = local @ information / information.sum()
    beyond_chance = (local - common) ** 2 @ information - 2 * len(local) * noise
    spread = max(beyond_chance / information.sum(), 0) * information
    estimates = common + (local - common) * ratio_or(spread, spread + noise, 0)

    margin = _STANDARD_ERRORS * np.sqrt(noise / information.sum())
    # A class whose weights vary more is as noisy as one whose weights are all larger.
    middles = cuts[:-1] + counts // 2
    relative = np.exp(logs - np.interp(middles, middles[mixed], estimates)[zone] * label)
    uneven = np.log(_scale(relative[positive]) / _scale(relative[~positive]))
    doubt = (min(-margin, uneven), max(margin, uneven)) if margin > 1e-6 else (0.0,)
    return LabelPart(cases.scores[middles[mixed]], estimates, doubt)


def _scale(weights: Floats) -> float:
    return float(weights @ weights / weights.sum())


def noise_scales(cases: Cases, label_part: LabelPart, cuts: Rows) -> tuple[Floats, Floats, Floats]:
    """Σw² / Σw of the base weights in each range: of all cases, of positives and of negatives."""
    weights, base = cases.weights, label_part.removed_from(cases).weights
    if weights is None or base is None:
        ones = np.ones(len(cuts) - 1)
        return ones, ones, ones

    def of_class(members: Flags, part: Floats | float) -> Floats:
        own, others = base * members, base * ~members
        seen = ratio_or(sums(own**2, cuts), sums(own, cuts), 0)
        unseen = _neighbouring_weight(cases.scores, weights, members) / part
        return np.maximum(seen, ratio_or(sums(others * unseen, cuts), sums(others, cuts), 0))

    return (
        sums(base**2, cuts) / sums(base, cuts),
        of_class(cases.outcomes, label_part.ratio(cases.scores)),
        of_class(~cases.outcomes, 1),
    )


def _neighbouring_weight(scores: Floats, weights: Floats, members: Flags) -> Floats:
    """What a member would weigh at each score that has none: as much as its heavier neighbour.

    A class can be absent from a stretch of scores just because it is seldom sampled there.
    """
    their_scores = np.concatenate([[-1], scores[members], [-1]])
    their_weights = np.concatenate([[0], weights[members], [0]])
    below = np.cumsum(members)
    absent = (their_scores[below] != scores) & (their_scores[below + 1] != scores)
    return np.asarray(np.maximum(their_weights[below], their_weights[below + 1]) * absent)
