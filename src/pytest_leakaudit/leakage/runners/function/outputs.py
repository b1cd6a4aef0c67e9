"""Make sense of what the user's function returns."""

import os
from numbers import Number
from typing import Any, Literal

import numpy as np
from scipy import sparse

from ....core.labels import label_values, named_labels
from ....core.tables import (
    Rows,
    Table,
    as_table,
    column_names,
    is_frame,
    n_rows,
)
from ...trials import Data, Output, Part, Trial
from .subject import SPLIT_NAMES, Subject

Side = Literal["all", "train", "test"]

SHAPES = """\
Return predictions for the held-out rows, or features in one of these shapes:

    return features                       # one table for all rows
    return features, y
    return X_train, X_test
    return X_train, X_test, y_train       # after resampling; y_test may follow"""


class OutputReader:
    """Turns a returned value into an `Output`. The first value settles any ambiguity."""

    def __init__(self, subject: Subject, data: Data) -> None:
        self.name, self.data = subject.name, data
        self.asks_for_split = subject.asks_for(SPLIT_NAMES)
        self.gets_all_rows = subject.asks_for({"X", "df"}) or not subject.asks_for(
            {"X_train", "X_test", "train_df", "test_df"}
        )
        self.features = set(column_names(data.X)) if is_frame(data.X) else set()
        names = () if data.labels is None else data.labels.names
        self.label_names = names if self.features.isdisjoint(names) else ()
        self.n_label_columns = 1 if data.labels is None else len(data.labels.columns)
        self.sides: tuple[Side, ...] = ()

    def __call__(self, returned: Any, trial: Trial) -> Output:
        if self._holds_probabilities_by_label(returned):
            returned = np.hstack(returned)
        several = isinstance(returned, tuple | list) and self._holds_tables(returned, trial)
        tables = [self._table(item) for item in (returned if several else [returned])]
        self.sides = self.sides or self._sides_of(tables, trial)
        features, labels = tables[: len(self.sides)], tables[len(self.sides) :]
        if len(features) != len(self.sides) or len(labels) > len(features):
            raise TypeError(f"`{self.name}` changed the shape of what it returns. {SHAPES}")
        beside = [*labels, None, None]
        parts = zip(self.sides, features, beside, strict=False)
        return Output(trial, tuple(self._part(trial, *part, apart=bool(labels)) for part in parts))

    def _expected_rows(self, side: Side, trial: Trial) -> Rows:
        """The positions, in the trial's input, that a part's rows would have if none moved."""
        if side != "all":
            return np.asarray(getattr(trial.fold, side))
        if not self.gets_all_rows and trial.fold is not None:
            return np.concatenate([trial.fold.train, trial.fold.test])
        return np.arange(self.data.n_rows if trial.rows is None else len(trial.rows))

    def _holds_probabilities_by_label(self, returned: Any) -> bool:
        """As `predict_proba` gives them for several outputs: a list, with a matrix for each."""
        return (
            isinstance(returned, list)
            and len(returned) == self.n_label_columns > 1
            and all(isinstance(p, np.ndarray) and p.ndim == 2 for p in returned)
            and all(len(p) == len(returned[0]) and p.dtype.kind == "f" for p in returned)
            and all(np.allclose(p.sum(axis=1), 1) for p in returned)
        )

    def _holds_tables(self, returned: tuple[Any, ...] | list[Any], trial: Trial) -> bool:
        """Tell several tables from one table that is a list of rows."""
        if not 1 <= len(returned) <= 4 or is_frame(returned) or all(map(np.isscalar, returned)):
            return False
        one_per_row = trial.fold is not None and len(returned) == len(trial.fold.test)
        return isinstance(returned, tuple) or not (
            one_per_row and all(np.ndim(self._table(item)) == 1 for item in returned)
        )

    def _table(self, value: Any) -> Table:
        if (table := as_table(value)) is not None:
            return table
        if isinstance(value, Number) or hasattr(value, "__array__"):
            raise TypeError(
                f"`{self.name}` returns a number, {value!r}, and a score always depends on the "
                "labels. For a whole experiment that returns its score, use "
                f"assert_chance_under_null. {SHAPES}"
            )
        found = "None" if value is None else f"a {type(value).__name__}"
        if isinstance(value, str | os.PathLike):
            found = "a path: read the file and return its table"
        elif hasattr(value, "predict"):
            found = "a model: return what it predicts for the held-out rows"
        raise TypeError(f"`{self.name}` returns {found}. {SHAPES}")

    def _sides_of(self, tables: list[Table], trial: Trial) -> tuple[Side, ...]:
        fold = trial.fold if self.asks_for_split else None
        lengths = [n_rows(table) for table in tables]
        if len(tables) == 1:
            if fold is not None and lengths[0] == len(fold.train) != len(fold.test):
                return ("train",)
            return ("test",) if fold is not None and lengths[0] <= len(fold.test) else ("all",)
        if lengths == [self.data.n_rows] * 2:
            return ("all",)
        paired = len(tables) == 2 and lengths[0] == lengths[1]
        if paired and fold is not None and lengths[0] == len(fold.test) != len(fold.train):
            if np.ndim(tables[0]) == 1 or not self._is_shaped_like_labels(tables[1]):
                raise TypeError(
                    f"`{self.name}` returns two tables for the held-out rows: the audit has the "
                    f"true labels already. {SHAPES}"
                )
            return ("test",)
        if paired and self._is_shaped_like_labels(tables[1]):
            if fold is None or lengths[0] != len(fold.train):
                return ("all",)
            if lengths[0] != len(fold.test) or not self._is_shaped_like_labels(tables[0]):
                return ("train",)
        if fold is None:
            raise TypeError(splits_by_itself(self.name, "a split"))
        return ("train", "test")

    def _part(
        self, trial: Trial, side: Side, table: Table, labels: Table | None, apart: bool
    ) -> Part:
        """Once labels come back `apart` from the features, a label column is a forgotten drop.

        So are some label columns without the others, such as the time without the event.
        """
        names = column_names(table) if is_frame(table) else []
        own = self.label_names
        if apart or any(names.count(name) != 1 for name in own):
            own = ()
        others = set(names).difference(own)
        if self.sides == ("test",) and (not others or others < self.features):
            own = ()  # a submission frame holds its predictions under the labels' names
        if own:
            labels = named_labels(table, own)
        if labels is not None:
            labels = label_values(labels)
            if len(labels) != n_rows(table):
                raise TypeError(
                    f"`{self.name}` returns {len(labels):,} labels for a table of "
                    f"{n_rows(table):,} rows: check the order. {SHAPES}"
                )
        rows = self._expected_rows(side, trial)
        return Part(side, table, rows, labels=labels, label_columns=own)

    def _is_shaped_like_labels(self, table: Table) -> bool:
        width = len(column_names(table))
        return width == self.n_label_columns > 1 or (width == 1 and not sparse.issparse(table))


def splits_by_itself(name: str, what: str) -> str:
    return (
        f"`{name}` returns {what} without asking for the audit's split. It splits by itself, so "
        "it would fail although honest. Ask for the split:\n\n"
        f"    def {name if name.isidentifier() else 'step'}(X, y, train, test):\n"
        "        ...   # fit on X[train], y[train]; return what belongs to X[test]\n\n"
        "or audit it unchanged, if it loads its data too, with assert_no_leakage(main); or have "
        "it return its score, and audit the whole experiment:\n\n"
        "    assert_chance_under_null(experiment, X, y, chance=0.5)"
    )
