"""State that every call writes to is found by its effect; state without one is left alone."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MinMaxScaler

from pytest_leakaudit import audit_no_label_leakage, audit_no_preprocessing_leakage

from .. import datasets


def rates_of(df):
    return df.assign(churn=df["churn"] == df["churn"].max()).groupby("city")["churn"].mean()


class Encoder:
    """Each method encodes by the rates of the `rows` that it is given."""

    def __init__(self):
        self.known, self.fits, self.series = {}, [], pd.Series(dtype=float)
        self.fields = {"rates": {}, "smoothing": 0.5}

    def adds_new_cities(self, rows):
        for city, rate in rates_of(rows).items():
            if city not in self.known:
                self.known[city] = rate
        return self.known

    def caches_by_shape(self, rows):
        if rows.shape not in self.known:
            self.known[rows.shape] = rates_of(rows)
        return self.known[rows.shape]

    def prefers_old_rates(self, rows):
        self.series = self.series.combine_first(rates_of(rows))
        return self.series

    def has_a_default(self, rows):
        self.first = getattr(self, "first", rates_of(rows))
        return self.first

    def merges_into_a_field(self, rows):
        self.fields["rates"] = {**rates_of(rows), **self.fields["rates"]}
        return pd.Series(self.fields["rates"]) + self.fields["smoothing"]

    def takes_the_first_fit(self, rows):
        self.fits.append(rates_of(rows))
        return self.fits[0]

    def takes_the_last_fit(self, rows):
        self.fits.append(rates_of(rows))
        return self.fits[-1]

    def overwrites_each_city(self, rows):
        for city, rate in rates_of(rows).items():
            self.known[city] = rate
        return self.known

    def overwrites_a_field(self, rows):
        self.fields["rates"] = dict(rates_of(rows))
        return pd.Series(self.fields["rates"]) + self.fields["smoothing"]


HONEST = [Encoder.takes_the_last_fit, Encoder.overwrites_each_city, Encoder.overwrites_a_field]
REMEMBERING = [
    Encoder.adds_new_cities,
    Encoder.caches_by_shape,
    Encoder.prefers_old_rates,
    Encoder.has_a_default,
    Encoder.merges_into_a_field,
    Encoder.takes_the_first_fit,
]


def encoding(method):
    rates = functools.partial(method, Encoder())
    return lambda df, train: df.assign(city=df["city"].map(rates(df.iloc[train])))


@pytest.mark.parametrize("method", HONEST + REMEMBERING)
def test_rates_must_not_outlive_their_call_whether_or_not_the_audit_made_the_first(method):
    step = encoding(method)
    for _ in range(2):
        result = audit_no_label_leakage(step, *datasets.customers())
        assert result.verdict == ("pass" if method in HONEST else "inconclusive")
        assert ("keeps state" in result.headline) == (method in REMEMBERING)


class Scaler:
    def __init__(self):
        self.top, self.tops, self.scaler = -np.inf, np.zeros(1), MinMaxScaler()

    def by_a_number(self, X):
        self.top = max(self.top, X.max())
        return X / self.top

    def by_an_array(self, X):
        self.tops = np.fmax(self.tops, np.nanmax(X, axis=0))
        return X / self.tops

    def by_an_estimator(self, X):
        return self.scaler.partial_fit(X).transform(X)

    def by_the_training_rows(self, X, train):
        self.top = X[train].max()
        return self.scaler.fit(X[train]).transform(X) / self.top


@pytest.mark.parametrize("name", [name for name in vars(Scaler) if name.startswith("by_")])
def test_a_range_that_only_widens_does_not_pass(name):
    result = audit_no_preprocessing_leakage(getattr(Scaler(), name), datasets.arrays()[0])
    assert (result.verdict == "pass") == (name == "by_the_training_rows")


@pytest.mark.parametrize(
    ("used", "verdict"), [(slice(None), "inconclusive"), (slice(-1, None), "pass")]
)
def test_an_ensemble_of_all_folds_so_far_has_seen_the_held_out_rows(used, verdict):
    models = []

    def step(X, y, train, test):
        models.append(GaussianNB().fit(X[train], y[train]))
        return np.mean([model.predict_proba(X[test]) for model in models[used]], axis=0)

    assert audit_no_label_leakage(step, *datasets.arrays()).verdict == verdict


def test_settings_that_were_emptied_with_the_state_raise_no_doubt_and_are_put_back():
    settings = {"var_smoothing": 0.5}

    def step(X, y, train, test):
        settings["priors"] = np.bincount(y[train]) / len(train)
        return GaussianNB(**settings).fit(X[train], y[train]).predict_proba(X[test])

    assert audit_no_label_leakage(step, *datasets.arrays()).verdict == "pass"
    assert settings["var_smoothing"] == 0.5


def test_a_large_cache_is_not_computed_again_in_full():
    X = np.random.default_rng(0).integers(3000, size=(3000, 1))
    cache, computed = {}, []

    def root(number):
        if number not in cache:
            computed.append(number)
            cache[number] = abs(number) ** 0.5
        return cache[number]

    result = audit_no_preprocessing_leakage(lambda X: list(map(root, X[:, 0].tolist())), X)
    assert result.verdict == "pass"
    assert 0 < len(computed) - len(cache) < len(cache) / 2


@pytest.mark.parametrize("is_read", [False, True])
def test_a_log_that_is_begun_or_added_to_matters_only_if_it_is_read(is_read, tmp_path):
    log = tmp_path / "log.csv"

    def step(df):
        if not log.exists():
            rates_of(df).to_csv(log)
        else:
            rates_of(df).to_csv(log, mode="a", header=False)
        if is_read:
            df["age"] *= pd.read_csv(log)["churn"][0]
        return df

    assert (audit_no_label_leakage(step, *datasets.customers()).verdict == "pass") != is_read


def test_a_cache_that_is_saved_loses_nothing(tmp_path):
    cache = {"a city of another project": 25}

    def step(df):
        for city in set(df["city"]) - cache.keys():
            cache[city] = len(city)
            (tmp_path / "cache.json").write_text(json.dumps(cache))
        return df.assign(city=df["city"].map(cache))

    assert audit_no_label_leakage(step, *datasets.customers()).verdict == "pass"
    assert json.loads((tmp_path / "cache.json").read_text()) == cache


def test_an_estimator_that_cannot_be_cloned_is_still_found_out():
    class Centre(BaseEstimator):
        def __init__(self, columns):
            self.chosen = list(columns)

        def fit(self, X):
            self.mean_ = X[:, self.chosen].mean()

    centre = Centre([0])

    def step(X):
        if not hasattr(centre, "mean_"):
            centre.fit(X)
        return X - centre.mean_

    assert "keeps state" in audit_no_preprocessing_leakage(step, datasets.arrays()[0]).headline
