import json
from dataclasses import astuple

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss

from benchmarks.calibration_scenarios import allowed, distorted, tied
from pytest_leakaudit import IsotonicCalibrator, SigmoidCalibrator, compare_calibrators


def pair(model):
    return model["y_true"], model["y_prob"]


def test_losses_are_those_of_the_public_calibrators(rng):
    (y_fit, p_fit), (y, p) = (pair(distorted(rng, 500, "logit + 0.8")) for _ in range(2))
    result = compare_calibrators(calibration=(y_fit, p_fit), test=(y, p), cost=(1, 3))
    for name, calibrator in [("sigmoid", SigmoidCalibrator), ("isotonic", IsotonicCalibrator)]:
        mended = calibrator().fit(p_fit, y_fit).predict(p)
        cost = np.mean(np.where(mended >= 0.25, ~y, 3 * y))
        expected = brier_score_loss(y, mended), log_loss(y, mended), cost
        assert astuple(result.test[name]) == pytest.approx(expected)
    assert result.chosen == "sigmoid"
    assert np.array_equal(result.predict(p), SigmoidCalibrator().fit(p_fit, y_fit).predict(p))
    assert json.loads(json.dumps(result.to_dict()))["test"]["none"]["brier"] > 0


def test_calibrated_scores_are_left_alone(rng, honest):
    assert compare_calibrators(calibration=honest, test=pair(allowed(rng, 50))).chosen == "none"


def test_isotonic_is_chosen_for_a_staircase(rng):
    def staircase(n):
        p = rng.random(n)
        return rng.random(n) < np.select([p < 0.1, p < 0.9], [0.05, 0.5], 0.95), p

    assert compare_calibrators(calibration=staircase(5000), test=staircase(99)).chosen == "isotonic"


def test_neither_test_rows_nor_row_order_choose(rng):
    (y_fit, p_fit), (y, p) = (pair(distorted(rng, 150, "logit × 2")) for _ in range(2))
    first = compare_calibrators(calibration=(y_fit, p_fit), test=(y, p))
    second = compare_calibrators(calibration=(y_fit[::-1], p_fit[::-1]), test=(~y, p))
    assert (first.chosen, first.cross_validated) == (second.chosen, second.cross_validated)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(300)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_same_rows_twice_are_an_error(honest, rows, dtype):
    y, p = honest
    with pytest.raises(ValueError, match="same rows"):
        compare_calibrators(calibration=(y[rows], p[rows].astype(dtype)), test=honest)


def test_equal_scores_alone_are_not_the_same_rows(rng, honest):
    first, second = (pair(allowed(rng, 300, scores=tied)) for _ in range(2))
    assert compare_calibrators(calibration=first, test=second).chosen == "none"
    redrawn = rng.random(2000) < honest[1], honest[1]
    assert compare_calibrators(calibration=honest, test=redrawn).chosen == "none"


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        (([0, 0, 1], [0.1, 0.2, 0.3]), "2 rows of each class"),
        (([0.1, 0.2, 0.3], [0, 0, 1]), "in calibration=.*swapped"),
        ([0.1, 0.2, 0.3], "must be a pair"),
    ],
)
def test_misuse(honest, calibration, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_calibrators(calibration=calibration, test=honest)
