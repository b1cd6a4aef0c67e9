"""The held-out and training rows that probes work with: their labels, and their order in time."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from ....core.columns import holds_dates, read_column
from ....core.labels import read_labels
from ....core.tables import Array, Rows, is_missing
from ...trials import Fold
from .agreement import loaded_numbers
from .calls import LabelColumns
from .evaluations import Holdout
from .session import ScriptSession
from .sources import distinct_rows

# A column that sorts the sides apart does so in any sample of this size; few others do.
_SAMPLE = 200


@dataclass(frozen=True)
class ScriptLabel:
    """`columns` are changed as the label. If no one of them determines it, it has `inputs`."""

    columns: LabelColumns
    inputs: LabelColumns = ()  # some of which may be features of their row too
    leads: bool = False  # a row's label is made from later rows, as by `shift(-1)`


class Sides:
    """Numbers the rows of both sides in the order of the source, and all attributes count so.

    Raises `ValueError` if they hold no labels that could be changed. With `spares_shared`, rows
    that are on both sides are not held out.

    Attributes
    ----------
    label_rows, feature_rows : array
        The loaded rows with the label and the features of each; -1 if there is none.
    changeable, later : array
        The held-out rows whose labels a probe may change, and the half whose features it may.
    watch : array of bool
        The rows that must not notice a change of the `later` ones.
    times : array
        What orders the rows. If `is_forward`, the held-out rows come after the training rows.
    keys, constants : set
        The columns that tell the sides apart, and so may decide the split; and those with one
        value, which may be what makes these rows a group.
    clocks : dict
        The values of the keys that may tell the time: dates, and years or the like, but no ids.
    """

    def __init__(
        self, session: ScriptSession, holdout: Holdout, label: ScriptLabel, spares_shared: bool
    ) -> None:
        self.sources, self.label = (sources := session.sources), label
        trained = distinct_rows(*(one.trained_labels for one in holdout.members))
        held_out = holdout.loaded
        if spares_shared and not holdout.joint:
            held_out = held_out[~np.isin(held_out, trained)]
        rows = distinct_rows(held_out, trained)
        self.label_rows = rows = rows[~is_missing(sources.cells(label.columns[0], rows))]
        self._numbers = np.full(sources.n_rows + 1, -1)
        self._numbers[rows] = np.arange(len(rows))
        self.label_cells = {name: sources.cells(name, rows) for name in label.columns}
        self.labels = read_labels(np.column_stack([*self.label_cells.values()]), len(rows))
        self.is_test = np.isin(rows, held_out)
        self.fold = Fold(np.flatnonzero(~self.is_test), test := np.flatnonzero(self.is_test))
        if not len(test):
            raise ValueError("no held-out row has a label")
        self.feature_rows = np.full(len(rows), -1)
        for one in holdout.members:
            local = self.numbered(np.r_[one.trained_labels, one.label_rows])
            self.feature_rows[local[local >= 0]] = np.r_[one.trained, one.rows][local >= 0]
        if label.inputs:  # no shuffle can test the guess at these rows, so it must be sure
            sure = test[~np.isin(rows[test], session.recording.confused)]
            test = sure if len(sure) else test
        # A few rows with a twin are left alone, as the two may have been taken for each other.
        single = test[~sources.has_twin[rows[test]]]
        self.changeable = single if 2 * len(single) > len(test) else test

        self.times: Array = np.arange(len(rows))
        self.is_forward, self.keys, self.constants = False, set[Hashable](), set[Hashable]()
        self.clocks: dict[Hashable, Array] = {}
        if holdout.joint:
            self._interleave(holdout)
        elif len(self.fold.train):
            self._order(holdout.first.trained_labels)
        self.with_features = rows = self.changeable[self.feature_rows[self.changeable] >= 0]
        cut = self.halfway(rows) if len(rows) else 0
        self.later = rows[self.times[rows] >= cut]
        self.is_later = np.isin(np.arange(len(self.times)), self.later)
        # In time, later rows may use earlier ones; and so may lagged features in any split.
        self.watch = self.times < cut if self.is_forward else ~self.is_later

    def numbered(self, label_rows: Rows) -> Rows:
        """Loaded rows by their number here, or -1."""
        return np.asarray(self._numbers[label_rows.clip(-1, len(self._numbers) - 1)])

    def cells(self, name: Hashable, rows: Rows) -> Array:
        """The features of some rows, in one column."""
        return self.sources.cells(name, self.feature_rows[rows])

    def halfway(self, rows: Rows) -> Array:
        return np.asarray(np.sort(self.times[rows])[len(rows) // 2])

    def _interleave(self, folds: Holdout) -> None:
        """Order each fold's rows from 0 to 1, so that the later half holds half of each."""
        self.times, rng = np.zeros(len(self.times)), np.random.default_rng(0)
        for rows in (self.numbered(one.loaded) for one in folds.members):
            rows = rows[rows >= 0]
            self.times[rows] = (np.arange(len(rows)) + rng.random()) / max(1, len(rows))

    def _order(self, trained: Rows) -> None:
        """Dates count before the order of the file, and that before other whole numbers."""
        train, test = self.fold.train, self.fold.test
        dates, numbers = [], []
        for name, values in self._ordered_columns():
            before, after = values[train], values[test]
            is_later = before.max() <= after.min() and before.min() < after.max()
            if values.dtype.kind == "M" or is_later or after.max() < before.min():
                self.keys.add(name)
            if values.dtype.kind == "M" or (is_later and len(np.unique(values)) < len(values)):
                self.clocks[name] = values
            if is_later and values.dtype.kind == "M":
                dates.append(values)
            elif is_later and (values == np.round(values)).all():
                numbers.append(values)
        is_newest_first = len(trained) > 1 and (np.diff(trained) < 0).all()
        positions = -self.times if is_newest_first else self.times
        in_file = [positions] if positions[train].max() < positions[test].min() else []
        if found := [*dates, *in_file, *numbers]:
            self.times, self.is_forward = found[0], True

    def _ordered_columns(self) -> Iterator[tuple[Hashable, Array]]:
        """Columns of dates, and those of numbers that may lie apart on the two sides."""
        if (self.feature_rows < 0).any():
            return
        shuffled = np.random.default_rng(0).permutation
        train, test = shuffled(self.fold.train)[:_SAMPLE], shuffled(self.fold.test)[:_SAMPLE]
        sample = self.feature_rows[np.r_[train, test]]
        names, cells = self.sources.columns(sample), loaded_numbers(self.sources, sample)
        before, after = cells[: len(train)], cells[len(train) :]
        apart = (before.max(0) <= after.min(0)) | (after.max(0) <= before.min(0))
        is_hashed = np.asarray((np.abs(cells) > 2**40).any(axis=0))  # texts and dates
        self.constants.update(names[j] for j in np.flatnonzero(np.ptp(cells, axis=0) == 0))
        for j in np.flatnonzero((apart & (np.ptp(cells, axis=0) > 0)) | is_hashed):
            if not is_hashed[j] or holds_dates(self.sources.cells(names[j], sample)):
                column = read_column(self.sources.cells(names[j], self.feature_rows))
                values = (column.as_times(guess=True) or column).cells
                if values.dtype.kind in "biufM" and names[j] not in self.label.columns:
                    yield names[j], values
