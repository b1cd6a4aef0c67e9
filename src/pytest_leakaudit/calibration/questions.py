"""The yes-or-no questions that a model's probabilities answer: one, or one a class and one more."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.tables import Rows, as_array, as_vector, column_names, factorize, is_frame, is_table
from ..core.text import first_few
from .cases import Cases
from .inputs import (
    Flags,
    Floats,
    check_aligned,
    read_classes,
    read_outcomes,
    read_probabilities,
    read_weights,
    refuse_scores_as_labels,
)

__tracebackhide__ = True

TOP_LABEL = "top label"
_SIGNED = ({0, 1}, {-1, 1})
# Beside the largest weight a smaller one counts for nothing, and its powers would underflow.
_LEAST_WEIGHT = 1e-30


@dataclass(frozen=True, eq=False)
class Predictions:
    """Checked input, less the rows of weight 0. `classes` is empty for a binary problem."""

    probabilities: Floats
    truth: Flags | Rows
    classes: list[Any]
    weights: Floats | None
    groups: Rows | None
    n_given: int
    counted: Rows | slice
    assumed_positive: Any  # the second of two columns' classes, where nothing else chose one

    def questions(self) -> Iterator[tuple[str, Cases]]:
        """The main question first. They are made one at a time, as there may be thousands."""
        if not self.classes:
            yield "", self._cases(self.probabilities, self.truth)
            return
        right = self.probabilities.argmax(axis=1) == self.truth
        yield TOP_LABEL, self._cases(self.probabilities.max(axis=1), right)
        for code, label in enumerate(self.classes):
            yield (
                f"class {label!r:.80}",
                self._cases(self.probabilities[:, code], self.truth == code),
            )

    def _cases(self, scores: Floats, outcomes: Any) -> Cases:
        return Cases(np.ascontiguousarray(scores), outcomes, self.weights, self.groups)


def read_predictions(
    y_true: Any,
    y_prob: Any,
    *,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    name: str = "y_prob",
) -> Predictions:
    given = as_array(y_true) if is_table(y_true) else as_vector("y_true", y_true)
    if given.ndim == 2 and given.shape[1] > 1:
        raise ValueError(
            f"y_true must be one column of labels, got shape {given.shape}: pass one-hot labels "
            f"as y_true.argmax(axis=1), or check whether y_true and {name} are swapped"
        )
    labelled = as_vector("y_true", given)
    try:
        probabilities = read_probabilities(name, y_prob)
    except (TypeError, ValueError):
        if pos_label is None and labels is None and len(labelled):
            refuse_scores_as_labels("y_true", read_classes("y_true", labelled)[0])
        raise
    n_rows = len(probabilities)
    if len(labelled) != n_rows:
        raise ValueError(
            f"y_true has {len(labelled):,} rows and {name} has {n_rows:,}: their lengths must match"
        )
    order = None if labels is None else as_vector("labels", labels).tolist()
    truth: Flags | Rows
    classes: list[Any] = []
    assumed_positive = None
    if probabilities.ndim == 1:
        if order is not None and len(order) > 2:
            raise ValueError(f"labels names {len(order)} classes, but {name} has only one column")
        truth = read_outcomes("y_true", labelled, pos_label, order)
    else:
        headers = column_names(y_prob) if is_frame(y_prob) else None
        classes, truth = _match_columns(labelled, probabilities.shape[1], order, headers, name)
        if len(classes) == 2:
            positive = _positive_column(classes, pos_label)
            if pos_label is None and set(classes) not in _SIGNED:
                assumed_positive = classes[positive]
            probabilities, truth, classes = probabilities[:, positive], truth == positive, []
        elif pos_label is not None:
            raise ValueError(
                f"pos_label={pos_label!r} has no meaning for {len(classes)} columns, where every "
                "class is judged: leave it out, or pass that class's column and `y_true == label`"
            )

    weights, counted = _read_counted_weights(sample_weight, n_rows)
    return Predictions(
        probabilities[counted],
        truth[counted],
        classes,
        weights,
        _read_group_codes(groups, n_rows, counted),
        n_rows,
        counted,
        assumed_positive,
    )


def read_binary(y_true: Any, y_prob: Any, name: str, pos_label: Any) -> Cases:
    """Unsorted cases, for work that knows only two classes."""
    check_aligned(**{"y_true": y_true, name: y_prob})
    data = read_predictions(y_true, y_prob, pos_label=pos_label, name=name)
    if data.classes:
        raise ValueError(
            f"{name} has {len(data.classes)} columns, but only two classes can be compared: pass "
            "one class's column and `y_true == label`"
        )
    return next(data.questions())[1]


def _match_columns(
    y_true: Any, n_columns: int, order: list[Any] | None, headers: list[Any] | None, name: str
) -> tuple[list[Any], Rows]:
    """The class of each column, and the column of each row's label."""
    seen, codes = read_classes("y_true", y_true)
    shown = first_few([repr(label) for label in seen], 5)
    if order is None:
        refuse_scores_as_labels("y_true", seen)
        order = seen
        if headers is not None and set(seen) <= set(headers) and len(set(headers)) == n_columns:
            order = headers
        elif n_columns == 2 and seen in ([0], [1], [-1]):
            order = [min(seen[0], 0), 1]
        if len(order) != n_columns:
            raise ValueError(
                f"{name} has {n_columns} columns, but y_true has {len(seen):,} classes ({shown}): "
                "name each column's class with labels=, such as labels=model.classes_"
            )
    column_of = {label: position for position, label in enumerate(order)}
    if not len(column_of) == len(order) == n_columns:
        raise ValueError(
            f"labels must name each of the {n_columns} columns of {name} once, got "
            + first_few([repr(label) for label in order], 8)
        )
    if unknown := [repr(label) for label in seen if label not in column_of]:
        raise ValueError(f"y_true has {first_few(unknown)}, which labels does not list")
    return order, np.array([column_of[label] for label in seen])[codes]


def _positive_column(classes: list[Any], pos_label: Any) -> int:
    if pos_label is None:
        return classes.index(1) if set(classes) in _SIGNED else 1
    if pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not one of the two classes, {classes}")
    return classes.index(pos_label)


def _read_counted_weights(sample_weight: Any, n_rows: int) -> tuple[Floats | None, Rows | slice]:
    if sample_weight is None:
        return None, slice(None)
    weights = read_weights(sample_weight, n_rows)
    weights = weights / weights.max()
    heavy = weights > _LEAST_WEIGHT
    counted = slice(None) if heavy.all() else np.flatnonzero(heavy)
    return None if weights[counted].min() == 1 else weights[counted], counted


def _read_group_codes(groups: Any, n_rows: int, counted: Rows | slice) -> Rows | None:
    if groups is None:
        return None
    distinct, codes = factorize(as_vector("groups", groups, n_rows))
    if codes.min() < 0:
        raise ValueError(
            f"groups is missing at row {codes.argmin()}: give every row a group, one of its own "
            "if it stands alone"
        )
    return None if len(distinct) == n_rows else codes[counted]
