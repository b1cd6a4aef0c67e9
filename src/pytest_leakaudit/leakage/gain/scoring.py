"""One score over the pooled out-of-fold predictions."""

import inspect
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from ...core.labels import Labels, Task
from ...core.tables import Array, Rows, Table, as_vector
from .encoding import by_column, from_codes, hard_codes, n_classes, side_by_side, within_unit_range
from .metrics import concordance, r2, roc_auc
from .models import labels_of

Scoring = str | Callable[..., float] | None

_BUILT_IN = ("roc_auc", "roc_auc_ovr", "r2")
# Enough for any metric to tell right predictions from wrong ones.
_TRIAL_ROWS = 200


def task_of_scoring(scoring: Scoring) -> Task | None:
    """Check `scoring`. A named scorer is for regression if it can score fractions."""
    if scoring is None or callable(scoring):
        return None
    if not isinstance(scoring, str):
        raise TypeError(
            "scoring must be a scikit-learn scorer, its name, or a metric(y_true, predictions), "
            f"got {scoring!r}"
        )
    if scoring not in get_scorer_names():
        raise ValueError(
            f"scoring={scoring!r} is not a scikit-learn scorer: see "
            "sklearn.metrics.get_scorer_names(), or pass a metric(y_true, predictions)"
        )
    fractions = np.array([0.5, 1.5, 2.5])
    with suppress(ValueError, AttributeError, UserWarning):
        with warnings.catch_warnings(action="error", category=UserWarning):
            get_scorer(scoring)(_GivenValues(), fractions, fractions)
        return "regression"
    return "classification"


class PooledScorer:
    """Scores encoded predictions against the true labels.

    The default is ROC-AUC for classes (each against the rest) and R² for values, averaged over
    several label columns, and the concordance index for one risk against a time and an event.
    `span` is the width of the score's range, and `hard` says that it takes classes, not scores.
    """

    def __init__(self, labels: Labels, scoring: Scoring = None, groups: Table = None) -> None:
        self.labels, self.hard, self._on_codes = labels, False, isinstance(scoring, str)
        self._classifies = labels.task == "classification"
        self.span = 1.0 if self._classifies else math.inf
        self._metric: Any = None
        self._groups: Array | None = None
        self._is_default = scoring is None
        if scoring is None:
            self._name_default(bool(labels.survival))
        elif scoring in _BUILT_IN:
            self.name = str(scoring)
        else:
            self._adopt(scoring, groups)
            if not labels.survival:  # its predictions may be risks or times, so no way is up
                self._try_metric()

    def score(self, rows: Rows, predictions: Array) -> float:
        """NaN where the score is undefined, as on rows of one class."""
        if self._metric is not None:
            return self._apply_metric(rows, predictions)
        survival = self.labels.survival if predictions.ndim == 1 else None
        if self._is_default or survival:
            self._name_default(bool(survival))
        if survival:
            time, event = survival
            known = time.known[rows] & event.known[rows]
            happened = event.codes[rows[known]] == len(event.classes) - 1
            return concordance(time.codes[rows[known]], happened, predictions[known])
        columns = zip(self.labels.columns, by_column(predictions, self.labels), strict=True)
        scores = [_default_score(column, rows, values) for column, values in columns]
        defined = [score for score in scores if not math.isnan(score)]
        return sum(defined) / len(defined) if defined else math.nan

    def is_reversed(self, rows: Rows, predictions: Array) -> bool:
        """Whether one score for each row ranks the rows backwards: by the other class, or by time.

        A survival metric of the user's own says for itself which way its predictions point.
        """
        if predictions.ndim > 1 or (self.labels.several and self._metric is not None):
            return False
        return PooledScorer(self.labels).score(rows, predictions) < 0.5

    def _name_default(self, survival: bool) -> None:
        names = {"roc_auc" if n_classes(column) else "r2" for column in self.labels.columns}
        self.name = "concordance" if survival else " and ".join(sorted(names))
        self.span = 1.0 if survival or self._classifies else math.inf

    def _adopt(self, scoring: str | Callable[..., float], groups: Table) -> None:
        self._metric = get_scorer(scoring)
        function = getattr(self._metric, "_score_func", self._metric)
        function = function.func if hasattr(function, "keywords") else function  # a partial
        self.name = scoring if isinstance(scoring, str) else getattr(function, "__name__", "metric")
        required = [name for name, needed in _parameters(self._metric).items() if needed]
        self._takes_estimator = len(set(required) - {"groups"}) == 3
        asked = _parameters(getattr(self._metric, "_score_func", self._metric))
        if "groups" in asked and groups is not None:
            self._groups = as_vector("groups", groups)
        elif asked.get("groups"):
            raise TypeError(f"scoring={self.name} asks for `groups`: pass groups=... to the audit")

    def _apply_metric(self, rows: Rows, predictions: Array) -> float:
        labels = self.labels
        truth = labels.targets[rows] if self._on_codes else labels_of(labels, rows)
        estimator: Any = _GivenValues()
        if self._classifies and not (labels.survival and predictions.ndim == 1):
            classes = [
                np.arange(n_classes(c)) if self._on_codes or len(c.classes) < 2 else c.classes
                for c in labels.columns
            ]
            given = _GivenClasses if self.hard else _GivenScores
            estimator = given(classes if labels.several else classes[0])
            if self.hard:
                columns = zip(classes, by_column(predictions, labels), strict=True)
                predictions = side_by_side([names[hard_codes(part)] for names, part in columns])
        groups = {} if self._groups is None else {"groups": self._groups[rows]}
        if not self._takes_estimator:
            return float(self._metric(truth, predictions, **groups))
        with config_context(enable_metadata_routing=bool(groups) or None):
            return float(self._metric(estimator, predictions, truth, **groups))

    def _try_metric(self) -> None:
        """Try right and wrong predictions on it, to learn what it takes and which way is up."""
        rows, columns = self._trial_rows(), self.labels.columns
        right, wrong = (side_by_side([_guess(c, rows, by) for c in columns]) for by in (0, 1))
        # Metrics such as f1_score know the positive class only as 1.
        options = (False, True) if self._classifies else (False,)
        forms = list(product((True,) if self._on_codes else options, options))
        tried: dict[tuple[bool, bool], tuple[float, float]] = {}
        for form in tuple(forms):
            self._on_codes, self.hard = form
            try:
                with warnings.catch_warnings(action="ignore"):
                    good, bad = tried[form] = self.score(rows, right), self.score(rows, wrong)
            except Exception as error:  # not its kind of input; a true error will recur
                if isinstance(error, AttributeError) and len(forms) > 1:  # a scorer's other method
                    forms.remove(form)
                continue
            if good > bad:
                self.span = max(self.span, good - bad, 2.0 * (bad < 0 < good))
                return
        for good, bad in tried.values():
            if good < bad:
                raise ValueError(
                    f"scoring={self.name} gives right predictions {good:.3g} and wrong ones "
                    f"{bad:.3g}, but higher must be better: negate it"
                )
        self._on_codes, self.hard = next(iter(tried), forms[0])
        self.span = math.inf

    def _trial_rows(self) -> Rows:
        """Some whole groups, or rows from all over the labels' range with every class."""
        known = np.flatnonzero(self.labels.known)
        if self._groups is not None:
            return known[np.isin(self._groups[known], self._groups[known[:_TRIAL_ROWS]])]
        by_label = known[np.argsort(self.labels.codes[known], kind="stable")]
        spread = by_label[:: math.ceil(len(known) / _TRIAL_ROWS)]
        classes = (c.codes[known] for c in self.labels.columns if n_classes(c))
        firsts = (known[np.unique(codes, return_index=True)[1]] for codes in classes)
        return np.concatenate([spread, *firsts])


