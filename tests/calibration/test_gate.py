"""Quick versions of the simulations in benchmarks/."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import calibration_scenarios as models
from benchmarks.calibration_scenarios import allowed, distorted, rare, rate
from pytest_leakaudit import audit_calibrated
from pytest_leakaudit.calibration.tails import log_upper_tail

WITHIN_ALLOWANCE = {
    "no tolerance": partial(allowed, n=300, tolerance=0),
    **{side: partial(allowed, n=2000, side=side) for side in models.SIDES},
    "rare": partial(allowed, n=2000, scores=rare, side="upper edge"),
    "rare in slices": partial(models.sliced, n=400, n_slices=8, scores=rare),
    "tied": partial(allowed, n=500, scores=models.tied, side="lower edge"),
    "certain": partial(allowed, n=500, scores=models.with_certainties, side="flatter edge"),
    **{
        design: partial(models.sampled, n=2000, design=design, side="upper edge")
        for design in models.DESIGNS
    },
    "visits": partial(models.visits, n_patients=100, mean_visits=8, correlation=0.8, uneven=True),
    "few groups": partial(models.hospitals, n_groups=6, size=200, tolerance=0),
    "classes": partial(models.many_classes, n=300, n_classes=5),
}


@pytest.mark.parametrize("name", WITHIN_ALLOWANCE)
def test_false_alarms_stay_under_alpha(name):
    assert rate(audit_calibrated, WITHIN_ALLOWANCE[name], runs=150) <= 0.05


@pytest.mark.parametrize(
    ("distortion", "n", "power"),
    [
        ("logit × 2", 200, 0.88),
        ("logit / 2", 200, 0.75),
        ("logit + 0.8", 200, 0.9),
        ("p + 0.08 sin(4πp)", 2000, 0.58),
    ],
)
def test_power(distortion, n, power):
    assert rate(audit_calibrated, partial(distorted, n=n, distortion=distortion), 400) >= power


MISCALIBRATED = {
    "rare, threefold": partial(distorted, n=4000, distortion="× 3", scores=rare),
    "confident misses": partial(models.confident_errors, n=20_000, score=0.99),
    "confident hits": partial(models.confident_errors, n=20_000, score=0.001),
    "cancelling sites": partial(models.cancelling_sites, n=2000),
    "overconfident on 50 classes": partial(models.many_classes, n=600, n_classes=50, sharpness=1.5),
    "visits": partial(
        models.distorted_visits,
        distortion="logit × 2",
        n_patients=500,
        mean_visits=4,
        correlation=0.5,
    ),
    **{
        design: partial(
            models.sampled, n=15_000, design=design, population=distorted, distortion="logit × 2"
        )
        for design in models.DESIGNS
    },
}


@pytest.mark.parametrize("name", MISCALIBRATED)
def test_plain_faults_always_fail(name):
    assert rate(audit_calibrated, MISCALIBRATED[name], runs=8) == 1


def test_a_harmless_shift_passes_a_large_sample(rng):
    model = distorted(rng, 200_000, "logit + 0.05")
    assert audit_calibrated(**model).verdict == "pass"
    assert audit_calibrated(**model, tolerance=0).verdict == "fail"


def test_visits_taken_for_independent_rows_raise_false_alarms():
    def without_groups(rng):
        return {**models.visits(rng, 100, 20, correlation=1), "groups": None}

    assert rate(audit_calibrated, without_groups, runs=30) > 0.3


@pytest.mark.parametrize(
    ("n", "q", "k"), [(10, 0.5, 9), (1000, 0.001, 7), (200, 0.9, 200), (10**6, 0.3, 303_000)]
)
def test_saddlepoint_matches_the_binomial_tail(n, q, k):
    exact = stats.binom.sf(k - 1, n, q)
    for step, rate_of_step in [(1.0, q), (-3.0, 1 - q)]:
        cells = [np.array([[value]], dtype=float) for value in (step, n, rate_of_step)]
        tail = np.exp(log_upper_tail(*cells, np.array([abs(step) * (k - n * q)])))[0]
        assert 0.95 * exact <= tail <= 2 * exact


def test_saddlepoint_matches_a_convolution_of_unlike_binomials():
    trials, rates = np.array([30, 500, 8]), np.array([0.4, 0.002, 0.95])
    mass = np.ones(1)
    for n, q in zip(trials, rates, strict=True):
        mass = np.convolve(mass, stats.binom.pmf(np.arange(n + 1), n, q))
    excess = np.array([32 - trials @ rates])
    tail = np.exp(log_upper_tail(np.ones((1, 3)), trials[None] * 1.0, rates[None], excess))
    assert tail[0] == pytest.approx(mass[32:].sum(), rel=0.1)
