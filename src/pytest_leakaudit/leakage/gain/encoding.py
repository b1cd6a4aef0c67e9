"""Predictions in any form, as the floats that are pooled and scored.

A column of values, or of two classes, takes one float for each row; a column of more classes takes
one for each class. Several label columns stand side by side. A survival outcome takes one risk.
"""

from collections.abc import Hashable, Sequence
from textwrap import shorten

import numpy as np

from ...core.hashing import hash_cells
from ...core.labels import Labels
from ...core.tables import Array, Rows, as_array


class CannotScore(Exception):
    """The output gives no A−B; the message says why."""


def described(error: Exception) -> str:
    """An error of the user's model or metric, short enough for a note."""
    return shorten(f"{type(error).__name__}: {error}", 160, placeholder=" ...")


def n_classes(column: Labels) -> int:
    """0 for values. A label that never occurs still has its two classes."""
    return max(2, len(column.classes)) if column.task == "classification" else 0


def class_codes(values: Array, labels: Labels) -> Rows | None:
    """The code of each value, if all of them are classes."""
    if values.ndim != 1 or labels.several or not len(labels.classes):
        return None
    classes, hashes = hash_cells(labels.classes), hash_cells(values)
    order = np.argsort(classes)
    codes = order[np.searchsorted(classes[order], hashes) % len(order)]
    return codes if np.array_equal(classes[codes], hashes) else None


def from_codes(codes: Rows, count: int) -> Array:
    """Hard predictions of `count` classes."""
    return np.asarray(codes if count == 2 else codes[:, None] == np.arange(count), dtype=float)


def from_class_scores(scores: Array, codes: Rows, count: int) -> Array:
    """Scores of the classes in `codes`; the others of the `count` classes rank last."""
    full = np.full((len(scores), count), min(0.0, scores.min(initial=0)))
    full[:, np.asarray(codes, dtype=np.intp)] = scores
    if count > 2:
        return full
    return full[:, 1] if within_unit_range(full) else full[:, 1] - full[:, 0]


def hard_codes(predictions: Array) -> Rows:
    """The class that one column's predictions favour."""
    if predictions.ndim == 2:
        return np.asarray(predictions.argmax(axis=1))
    return (predictions > (0.5 if within_unit_range(predictions) else 0)).astype(np.intp)


def within_unit_range(scores: Array) -> bool:
    return bool(scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1)


def side_by_side(by_column: Sequence[Array]) -> Array:
    return by_column[0] if len(by_column) == 1 else np.column_stack(by_column)


def widths(columns: Sequence[Labels]) -> list[int]:
    """How many floats each label column takes."""
    return [count if (count := n_classes(column)) > 2 else 1 for column in columns]


def by_column(predictions: Array, labels: Labels) -> list[Array]:
    """The reverse of `side_by_side`."""
    return _split(predictions, widths(labels.several)) if labels.several else [predictions]


def label_widths(labels: Labels) -> list[list[int]]:
    """The ways in which a table may hold predictions for several label columns."""
    counts = [n_classes(column) for column in labels.columns]
    return [[1] * len(counts), [count or 1 for count in counts]]


def encoded(
    values: Array, labels: Labels, names: Sequence[Hashable] = (), train: Rows | None = None
) -> Array:
    """Read predictions whose columns have `names`, from a model of the labels of `train`."""
    if not labels.several:
        return _encoded_column(values, labels, names, train)
    if values.ndim == 1 and labels.survival:
        return _as_numbers(values)
    count = len(labels.several)
    if values.ndim == 1 and _is_one_hot(labels) and np.isin(values, np.arange(count)).all():
        return np.eye(count)[values.astype(np.intp)]
    if names and len(names) == count and set(names) == set(labels.names):
        values = values[:, [list(names).index(name) for name in labels.names]]
    for sizes in label_widths(labels):
        if values.shape[1:] == (sum(sizes),):
            parts = zip(_split(values, sizes), labels.several, strict=True)
            return side_by_side([_encoded_column(part, column) for part, column in parts])
    raise CannotScore(f"predictions of shape {values.shape} do not fit {count} label columns")


def _encoded_column(
    values: Array, labels: Labels, names: Sequence[Hashable] = (), train: Rows | None = None
) -> Array:
    count = n_classes(labels)
    if values.ndim == 1 and count:
        if (codes := class_codes(values, labels)) is not None:
            return from_codes(codes, count)
        if count > 2 and np.isin(values, np.arange(count)).all():
            return from_codes(values.astype(np.intp), count)
    numbers = _as_numbers(values)
    if numbers.ndim == 1 and count <= 2:
        return numbers
    named = class_codes(as_array(list(names)), labels) if names else None
    seen = None if train is None else np.setdiff1d(labels.codes[train], -1)
    for codes in (named, np.arange(count), seen):
        if count and codes is not None and numbers.shape[1:] == (len(codes),):
            return from_class_scores(numbers, codes, count)
    raise CannotScore(f"predictions of shape {values.shape} do not fit the labels")


def _as_numbers(values: Array) -> Array:
    try:
        return np.asarray(np.nan_to_num(values.astype(float), nan=np.nan))
    except (TypeError, ValueError):
        raise CannotScore("the predictions are neither numbers nor labels") from None


def _split(values: Array, sizes: list[int]) -> list[Array]:
    parts = np.split(values, np.cumsum(sizes)[:-1], axis=1)
    return [part[:, 0] if part.shape[1] == 1 else part for part in parts]


def _is_one_hot(labels: Labels) -> bool:
    classes = labels.classes
    return bool(np.isin(classes, (0, 1)).all() and np.all(classes.sum(axis=1) == 1))
