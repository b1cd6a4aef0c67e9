"""Two small estimators that map scores to probabilities."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import optimize, special
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..core.tables import as_vector
from .inputs import Floats, read_outcomes, read_scores, read_weights

__tracebackhide__ = True


class _Calibrator(BaseEstimator, ABC):  # type: ignore[misc]
    def __init__(self, *, pos_label: Any = None) -> None:
        self.pos_label = pos_label

    def fit(self, scores: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the map from one column of scores, on any scale, and their true labels."""
        outcomes = read_outcomes("y", y, self.pos_label)
        values = read_scores("scores", scores, len(outcomes))
        weights = np.ones(len(values))
        if sample_weight is not None:
            weights = read_weights(sample_weight, len(values))
        # Pooling tied scores first makes the fit blind to row order.
        counted = weights > 0
        distinct, codes = np.unique(values[counted], return_inverse=True)
        positives, totals = (
            np.bincount(codes, w[counted]).astype(float) for w in (weights * outcomes, weights)
        )
        self._fit(distinct, positives, totals)
        return self

    def predict(self, scores: Any) -> Floats:
        """The probability of the positive class for each score."""
        check_is_fitted(self)
        values = as_vector("scores", scores)
        return self._predict(read_scores("scores", values)) if len(values) else np.empty(0)

    @abstractmethod
    def _fit(self, scores: Floats, positives: Floats, totals: Floats) -> None: ...

    @abstractmethod
    def _predict(self, scores: Floats) -> Floats: ...


class SigmoidCalibrator(_Calibrator):
    """Platt scaling: `expit(slope_ * (score - center_) / scale_ + intercept_)`.

    The map is the same however the scores are shifted or scaled, and keeps their ranks when
    `slope_` is positive. `pos_label` is needed unless labels are 0/1, −1/1 or bool.
    """

    def _fit(self, scores: Floats, positives: Floats, totals: Floats) -> None:
        # Platt's softened targets keep the fit finite when the classes separate.
        negatives = totals - positives
        high, low = 1 - 1 / (positives.sum() + 2), 1 / (negatives.sum() + 2)
        targets = (high * positives + low * negatives) / totals
        shares = totals / totals.sum()

        self.center_ = float(scores[np.searchsorted(np.cumsum(shares), 0.5)])
        self.scale_ = float(shares @ np.abs(scores - self.center_)) or 1.0
        design = np.stack([(scores - self.center_) / self.scale_, np.ones(len(scores))])

        def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
            logits = coefficients @ design
            loss = shares @ (np.logaddexp(0, logits) - targets * logits)
            return loss, design @ (shares * (special.expit(logits) - targets))

        def hessian(coefficients: Floats) -> Floats:
            fitted = special.expit(coefficients @ design)
            return np.asarray(design * (shares * fitted * (1 - fitted)) @ design.T)

        solution = optimize.minimize(
            loss_and_gradient,
            [0.0, special.logit(shares @ targets)],
            jac=True,
            hess=hessian,
            method="trust-ncg",
            options={"gtol": 1e-10},
        )
        self.slope_, self.intercept_ = solution.x.tolist()

    def _predict(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standard = np.nan_to_num((scores - self.center_) / self.scale_)
            return np.asarray(special.expit(self.slope_ * standard + self.intercept_))


class IsotonicCalibrator(_Calibrator):
    """The non-decreasing map closest to the labels: straight lines through `knots_`, `values_`.

    It makes ties, often predicts exactly 0 or 1, and is flat outside the fitted range.
    `pos_label` is needed unless labels are 0/1, −1/1 or bool.
    """

    def _fit(self, scores: Floats, positives: Floats, totals: Floats) -> None:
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
