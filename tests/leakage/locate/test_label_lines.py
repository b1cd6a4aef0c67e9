"""Each pipeline reads held-out labels on the line that ends in a `leak` comment."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler

from . import helpers
from .probing import NUMERIC, is_marked, located

CASES = []


def case(style="pandas", columns=()):
    def register(fn):
        CASES.append(pytest.param(fn, style, columns, id=fn.__name__))
        return fn

    return register


@case("numpy")
def one_line(X, y):
    return LinearDiscriminantAnalysis().fit_transform(X[:, :4], y)  # leak


@case()
def copies_first(df):
    y = df["target"].to_numpy()
    words = np.where(y == 1, "yes", "no")
    flags = (words == "yes").astype(float)
    codes = LabelEncoder().fit_transform(flags)
    selector = LinearDiscriminantAnalysis()
    selector.fit(df[NUMERIC], codes)  # leak
    return selector.transform(df[NUMERIC]), y


@case(columns=["rate"])
def concatenated(train_df, test_df):
    both = pd.concat([train_df, test_df], ignore_index=True)
    both = both.sort_values("day")
    groups = both.groupby("site")
    rates = groups["target"].mean()  # leak
    both["rate"] = both["site"].map(rates)
    return both


@case()
def logged_score(X, y):
    joined = X.assign(y=y)
    balance = y.mean()
    joined["unused"] = joined.groupby("day")["y"].transform("mean")
    print(balance)
    joined["rate"] = joined.groupby("site")["y"].transform("mean")  # leak
    return joined.drop(columns=["y", "unused"])


@case("numpy")
def in_another_file(X, y):
    labels = helpers.as_integers(y)
    keep, _ = helpers.strongest(X[:, :4], labels, 2)
    return X[:, keep] * _[keep]


@case()
def state_in_slots(X, y):
    encoder = helpers.SiteRates().fit(X, y)
    return X.assign(rate=encoder.transform(X))


@case("numpy")
def best_seed(X_train, X_test, y_train, y_test):
    best, best_model = -1, None
    for seed in range(6):
        model = RandomForestClassifier(2, random_state=seed).fit(X_train, y_train)
        print(accuracy_score(y_test, model.predict(X_test)))
        score = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])  # leak
        if score > best:
            best, best_model = score, model
    return best_model.predict_proba(X_test)


@case("numpy")
def early_stop(X, y, train, test):
    weights, last = np.zeros(4), np.inf
    for _ in range(200):
        errors = X[train, :4] @ weights - y[train]
        weights -= 0.02 * X[train, :4].T @ errors / len(train)
        loss = np.mean((X[test, :4] @ weights - y[test]) ** 2)  # leak
        if loss > last - 1e-4:
            break
        last = loss
    return X[test, :4] @ weights


@case("numpy")
def threshold(X_train, X_test, y_train, y_test):
    scores = LogisticRegression().fit(X_train[:, :4], y_train).predict_proba(X_test[:, :4])[:, 1]
    cuts = np.linspace(0.05, 0.95, 19)
    truth = list(y_test)
    hits = [accuracy_score(truth, scores > cut) for cut in cuts]  # leak
    cut = cuts[int(np.argmax(hits))]
    return scores > cut


@case("numpy")
def edited_afterwards(X_test, y_test):
    found = (X_test[:, 1] > 1.5).astype(int)
    for row in range(1, len(found)):
        if y_test[row] == 1 and not found[row - 1]:  # leak
            found[row] = 1
    return found


@case("numpy")
def oversampled(X, y, train, test):
    is_case = y == 1
    cases = X[is_case]  # leak
    extra = (cases[:-1] + cases[1:]) / 2
    return np.vstack([X[train], extra]), X[test], np.r_[y[train], np.ones(len(extra))]


@case("numpy")
def forest_on_all_rows(X, y, test):
    forest = RandomForestClassifier(15, bootstrap=False)
    forest.fit(X, y)  # leak
    predictions = forest.predict(X[test])
    return np.array(predictions)


@case("numpy")
def neighbours_on_all_rows(X, y, test):
    models = {"near": [KNeighborsClassifier()]}
    alias = models["near"][0]
    alias.fit(X[:, :4], y)  # leak
    return models["near"][0].predict_proba(X[test, :4])


@case("numpy")
def booster(X, y, test):
    matrix = xgboost.DMatrix(X, label=y)
    model = xgboost.train({"nthread": 1}, matrix, 3)  # leak
    return model.predict(xgboost.DMatrix(X[test]))


@case("numpy")
def honest_search_first(X, y, train, test):
    search = GridSearchCV(LogisticRegression(), {"fit_intercept": [False, True]}, cv=2)
    search.fit(X[train, :4], y[train])
    noise = np.random.default_rng().normal(size=len(X))
    jittered = X[:, 0] + 1e-3 * noise
    scores = search.predict_proba(X[test, :4])[:, 1] + jittered[test]
    return scores - y.mean()  # leak


@case()
def noise_beside_the_label(df):
    numbers = df.drop(columns=["target", "site"])
    noisy = numbers + np.random.default_rng().normal()
    noisy["rate"] = df.groupby("site")["target"].transform("mean")  # leak
    return noisy


@case()
def through_files(df, tmp_path):
    df.to_csv(tmp_path / "all.csv", index=False)
    (tmp_path / "log.txt").write_text(str(df["target"].mean()))
    again = pd.read_csv(tmp_path / "all.csv")
    rates = again.groupby("site")["target"].mean()  # leak
    with open(tmp_path / "rates.pkl", "wb") as file:
        pickle.dump(rates, file)
    with open(tmp_path / "rates.pkl", "rb") as file:
        loaded = pickle.load(file)
    return df["site"].map(loaded).to_frame()


@case(columns=["hint"])
def copy_lands(df):
    y = df["target"]
    flag = y == 1
    out = df.copy()
    out["hint"] = flag  # leak
    out = out.sort_values("day")
    return out.reset_index(drop=True)


@case("numpy")
def copy_is_stacked(X, y):
    column = y.astype(float)
    wider = np.column_stack([X, column])  # leak
    scaled = wider * 2
    return scaled, y


@case()
def label_left_in(df):
    numbers = df.drop(columns="site")
    matrix = numbers.to_numpy()  # leak
    return matrix.copy()


@case("numpy")
def noisy_copy(X, y):
    hint = y + np.random.normal(size=len(y))  # leak
    return np.column_stack([X, hint])


@case("numpy")
def through_a_view(X, y):
    first = X[:, 0]
    first -= y.mean()  # leak
    return X


@case()
def several_lines(X, y):
    joined = X.assign(y=y)
    return pd.DataFrame(
        {
            "a": np.log(joined["a"]).rank(),
            "rate": joined.groupby("site")["y"].transform("mean"),  # leak
        }
    )


@case()
def imputed_by_class(df):
    def fill(values):
        centre = values.median()
        return values.fillna(centre)

    df["gaps"] = df.groupby("target")["gaps"].transform(fill)  # leak
    return df.drop(columns="target")


@case()
def applied_to_groups(df):
    def rate(labels):
        known = labels.astype(float)
        return known.sum() / len(known)  # leak

    return df[NUMERIC].assign(rate=df.groupby("site")["target"].transform(rate))


class Residuals(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.labels_ = np.asarray(y)
        self.shift_ = X[self.labels_ == 1].mean(axis=0)  # leak
        return self

    def transform(self, X):
        return X - self.shift_


@case("numpy")
def inside_a_pipeline(X, y):
    pipeline = make_pipeline(StandardScaler(), Residuals())
    pipeline.fit(X[:, :4], y)
    return pipeline.transform(X[:, :4])


@case("numpy")
def counted_in_a_loop(X, y):
    totals, labels = {}, []
    for label in y:
        if label == 1:
            labels.append(1.0)
        else:
            labels.append(0.0)
    for key, label in zip(X[:, 0] > 2, labels, strict=True):
        totals[key] = totals.get(key, 0) + label  # leak
    return np.array([[totals[key]] for key in X[:, 0] > 2])


@case("numpy")
def from_a_generator(X, y):
    def strengths():
        for column in X.T[:4]:
            yield abs(np.corrcoef(column, y)[0, 1])  # leak

    weights = list(strengths())
    return X[:, :4] * weights


@case("polars", columns=["rate"])
def polars_join(df):
    df = df.with_columns(pl.col("target").cast(pl.Float64))
    ordered = df.sort("day", "a")
    rates = ordered.group_by("site").agg(rate=pl.col("target").mean()).sort("site")  # leak
    return df.join(rates, on="site")


@case("polars")
def polars_lazy(df):
    plan = df.lazy()
    plan = plan.with_columns(
        pl.col("a").log().alias("log_a"),
        pl.col("target").mean().over("site").alias("rate"),  # leak
    )
    return plan.drop("target").collect()


@case()
def smoothed_to_the_global_mean(X, y, train):
    known = X.iloc[train].assign(y=y.iloc[train])
    stats = known.groupby("site")["y"].agg(["sum", "count"])
    prior = y.mean()  # leak
    rates = (stats["sum"] + 10 * prior) / (stats["count"] + 10)
    return X.assign(rate=X["site"].map(rates))


@case()
def step_of_a_fitted_pipeline(X, y):
    projection = LinearDiscriminantAnalysis()
    pipeline = make_pipeline(StandardScaler(), projection)
    pipeline.fit(X[NUMERIC], y)  # leak
    return projection.transform(X[NUMERIC].to_numpy())


@case()
def site_by_site(df):
    rates = {}
    for site in df["site"].unique():
        rows = df[df["site"] == site]
        rates[site] = rows["target"].mean()  # leak
    return df[NUMERIC].assign(rate=df["site"].map(rates))


@case("numpy")
def stacked_labels(X_train, X_test, y_train, y_test):
    labels = np.r_[y_train, y_test]
    centre = labels.mean()  # leak
    return X_train - centre, X_test - centre


@case()
def tallied_over_tuples(df):
    cases = dict.fromkeys("pqrs", 0)
    for row in df.itertuples():
        cases[row.site] += row.target  # leak
    return df["site"].map(cases)


@case("numpy")
def same_value_printed_first(X, y):
    is_case = y.astype(bool)
    print(is_case.sum(), (~is_case).sum())
    centre = X[~is_case].mean(axis=0)  # leak
    return X - centre


@case("numpy")
def first_predictions_are_constant(X, y):
    predicted = X[:, :4] @ np.zeros(4)
    errors = predicted - y  # leak
    return X[:, :4] * (X[:, :4].T @ errors)


@case("numpy")
def resampled_and_laid_flat(X, y):
    rows = np.random.default_rng(0).integers(len(y), size=len(y))
    drawn = y[rows]
    one_hot = np.arange(2)[:, None] == drawn[None, :]
    centres = one_hot @ X[rows, :4]  # leak
    return X[:, :4] @ centres.T


@case()
def named_in_a_query(df):
    df["unused"] = df["target"] * df["a"]
    return df[NUMERIC] - df.query("target == 1")["b"].mean()  # leak


@pytest.mark.parametrize(("fn", "style", "columns"), CASES)
def test_names_the_marked_line(fn, style, columns):
    (location,) = located(fn, "labels", style, columns).locations
    assert is_marked(location), location
