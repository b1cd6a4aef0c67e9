"""Columns in which some values, or a range, mark most of one class and next to none of the rest.

An honest measurement has a tail that only one class reaches too. But that fades out, with more of
the class right next to it, whereas a value that is recorded after the outcome stops short.
"""

import numpy as np
from scipy.special import bdtr
from scipy.stats import nchypergeom_fisher

from ...core.tables import Array, Rows
from .column_scores import MARKING_RATIO, ClassScores, Ranked

MOST = 0.5
FEWEST_MARKED = 5  # no smaller count is beyond luck, and trying to prove each is slow
# Exceptions allow for typing errors. They must be clearly rarer than a good test's false positives.
_NEXT_TO_NONE, _GOOD_TEST = 0.02, 0.05
_AUC_OF_A_RANGE = 0.7  # marking half of a class gives 0.75, less the noise of the other half
# A tail fades out if the class has three times the odds among the next fifth of the rest; honest
# measurements have more. To stop short, Fisher's exact test must rule that out.
_NEXT_ROWS, _FADING, _ALPHA = 0.2, 3, 0.005
# A threshold that every case must meet, such as an age, also leaves a range to the other rows. With
# two such conditions that is about two thirds of them.
_MOST_OF_A_MAJORITY = 0.75
# A natural cut was not sought among the labels, and needs no such proof beside so many other rows.
_ENOUGH_IF_NATURAL = 30


def one_sided_marks(ranked: Ranked, scores: ClassScores, codes: Rows, is_measured: Array) -> Array:
    """For each column and class, the marked rows of the class and of the rest; else zeros."""
    counts, marks = np.bincount(codes), np.stack([scores.marked, scores.marked_rest], axis=-1)
    for i in np.flatnonzero(is_measured & (scores.best.max(axis=1) > _AUC_OF_A_RANGE)):
        for sign in (1, -1):
            places = np.flatnonzero(~ranked.missing[i])[::sign]
            classes = codes[ranked.order[i, places]]
            code = np.bincount(classes[:FEWEST_MARKED]).argmax()
            sizes = counts[code], len(codes) - counts[code]
            values = sign * ranked.values[i, places]
            marks[i, code] = _judge_tail(values, classes == code, sizes, marks[i, code])
    is_one_sided = _is_one_sided(marks[..., 0], marks[..., 1], counts, len(codes) - counts)
    return np.asarray(marks * is_one_sided[..., None])


def _judge_tail(values: Array, is_own: Array, sizes: tuple[int, int], by_value: Array) -> Array:
    """The marks `by_value`, unless the start of these ascending values stops short or fades out."""
    # For each cut between two values, the rows before it: of the class, and of the rest.
    stops = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)]
    own = np.r_[0, np.cumsum(is_own)][stops]
    rest = stops - own
    best = np.argmax(own / sizes[0] - MARKING_RATIO * rest / sizes[1])
    natural = _natural_cuts(values[stops[:-1]]) if sizes[1] >= _ENOUGH_IF_NATURAL else []
    for cut in (*natural, best):
        end = rest[:-1].searchsorted(rest[cut] + _NEXT_ROWS * rest[-1])
        # The class's rows next to the cut and beyond, then those of the rest.
        (a, b), (c, d) = (np.diff(side[[cut, end, -1]]) for side in (own, rest))
        fades = (a - 0.5) * d > _FADING * b * c
        # A measurement may set a whole class apart, but not by its sign.
        is_in_doubt = not fades and (a + b > 0 or cut in natural[:1])
        if sizes[0] > sizes[1]:
            is_in_doubt &= own[cut] > _MOST_OF_A_MAJORITY * sizes[0]
        if is_in_doubt and _is_one_sided(own[cut], rest[cut], *sizes):
            chance = nchypergeom_fisher.cdf(a, a + b + c + d, a + b, a + c, _FADING)
            if chance < _ALPHA or cut in natural:
                return np.array([own[cut], rest[cut]])
    is_placeholder = best == 1 and rest[best] == 0
    are_that_tail = 2 * own[best] > by_value[0] and not is_placeholder
    return np.zeros(2) if fades and are_that_tail else by_value


def _natural_cuts(distinct: Array) -> list[int]:
    """At zero, and at the first gap that is wider than all the values after it span."""
    with np.errstate(all="ignore"):
        is_wide = np.diff(distinct) > distinct[-1] - distinct[1:]
    return [int(distinct.searchsorted(0)), *(np.flatnonzero(is_wide[:-1])[:1] + 1)]


def _is_one_sided(own: Array, rest: Array, size: Rows | int, n_rest: Rows | int) -> Array:
    found = (own > MOST * size) & (own >= FEWEST_MARKED) & (rest <= _NEXT_TO_NONE * n_rest)
    found &= 2 * rest <= own  # beside a rare class, even 1% of the rest can be many rows
    return np.asarray(found & ((rest == 0) | (bdtr(rest, n_rest, _GOOD_TEST) < 0.01)))
