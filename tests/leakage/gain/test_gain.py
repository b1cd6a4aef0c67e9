"""A−B, budgets, and the work that they take."""

import functools
import json
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import sem
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    accuracy_score,
    f1_score,
    get_scorer,
    make_scorer,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.svm import LinearSVC

from benchmarks.gain_coverage import amounts, corrects_the_bias, coverage, holdout
from pytest_leakaudit import audit_no_label_leakage, top_features
from pytest_leakaudit.leakage.gain.gain import paired_gain
from pytest_leakaudit.leakage.gain.predictions import Predicted

from .. import catalogue, datasets

MODEL = LinearDiscriminantAnalysis()
FOLDS = StratifiedKFold(5, shuffle=True, random_state=1)


def select_twenty(X, y):
    return X[:, top_features(X, y, 20)]


def audit_selection(**options):
    X, y = datasets.arrays(120, 1500, signal=0)
    return audit_no_label_leakage(select_twenty, X, y, **{"model": MODEL, **options})


def test_selecting_noise_gains_much_and_the_sham_scores_chance():
    result = audit_selection()
    assert result.interval[0] > 0.2
    assert result.score_sham == pytest.approx(0.5, abs=0.1)
    assert result.delta == pytest.approx(result.score_real - result.score_sham)
    assert result.n_fits == 30


@pytest.mark.parametrize(("budget", "verdict"), [(0.02, "fail"), (0.7, "pass")])
def test_a_clear_budget_stops_early(budget, verdict):
    result = audit_selection(tolerance=budget)
    assert (result.verdict, result.n_repeats) == (verdict, 3)
    assert result.split_variance >= 0
    assert result.sham_variance > 0


def test_a_budget_inside_the_interval_is_inconclusive():
    delta = audit_selection(n_repeats=3).delta
    assert audit_selection(n_repeats=3, tolerance=delta + 1e-3).verdict == "inconclusive"
    assert audit_selection(n_repeats=3, tolerance=delta - 1e-3).verdict == "fail"


def test_a_budget_is_never_harsher_than_strict():
    result = audit_no_label_leakage(
        catalogue.select_honestly, *datasets.wide_noise(), model=MODEL, tolerance=0.0
    )
    assert (result.verdict, result.score_real, result.n_fits) == ("pass", None, 0)


def test_a_budget_needs_a_model():
    assert audit_selection(model=None, tolerance=0.7).verdict == "inconclusive"


def test_folds_of_one_row_are_sized_with_labels_from_the_training_rows():
    X, y = datasets.arrays(20)
    result = audit_no_label_leakage(
        lambda X, y, test: X[test, 0] + 9 * y[test], X, y, cv=LeaveOneOut(), tolerance=0.02
    )
    assert (result.verdict, result.sham) == ("fail", "redrawn")


def test_fitting_on_the_original_rows_takes_one_fit_a_fold():
    def keep_the_top(X, y):
        return X * np.isin(np.arange(X.shape[1]), top_features(X, y, 5))

    X, y = datasets.arrays(p=40, signal=0)
    options = {"model": MODEL, "fit_on": "original"}
    assert audit_no_label_leakage(keep_the_top, X, y, **options).n_fits == 5
    assert audit_no_label_leakage(keep_the_top, X, y, cv=FOLDS, n_repeats=3, **options).n_fits == 5


