"""Fit a seeded clone of the user's model, and read what it predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ...core.labels import Labels
from ...core.seeds import seeded_globals
from ...core.tables import Array, Rows, Table, as_array, take_rows
from .encoding import class_codes, encoded, from_class_scores, from_codes, n_classes, side_by_side


@dataclass(frozen=True, eq=False)
class FittedModel:
    model: Any
    labels: Labels
    on_codes: bool

    def predict(self, X: Table, hard: bool = False) -> Array:
        """Encoded predictions: scores where the model has them, unless they are to be `hard`."""
        model, labels = self.model, self.labels
        methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
        if hard or not methods or labels.task == "regression":
            values = as_array(model.predict(X))
            values = values[:, 0] if values.shape[1:] == (1,) else values
            if self.on_codes:
                return from_codes(values.astype(np.intp), n_classes(labels))
            return encoded(values, labels)
        scores, classes = getattr(model, methods[0])(X), getattr(model, "classes_", None)
        if not labels.several:
            return self._class_scores(scores, classes, labels)
        if not isinstance(scores, list):
            return encoded(as_array(scores), labels)
        each = zip(scores, classes or [None] * len(scores), labels.several, strict=True)
        return side_by_side([self._class_scores(*one) for one in each])

    def _class_scores(self, scores: Any, classes: Any, column: Labels) -> Array:
        """`classes` are those that the model met, which may be fewer than there are."""
        scores, count = np.asarray(scores, dtype=float), n_classes(column)
        if scores.ndim == 1 and count == 2:
            return np.asarray(scores)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        if classes is not None and not self.on_codes:
            classes = class_codes(as_array(classes), column)
        codes = np.arange(scores.shape[1]) if classes is None else classes
        return from_class_scores(scores, codes, count)


def labels_of(labels: Labels, rows: Rows) -> Table:
    """The labels of some rows for a model or a metric: survival libraries find fields by name."""
    has_fields = labels.survival and labels.names
    return take_rows(labels.native, rows) if has_fields else labels.values[rows]


def fit_model(model: Any, X: Table, y: Table, labels: Labels, seed: int) -> FittedModel:
    """Fit on the user's own labels, which `pos_label` and `class_weight` refer to.

    A model that refuses them gets class codes, the only labels that XGBoost takes.
    """
    try:
        return FittedModel(_fitted(model, X, y, seed), labels, on_codes=False)
    except (ValueError, TypeError):
        codes = class_codes(y, labels) if n_classes(labels) else None
        if codes is None or (y.dtype.kind == "i" and np.array_equal(codes, y)):
            raise
    return FittedModel(_fitted(model, X, codes, seed), labels, on_codes=True)


def _fitted(model: Any, X: Table, y: Table, seed: int) -> Any:
    fresh = clone(model, safe=False)
    parameters = fresh.get_params() if hasattr(fresh, "get_params") else {}
    if unseeded := [k for k, v in parameters.items() if k.endswith("random_state") and v is None]:
        fresh.set_params(**dict.fromkeys(unseeded, seed))
    with seeded_globals(seed):
        fresh.fit(X, y)
    return fresh
