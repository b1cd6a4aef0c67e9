"""Weighted samples. The full grid of designs is in benchmarks/."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import calibration_scenarios as models
from benchmarks.calibration_scenarios import distorted, rare, rate, two_phase, uncommon
from pytest_leakaudit import audit_calibrated


@pytest.mark.parametrize("verified", models.PHASE_ONE)
@pytest.mark.parametrize("weight", [5, 200])
def test_two_phase_samples_hold_alpha(verified, weight):
    design = partial(two_phase, n=6000, verified=verified, weight=weight, scores=uncommon)
    assert rate(audit_calibrated, partial(design, side="lower edge"), runs=60) <= 0.05


@pytest.mark.parametrize("verified", models.PHASE_ONE)
@pytest.mark.parametrize("distortion", ["logit × 2", "logit / 2", "logit + 0.8"])
def test_two_phase_samples_show_plain_faults(verified, distortion):
    design = partial(two_phase, n=20_000, verified=verified, weight=20, scores=uncommon)
    scenario = partial(design, population=distorted, distortion=distortion)
    assert rate(audit_calibrated, scenario, runs=4) == 1


def test_a_stratum_that_is_often_missed_holds_alpha():
    design = partial(models.sampled, n=1000, design="controls by stratum", side="upper edge")
    assert rate(audit_calibrated, design, runs=300) <= 0.05


@pytest.mark.parametrize(("verified", "verdict"), [("screen", "inconclusive"), ("label", "pass")])
def test_events_that_a_few_unseen_rows_could_double_are_too_few(rng, verified, verdict):
    result = audit_calibrated(**two_phase(rng, 40_000, verified, weight=100, scores=rare))
    assert result.verdict == verdict
    assert ("too few events" in result.headline) == (verdict == "inconclusive")


def test_a_fully_sampled_range_is_judged_on_its_own_rows(rng):
    model = two_phase(rng, 20_000, "score", weight=200)
    top = model["sample_weight"] == 1
    model["y_prob"][top] = model["y_prob"][top] ** 0.5
    assert audit_calibrated(**model).findings[0].direction == "too high"


def test_a_case_control_interval_is_the_exact_one_with_its_odds_moved():
    y = np.arange(100) < 30
    (only,) = audit_calibrated(y, np.full(100, 0.04), sample_weight=np.where(y, 1, 10)).bins
    exact = np.array(stats.binomtest(30, 100).proportion_ci())
    assert only.interval == pytest.approx(tuple(exact / (exact + 10 * (1 - exact))))


def test_a_narrow_range_without_its_heavy_negatives_holds_alpha():
    design = partial(two_phase, n=20_000, verified="sharp screen", weight=200, scores=rare)
    assert rate(audit_calibrated, partial(design, side="upper edge"), runs=150) <= 0.03


def test_a_class_that_the_sample_lacks_may_have_been_thinned():
    rng = np.random.default_rng(0)
    scores, weights, y = rng.uniform(0, 0.02, 3000), rng.choice([1, 2], 3000), np.zeros(3000)
    assert audit_calibrated(y, scores, sample_weight=weights).verdict == "inconclusive"
    assert audit_calibrated(y, scores).verdict == "fail"
