"""What columns are scored against: each column of the outcome, on the rows that have it."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from ...core.labels import Labels
from ...core.tables import Array
from .column_scores import Ranked, explained_shares
from .luck import beyond_luck

_ALPHA = 0.01  # a bound on the chance that any column is called a proxy by luck


class LabelColumn:
    """The labels of the `rows` that can be scored: `known`, and not alone in their class."""

    def __init__(self, name: Hashable, labels: Labels, known: Array) -> None:
        self.name = name
        self.classifies = labels.task == "classification"
        self.scoring = "roc_auc" if self.classifies else "r2"
        rows = np.flatnonzero(known)
        kept = np.bincount(labels.codes[rows]) > (1 if self.classifies else 0)
        self.rows = rows[kept[labels.codes[rows]]]
        self.codes = (np.cumsum(kept) - 1)[labels.codes[self.rows]]
        self.counts = np.bincount(self.codes)
        self.n_lone = len(rows) - len(self.rows)
        self.usable = len(self.counts) > 1 and len(self.rows) > self.n_lone
        if self.usable and not self.classifies:
            values = labels.values[self.rows].astype(float)
            if np.isinf(values).any():
                row = self.rows[np.isinf(values).argmax()]
                raise ValueError(f"y is infinite at row {row}: make it NaN to leave that row out")
            both = np.array([values / np.abs(values).max(), rankdata(values)])
            self.standardised = (both - both.mean(axis=1)[:, None]) / both.std(axis=1)[:, None]

    @cached_property
    def _ranked(self) -> Ranked:
        return Ranked(self.codes[None].astype(float))

    def explains(self, flag: Array) -> float:
        """The R² with which these labels predict a flag, out of fold."""
        standardised = (flag - flag.mean()) / flag.std()
        return float(explained_shares(self._ranked, np.array([standardised] * 2))[0])

    def proves(self, values: Array, one_class: int | None, n_tests: int) -> bool:
        """Whether the best of `n_tests` columns would follow shuffled labels less closely."""
        alpha, codes = _ALPHA / n_tests, self.codes
        if self.classifies and len(self.counts) > 2:
            alpha /= 2  # half for the whole label, and half for single classes
            if one_class is not None:
                alpha, codes = alpha / len(self.counts), (codes == one_class).astype(np.intp)
        return beyond_luck(values, codes, alpha, ordered=not self.classifies)


def targets_of(labels: Labels) -> list[LabelColumn]:
    """One for each column. The name is None where there is only one."""
    if not labels.several:
        return [LabelColumn(None, labels, labels.known)]
    names = labels.names or range(len(labels.several))
    targets = [LabelColumn(n, one, one.known) for n, one in zip(names, labels.several, strict=True)]
    if labels.survival and labels.survival[1].classes.dtype.kind in "biuf":
        # Censoring blurs a column that knows the time of the event. Among events it is sharp.
        time, event = labels.survival
        name = names[labels.several.index(time)]
        targets.append(LabelColumn(name, time, time.known & (event.codes == 1)))
    return targets
