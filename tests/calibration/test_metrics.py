import numpy as np
import pytest
from scipy.special import logit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from benchmarks import calibration_scenarios as models
from pytest_leakaudit import audit_calibrated

POINT_METRICS = [
    *("brier", "log_loss", "roc_auc", "pr_auc", "ece", "slope", "intercept"),
    *("reliability", "resolution", "uncertainty", "cost"),
]


def close(value):
    return pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "scores", [models.usual, models.rare, models.tied, models.u_shaped, models.with_certainties]
)
def test_metrics_equal_scikit_learns(rng, scores, weighted):
    p = scores(rng, 3000)
    y = rng.random(3000) < 0.02 + 0.9 * p
    weights = {"sample_weight": rng.lognormal(size=3000) * (p != p[0]) if weighted else None}
    result = audit_calibrated(y, p, **weights)
    assert result.brier == close(metrics.brier_score_loss(y, p, **weights))
    assert result.log_loss == close(metrics.log_loss(y, p, **weights))
    assert result.roc_auc == close(metrics.roc_auc_score(y, p, **weights))
    assert result.pr_auc == close(metrics.average_precision_score(y, p, **weights))
    assert result.reliability - result.resolution + result.uncertainty == close(result.brier)


def test_reliability_is_what_isotonic_regression_would_gain(honest):
    y, p = honest
    best = metrics.brier_score_loss(y, IsotonicRegression().fit_transform(p, y))
    result = audit_calibrated(y, p)
    assert (result.reliability, result.uncertainty) == close((result.brier - best, y.var()))


@pytest.mark.parametrize("n", [300, 50_000])
@pytest.mark.parametrize("distortion", ["logit × 2", "logit + 0.8"])
def test_slope_and_intercept_are_a_logistic_regression(rng, distortion, n):
    y, p = models.distorted(rng, n, distortion).values()
    weights = rng.uniform(0.5, 2, n)
    fit = LogisticRegression(C=1e15, solver="newton-cholesky", tol=1e-12)
    fit.fit(logit(p)[:, None], y, weights)
    result = audit_calibrated(y, p, sample_weight=weights)
    assert (result.slope, result.intercept) == close((fit.coef_[0, 0], fit.intercept_[0]))


def test_separated_classes_have_no_slope():
    assert audit_calibrated([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.9]).slope is None


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_bins_equal_scikit_learns_curve(honest, strategy):
    observed, predicted = calibration_curve(*honest, n_bins=10, strategy=strategy)
    bins = audit_calibrated(*honest, strategy=strategy).bins
    assert [b.observed for b in bins] == close(observed)
    assert [b.predicted for b in bins] == close(predicted)


def test_many_classes_equal_scikit_learns(rng):
    y, p, _ = models.many_classes(rng, 1000, 4).values()
    result, one_hot = audit_calibrated(y, p), np.eye(4)[y]
    assert result.brier == close(((p - one_hot) ** 2).sum(axis=1).mean())
    assert result.log_loss == close(metrics.log_loss(y, p))
    assert result.roc_auc == close(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert result.pr_auc == close(metrics.average_precision_score(one_hot, p))
    assert result.reliability - result.resolution + result.uncertainty == close(result.brier)


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_has_losses_but_no_roc_auc(label):
    result = audit_calibrated([label] * 2, [0.2, 0.6])
    right = np.abs(1 - label - np.array([0.2, 0.6]))
    assert result.brier == close(np.mean((1 - right) ** 2))
    assert result.log_loss == close(-np.log(right).mean())
    assert result.roc_auc is None


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_integer_weights_equal_repeated_rows(rng, honest, strategy):
    times = rng.integers(0, 5, 2000)
    options = {"strategy": strategy, "cost": (1, 4)}
    weighted = audit_calibrated(*honest, sample_weight=times, **options)
    repeated = audit_calibrated(*(np.repeat(column, times) for column in honest), **options)
    for name in POINT_METRICS:
        assert getattr(weighted, name) == close(getattr(repeated, name)), name
    assert [b.observed for b in weighted.bins] == close([b.observed for b in repeated.bins])


@pytest.mark.parametrize("certain", [0, 1e-15])
def test_a_certain_miss_leaves_the_slope_alone_and_is_noted(honest, certain):
    y, p = honest
    before, after = audit_calibrated(y, p), audit_calibrated([*y, True], [*p, certain])
    assert (after.slope, after.citl) == close((before.slope, before.citl))
    assert "1 case scored exactly 0 or 1" in after.notes[0]
    assert audit_calibrated([*y, False], [*p, certain]).notes == before.notes == ()


def test_a_miss_at_a_clipped_score_is_noted(honest):
    y, p = honest
    assert "can set the slope" in audit_calibrated([*y, True], [*p, 1e-7]).notes[0]
    assert audit_calibrated([*y, False], [*p, 1e-7]).notes == ()


def test_metrics_add_up_over_blocks(rng):
    y, p = models.distorted(rng, 50_000, "p + 0.08 sin(4πp)").values()
    result, best = audit_calibrated(y, p), IsotonicRegression().fit_transform(p, y)
    assert result.brier - result.reliability == close(metrics.brier_score_loss(y, best))
    assert result.roc_auc == close(metrics.roc_auc_score(y, p))
    assert result.pr_auc == close(metrics.average_precision_score(y, p))


@pytest.mark.parametrize(
    "truth", [lambda p: p, lambda p: p**2, lambda p: p + 0.08 * np.sin(4 * np.pi * p)]
)
def test_the_curve_follows_the_true_rate(rng, truth):
    p = models.usual(rng, 50_000)
    scores, rates = np.transpose(audit_calibrated(rng.random(50_000) < truth(p), p).curve)
    assert np.all(np.diff(scores) > 0)
    assert rates == pytest.approx(truth(scores), abs=0.035)