@pytest.mark.parametrize("convert", [np.asarray, lambda X: pd.DataFrame(X).add_prefix("f")])
@pytest.mark.parametrize("rescale", [False, True])
def test_fitting_on_the_original_rows_takes_the_columns_that_survive(convert, rescale):
    X, y = datasets.arrays(p=40, signal=0)
    X, fitted_on = np.exp(X), []

    class Recording(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            fitted_on.append(np.asarray(X))
            return super().fit(X, y)

    def keep_the_top(X, y):
        top = top_features(X, y, 5)
        kept = X.iloc[:, top] if hasattr(X, "iloc") else X[:, top]
        return kept / np.asarray(kept).sum(axis=1, keepdims=True) ** rescale

    options = {"model": Recording(), "fit_on": "original", "cv": FOLDS}
    result = audit_no_label_leakage(keep_the_top, convert(X), y, **options)
    assert result.verdict == "fail"
    assert result.delta > 0
    expected = X[next(FOLDS.split(X, y))[0]][:, top_features(X, y, 5)]
    assert any(np.array_equal(table, expected) for table in fitted_on)


def test_a_function_without_the_split_gets_the_true_labels_once():
    X, y = datasets.arrays()
    true_calls = []
    truth = X.tobytes(), y.tobytes()  # as arrays, the audit would probe these too

    def fn(X, y):
        true_calls.append((X.tobytes(), y.tobytes()) == truth)
        return X

    assert audit_no_label_leakage(fn, X, y).n_calls == len(true_calls)
    assert sum(true_calls) == 1


@pytest.mark.parametrize(
    ("data", "model", "scoring", "method"),
    [
        (datasets.arrays, MODEL, "roc_auc", "predict_proba"),
        (datasets.arrays, LinearSVC(), "average_precision", "decision_function"),
        (datasets.arrays, MODEL, "neg_log_loss", "predict_proba"),
        (datasets.arrays, MODEL, "f1", "predict"),
        (datasets.three_classes, MODEL, "roc_auc_ovr", "predict_proba"),
        (datasets.three_classes, MODEL, "roc_auc_ovo", "predict_proba"),
        (datasets.three_classes, MODEL, "balanced_accuracy", "predict"),
        (datasets.continuous, Ridge(), "r2", "predict"),
        (datasets.continuous, Ridge(), "neg_mean_absolute_error", "predict"),
    ],
)
def test_the_real_score_is_scikit_learns_on_pooled_predictions(data, model, scoring, method):
    X, y = data()
    folds = list(FOLDS.split(X, y > np.median(y) - 1e-9))

    def fn(X, y):
        return X + 0.05 * y[:, None]

    pooled = cross_val_predict(model, fn(X, y), y, cv=folds, method=method)
    pooled = pooled[:, 1] if pooled.shape[1:] == (2,) else pooled
    scorer = get_scorer(scoring)
    options = {name: v for name, v in scorer._kwargs.items() if name == "multi_class"}
    expected = scorer._sign * scorer._score_func(y, pooled, **options)
    result = audit_no_label_leakage(fn, X, y, model=model, cv=folds, scoring=scoring)
    assert result.score_real == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "name"),
    [
        (roc_auc_score, "roc_auc"),
        (accuracy_score, "accuracy"),
        (f1_score, "f1"),
        (lambda truth, guess: np.mean(truth == guess), "accuracy"),
    ],
)
def test_a_metric_gets_the_kind_of_prediction_that_it_takes(metric, name):
    X, y = datasets.wide_noise()
    y = np.array(["no", "yes"])[y]
    by_metric, by_name = (
        audit_no_label_leakage(catalogue.select, X, y, model=MODEL, scoring=scoring)
        for scoring in (metric, name)
    )
    assert by_metric.delta == pytest.approx(by_name.delta)


def test_scores_for_the_first_class_do_not_slip_under_a_budget():
    X, y = datasets.wide_noise()

    def fn(X, y, test):
        return LogisticRegression().fit(X, y == "case").predict_proba(X[test])[:, 1]

    result = audit_no_label_leakage(fn, X, np.where(y, "case", "control"), tolerance=0.1)
    assert result.verdict == "fail"


def test_class_weights_follow_text_labels():
    X, y = datasets.wide_noise()
    named, numbered = (
        audit_no_label_leakage(
            catalogue.select, X, labels, model=LogisticRegression(class_weight=weights)
        )
        for labels, weights in ((np.array(["a", "b"])[y], {"b": 9}), (y, {1: 9}))
    )
    assert named.delta == numbered.delta


def test_figures_depend_on_the_seed_alone():
    model = ExtraTreesClassifier(2)
    states = random.getstate(), np.random.get_state()[1].copy()
    results = [audit_selection(model=model, n_jobs=n_jobs).to_dict() for n_jobs in (1, 2)]
    assert results[0] == results[1] == json.loads(json.dumps(results[0], allow_nan=False))
    assert audit_selection(model=model, rng=1).delta != results[0]["delta"]
    assert model.random_state is None
    assert not hasattr(model, "estimators_")
    assert random.getstate() == states[0]
    np.testing.assert_array_equal(np.random.get_state()[1], states[1])


def test_a_generator_gives_a_seed_that_reproduces_the_run():
    result = audit_selection(rng=np.random.default_rng(5))
    assert f"rng={result.seed}" in str(result)
    assert audit_selection(rng=result.seed).delta == result.delta


def test_the_message_says_what_leaked_how_much_and_what_to_change():
    lines = str(audit_selection()).splitlines()
    assert lines[0] == "held-out labels change what `select_twenty` returns (5 of 5 folds)"
    for phrase in ("A (true labels)", "A−B +0.", "test_gain.py:", "Ask for `train`"):
        assert any(phrase in line for line in lines[1:])


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(
    order=st.permutations(range(8)),
    names=st.sampled_from([("b", "a"), (-1, 1), (True, False), (7, 3), (0.5, 2.5)]),
    seed=st.integers(0, 2**40),
)
def test_verdicts_ignore_column_order_and_label_names(order, names, seed):
    X, y = datasets.arrays(60)
    X, y = X[:, order], np.array(names)[y]

    def centre(X, y, rows=slice(None)):
        return X - X[rows][y[rows] == names[0]].mean(axis=0)

    assert audit_no_label_leakage(centre, X, y, rng=seed).verdict == "fail"
    honest = audit_no_label_leakage(lambda X, y, train: centre(X, y, train), X, y, rng=seed)
    assert honest.verdict == "pass"


