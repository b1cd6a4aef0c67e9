import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit

from benchmarks import calibration_coverage, calibration_scenarios as models
from pytest_leakaudit import audit_calibrated


def regression(y, x, family, offset=None, sample_weight=None, groups=None):
    """statsmodels' last coefficient, and its robust interval."""
    model = sm.GLM(y * 1.0, x, family, offset=offset, var_weights=sample_weight)
    # Each row as a cluster of its own is the plain sandwich.
    clusters = np.arange(len(y)) if groups is None else groups
    fit = model.fit(tol=1e-12, cov_type="cluster", cov_kwds={"groups": clusters})
    return fit.params[-1], fit.conf_int()[-1]


def assert_alike(value, interval, expected, expected_interval):
    assert value == pytest.approx(expected, abs=1e-8)
    assert interval == pytest.approx(tuple(expected_interval), abs=0.02 * np.ptp(interval))


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
@pytest.mark.parametrize("distortion", ["logit × 2", "logit + 0.8"])
def test_figures_and_intervals_equal_statsmodels(rng, design, distortion):
    y, p, patient = models.distorted_visits(
        rng, distortion, n_patients=800, mean_visits=4, correlation=0.6
    ).values()
    options = {
        "plain": {},
        "weights": {"sample_weight": np.where(y, 1, 5) * rng.uniform(1, 1.5, len(y))},
        "groups": {"groups": patient},
    }[design]
    result, ones = audit_calibrated(y, p, **options), np.ones((len(y), 1))
    binomial, poisson = sm.families.Binomial(), sm.families.Poisson()

    slope = regression(y, sm.add_constant(logit(p)), binomial, **options)
    assert_alike(result.slope, result.intervals["slope"], *slope)
    citl = regression(y, ones, binomial, logit(p), **options)
    assert_alike(result.citl, result.intervals["citl"], *citl)
    ratio = regression(y, ones, poisson, np.log(p), **options)
    assert_alike(np.log(result.oe_ratio), tuple(np.log(result.intervals["oe_ratio"])), *ratio)
    brier = regression((y - p) ** 2, ones, poisson, **options)
    assert_alike(np.log(result.brier), tuple(np.log(result.intervals["brier"])), *brier)


def test_the_area_has_delongs_standard_error(honest):
    y, p = honest
    wins = p[y, None] > p[~y]
    variance = wins.mean(1).var(ddof=1) / y.sum() + wins.mean(0).var(ddof=1) / (~y).sum()
    width = np.ptp(audit_calibrated(y, p).intervals["roc_auc"])
    assert width == pytest.approx(2 * 1.96 * np.sqrt(variance), rel=0.01)


@pytest.mark.parametrize("name", calibration_coverage.SCENARIOS)
def test_intervals_cover(name):
    shares = calibration_coverage.coverage(name, runs=150, population_size=200_000)
    assert min(shares.values()) >= 0.88
    assert np.mean([*shares.values()]) <= 0.99


def test_intervals_follow_alpha_and_ignore_repeats_within_a_group(honest):
    y, p = honest
    plain = audit_calibrated(y, p).intervals
    repeated = audit_calibrated(y.repeat(5), p.repeat(5), groups=np.arange(2000).repeat(5))
    loose = audit_calibrated(y, p, alpha=0.32).intervals
    for name, interval in plain.items():
        assert repeated.intervals[name] == pytest.approx(interval)
        assert np.ptp(loose[name]) == pytest.approx(np.ptp(interval) / 1.96, rel=0.02)


def test_what_the_data_do_not_define_has_no_interval():
    result = audit_calibrated([0, 0, 0], [0.1, 0.2, 0.3])
    assert (result.oe_ratio, result.citl) == (0, None)
    assert [name for name, interval in result.intervals.items() if interval] == ["brier"]


def test_groups_of_weight_zero_do_not_count_as_groups(rng):
    model, site = models.many_classes(rng, 2000, 3), np.arange(2000) % 50
    kept = site >= 45
    weighted = audit_calibrated(**model, groups=site, sample_weight=kept)
    dropped = audit_calibrated(model["y_true"][kept], model["y_prob"][kept], groups=site[kept])
    assert weighted.intervals == dropped.intervals
