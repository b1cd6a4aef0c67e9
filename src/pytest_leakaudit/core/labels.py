"""Labels and groups, validated once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Literal, get_args

import narwhals as nw
import numpy as np
from scipy import sparse

from .tables import (
    Array,
    Rows,
    Table,
    as_array,
    as_vector,
    check_table,
    column_names,
    dtype_of,
    factorize,
    index_of,
    is_frame,
    is_missing,
    is_table,
    named_column,
    series_of,
    take_columns,
    without_columns,
)

Task = Literal["classification", "regression"]

# Whole numbers up to 10 are grades or ratings. Larger ones are classes only if they are numbered
# without gaps, as ImageNet's 1,000 are, and each has enough rows to fill five folds.
_ALWAYS_CLASSES = 10
_MOST_CLASSES = 1000
_ROWS_PER_CLASS = 5


@dataclass(frozen=True, eq=False)
class Labels:
    """An outcome of one column or of several (multi-label, several outputs, time and event).

    `codes` index the sorted distinct values in `classes`, and are -1 for a row without a label.
    With several columns, `values` and `classes` are 2-D, a code stands for a row's whole
    combination, `name` is None, and the `task` is classification only if that of every column is.
    """

    native: Table
    values: Array
    classes: Array
    codes: Rows
    task: Task
    name: Hashable | None
    several: tuple["Labels", ...] = ()

    @property
    def columns(self) -> tuple["Labels", ...]:
        """Each column as an outcome of its own. One of several may be constant, or have gaps."""
        return self.several or (self,)

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The names of the columns; none unless each has one."""
        names = tuple(column.name for column in self.columns)
        return () if None in names else names

    @property
    def known(self) -> Array:
        return self.codes >= 0

    @property
    def targets(self) -> Array:
        """Class codes, or the values."""
        if self.several:
            return np.column_stack([column.targets for column in self.several])
        return self.codes if self.task == "classification" else self.values

    @property
    def survival(self) -> tuple["Labels", "Labels"] | None:
        """The time and the event, if these are a column of durations and one of two values."""
        if len(self.several) != 2:
            return None
        event, time = sorted(self.several, key=lambda column: len(column.classes))
        durations = len(time.classes) > 2 and time.classes.dtype.kind in "iuf"
        return (time, event) if durations and len(event.classes) <= 2 else None


def check_task(task: object) -> None:
    if task is not None and task not in get_args(Task):
        raise ValueError(f'task must be "classification" or "regression", got {task!r}')


def read_labelled(X: Table, y: Any, task: Task | None = None) -> tuple[Table, Labels]:
    """Split `X` and `y` (labels, a column's name or several names) into features and labels."""
    length = check_table("X", X)
    if names := _names_in(y, X, length):
        labels = read_labels(named_labels(X, names), length, task)
        # A column of Arrow or of records does not know its own name.
        return without_columns(X, names), labels if names[1:] else replace(labels, name=names[0])
    check_same_order("y", y, X)
    labels = read_labels(y, length, task)
    # As in (df, df["label"]): left in X, the column would be a second route to the labels.
    names = column_names(X) if is_frame(X) else []
    copies = [
        column.name
        for column in labels.columns
        if names.count(column.name) == 1
        and np.array_equal(factorize(as_array(named_column("y", X, column.name)))[1], column.codes)
    ]
    return without_columns(X, copies), labels


def _names_in(y: Any, X: Table, length: int) -> list[Hashable]:
    """The columns that `y` names. Labels have one entry for each row, and names never repeat."""
    if isinstance(y, str | int):
        return [y]
    if not is_frame(X) or is_frame(y) or not hasattr(y, "__len__") or sparse.issparse(y):
        return []
    columns = column_names(X)
    if len(y) > len(columns) or not all(isinstance(name, str | int) for name in y):
        return []
    names = list(y)
    found = sum(name in columns for name in set(names))
    if len(names) == length:
        return names if found == length and isinstance(names[0], str) else []
    return names if found and len(set(names)) == len(names) else []


