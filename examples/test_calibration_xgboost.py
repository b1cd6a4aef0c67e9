"""An XGBoost model, from training rows through calibration rows to a cost-aware gate."""

import numpy as np
import pytest
from scipy.special import expit

from pytest_leakaudit import (
    assert_calibrated,
    assert_recalibration_not_worse,
    audit_calibrated,
    compare_calibrators,
)

xgboost = pytest.importorskip("xgboost")

COST = (1, 9)  # a missed case costs as much as nine false alarms


@pytest.fixture(scope="module")
def scored():
    """Labels and raw scores of the calibration rows and of the test rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 8))
    y = rng.random(len(X)) < expit(X[:, 0] + 0.7 * X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) - 2.3)
    train, calibration, test = np.split(np.arange(len(y)), [4000, 8000])
    # Weighting up the rare class is common, and inflates every probability.
    model = xgboost.XGBClassifier(n_estimators=50, max_depth=3, scale_pos_weight=6, n_jobs=1)
    scores = model.fit(X[train], y[train]).predict_proba(X)[:, 1]
    return {
        "calibration": (y[calibration], scores[calibration]),
        "test": (y[test], scores[test]),
    }


def test_the_raw_scores_are_too_high(scored):
    result = audit_calibrated(*scored["test"])
    assert result.verdict == "fail"
    assert result.findings[0].direction == "too high"


def test_the_calibrated_model_can_ship(scored):
    y, raw = scored["test"]
    calibrated = compare_calibrators(**scored, cost=COST).predict(raw)

    result = assert_calibrated(y, calibrated, cost=COST, at=0.1)
    # The old model acted on raw scores from 0.5; the new one acts from result.threshold.
    assert_recalibration_not_worse(y, raw, calibrated, cost=COST, threshold=0.5)
    assert result.cost < np.mean(~y) * COST[0]  # cheaper than acting on every case
