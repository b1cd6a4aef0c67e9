import json
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss

from benchmarks.calibration_calibrators import MODELS, SCORES, sigmoid_losses
from benchmarks.calibration_scenarios import allowed, distorted, many_classes, many_labels, tied
from pytest_leakaudit import (
    IsotonicCalibrator,
    SigmoidCalibrator,
    TemperatureCalibrator,
    audit_calibrated,
    compare_calibrators,
)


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


@pytest.mark.parametrize(
    ("name", "choice", "least"),
    [
        ("calibrated", "none", 18),
        ("odds × 2.7, 6% events", "sigmoid", 16),
        ("far too high", "sigmoid", 20),
    ],
)
def test_choices_in_20_runs(rng, name, choice, least):
    n, draw = SCORES[name]
    runs = [compare_calibrators(calibration=draw(rng, n), test=draw(rng, 50)) for _ in range(20)]
    assert [run.chosen for run in runs].count(choice) >= least


def test_overconfidence_is_mended(rng):
    n, draw = SCORES["logit × 2"]
    for _ in range(5):
        y, p = draw(rng, 5000)
        mended = compare_calibrators(calibration=draw(rng, n), test=(y, p)).predict(p)
        assert [audit_calibrated(y, q).verdict for q in (p, mended)] == ["fail", "pass"]


@pytest.mark.parametrize("name", MODELS)
def test_the_sigmoid_is_no_worse_than_scikit_learns(name):
    _, ours, theirs = sigmoid_losses(MODELS[name], seed=0)
    assert ours <= theirs + 0.002


@pytest.mark.parametrize(("sharpness", "chosen"), [(1, "none"), (2, "temperature")])
def test_many_classes(rng, sharpness, chosen):
    first, (y, p) = (pair(many_classes(rng, 1500, 4, sharpness)) for _ in range(2))
    result = compare_calibrators(calibration=first, test=(y, p))
    assert (result.chosen, [*result.test]) == (
        chosen,
        ["none", "temperature", "sigmoid", "isotonic"],
    )
    gate = audit_calibrated(y, result.predict(p))
    assert gate.verdict == "pass"
    assert astuple(result.test[chosen])[:2] == pytest.approx((gate.brier, gate.log_loss))
    with pytest.raises(ValueError, match="same rows"):
        compare_calibrators(calibration=(y[:500], p[:500]), test=(y, p))


def test_a_shifted_class_needs_more_than_a_temperature(rng):
    def shifted():
        y, p = pair(many_classes(rng, 2000, 3))
        return y, p * [6, 1, 1] / (p @ [6, 1, 1])[:, None]

    assert compare_calibrators(calibration=shifted(), test=shifted()).chosen == "sigmoid"


@pytest.mark.parametrize("pos_label", [0, 1])
def test_two_columns_come_back_as_two(rng, pos_label):
    first, (y, p) = (pair(many_classes(rng, 1000, 2, sharpness=2)) for _ in range(2))
    result = compare_calibrators(calibration=first, test=(y, p), pos_label=pos_label)
    assert log_loss(y, result.predict(p)) == pytest.approx(result.test["sigmoid"].log_loss)


def test_columns_that_do_not_match_are_refused(rng):
    first, (y, p) = (pair(many_classes(rng, 300, 3)) for _ in range(2))
    with pytest.raises(ValueError, match="same columns"):
        compare_calibrators(calibration=first, test=(y, pd.DataFrame(p)[[2, 1, 0]]))
    with pytest.raises(ValueError, match="same columns"):
        compare_calibrators(calibration=first, test=(y, p)).predict(pd.DataFrame(p)[[2, 1, 0]])
    with pytest.raises(ValueError, match="independent labels"):
        compare_calibrators(calibration=pair(many_labels(rng, 300, 3)), test=(y, p))


def test_the_comparison_prints_a_line_for_each_candidate(rng):
    fitting, test = (pair(distorted(rng, 500, "logit + 0.8")) for _ in range(2))
    result = compare_calibrators(calibration=fitting, test=test, cost=(1, 3))
    headline, header, *lines = str(result).splitlines()
    assert headline.startswith("chosen: sigmoid")
    assert header.endswith("(brier / log loss / cost)")
    assert [line.split()[0] for line in lines] == ["none", "sigmoid", "isotonic"]
    assert lines[1].endswith("{:.3f} / {:.3f} / {:.3f}".format(*astuple(result.test["sigmoid"])))


def test_a_frame_keeps_its_class_names(rng):
    scores = pd.DataFrame(rng.dirichlet([1, 1, 1], 600), columns=["low", "medium", "high"])
    y = np.array([rng.choice(scores.columns, p=row) for row in scores.to_numpy()])
    pairs = {"calibration": (y[:300], scores[:300]), "test": (y[300:], scores[300:])}
    pd.testing.assert_frame_equal(compare_calibrators(**pairs).predict(scores), scores, atol=0.2)
    scaled = TemperatureCalibrator().fit(scores, y).predict(scores)
    pd.testing.assert_frame_equal(scaled, scores, atol=0.2)
