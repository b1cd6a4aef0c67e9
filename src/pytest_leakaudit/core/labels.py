"""Labels and groups, validated once."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .tables import (
    Array,
    Rows,
    Table,
    as_array,
    as_vector,
    check_table,
    column_names,
    factorize,
    is_frame,
    is_missing,
    is_pandas,
    is_table,
    named_column,
    without_columns,
)

__tracebackhide__ = True

Task = Literal["classification", "regression"]

_ALWAYS_CLASSES = 10
_MOST_CLASSES = 1000
_ROWS_PER_CLASS = 5


@dataclass(frozen=True, eq=False)
class Labels:
    """`codes` index the sorted distinct values in `classes`, and are -1 for a missing label."""

    native: Table
    values: Array
    classes: Array
    codes: Rows
    task: Task
    name: Hashable | None

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.codes >= 0

    @property
    def targets(self) -> Array:
        """What a model is fitted on: class codes, or the values."""
        return self.codes if self.task == "classification" else self.values


def check_task(task: object) -> None:
    if task is not None and task not in get_args(Task):
        raise ValueError(f'task must be "classification" or "regression", got {task!r}')


def read_labelled(X: Table, y: Any, task: Task | None = None) -> tuple[Table, Labels]:
    """Split `X` and `y` (labels, or a column's name) into features and checked labels."""
    length = check_table("X", X)
    if isinstance(y, str | int):
        labels = read_labels(named_column("y", X, y), length, task)
        return without_columns(X, [y]), labels
    check_same_order("y", y, X)
    labels = read_labels(y, length, task)
    # As in (df, df["label"]): left in X, the column would be a second route to the labels.
    if is_frame(X) and column_names(X).count(labels.name) == 1:
        _, codes = factorize(as_array(X[labels.name]))
        if np.array_equal(codes, labels.codes):
            return without_columns(X, [labels.name]), labels
    return X, labels


def read_labels(y: Any, length: int, task: Task | None = None) -> Labels:
    values = as_vector("y", y, length)
    known = values[~is_missing(values)]
    if values.dtype == object and all(isinstance(value, Number | np.bool_) for value in known):
        known = np.array(known.tolist())
        filled = np.full(length, np.nan)
        filled[~is_missing(values)] = known
        values = known if len(known) == length else filled
    classes, codes = factorize(values)
    if len(classes) < 2:
        found = f"one class only, {classes.tolist()[0]!r}" if len(classes) else "no label at all"
        raise ValueError(f"y has {found}: an audit needs at least two different labels")
    if task is None:
        categorical = any(word in str(getattr(y, "dtype", "")).lower() for word in ("cat", "enum"))
        task = "classification" if categorical else _task_of(classes, len(known))
    if task == "regression" and values.dtype.kind not in "biuf":
        raise ValueError(f"regression needs numeric labels, got {classes.tolist()[0]!r}")
    name = column_names(y)[0] if is_frame(y) else getattr(y, "name", None)
    native = y if is_table(y) or hasattr(y, "categories") else values
    return Labels(native, values, classes, codes, task, name if name != "" else None)


def _task_of(distinct: Array, n_labelled: int) -> Task:
    """Whole numbers are classes when they are few, or are codes that each recur."""
    if distinct.dtype.kind not in "iuf" or len(distinct) == 2:
        return "classification"
    if np.any(distinct != np.round(distinct)):
        return "regression"
    recurring = len(distinct) * _ROWS_PER_CLASS <= n_labelled
    if len(distinct) <= _ALWAYS_CLASSES:
        return "classification" if recurring or distinct[-1] <= _ALWAYS_CLASSES else "regression"
    numbered = distinct[0] in (0, 1) and distinct[-1] <= len(distinct) <= _MOST_CLASSES
    return "classification" if recurring and numbered else "regression"


def check_same_order(name: str, values: Any, X: Table, X_name: str = "X") -> None:
    """Rows are paired by position; an index that pairs them another way is ambiguous."""
    if not (is_pandas(values) and is_pandas(X)) or values.index.equals(X.index):
        return
    if len(values) == len(X) and X.index.is_unique and X.index.isin(values.index).all():
        raise ValueError(
            f"{name} has the index of {X_name} in another order. Pass {name}.loc[{X_name}.index] "
            f"to pair rows by index, or {name}.to_numpy() to pair them by position"
        )


def read_groups(groups: Any, X: Table) -> tuple[Table, Rows]:
    """`groups` (values, or a column's name) in the user's type, and as codes."""
    native = named_column("groups", X, groups) if isinstance(groups, str) else groups
    check_same_order("groups", native, X)
    values = as_vector("groups", native, check_table("X", X))
    _, codes = factorize(values)
    if np.any(codes < 0):
        raise ValueError(
            f"groups is missing at row {np.argmax(codes < 0)}: give every row a group, "
            "one of its own if it stands alone"
        )
    return native if is_table(native) else values, codes
