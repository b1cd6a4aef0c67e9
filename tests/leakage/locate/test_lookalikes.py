"""Later lines that the values could take for the leak. It is the right line or none."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import KNeighborsClassifier

from pytest_leakaudit import (
    audit_no_label_leakage,
    audit_no_leakage,
    audit_no_lookahead,
    audit_no_preprocessing_leakage,
)

from .probing import NUMERIC, cohort, convert, is_marked, located


def copied_then_encoded(df):
    df["status"] = np.where(df["target"] == 1, "ill", "well")  # leak
    return pd.get_dummies(df.drop(columns="target"))


def tallied_after_use(df):
    cases, features = dict.fromkeys("pqrs", 3), []
    for row in df.itertuples():
        features.append(cases[row.site] / 7)
        cases[row.site] += row.target  # leak
    return features


def neighbours_of_scaled_rows(X, y, train, test):
    scaled = X[NUMERIC] / X[NUMERIC].std()  # leak
    model = KNeighborsClassifier(weights="distance").fit(scaled.iloc[train], y.iloc[train])
    return model.predict_proba(scaled.iloc[test])


def tally_of_sets(X):
    tags = [{site, round(a)} for site, a in zip(X["site"], X["a"], strict=True)]
    counts = Counter(tag for row in tags for tag in row)  # leak
    return [math.prod(counts[tag] for tag in row) for row in tags]


def vocabulary_moves_a_column(X):
    words = X["site"] + "x w" + X["a"].round().astype(int).astype(str)
    counts = CountVectorizer().fit_transform(words).toarray()  # leak
    return np.column_stack([counts, X["b"]])


def weekly_maximum_joined_back(X):
    X["week"] = X["day"] // 7
    highest = X.groupby("week")["a"].max().rename("highest")  # leak
    return X.join(highest, on="week")


@pytest.mark.parametrize(
    ("fn", "kind"),
    [
        (copied_then_encoded, "labels"),
        (tallied_after_use, "labels"),
        (neighbours_of_scaled_rows, "neighbours"),
        (tally_of_sets, "features"),
        (vocabulary_moves_a_column, "features"),
        (weekly_maximum_joined_back, "future"),
    ],
)
def test_only_the_leak_is_named(fn, kind):
    (location,) = located(fn, kind).locations
    assert is_marked(location), location


def order_of_the_categories(df):
    order = df.groupby("site")["target"].mean().sort_values().index  # leak
    df["site"] = pd.Categorical(df["site"], categories=order)
    df["site"] = df["site"].cat.codes
    return df[["site", "a"]]


def groups_come_in_any_order(df):
    rates = {}
    for (site,), rows in df.group_by("site"):
        rates[site] = rows["target"].mean()  # leak
    return df["site"].replace_strict(rates)


def positions_of_the_gaps(X):
    values = X[NUMERIC].where(X[NUMERIC] < 4).to_numpy(copy=True)
    rows, columns = np.where(np.isnan(values))
    means = np.nanmean(values, axis=0)  # leak
    values[rows, columns] = means[columns]
    return values


def every_pair_of_rows(X):
    pairs = X[["day", "site"]].merge(X[["day", "site", "a"]], on="site")
    near = pairs[(pairs["day_x"] - pairs["day_y"]).abs() < 3]  # leak
    means = near.groupby(["day_x", "site"])["a"].mean().rename("near")  # leak
    return X.join(means, on=["day", "site"])


@pytest.mark.parametrize(
    ("audit", "fn", "options"),
    [
        (audit_no_label_leakage, order_of_the_categories, {}),
        (audit_no_label_leakage, groups_come_in_any_order, {}),
        (audit_no_preprocessing_leakage, positions_of_the_gaps, {}),
        (audit_no_lookahead, every_pair_of_rows, {"time": "day"}),
    ],
)
def test_no_line_is_better_than_a_wrong_one(audit, fn, options):
    frame = convert(cohort(), "polars" if fn is groups_come_in_any_order else "pandas")
    result = audit(fn, frame, "target", **options)
    assert result.verdict == "fail"
    assert all(map(is_marked, result.locations)), result.locations
    assert result.locations or any("no line is named" in note for note in result.notes)


def trend_over_a_count_of_the_rows(df):
    steps = np.arange(len(df))
    slope, level = np.polyfit(steps, df["target"], 1)  # leak
    return df.assign(trend=level + slope * steps)


def lag_of_what_has_leaked(df):
    df["weekday"] = df["day"] % 7
    usual = df.groupby("weekday")["target"].mean()  # leak
    df["usual"] = df["weekday"].map(usual)
    df["lag"] = (df["target"] - df["usual"]).groupby(df["site"]).shift(1)
    return df[["day", "site", "usual", "lag"]]


def dummies_of_a_named_copy(df):
    X = df[["a", "site"]].copy()
    X["status"] = df["target"].map({0: "well", 1: "ill"})  # leak
    return pd.get_dummies(X, columns=["site", "status"])


def every_column_summed_up(df):
    recipe = {"a": ["mean"], "target": ["mean"]}
    means = df.groupby("site").agg(recipe)  # leak
    means.columns = ["_".join(pair) for pair in means.columns]
    return df.join(means, on="site")


def computed_names_of_columns(df):
    for width in (2, 3):
        df = df.with_columns(
            pl.col("a").rolling_mean(width).over("site").alias(f"a_{width}"),
            pl.col("target").rolling_max(width).over("site").alias(f"top_{width}"),  # leak
        )
    return df


@pytest.mark.parametrize(
    ("audit", "fn"),
    [
        (partial(audit_no_lookahead, time="day"), trend_over_a_count_of_the_rows),
        (partial(audit_no_lookahead, time="day"), lag_of_what_has_leaked),
        (partial(audit_no_lookahead, time="day"), computed_names_of_columns),
        (audit_no_label_leakage, dummies_of_a_named_copy),
        (audit_no_label_leakage, every_column_summed_up),
    ],
)
def test_the_probes_of_a_whole_audit_name_the_leak_alone(audit, fn):
    frame = cohort().assign(site=list("pqrs") * 25, day=np.arange(100) // 4)
    style = "polars" if fn is computed_names_of_columns else "pandas"
    (location,) = audit(fn, convert(frame, style), "target").locations
    assert is_marked(location), location


JOINS_THEN_SCALES = """
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