def _default_score(column: Labels, rows: Rows, predictions: Array) -> float:
    codes = column.codes[rows]
    if not (known := codes >= 0).all():
        rows, codes, predictions = rows[known], codes[known], predictions[known]
    if not n_classes(column):
        return r2(column.values[rows].astype(float), predictions)
    if predictions.ndim == 1:
        return roc_auc(codes == 1, predictions)
    each = [roc_auc(codes == code, predictions[:, code]) for code in np.unique(codes)]
    return float(np.mean(each)) if each else math.nan


def _guess(column: Labels, rows: Rows, wrong: int) -> Array:
    """Right or `wrong` predictions. Short of certain, so that no metric takes them as classes."""
    codes = column.codes[rows]
    if count := n_classes(column):
        return 0.998 * from_codes((codes + wrong) % count, count) + 0.002 / count
    return np.asarray(column.classes[-1 - codes if wrong else codes], dtype=float)


def _parameters(function: Callable[..., float]) -> dict[str, bool]:
    """For each named parameter, whether it is required."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # compiled
        return {}
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return {parameter.name: parameter.default is parameter.empty for parameter in named}


class _GivenValues(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer wants an estimator and features. This one takes finished predictions as features."""

    def predict(self, predictions: Array) -> Array:
        return predictions


class _GivenClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, classes: Array | list[Array]) -> None:
        self.classes = self.classes_ = classes


class _GivenClasses(_GivenClassifier):
    def predict(self, predictions: Array) -> Array:
        return predictions


class _GivenScores(_GivenClassifier):
    def decision_function(self, predictions: Array) -> Array:
        return predictions.copy()  # scikit-learn may negate it in place

    def predict_proba(self, predictions: Array) -> Array:
        if predictions.ndim == 2 and not isinstance(self.classes, list):
            totals = predictions.sum(axis=1, keepdims=True)
            proper = within_unit_range(predictions) and totals.all()
            return np.asarray(predictions / totals if proper else softmax(predictions, axis=1))
        positive = predictions if within_unit_range(predictions) else expit(predictions)
        return positive if positive.ndim == 2 else np.column_stack([1 - positive, positive])