@pytest.mark.parametrize("name", ["selection, 100 rows", "selection, groups", "mean label"])
def test_the_interval_covers_the_mean_over_seeds(name):
    results, covered = coverage(name, 15)
    assert covered >= 0.85
    half_width = np.median([np.ptp(result.interval) / 2 for result in results])
    assert half_width < 5 * np.std([result.delta for result in results])


def paired(y, real, shams, **options):
    rows = np.arange(len(y))
    runs = [Predicted(rows, values) for values in (real, *shams)]
    return paired_gain(lambda rows, guess: np.mean(y[rows] == guess), runs[0], runs[1:], **options)


@pytest.mark.parametrize("n_rows", [400, 20_000])
def test_the_interval_is_that_of_a_paired_difference(n_rows):
    rng = np.random.default_rng(0)
    y, real, sham = np.ones(n_rows), rng.random(n_rows) < 0.8, rng.random(n_rows) < 0.6
    widths = [np.ptp(paired(y, real, [sham], seed=seed).interval) for seed in range(10)]
    assert np.mean(widths) == pytest.approx(2 * 2.31 * sem(1.0 * real - sham), rel=0.15)


def test_copies_in_a_group_do_not_narrow_the_interval():
    real, sham = np.random.default_rng(0).random((2, 40)) < [[0.8], [0.5]]
    groups = np.arange(400) // 10
    once = paired(np.ones(40), real, [sham])
    assert paired(np.ones(400), real[groups], [sham[groups]], groups=groups) == once


def test_the_interval_stays_within_the_range_of_the_score():
    X, y = datasets.arrays(12)
    for seed in range(5):
        result = audit_no_label_leakage(
            lambda X, y, test: y[test], X, y, cv=2, n_shams=1, n_repeats=2, rng=seed
        )
        assert -1 <= result.interval[0] <= result.delta <= result.interval[1] <= 1
    assert paired(np.ones(3), np.ones(3), [np.array([0, 0, 1])], span=1).interval[1] == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_round_off_does_not_hide_that_a_shuffle_is_blind(dtype):
    X, y = (values.astype(dtype) for values in amounts(300, 3, drift=6))
    for seed in range(4):
        result = audit_no_label_leakage(corrects_the_bias, X, y, cv=holdout(300), rng=seed)
        assert (result.sham, result.interval[0] > 0.5) == ("redrawn", True)


@pytest.mark.parametrize("names", [("no", "yes"), (2, 1), (True, False)])
def test_the_model_is_fitted_on_the_users_own_labels(names):
    def real_score(names):
        model = FixedThresholdClassifier(MODEL, threshold=0.1, pos_label=names[1])
        X, y = datasets.imbalanced()
        return audit_no_label_leakage(
            lambda X, y: X + 0.1 * (y == names[1])[:, None],
            X,
            np.array(names)[y],
            model=model,
            cv=KFold(3),
            scoring=make_scorer(recall_score, pos_label=names[1]),
        ).score_real

    assert real_score(names) == real_score((0, 1)) > 0.8


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_a_model_that_takes_only_codes_gets_codes(scoring):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, n_jobs=1)
    X, y = datasets.three_classes()
    options = {"model": model, "scoring": scoring, "cv": 2, "n_shams": 2}
    named, coded = (
        audit_no_label_leakage(lambda X, y: X + (y == y.min())[:, None], X, labels, **options)
        for labels in (pd.Series(list("abc"))[y].to_numpy(object), y)
    )
    assert named.delta == coded.delta > 0


@pytest.mark.parametrize(("tolerance", "verdict"), [("strict", "fail"), (0.5, "inconclusive")])
def test_features_that_the_model_cannot_take_leave_the_verdict(tolerance, verdict):
    frame, label = datasets.customers()
    frame["day"] = pd.date_range("2024-01-01", periods=len(frame))
    audit = functools.partial(
        audit_no_label_leakage, catalogue.mean_encode, frame, label, model=MODEL
    )
    result = audit(tolerance=tolerance)
    assert (result.verdict, result.delta) == (verdict, None)
    assert "no A−B: `model` raised on the returned features" in str(result)
    assert audit(ignore="day").delta > 0
