"""Labels matched with probabilities, and the yes-or-no questions that these answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..core.labels import read_groups
from ..core.tables import Array, Floats, Rows, as_vector, column_names, is_frame
from ..core.text import counted
from .cases import Cases
from .inputs import (
    listed,
    read_classes,
    read_outcomes,
    read_probabilities,
    read_truth,
    read_weights,
    refuse_scores_as_labels,
    rows_of,
    rows_off_one,
)

# Beside the largest weight a smaller one counts for nothing, and its powers would underflow.
_LEAST_WEIGHT = 1e-30


@dataclass(frozen=True, eq=False)
class Predictions:
    """Checked input, less the rows of weight 0.

    A binary problem has no `classes`, one column of `probabilities` and a flag for each row in
    `truth`. With classes `truth` holds each row's column; with many labels, a flag for each cell.
    """

    probabilities: Floats
    truth: Array
    classes: list[Any]
    positive_column: int = 1  # where two columns were given
    notes: tuple[str, ...] = ()
    weights: Floats | None = None
    groups: Rows | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def is_multi_label(self) -> bool:
        return self.truth.ndim == 2

    @property
    def subject(self) -> str:
        """The name of the question that `overall` asks."""
        return "all labels" if self.is_multi_label else "top label" if self.classes else ""

    def take(self, rows: Rows) -> "Predictions":
        columns = {n: getattr(self, n) for n in ("probabilities", "truth", "weights", "groups")}
        return replace(self, **{name: v[rows] for name, v in columns.items() if v is not None})

    def overall(self) -> Cases:
        scores, truth = self.probabilities, self.truth
        if self.is_multi_label:
            # A row's labels are not independent, so they form a group.
            groups = np.arange(len(self)) if self.groups is None else self.groups
            width = len(self.classes)
            weights = None if self.weights is None else self.weights.repeat(width)
            return Cases(scores.ravel(), truth.ravel(), weights, groups.repeat(width))
        if self.classes:
            scores, truth = scores.max(axis=1), scores.argmax(axis=1) == truth
        return Cases(np.ascontiguousarray(scores), truth, self.weights, self.groups)

    def by_class(self) -> Iterator[tuple[str, Cases]]:
        noun = "label" if self.is_multi_label else "class"
        for code, label in enumerate(self.classes):
            outcomes = self.truth[:, code] if self.is_multi_label else self.truth == code
            scores = np.ascontiguousarray(self.probabilities[:, code])
            yield f"{noun} {label!r:.80}", Cases(scores, outcomes, self.weights, self.groups)


def read_predictions(
    y_true: Any, y_prob: Any, pos_label: Any = None, labels: Any = None, name: str = "y_prob"
) -> Predictions:
    probabilities = read_probabilities(name, y_prob)
    if probabilities.ndim == 1:
        truth = _truth_for(y_true, probabilities, name)
        order = None if labels is None else as_vector("labels", labels).tolist()
        if order is not None and len(order) > 2:
            raise ValueError(f"labels names {len(order)} classes, but {name} has only one column")
        return Predictions(probabilities, read_outcomes("y_true", truth, pos_label, order), [])
    data = match_columns(y_true, y_prob, probabilities, labels, name)
    if len(data.classes) == 2 and not data.is_multi_label:
        return _as_binary(data, pos_label)
    if pos_label is not None:
        raise ValueError(
            f"pos_label={pos_label!r} has no meaning for {len(data.classes)} columns, where every "
            "class is judged: leave it out, or pass that class's column and `y_true == label`"
        )
    return data


def read_exclusive(y_true: Any, y_prob: Any, name: str, pos_label: Any, labels: Any) -> Predictions:
    """For work that needs each row to be of one class."""
    data = read_predictions(y_true, y_prob, pos_label, labels, name)
    if data.is_multi_label:
        raise ValueError(
            f"y_true and {name} hold {len(data.classes)} independent labels, each of which needs "
            "a calibrator of its own: pass one label's column of each"
        )
    return data


def check_same_classes(first: list[Any], second: list[Any]) -> None:
    if first != second:
        shown = [listed(names, 8) or "two classes" for names in (first, second)]
        raise ValueError(
            f"the scores must have the same columns in the same order, got {shown[0]} and then "
            f"{shown[1]}: reorder them, or name their classes with labels="
        )


def with_design(data: Predictions, sample_weight: Any, groups: Any) -> tuple[Predictions, Any]:
    """Add weights and groups, and leave out rows of weight 0. Also returns the rows kept."""
    if groups is not None:
        _, codes = read_groups(as_vector("groups", groups), data.truth)
        data = replace(data, groups=None if codes.max() == len(data) - 1 else codes)
    if sample_weight is None:
        return data, slice(None)
    weights = read_weights(sample_weight, len(data))
    weights = weights / weights.max()
    kept = np.flatnonzero(weights > _LEAST_WEIGHT)
    data = replace(data, weights=None if weights[kept].min() == 1 else weights)
    if n_left_out := len(data) - len(kept):
        note = f"left out: {counted(n_left_out, 'row')} of weight 0"
        data = replace(data.take(kept), notes=(note, *data.notes))
    return data, kept


def match_columns(
    y_true: Any, y_prob: Any, probabilities: Floats, labels: Any, name: str = "scores"
) -> Predictions:
    """Find the class of each column of `y_prob`, whose numbers are `probabilities`."""
    truth, width = _truth_for(y_true, probabilities, name), probabilities.shape[1]
    order = None if labels is None else as_vector("labels", labels).tolist()
    headers = column_names(y_prob) if is_frame(y_prob) else []
    off = rows_off_one(probabilities)
    if truth.ndim == 1 and off.any():
        raise ValueError(
            f"rows of {name} must sum to 1, but the sum is {probabilities[off][0].sum():.6g} at "
            f"{rows_of(off)}: pass every class's column, or divide coarsely rounded values by "
            "their row's sum. For independent labels, give y_true a 0/1 column for each"
        )
    if truth.ndim == 1:
        seen, codes = read_classes("y_true", truth)
        classes, notes = (order, ()) if order is not None else _classes(seen, headers, width, name)
        _check_one_name_each(classes, width, name)
        column_of = {label: position for position, label in enumerate(classes)}
        if unknown := [label for label in seen if label not in column_of]:
            raise ValueError(f"y_true has {listed(unknown, 3)}, which labels does not list")
        columns = np.array([column_of[label] for label in seen])
        return Predictions(probabilities, columns[codes], classes, notes=notes)

    # One-hot classes or many labels, whose columns pair up by name if both sides have the same.
    names, wanted = column_names(y_true) if is_frame(y_true) else [], order or headers
    if len(set(names)) == width and set(names) == set(wanted):
        truth, names = truth[:, [names.index(column) for column in wanted]], wanted
    classes = order or names or headers or list(range(width))
    _check_one_name_each(classes, width, name)
    is_one_hot = (truth.sum(axis=1) == 1).all() and not off.any()
    return Predictions(probabilities, truth.argmax(axis=1) if is_one_hot else truth, classes)


def _truth_for(y_true: Any, probabilities: Floats, name: str) -> Array:
    if len(truth := read_truth(y_true, name)) != len(probabilities):
        lengths = f"y_true has {len(truth):,} rows and {name} has {len(probabilities):,}"
        raise ValueError(f"{lengths}: their lengths must match")
    if truth.ndim == 2 and truth.shape != probabilities.shape:
        raise ValueError(
            f"y_true has shape {truth.shape} and {name} {probabilities.shape}: pass a column of "
            "probabilities for each column of y_true, or one column of each"
        )
    return truth


def _classes(
    seen: list[Any], headers: list[Any], width: int, name: str
) -> tuple[list[Any], tuple[str, ...]]:
    """The class of each column where `labels` does not say, and a note if that is a guess."""
    refuse_scores_as_labels("y_true", seen)
    if set(seen) <= set(headers) and len(set(headers)) == width:
        return headers, ()
    if len(seen) == width:
        return seen, ()
    if width == 2 and seen == [-1]:
        return [-1, 1], ()
    if all(isinstance(label, Real) and label in range(width) for label in seen):
        note = "no row has class 0: if the first column is class 1, say so in labels="
        return list(range(width)), (note,) if width > 2 and 0 not in seen else ()
    raise ValueError(
        f"{name} has {width} columns, but y_true has {len(seen):,} classes ({listed(seen)}): name "
        "each column's class with labels=, such as labels=model.classes_"
    )


def _check_one_name_each(classes: list[Any], width: int, name: str) -> None:
    if not len(set(classes)) == len(classes) == width:
        raise ValueError(
            f"labels must name each of the {width} columns of {name} once, got {listed(classes, 8)}"
        )


def _as_binary(data: Predictions, pos_label: Any) -> Predictions:
    classes, notes = data.classes, data.notes
    if pos_label is None and set(classes) not in ({0, 1}, {-1, 1}):
        pos_label = classes[1]
        notes = (f"the figures are for class {pos_label!r:.80}: pos_label picks the other",)
    pos_label = 1 if pos_label is None else pos_label
    if pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not one of the two classes, {classes}")
    column = classes.index(pos_label)
    return Predictions(data.probabilities[:, column], data.truth == column, [], column, notes)
