"""Labels that come back with the features: left out, as long as they are only the labels."""

from collections.abc import Hashable

import numpy as np

from ...core.hashing import hash_rows
from ...core.tables import Array, Rows, is_missing
from ..trials import Data, Mask, Trial
from .alignment import same_values
from .cells import EXACT, differing_columns

_UNNAMED = "y"


class ReturnedLabels:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.name: Hashable = data.label_names[0] if len(data.label_names) == 1 else _UNNAMED

    def are_given(self, returned: Array | None, trial: Trial, rows: Rows) -> bool:
        """Whether these are exactly the labels that `rows` were shown with."""
        if self.data.labels is None or returned is None or len(returned) != len(rows):
            return False
        return same_values(returned, self._shown(trial, self.data.labels.values)[rows])

    def are_handed_back(self, returned: Array | None, trial: Trial, rows: Rows) -> bool:
        """The same, or recoded: one value for each class, or a transform that keeps the order."""
        labels = self.data.labels
        if labels is None or returned is None or len(returned) != len(rows):
            return False
        if self.are_given(returned, trial, rows):
            return True
        shown = self._shown(trial, labels.codes)[rows]
        present = labels.known[rows] & (~is_missing(returned) if returned.ndim == 1 else True)
        if trial.unlabelled is not None:
            present &= ~np.isin(rows, trial.unlabelled)
        order = np.flatnonzero(present)[np.argsort(shown[present], kind="stable")]
        values, same_label = returned[order], shown[order][1:] == shown[order][:-1]
        if differing_columns(values[:-1][same_label], values[1:][same_label], EXACT):
            return False
        if labels.task == "classification" or labels.several or values.dtype.kind not in "biuf":
            return True
        steps = np.diff(values.astype(float), axis=0)
        return bool(np.all(steps >= 0) or np.all(steps <= 0))

    def could_be_labels(self, returned: Array) -> bool:
        """For rows that cannot be matched: whether there are no more values than labels."""
        labels = self.data.labels
        return labels is not None and len(np.unique(hash_rows(returned))) <= len(
            np.unique(labels.codes)
        )

    def are_shown_alike(self, rows: Rows, a: Trial, b: Trial) -> Mask:
        """Which of `rows` carried the same label in both trials."""
        if self.data.labels is None:
            return np.ones(len(rows), dtype=bool)
        codes = self.data.labels.codes
        return np.asarray(self._shown(a, codes)[rows] == self._shown(b, codes)[rows])

    def _shown(self, trial: Trial, values: Array) -> Array:
        return values[trial.label_source(self.data.n_rows)]
