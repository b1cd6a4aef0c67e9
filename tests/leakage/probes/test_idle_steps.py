"""Steps that read held-out labels, but have nothing to do on the data as it is."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

from pytest_leakaudit import assert_no_label_leakage, audit_no_label_leakage

from .. import datasets

FRAME = datasets.customers()[0].assign(spent=lambda df: np.sqrt(df["age"]))


def splits(length):
    return [(5, 22), ([np.split(np.arange(length), [length * 4 // 5])], 13)]


@pytest.mark.parametrize(("cv", "most_calls"), splits(len(FRAME)))
def test_a_fill_by_class_in_one_column_before_a_model_that_refuses_gaps(cv, most_calls):
    def predicted(df, train, test):
        X = df[["age", "spent"]]
        return GaussianNB().fit(X.iloc[train], df["churn"].iloc[train]).predict_proba(X.iloc[test])

    def leaky(df, train, test):
        df["spent"] = df["spent"].fillna(df.groupby("churn")["spent"].transform("mean"))
        return predicted(df, train, test)

    def honest(df, train, test):
        df["spent"] = df["spent"].fillna(df["spent"].iloc[train].mean())
        return predicted(df, train, test)

    result = audit_no_label_leakage(leaky, FRAME, "churn", cv=cv)
    assert "once some values are missing" in result.headline
    assert (result.verdict, result.delta) == ("fail", 0)
    assert assert_no_label_leakage(honest, FRAME, "churn", cv=cv).n_calls <= most_calls


@pytest.mark.parametrize("label", ["spent", "age"])
def test_a_fill_of_missing_labels(label):
    def leaky(X, y):
        return X[["city"]], y.fillna(y.mean())

    def honest(X, y, train):
        return X[["city"]], y.fillna(y.iloc[train].mean())

    assert audit_no_label_leakage(leaky, FRAME, label).verdict == "fail"
    assert_no_label_leakage(honest, FRAME, label)


@pytest.mark.parametrize(("cv", "most_calls"), splits(442))
def test_predictions_clipped_to_a_range_that_they_never_leave(cv, most_calls):
    X, y = load_diabetes(return_X_y=True)

    def clipped(X, y, train, test, seen=None):
        limits = np.quantile(y[seen or train], [0, 1])
        return Ridge().fit(X[train], y[train]).predict(X[test]).clip(*limits)

    def leaky(X, y, train, test):
        return clipped(X, y, train, test, slice(None))

    assert audit_no_label_leakage(leaky, X, y, cv=cv).verdict == "fail"
    assert assert_no_label_leakage(clipped, X, y, cv=cv).n_calls <= most_calls
