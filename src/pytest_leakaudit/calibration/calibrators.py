"""Three small estimators that map scores to probabilities."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import optimize, special
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..core.tables import Array, Floats, as_vector, is_frame, table_like
from .inputs import (
    lie_in_unit_interval,
    read_matrix,
    read_outcomes,
    read_scores,
    read_weights,
    rows_off_one,
)
from .logistic import fit_logistic, logistic_loss
from .losses import EPSILON, incurred
from .predictions import match_columns

# A score of 0 is read as half of the least one seen. Where no score is small, as half of this:
# one vote in a forest of the default size.
_LARGEST_FLOOR = 0.01
# Temperatures are sought within this logarithm of the typical range of a row's logits.
_LOG_RANGE = 12.0


class _OneColumnCalibrator(BaseEstimator, ABC):  # type: ignore[misc]
    def __init__(self, *, pos_label: Any = None) -> None:
        self.pos_label = pos_label

    def fit(self, scores: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the map from one column of scores, on any scale, and their true labels."""
        outcomes = read_outcomes("y", y, self.pos_label)
        values = read_scores("scores", scores, len(outcomes))
        weights = read_weights(sample_weight, len(values))
        # Pooling tied scores first makes the fit blind to row order.
        counted = weights > 0
        distinct, codes = np.unique(values[counted], return_inverse=True)
        positives, totals = (np.bincount(codes, w[counted]) for w in (weights * outcomes, weights))
        self._fit(distinct, positives, totals)
        return self

    def predict(self, scores: Any) -> Floats:
        """The probability of the positive class for each score."""
        check_is_fitted(self)
        values = as_vector("scores", scores)
        return self._predict(read_scores("scores", values)) if len(values) else np.empty(0)

    @abstractmethod
    def _fit(self, scores: Floats, positives: Array, totals: Array) -> None: ...

    @abstractmethod
    def _predict(self, scores: Floats) -> Floats: ...


class SigmoidCalibrator(_OneColumnCalibrator):
    """Platt scaling, of the score or of its logit.

    Only a sigmoid of the logit undoes overconfidence, but one of the score suits a forest's votes
    better. So where the scores lie in [0, 1] both are fitted, and the lower loss wins.

    Parameters
    ----------
    pos_label : label, optional
        The class that the scores predict. Not needed for 0/1, −1/1 or bool.

    Attributes
    ----------
    on_logits_ : bool
        Whether `x` below is the score's logit, or the score itself.
    slope_, intercept_, center_, scale_ : float
        The map is ``expit(slope_ * (x - center_) / scale_ + intercept_)``. It keeps the ranks of
        the scores if `slope_` is positive.

    References
    ----------
    Platt (1999). Probabilistic outputs for support vector machines and comparisons to regularized
    likelihood methods. Advances in Large Margin Classifiers.

    Examples
    --------
    >>> scores, y = [0.01] * 100 + [0.99] * 100, [0] * 80 + [1] * 100 + [0] * 20
    >>> SigmoidCalibrator().fit(scores, y).predict([0.01, 0.99]).round(1)
    array([0.2, 0.8])
    """

    def _fit(self, scores: Floats, positives: Array, totals: Array) -> None:
        # Platt's softened targets keep the fit finite when the classes separate.
        negatives = totals - positives
        high, low = 1 - 1 / (positives.sum() + 2), 1 / (negatives.sum() + 2)
        targets = high * positives + low * negatives
        loss, *fit = _fit_sigmoid(scores, targets, totals)
        self.on_logits_ = False
        if lie_in_unit_interval(scores):
            self._floors = _floor(scores), _floor(1 - scores)
            other_loss, *other_fit = _fit_sigmoid(self._logits(scores), targets, totals)
            # Two distinct scores fit equally well either way, and rounding must not choose.
            if other_loss < loss * (1 - 1e-9):
                fit, self.on_logits_ = other_fit, True
        self.slope_, self.intercept_, self.center_, self.scale_ = fit

    def _logits(self, scores: Floats) -> Floats:
        return _log(scores, self._floors[0]) - _log(1 - scores, self._floors[1])

    def _predict(self, scores: Floats) -> Floats:
        x = self._logits(scores) if self.on_logits_ else scores
        with np.errstate(over="ignore"):
            standard = np.nan_to_num((x - self.center_) / self.scale_)
            return np.asarray(special.expit(self.slope_ * standard + self.intercept_))


class IsotonicCalibrator(_OneColumnCalibrator):
    """The non-decreasing map that is closest to the labels.

    It makes ties, often predicts exactly 0 or 1, and is flat outside the fitted range.

    Parameters
    ----------
    pos_label : label, optional
        The class that the scores predict. Not needed for 0/1, −1/1 or bool.

    Attributes
    ----------
    knots_, values_ : ndarray
        The map joins these points with straight lines.

    References
    ----------
    Zadrozny and Elkan (2002). Transforming classifier scores into accurate multiclass probability
    estimates. KDD.

    Examples
    --------
    >>> IsotonicCalibrator().fit([1, 2, 3, 4], [0, 1, 0, 1]).predict([1, 2, 3, 4])
    array([0. , 0.5, 0.5, 1. ])
    """

    def _fit(self, scores: Floats, positives: Array, totals: Array) -> None:
        fit = optimize.isotonic_regression(positives / totals, weights=totals)
        ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
        self.knots_: Floats = scores[ends]
        self.values_: Floats = np.clip(fit.x[ends], 0, 1)

    def _predict(self, scores: Floats) -> Floats:
        # np.interp divides by the gap between knots first, which overflows for near ties.
        inside = np.clip(scores, self.knots_[0], self.knots_[-1])
        left = np.searchsorted(self.knots_, inside, side="right") - 1
        right = np.minimum(left + 1, len(self.knots_) - 1)
        gap = self.knots_[right] - self.knots_[left]
        along = (inside - self.knots_[left]) / np.where(gap > 0, gap, 1)
        low, high = self.values_[left], self.values_[right]
        return np.asarray(np.minimum(low + along * (high - low), high))


