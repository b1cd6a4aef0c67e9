"""The figures of a result, summed or averaged over classes, with their intervals.

An interval comes from how far each row moves its figure: the sandwich estimate. Unlike a
regression's own standard errors it holds when the model is miscalibrated, and under weights and
groups. For the area under the ROC curve it is DeLong's.
"""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np
from scipy import special

from ..core.tables import Floats, Rows
from .cases import Cases
from .metrics import Tally, calibration_line, measure, smooth_curve
from .predictions import Predictions
from .sample import SortedSample

_AREAS = ("roc_auc", "pr_auc")
_FIGURES = ("slope", "citl", "oe_ratio", "roc_auc", "brier")
_BY_CLASS = slice(_FIGURES.index("roc_auc"), None)

Estimates = Mapping[str, float | None]

_OUTCOMES = np.array([[0.0], [1.0]])
# Agresti and Coull's two added rows of each kind, for heavy rows that the sample may lack.
_UNSEEN_ROWS = 2


class Figures:
    """Collects the classes one at a time, as there may be thousands."""

    def __init__(self, data: Predictions) -> None:
        self._data = data
        self._of_classes: list[dict[str, float | None]] = []
        self._moves = np.zeros((len(_FIGURES), len(data) if data.classes else 0))

    def add_class(self, unsorted: Cases, cases: Cases) -> None:
        tally = Tally.of(cases)
        self._of_classes.append(measure(tally, with_negatives=self._data.is_multi_label))
        table = _influence(tally, self._of_classes[-1])[_BY_CLASS]
        self._moves[_BY_CLASS] += _influence_of_rows(table, tally, unsorted)

    def complete(self, whole: SortedSample, n_rows: float) -> dict[str, Any]:
        """The fields of the result, given the overall question and its effective rows."""
        tally = Tally.of(whole.cases)
        estimates = calibration_line(tally) | ({} if self._of_classes else measure(tally))
        margins = _margins_of(whole, tally, estimates)
        if self._of_classes:
            summed = _row_margins(self._moves, self._data.groups, whole.rules.alpha)
            for name in self._of_classes[0]:
                known = [value for of in self._of_classes if (value := of[name]) is not None]
                is_mean = name in _AREAS or self._data.is_multi_label
                estimates[name] = (fmean if is_mean else sum)(known) if known else None
                if known and name in _FIGURES:
                    line = _FIGURES.index(name)
                    margins[line] = summed[line] / (len(known) if is_mean else 1)
        pairs = zip(_FIGURES, margins.tolist(), strict=True)
        intervals = {name: _interval(name, estimates[name], margin) for name, margin in pairs}
        return {**estimates, "intervals": intervals, "curve": smooth_curve(tally, n_rows)}


def _influence(tally: Tally, estimates: Estimates) -> Floats:
    """How a unit of weight moves each of `_FIGURES`, by outcome and by range of `tally.pooled`."""
    _, pooled = tally.pooled
    scores, positives, totals = pooled.scores, pooled.positives, pooled.totals
    logits, uncertain = pooled.logits, pooled.uncertain
    table = np.zeros((len(_FIGURES), 2, len(scores)))
    of = dict(zip(_FIGURES, table, strict=True))
    slope, citl, ratio, area, brier = map(estimates.get, _FIGURES)
    if slope is not None and (intercept := estimates["intercept"]) is not None:
        fitted = special.expit(slope * logits + intercept)
        information = totals[uncertain] * fitted * (1 - fitted)
        centred = logits - information @ logits / (information.sum() + 1e-300)
        leverage = centred / (information @ centred**2 + 1e-100)
        of["slope"][:, uncertain] = (_OUTCOMES - fitted) * leverage
    if citl is not None:
        fitted = special.expit(logits + citl)
        information = totals[uncertain] @ (fitted * (1 - fitted)) + 1e-100
        of["citl"][:, uncertain] = (_OUTCOMES - fitted) / information
    if ratio:
        of["oe_ratio"][:] = (_OUTCOMES - ratio * scores) / max(totals @ scores, 1e-100)
    if area is not None:
        mass = np.array([totals - positives, positives])
        sizes = mass.sum(1, keepdims=True)
        below = (mass.cumsum(1) - mass / 2) / sizes
        outranked = np.array([1 - below[1], below[0]])
        of["roc_auc"][:] = (outranked - mass[1] @ below[0] / sizes[1]) / sizes
    if brier is not None:
        of["brier"][:] = ((_OUTCOMES - scores) ** 2 - brier) / totals.sum()
    return table


def _influence_of_rows(table: Floats, tally: Tally, cases: Cases) -> Floats:
    """Lines of the table from `_influence`, with a column for each of the tallied `cases`."""
    tops, _ = tally.pooled
    cells = tops.searchsorted(cases.scores) + len(tops) * cases.outcomes
    return cases.weighted(table.reshape(len(table), -1).take(cells, axis=1))


def _margins_of(sample: SortedSample, tally: Tally, estimates: Estimates) -> Floats:
    """Half the width of each figure's interval."""
    cases, alpha = sample.cases, sample.rules.alpha
    table, (_, pooled) = _influence(tally, estimates), tally.pooled
    mass = np.array([pooled.totals - pooled.positives, pooled.positives])
    if cases.weights is None and cases.groups is None:
        return _margins(table.reshape(len(_FIGURES), -1), mass.ravel(), alpha)
    typical, unseen = sample.sampling.at(pooled.scores)
    shares = mass / (mass.sum(1, keepdims=True) + 1e-300)
    missed = _UNSEEN_ROWS * (table**2 * shares * np.maximum(unseen**2 - typical**2, 0)).sum((1, 2))
    return _row_margins(_influence_of_rows(table, tally, cases), cases.groups, alpha, missed)


def _row_margins(moves: Floats, groups: Rows | None, alpha: float, missed: Any = 0) -> Floats:
    """`moves` has a column for each row. `missed` is the variance that unseen rows add."""
    if groups is not None:
        present = np.bincount(groups) > 0  # all rows of a group may have had weight 0
        moves = np.array([np.bincount(groups, line)[present] for line in moves])
    return _margins(moves, np.ones(moves.shape[1]), alpha, missed)


def _margins(moves: Floats, counts: Floats, alpha: float, missed: Any = 0) -> Floats:
    n, squares = counts.sum(), moves**2 * (counts > 0)
    if n < 2:
        return np.full(len(moves), np.nan)
    variance = squares @ counts
    # Satterthwaite's degrees of freedom: few events, or few groups, leave the variance unsure.
    shares = squares / (variance[:, None] + 1e-300)
    freedom = np.minimum(2 / (shares**2 @ counts + 1e-300), n - 1)
    deviation = np.sqrt(variance * n / (n - 1) + missed)
    return np.asarray(special.stdtrit(freedom, 1 - alpha / 2) * deviation)


def _interval(name: str, value: float | None, margin: float) -> tuple[float, float] | None:
    """To stay in range, the area is widened on the logit scale, and O/E and Brier on the log."""
    if value is None or math.isnan(margin):
        return None
    if name in ("slope", "citl"):
        return value - margin, value + margin
    if value <= 0 or (name == "roc_auc" and value >= 1):
        return None  # at the end of its range, a figure shows no spread
    if name == "roc_auc":
        factor, odds = math.exp(min(margin / value / (1 - value), 700)), (1 - value) / value
        return 1 / (1 + odds * factor), 1 / (1 + odds / factor)
    factor = math.exp(min(margin / value, 700))
    return value / factor, value * factor
