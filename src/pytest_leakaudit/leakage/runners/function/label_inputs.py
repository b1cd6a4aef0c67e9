"""Refuse misuse of the label audit before any long work."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from ....core.labels import Labels, Task, check_task
from ....core.tables import Array, as_array, column_names, is_frame, n_rows
from ...compare.comparer import Comparer
from ...gain.encoding import CannotScore, class_codes, label_widths
from ...gain.fits import original_features
from ...gain.predictions import prediction_values
from ...gain.scoring import Scoring, task_of_scoring
from ...trials import Output, Part
from .outputs import SHAPES, OutputReader, splits_by_itself


def stated_task(task: Any, model: Any, scoring: Scoring, fit_on: Any) -> Task | None:
    """Check the arguments that describe the evaluation, and return the task that they imply."""
    if fit_on not in ("prepared", "original"):
        raise ValueError(f'fit_on must be "prepared" or "original", got {fit_on!r}')
    if model is None and fit_on == "original":
        raise ValueError('fit_on="original" says where to fit a model: pass model=... as well')
    check_task(task)
    claims = {
        f"task={task!r}": task,
        f"model={type(model).__name__}": None if model is None else _task_of_model(model),
        f"scoring={scoring!r}": task_of_scoring(scoring),
    }
    claims = {argument: claim for argument, claim in claims.items() if claim is not None}
    if len(set(claims.values())) > 1:
        said = ", but ".join(f"{argument} means {claim}" for argument, claim in claims.items())
        raise ValueError(f"{said}: make them agree")
    return next(iter(claims.values()), None)


def _task_of_model(model: Any) -> Task | None:
    if isinstance(model, type):
        raise TypeError(f"model must be an instance: write {model.__name__}(), not the class")
    predicts = any(hasattr(model, name) for name in ("predict", "predict_proba"))
    if not (hasattr(model, "fit") and predicts):
        raise TypeError(f"model must be an estimator with fit and predict, got {model!r:.80}")
    tagged = hasattr(model, "__sklearn_tags__") or hasattr(model, "_get_tags")
    if (tagged and is_classifier(model)) or hasattr(model, "predict_proba"):
        return "classification"
    return "regression" if tagged and is_regressor(model) else None


def check_labels(labels: Labels) -> None:
    for column in labels.columns:
        _check_label_column(column)


def _check_label_column(labels: Labels) -> None:
    classes = labels.classes
    fractions = classes.dtype.kind == "f" and np.any(classes != np.round(classes))
    if labels.task == "classification" and fractions and 2 * len(classes) > labels.known.sum() > 20:
        raise ValueError(
            f"y is continuous ({len(classes):,} values, such as {classes[1]}), but the model, "
            "scoring or task is for classification: use a regressor and a regression score"
        )
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y holds an infinite value: mark a missing label with NaN")


def returns_predictions(
    reader: OutputReader, comparer: Comparer, first: Output, labels: Labels, model: Any, fit_on: str
) -> bool:
    """Tell predictions from features, and check that the arguments suit them."""
    name, part = reader.name, first.parts[-1]
    if not reader.asks_for_split:
        if _looks_self_split(reader, comparer, part, labels, model):
            raise TypeError(
                f"{splits_by_itself(name, 'predictions')}\n\n"
                "If this is a feature, return it as a table with one column, or pass `model`."
            )
    elif reader.sides == ("test",):
        narrow = not sparse.issparse(part.table) and _is_narrow(
            prediction_values(comparer, part), labels
        )
        if model is None:
            return narrow
        if fit_on == "prepared" or (np.ndim(part.table) == 1 and not is_frame(part.table)):
            raise TypeError(
                f"`{name}` returns the held-out rows only. If these are predictions, leave "
                f"`model` out; a model needs the training rows too. {SHAPES}"
            )
    if fit_on == "original":
        try:
            original_features(comparer, first)
        except CannotScore as reason:
            raise ValueError(f"`{name}`: {reason}") from None
    return False


def as_predicted(comparer: Comparer, first: Output, labels: Labels) -> Labels:
    """Labels alone cannot tell ratings from classes; the predictions can."""
    values = prediction_values(comparer, first.parts[0])
    if not labels.several:
        return _with_task_of(values, labels)
    if values.shape[1:] != (len(labels.several),):
        return labels
    columns = tuple(map(_with_task_of, values.T, labels.several))
    classifies = all(column.task == "classification" for column in columns)
    return replace(labels, several=columns, task=labels.task if classifies else "regression")


def _with_task_of(values: Array, labels: Labels) -> Labels:
    if values.ndim == 2:
        return replace(labels, task="classification")
    numeric = labels.classes.dtype.kind in "iuf" and values.dtype.kind == "f"
    if numeric and len(labels.classes) > 2 and class_codes(values, labels) is None:
        return replace(labels, task="regression")
    return labels


def _is_narrow(values: Any, labels: Labels) -> bool:
    """One value for each row, or one for each class or label column."""
    if values.ndim != 2:
        return bool(values.ndim == 1)
    if labels.several:
        return values.shape[1] in map(sum, label_widths(labels))
    n_classes = len(labels.classes)
    return bool(
        values.shape[1] == n_classes
        or (labels.task == "classification" and 1 < values.shape[1] < n_classes)
    )


def _looks_self_split(
    reader: OutputReader, comparer: Comparer, part: Part, labels: Labels, model: Any
) -> bool:
    table = part.table
    whole = n_rows(table) == comparer.data.n_rows
    if sparse.issparse(table):
        return False
    if is_frame(table) and (whole or reader.features & set(column_names(table))):
        return False
    values = prediction_values(comparer, part) if is_frame(table) else as_array(table)
    if values.dtype.kind not in "biuf":
        return values.ndim == 1 and class_codes(values, labels) is not None
    if whole and (model is not None or part.labels is not None or getattr(table, "name", None)):
        return False
    if values.ndim == 1:
        return True
    as_wide_as_X = len(column_names(comparer.data.X)) == values.shape[1]
    per_class = values.shape[1:] == (len(labels.classes),) and not as_wide_as_X
    return bool(per_class and np.allclose(values.sum(axis=1), 1))