class TemperatureCalibrator(BaseEstimator):  # type: ignore[misc]
    """Divide every logit by one number, which leaves each row's top class as it is.

    Scores are one column, or one for each class. They are read as probabilities if they could be
    (in [0, 1], with rows that sum to 1), and as logits otherwise.

    Parameters
    ----------
    pos_label : label, optional
        The class that one column predicts. Not needed for 0/1, −1/1 or bool.
    labels : array-like, optional
        The class of each column, as for `audit_calibrated`.

    Attributes
    ----------
    temperature_ : float
        Above 1 if the scores were overconfident.

    References
    ----------
    Guo, Pleiss, Sun and Weinberger (2017). On calibration of modern neural networks. ICML.

    Examples
    --------
    >>> scores, y = [[0.98, 0.01, 0.01]] * 1000, [0] * 800 + [1] * 100 + [2] * 100
    >>> TemperatureCalibrator().fit(scores, y).predict(scores[:1]).round(2)
    array([[0.8, 0.1, 0.1]])
    """

    def __init__(self, *, pos_label: Any = None, labels: Any = None) -> None:
        self.pos_label = pos_label
        self.labels = labels

    def fit(self, scores: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the temperature of least log loss, given the true labels or their one-hot form."""
        values = read_matrix("scores", scores)
        self._width = values.shape[1:]
        self._floor = None
        if _are_probabilities(values):
            self._floor = _floor(values if self._width else np.minimum(values, 1 - values))
        logits = self._logits(values)
        if self._width:
            truth = match_columns(y, scores, special.softmax(logits, axis=1), self.labels).truth
            if truth.ndim == 2:
                raise ValueError("y has several labels in a row: fit one calibrator for each label")
        else:
            truth = read_outcomes("y", as_vector("y", y, len(values)), self.pos_label)
        weights = read_weights(sample_weight, len(values))
        shares = weights / weights.sum()
        scale = float(shares @ -logits.min(axis=1)) or 1.0
        logits /= scale
        # One more row, of no class in particular, keeps the fit finite when no row is wrong.
        doubt = 1 / (np.count_nonzero(weights) + 1)
        seen = shares @ ((1 - doubt) * incurred(logits, truth) + doubt * logits.mean(axis=1))

        def gradient(log_sharpness: float) -> float:
            odds = np.exp(np.exp(log_sharpness) * logits)
            return float(shares @ (np.einsum("ij,ij->i", odds, logits) / odds.sum(axis=1)) - seen)

        # Scores that point the wrong way are flattened, as a temperature cannot turn them round.
        best = -_LOG_RANGE if gradient(-_LOG_RANGE) >= 0 else _LOG_RANGE
        if best > 0 and gradient(best) > 0:
            best = optimize.brentq(gradient, -_LOG_RANGE, _LOG_RANGE, xtol=1e-10)
        self.temperature_ = max(scale / float(np.exp(best)), 1e-300)
        return self

    def predict(self, scores: Any) -> Any:
        """Probabilities, in the shape of `scores`; a frame keeps its class names."""
        check_is_fitted(self)
        values = read_matrix("scores", scores)
        if values.shape[1:] != self._width:
            raise ValueError(f"scores has shape {values.shape}, unlike the scores that were fitted")
        if self._width and self._floor is not None and not _are_probabilities(values):
            raise ValueError("scores must be probabilities, like the scores that were fitted")
        with np.errstate(over="ignore"):
            probabilities = special.softmax(self._logits(values) / self.temperature_, axis=1)
        if not self._width:
            return probabilities[:, 1]
        return table_like(scores, probabilities) if is_frame(scores) else probabilities

    def _logits(self, values: Floats) -> Floats:
        """One column for each class, each row's largest being 0."""
        if not self._width:
            values = np.column_stack([0 * values if self._floor is None else 1 - values, values])
        logits = values if self._floor is None else _log(values, self._floor)
        return np.asarray(logits - logits.max(axis=1, keepdims=True))


def _are_probabilities(values: Floats) -> bool:
    return lie_in_unit_interval(values) and (values.ndim == 1 or not rows_off_one(values).any())


def _floor(probabilities: Floats) -> float:
    return max(float(probabilities.min(where=probabilities > 0, initial=_LARGEST_FLOOR)), EPSILON)


def _log(probabilities: Floats, floor: float) -> Floats:
    """Finite at 0, yet still rising below the floor, so that no ranks are lost."""
    inside = probabilities.clip(0, 1)
    return np.asarray(np.log(np.maximum(inside, (inside + floor) / 2)))


def _fit_sigmoid(x: Floats, targets: Floats, totals: Floats) -> tuple[float, ...]:
    """The loss, then the slope, intercept, centre and scale."""
    shares = totals / totals.sum()
    centre = float(x[np.searchsorted(np.cumsum(shares), 0.5)])
    scale = float(shares @ np.abs(x - centre)) or 1.0
    x = (x - centre) / scale
    line = fit_logistic(x, targets, totals) or (0.0, special.logit(targets.sum() / totals.sum()))
    return logistic_loss(line, x, totals, (float(targets @ x), targets.sum())), *line, centre, scale
