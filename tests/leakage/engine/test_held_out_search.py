"""Leaks that few columns show, and honest code that probes could mistake for a leak."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, StandardScaler

from pytest_leakaudit import (
    audit_no_label_leakage,
    audit_no_preprocessing_leakage,
)

rng = np.random.default_rng(0)
ROWS = np.arange(120)
FRAME = pd.DataFrame(
    {
        "grade": ROWS % 4,
        "site": np.array(list("uvw"))[ROWS % 3],
        "count": ROWS % 10,
        "kind": np.array(list("pq"))[ROWS % 2],
        "size": rng.normal(size=120),
    }
)
TOKENS = [list("abcdefg"[: 1 + row % 7]) for row in ROWS]


@pytest.mark.parametrize(
    ("feature", "verdict"),
    [
        (lambda X: X["count"] / X["count"].max(), "fail"),
        (lambda X: X["count"] - X["count"].min(), "fail"),
        (lambda X: X["kind"].astype("category").cat.codes, "fail"),
        (lambda X: X["count"] / 9, "pass"),
    ],
)
def test_an_encoder_that_refuses_new_values_hides_no_other_column(feature, verdict):
    def prepare(X, train):
        coded = X[["grade", "site"]]
        encoder = OneHotEncoder(sparse_output=False).fit(coded.iloc[train])
        return np.c_[encoder.transform(coded), feature(X)]

    assert audit_no_preprocessing_leakage(prepare, FRAME).verdict == verdict


@pytest.mark.parametrize(
    ("encoder", "X"),
    [(MultiLabelBinarizer, TOKENS), (DictVectorizer, FRAME.to_dict("records"))],
    ids=["tokens", "records"],
)
def test_a_vocabulary_of_nested_cells(encoder, X):
    def honest(X, X_train):
        return encoder().fit(X_train).transform(X)

    assert audit_no_preprocessing_leakage(honest, X).verdict == "pass"
    assert audit_no_preprocessing_leakage(lambda X: encoder().fit_transform(X), X).verdict == "fail"


def test_lengths_scaled_by_the_longest_list():
    def lengths(X):
        return np.array([[len(tokens)] for tokens in X])

    def scaled(X):
        return lengths(X) / lengths(X).max()

    assert audit_no_preprocessing_leakage(lengths, TOKENS).verdict == "pass"
    assert audit_no_preprocessing_leakage(scaled, TOKENS).verdict == "fail"


def test_sparse_columns_that_no_row_uses():
    X = sparse.csr_matrix(np.c_[rng.poisson(1, (120, 4)), np.zeros((120, 2))])

    def honest(X, train):
        return X[:, X[train].getnnz(axis=0) > 0]

    assert audit_no_preprocessing_leakage(honest, X).verdict == "pass"
    assert audit_no_preprocessing_leakage(lambda X: X[:, X.getnnz(axis=0) > 0], X).verdict == "fail"


@pytest.mark.parametrize(
    ("fn", "X"),
    [
        (lambda X, y: X.reset_index(), FRAME),
        (lambda X, y: X.to_dict("records"), FRAME.assign(size=FRAME["size"].mask(ROWS < 9))),
        (lambda X, y: [text.split() for text in X], [f"row number {row}" for row in ROWS]),
    ],
    ids=["row numbers", "records with gaps", "tokens of one length"],
)
def test_honest_outputs(fn, X):
    assert audit_no_preprocessing_leakage(fn, X, ROWS // 7 % 2).verdict == "pass"
    assert audit_no_label_leakage(fn, X, ROWS // 7 % 2).verdict == "pass"


def test_a_filter_of_outliers_that_meets_none_on_one_holdout():
    def without_outliers(X, seen):
        low, high = seen["count"].quantile([0.25, 0.75])
        return X[X["count"] < high + 1.5 * (high - low)]

    holdout = [(ROWS[:96], ROWS[96:])]
    leaky = audit_no_preprocessing_leakage(lambda X: without_outliers(X, X), FRAME, cv=holdout)
    honest = audit_no_preprocessing_leakage(
        lambda X, X_train: without_outliers(X, X_train), FRAME, cv=holdout
    )
    assert (leaky.verdict, honest.verdict) == ("fail", "pass")


def test_the_commonest_categories_when_the_first_and_the_last_are_those():
    frame = FRAME.assign(site=np.array(list("uuuuuvwwww"))[ROWS % 10])

    def pooled(X, seen):
        return X.assign(site=X["site"].isin(seen["site"].value_counts().index[:2]))

    assert audit_no_preprocessing_leakage(lambda X: pooled(X, X), frame).verdict == "fail"
    assert (
        audit_no_preprocessing_leakage(lambda X, X_train: pooled(X, X_train), frame).verdict
        == "pass"
    )


def test_a_fixed_filter_before_a_split_by_position_is_no_leak():
    def prepare(X_train, X_test):
        both = pd.concat([X_train, X_test]).query("count < 12")
        return both[: len(X_train)], both[len(X_train) :]

    result = audit_no_preprocessing_leakage(prepare, FRAME, cv=[(ROWS[:96], ROWS[96:])])
    assert result.verdict == "pass"


def test_numbers_in_text():
    X = pd.DataFrame({"id": ROWS.astype(str), "price": [f"${row * 7 % 120}.50" for row in ROWS]})

    def scaled(X, seen):
        prices = [table["price"].str.lstrip("$").astype(float) for table in (X, seen)]
        return X.merge(X.assign(share=prices[0] / prices[1].max())[["id", "share"]], on="id")

    assert audit_no_preprocessing_leakage(lambda X: scaled(X, X), X).verdict == "fail"
    assert (
        audit_no_preprocessing_leakage(lambda X, X_train: scaled(X, X_train), X).verdict == "pass"
    )


@pytest.mark.parametrize("cv", [5, [(ROWS[:96], ROWS[96:])]], ids=["folds", "holdout"])
@pytest.mark.parametrize(
    "step",
    [
        lambda X, seen: X[abs(X["size"] - seen["size"].mean()) < 5 * seen["size"].std()],
        lambda X, seen: X["plan"].isin(seen["plan"].value_counts().index[:2]),
        lambda X, seen: X["gappy"].ffill() if seen is X else X["gappy"].fillna(0),
    ],
    ids=["5 sigma", "two commonest", "forward fill"],
)
def test_steps_that_are_idle_or_stable(step, cv):
    frame = FRAME.assign(plan=np.array(list("uuuuuuvwww"))[ROWS % 10], gappy=np.sqrt(ROWS % 17))
    leaky = audit_no_preprocessing_leakage(lambda X: step(X, X), frame, cv=cv)
    honest = audit_no_preprocessing_leakage(lambda X, X_train: step(X, X_train), frame, cv=cv)
    assert (leaky.verdict, honest.verdict) == ("fail", "pass")


@pytest.mark.parametrize("split", range(3))
@pytest.mark.parametrize("make", [StandardScaler, lambda: PCA(2)])
def test_a_fit_to_all_rows_behind_predicted_classes(make, split):
    def predict(X, y, train, test, seen=None):
        Z = make().fit(X[seen or train]).transform(X)
        return KNeighborsClassifier().fit(Z[train], y[train]).predict(Z[test])

    data = load_iris(return_X_y=True)
    cv = [train_test_split(np.arange(150), test_size=0.2, random_state=split)]
    leaky = audit_no_preprocessing_leakage(partial(predict, seen=slice(None)), *data, cv=cv)
    honest = audit_no_preprocessing_leakage(predict, *data, cv=cv)
    assert (leaky.verdict, honest.verdict) == ("fail", "pass")


def test_noise_that_is_dealt_out_row_by_row_is_no_dependence_on_order():
    def jittered(X):
        return X["size"] + np.random.default_rng().normal(size=len(X))

    assert audit_no_preprocessing_leakage(jittered, FRAME).verdict == "pass"


def test_a_series_of_integers_takes_gaps():
    counts = FRAME["count"]
    assert audit_no_preprocessing_leakage(lambda X: 2 * X, counts).verdict == "pass"
    assert audit_no_preprocessing_leakage(lambda X: X.fillna(X.mean()), counts).verdict == "fail"


def test_flags_for_the_columns_that_have_gaps_when_none_has():
    def flagged(X, seen):
        return X.join(X.loc[:, seen.isna().any()].isna().add_suffix(" missing"))

    assert audit_no_preprocessing_leakage(lambda X: flagged(X, X), FRAME).verdict == "fail"
    honest = audit_no_preprocessing_leakage(lambda X, X_train: flagged(X, X_train), FRAME)
    assert honest.verdict == "pass"


def test_a_choice_of_columns_by_dtype_is_not_upset_by_gaps():
    result = audit_no_preprocessing_leakage(lambda X: X.select_dtypes("float"), FRAME)
    assert result.verdict == "pass"