def named_labels(frame: Table, names: Sequence[Hashable]) -> Table:
    """A frame's label columns in the order of `names`: a series if there is one, else a frame."""
    first, *others = (named_column("y", frame, name) for name in names)
    positions = np.array([column_names(frame).index(name) for name in names])
    return take_columns(frame, positions) if others else first


def label_columns(y: Table) -> list[tuple[Hashable | None, Table]]:
    """The name, if any, and the values of each column of an outcome."""
    if is_frame(y):
        return list(zip(column_names(y), series_of(y), strict=True))
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        return [(field, y[field]) for field in fields]
    if is_table(y) and (array := y.toarray() if sparse.issparse(y) else as_array(y)).ndim == 2:
        return [(None, values) for values in array.T]
    return [(getattr(y, "name", None), y)]


def label_values(y: Table) -> Array:
    """Labels of any type as NumPy values: 1-D for one column, and 2-D for several."""
    return _side_by_side([as_array(values) for _, values in label_columns(y)])


def _side_by_side(columns: list[Array]) -> Array:
    if len(columns) == 1:
        return columns[0]
    numeric = all(values.dtype.kind in "biuf" for values in columns)
    return np.column_stack(columns if numeric else [values.astype(object) for values in columns])


def read_labels(y: Any, length: int, task: Task | None = None) -> Labels:
    columns = tuple(_read_column(name, values, length, task) for name, values in label_columns(y))
    if not columns:
        raise ValueError("y has no column")
    labels = columns[0] if len(columns) == 1 else _combined(columns)
    if len(classes := labels.classes) < 2:
        found = f"one class only, {classes.tolist()[0]!r}" if len(classes) else "no label at all"
        raise ValueError(f"y has {found}: an audit needs at least two different labels")
    return replace(labels, native=y) if is_table(y) or hasattr(y, "categories") else labels


def _read_column(name: Hashable | None, given: Any, length: int, task: Task | None) -> Labels:
    values = as_vector("y", given, length)
    known = values[~(gaps := is_missing(values))]
    if values.dtype == object and all(isinstance(value, Number | np.bool_) for value in known):
        values = np.where(gaps, np.nan, values).astype(float) if gaps.any() else np.array([*known])
    if values.dtype == object and not all(isinstance(value, Hashable) for value in known):
        raise TypeError(
            "y holds several labels in one cell: give each label a column of its own, as "
            "scikit-learn's MultiLabelBinarizer does"
        )
    classes, codes = factorize(values)
    if task is None:
        categorical = dtype_of(given) in (nw.Categorical, nw.Enum) or hasattr(given, "categories")
        task = "classification" if categorical else _task_of(classes, len(known))
    if task == "regression" and values.dtype.kind not in "biuf":
        raise ValueError(f"regression needs numeric labels, got {classes.tolist()[0]!r}")
    return Labels(values, values, classes, codes, task, name if name != "" else None)


def _combined(columns: tuple[Labels, ...]) -> Labels:
    """A row has a label if any column has one, as where each row was tested for a few outcomes."""
    each = np.column_stack([column.codes for column in columns])
    known = np.flatnonzero((each >= 0).any(axis=1))
    order = known[np.lexsort(each[known].T[::-1])]
    is_new = np.diff(each[order], axis=0, prepend=-1).any(axis=1)
    codes = np.full(len(each), -1, dtype=np.intp)
    codes[order] = np.cumsum(is_new) - 1
    values = _side_by_side([column.values for column in columns])
    classifies = all(column.task == "classification" for column in columns)
    task: Task = "classification" if classifies else "regression"
    return Labels(values, values, values[order[is_new]], codes, task, None, columns)


def _task_of(distinct: Array, n_labelled: int) -> Task:
    """Whole numbers are classes when they are few, or are codes that each recur."""
    if distinct.dtype.kind not in "iuf" or len(distinct) <= 2:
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
    if index_of(values) is None or index_of(X) is None or values.index.equals(X.index):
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
