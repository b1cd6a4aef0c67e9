"""The figures of a result: those of one question, and their sums or means over classes."""

from statistics import fmean
from typing import Any

import numpy as np

from .cases import Cases
from .inputs import Cost
from .intervals import FIGURES, influence, influence_of_rows, interval, margins_of, row_margins
from .metrics import Tally, calibration_line, measure, smooth_curve
from .predictions import Predictions
from .sample import SortedSample

_AREAS = ("roc_auc", "pr_auc")
_BY_CLASS = slice(FIGURES.index("roc_auc"), None)


class Figures:
    """Collects the classes one at a time, as there may be thousands."""

    def __init__(self, data: Predictions) -> None:
        self._data = data
        self._of_classes: list[dict[str, float | None]] = []
        self._moves = np.zeros((len(FIGURES), len(data) if data.classes else 0))

    def add_class(self, unsorted: Cases, cases: Cases) -> None:
        tally = Tally.of(cases)
        self._of_classes.append(measure(tally, with_negatives=self._data.is_multi_label))
        table = influence(tally, self._of_classes[-1])[_BY_CLASS]
        self._moves[_BY_CLASS] += influence_of_rows(table, tally, unsorted)

    def complete(self, whole: SortedSample, n_rows: float, prices: Cost | None) -> dict[str, Any]:
        """The fields of the result, given the overall question and its effective rows."""
        tally = Tally.of(whole.cases)
        estimates = calibration_line(tally) | ({} if self._of_classes else measure(tally))
        margins = margins_of(whole, tally, estimates)
        if self._of_classes:
            summed = row_margins(self._moves, self._data.groups, whole.rules.alpha)
            for name in self._of_classes[0]:
                known = [value for of in self._of_classes if (value := of[name]) is not None]
                is_mean = name in _AREAS or self._data.is_multi_label
                estimates[name] = (fmean if is_mean else sum)(known) if known else None
                if known and name in FIGURES:
                    line = FIGURES.index(name)
                    margins[line] = summed[line] / (len(known) if is_mean else 1)
        pairs = zip(FIGURES, margins.tolist(), strict=True)
        return {
            **estimates,
            "intervals": {name: interval(name, estimates[name], margin) for name, margin in pairs},
            "curve": smooth_curve(tally, n_rows),
            "cost": prices and tally.cost(prices),
        }
