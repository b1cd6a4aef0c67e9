"""A leak in a published benchmark, and its repair. `cohorts.py` credits the data.

The benchmark tests robustness by zeroing measurements, but spares the species that are most
related to the disease, and picks those with every row's label.
"""

import pytest
from cohorts import COHORTS, load_cohort
from sklearn.ensemble import RandomForestClassifier

from pytest_leakaudit import (
    AuditFailure,
    assert_no_label_leakage,
    sparsify,
    sparsity_grid,
    top_features,
)


@pytest.fixture(params=COHORTS)
def cohort(request):
    try:
        return (*load_cohort(request.param), COHORTS[request.param].k)
    except FileNotFoundError as missing:
        pytest.skip(str(missing))


@pytest.fixture(params=["forest", "xgboost"])
def model(request):
    if request.param == "forest":
        return RandomForestClassifier(n_estimators=100)
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=100)


def test_protecting_the_top_features_of_all_rows_leaks(cohort, model):
    X, y, k = cohort
    target = sparsity_grid(X)[3]

    def as_published(X, y):
        return sparsify(X, target, protected=top_features(X, y, k))

    with pytest.raises(AuditFailure) as failure:
        assert_no_label_leakage(as_published, X, y, model=model, fit_on="original")
    print(f"\nAuditFailure: {failure.value}")
    result = failure.value.result
    assert result.verdict == "fail"
    assert result.interval[0] < result.delta < result.interval[1]
    assert result.n_fits == 5


def test_choosing_them_on_the_training_rows_passes(cohort, model):
    X, y, k = cohort
    target = sparsity_grid(X)[3]

    def repaired(X, y, train):
        return sparsify(X, target, protected=top_features(X[train], y[train], k))

    result = assert_no_label_leakage(repaired, X, y, model=model, fit_on="original")
    assert result.n_fits == 0
