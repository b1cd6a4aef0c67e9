import json
import pickle

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

from pytest_leakaudit import AuditFailure, assert_no_leakage, audit_no_leakage

TWO_LEAKS = """
      CUSTOMERS
      df["rate"] = df.groupby("household").churn.transform("mean")
      df["spend"] = StandardScaler().fit_transform(df[["spend"]])
      X, y = df[["spend", "rate"]], df.churn
      SPLIT
      model = LogisticRegression().fit(X_train, y_train)
      print(roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]))
"""


def test_each_leak_is_named_and_the_label_leak_is_sized(audit_script):
    result = audit_script(TWO_LEAKS)
    label, preprocessing = result.findings
    assert (label.kind, preprocessing.kind) == ("label", "preprocessing")
    assert "groupby" in label.location.source
    assert "StandardScaler" in preprocessing.location.source
    assert 0 < label.interval[0] < label.delta < label.interval[1]
    assert label.score_real - label.score_sham == pytest.approx(label.delta)
    assert preprocessing.delta is None
    assert "2 leaks reach the score at train.py:" in result.headline
    assert "(roc_auc_score, 100 held-out rows of customers.csv)" in result.headline

    report = result.to_dict()
    assert report["kind"] == "script"
    assert len(json.dumps(report, allow_nan=False)) < 3000  # no room for any rows
    assert report["evaluations"][0]["role"] == "test"
    assert pickle.loads(pickle.dumps(result)).findings == result.findings


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"checks": ["label"], "tolerance": 0.9}, "pass"),
        ({"checks": ["label"], "tolerance": 0.01, "scoring": "accuracy", "n_jobs": 2}, "fail"),
        ({"tolerance": 0.9}, "fail"),
        ({"checks": "overlap"}, "pass"),
    ],
)
def test_checks_and_a_budget_choose_what_fails(options, verdict, audit_script):
    assert audit_script(TWO_LEAKS, **options).verdict == verdict


def test_a_callable_with_its_imports_made_already():
    def main():
        X, y = load_wine(return_X_y=True)
        X_train, X_test, y_train, y_test = train_test_split(scale(X), y)
        return GaussianNB().fit(X_train, y_train).score(X_test, y_test)

    with pytest.raises(AuditFailure, match=r"preprocessing .*scale\(X\)"):
        assert_no_leakage(main)


def test_a_script_that_fails_shows_its_own_traceback(audit_script):
    with pytest.raises(RuntimeError, match=r"(?s)train\.py.*KeyError: 'chrun'"):
        audit_script("CUSTOMERS\ndf['chrun']")


def test_a_column_that_is_not_loaded_is_named(audit_script):
    with pytest.raises(ValueError, match=r"groups='patient' is not a column.*'?id'?, age"):
        audit_script("CUSTOMERS", groups="patient")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"checks": ["labels"]}, "checks must be some of"),
        ({"checks": ()}, "checks must be some of"),
        ({"y": np.zeros(3)}, "y must name columns"),
        ({"groups": ["a", "b"]}, "groups must name one"),
        ({"loaders": ["db/load.py"]}, "dotted names"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"tolerance": -1}, "tolerance"),
    ],
)
def test_misuse_is_refused_before_any_run(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        audit_no_leakage(lambda: 1 / 0, **options)
