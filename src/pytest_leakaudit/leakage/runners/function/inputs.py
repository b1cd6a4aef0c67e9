"""Read the user's data once, and make from it the inputs that their function asks for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.blocks import consolidated
from ....core.labels import Task, label_columns, read_groups, read_labelled
from ....core.tables import (
    Table,
    check_table,
    column_names,
    copy_table,
    insert_column,
    is_frame,
    n_rows,
    rearrange_rows,
    take_rows,
)
from ...label_copies import find_label_copies
from ...trials import Data, Trial
from .subject import FRAME_NAMES, LABEL_NAMES, Subject


def read_data(X: Table, y: Any, groups: Any = None, task: Task | None = None) -> Data:
    check_table("X", X)
    native, codes = (None, None) if groups is None else read_groups(groups, X)
    if y is None:
        return Data(consolidated(X), None, native, codes)
    features, labels = read_labelled(X, y, task)
    names = column_names(X) if is_frame(X) else []
    names += [name for name in labels.names if name not in names]
    positions = tuple(names.index(name) for name in labels.names)
    features = consolidated(features)
    copies = find_label_copies(features, labels, np.arange(n_rows(X)), codes)
    return Data(features, labels, native, codes, positions, copies)


def absent_inputs(data: Data) -> set[str]:
    """The inputs that the user gave nothing for."""
    absent = {"groups"} if data.groups is None else set()
    return absent | LABEL_NAMES if data.labels is None else absent


def table_named(
    name: str, X: Table, data: Data, trial: Trial, copy: Callable[[Table], Table]
) -> Table:
    """A fresh copy of the input called `name`, such as "y_test". `X` holds the trial's features."""
    side = next((side for side in ("train", "test") if side in name), None)
    rows = None if side is None else getattr(trial.fold, side)
    if name == side:
        return np.array(rows)
    if name == "groups":
        groups = data.groups
        return copy_table(groups) if trial.rows is None else rearrange_rows(groups, trial.rows)
    if name in LABEL_NAMES:
        labels = data.labels_in(trial)
        return labels if rows is None else take_rows(labels, rows)
    table = copy(X) if rows is None else take_rows(X, rows)
    if name in FRAME_NAMES and data.labels is not None:
        labels = table_named("y" if side is None else f"y_{side}", X, data, trial, copy)
        places = zip(data.label_positions, data.label_names, strict=True)
        columns = dict(zip(places, label_columns(labels), strict=True))
        for place in sorted(columns):
            table = insert_column(table, *place, columns[place][1])
    return table


def check_frame_route(subject: Subject, data: Data) -> None:
    asked = next(name for name in subject.inputs.values() if name in FRAME_NAMES)
    if not is_frame(data.X):
        raise TypeError(
            f"`{subject.name}` asks for `{asked}`, but X is a {type(data.X).__name__}: pass a data "
            'frame with y="label column", or ask for X and y'
        )
    if data.labels is not None and (
        not data.label_names or set(data.label_names) & set(column_names(data.X))
    ):
        raise TypeError(
            f"`{subject.name}` asks for `{asked}`, whose label column needs a name of its own: "
            'put the labels in the frame and pass y="label column"'
        )
