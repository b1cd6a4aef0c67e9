"""One score over the pooled out-of-fold predictions."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import get_scorer_names

from ..core.labels import Labels, Task
from ..core.tables import Array, Rows, Table

__tracebackhide__ = True

Scoring = str | Callable[[Any, Any], float] | None

_REGRESSION_WORDS = ("r2", "error", "deviance", "variance", "pinball")
_RANK_WORDS = ("roc_auc", "average_precision", "top_k")
_PROBABILITY_WORDS = ("log_loss", "brier")


def task_of_scoring(scoring: Scoring) -> Task | None:
    """Check `scoring`, and say which task a scorer's name implies."""
    if scoring is None:
        return None
    if isinstance(scoring, str):
        if scoring not in get_scorer_names():
            raise ValueError(
                f"scoring={scoring!r} is not a scikit-learn scorer: see "
                "sklearn.metrics.get_scorer_names(), or pass a metric(y_true, predictions)"
            )
        regression = any(word in scoring for word in _REGRESSION_WORDS)
        return "regression" if regression else "classification"
    if not callable(scoring) or type(scoring).__module__.startswith("sklearn.metrics._scorer"):
        raise TypeError(
            f"scoring must be a scorer's name or a metric(y_true, predictions), got {scoring!r}"
        )
    return None


class PooledScorer:
    """Predictions are numbers: values, class codes, or a score for each class (one if binary)."""

    def __init__(self, labels: Labels, scoring: Scoring = None) -> None:
        self.labels, self.scoring = labels, scoring
        self.classifies = labels.task == "classification"
        default = "roc_auc" if self.classifies else "r2"
        self.name: str = getattr(scoring, "__name__", None) or str(scoring or default)
        self.needs: Literal["ranks", "probabilities", "labels", "values"] = "labels"
        if not self.classifies:
            self.needs = "values"
        elif callable(scoring) or any(word in self.name for word in _RANK_WORDS):
            self.needs = "ranks"
        elif any(word in self.name for word in _PROBABILITY_WORDS):
            self.needs = "probabilities"

    def predict(self, model: Any, X: Table) -> Array:
        """Predictions of a model that was fitted on values, or on codes of some classes."""
        if self.needs == "values":
            return np.asarray(model.predict(X), dtype=float).reshape(-1)
        return np.asarray(model.predict_proba(X), dtype=float)[:, 1]

    def __call__(self, tests: Sequence[Rows], predictions: Sequence[Array]) -> float:
        """Score each fold's predictions for its held-out rows together, on the true labels."""
        rows, pooled = np.concatenate(tests), np.concatenate(predictions)
        return roc_auc(self.labels.codes[rows] == 1, pooled)


def roc_auc(positive: Array, scores: Array) -> float:
    """From one ranking; scikit-learn's input checks would cost more than the rest of a sham."""
    n_positive = int(positive.sum())
    pairs = n_positive * (len(positive) - n_positive)
    if pairs == 0:
        return np.nan
    return float(rankdata(scores)[positive].sum() - n_positive * (n_positive + 1) / 2) / pairs