labels, features, sites = map(pd.read_csv, ["labels.csv", "features.csv", "sites.csv"])
df = {}
X = StandardScaler().fit_transform(df[["a", "b", "c", "d"]])  # leak
X_train, X_test, y_train, y_test = train_test_split(X, df["target"])
print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))
"""


@pytest.mark.parametrize(
    "join",
    [
        'labels.merge(features.drop(columns="site"))',
        'sites.merge(features).sort_values("id").merge(labels)',
    ],
)
def test_a_join_to_a_table_in_another_order_is_no_leak_of_features(join, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = cohort(200).assign(id=np.arange(200) + 500)
    frame[["id", "site", *NUMERIC]].to_csv("features.csv", index=False)
    pd.DataFrame({"site": list("srqp"), "beds": [7, 9, 4, 8]}).to_csv("sites.csv", index=False)
    frame[["id", "target"]].sample(frac=1, random_state=0).to_csv("labels.csv", index=False)
    (tmp_path / "train.py").write_text(JOINS_THEN_SCALES.format(join))
    (finding,) = audit_no_leakage("train.py").findings
    assert is_marked(finding.location), finding


def highest_label_so_far(df):
    low = df["sold"].shift(1).rolling(7).min()
    high = df["sold"].rolling(7).max()  # leak
    return df.assign(span=high - low)


def filled_between_daily_rows(df):
    daily = df.set_index("day").asfreq("D")
    daily["heat"] = daily["heat"].interpolate(method="time")  # leak
    return daily.drop(columns="sold").reset_index()


@pytest.mark.parametrize("fn", [highest_label_so_far, filled_between_daily_rows])
@pytest.mark.parametrize("seed", [2, 13, 23])
def test_leaks_in_one_series_of_amounts(fn, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(50, 5, (70, 2)), columns=["sold", "heat"])
    frame = frame.assign(
        day=pd.date_range("2024", periods=70), heat=frame["heat"].where(rng.random(70) > 0.15)
    )
    (location,) = audit_no_lookahead(fn, frame, "sold", time="day").locations
    assert is_marked(location), location
