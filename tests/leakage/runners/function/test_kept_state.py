"""State from the first call is named; state that cannot hide a leak is left alone."""

import functools
import logging
import secrets

import joblib
import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from pytest_leakaudit import (
    assert_no_label_leakage,
    audit_no_label_leakage,
    audit_no_preprocessing_leakage,
)

from ... import datasets


def fit(X, y):
    return SelectKBest(k=3).fit(X, y)


class FitsOnce:
    selector = None

    def run(self, X, y):
        if self.selector is None:
            self.selector = fit(X, y)
        return self.selector.transform(X)

    def in_one_expression(self, X, y):
        labels = np.asarray(y)
        self.selector = self.selector or fit(X, labels)
        return self.selector.transform(X)

    def through_a_helper(self, X, y):
        if self.selector is None:
            self.learn(X, y)
        return self.selector.transform(X)

    def learn(self, X, y):
        self.selector = fit(X, y)


def fitted_in_place(_):
    selector = SelectKBest(k=3)

    def step(X, y):
        if not hasattr(selector, "scores_"):
            selector.fit(X, y)
        return selector.transform(X)

    return step


def cached_in_a_default(_):
    def step(X, y, cache={}):  # noqa: B006
        selector = cache.get("selector")
        if selector is None:
            selector = cache["selector"] = fit(X, y)
        return selector.transform(X)

    return step


class Lazy:
    @functools.cached_property
    def selector(self):
        return fit(self.X, self.y)

    def run(self, X, y):
        self.X, self.y = X, y
        return self.selector.transform(X)


def cached_by_setdefault(_):
    cache = {}
    return lambda X, y: cache.setdefault(X.shape, fit(X, y)).transform(X)


def loads_if_it_exists(folder):
    def step(X, y):
        if (folder / "selector").exists():
            return joblib.load(folder / "selector").transform(X)
        selector = fit(X, y)
        joblib.dump(selector, folder / "selector")
        return selector.transform(X)

    return step


def loads_or_catches(folder):
    def step(X, y):
        try:
            selector = joblib.load(folder / "selector")
        except FileNotFoundError:
            joblib.dump(selector := fit(X, y), folder / "selector")
        return selector.transform(X)

    return step


def cached_on_features(_):
    cache = {}

    def step(X, y):
        if (key := joblib.hash(X)) not in cache:
            cache[key] = fit(X, y).transform(X)
        return cache[key]

    return step


def cached_by_joblib(folder):
    cached = joblib.Memory(folder, verbose=0).cache(fit, ignore=["y"])
    return lambda X, y: cached(X, y).transform(X)


STALE = [
    lambda _: FitsOnce().run,
    loads_if_it_exists,
    cached_on_features,
    lambda _: FitsOnce().in_one_expression,
    lambda _: FitsOnce().through_a_helper,
    loads_or_catches,
    fitted_in_place,
    cached_in_a_default,
    cached_by_setdefault,
    cached_by_joblib,
    lambda _: Lazy().run,
]


@pytest.mark.parametrize("make", STALE)
def test_state_from_the_first_call_is_named(make, tmp_path):
    result = audit_no_label_leakage(make(tmp_path), *datasets.arrays())
    assert result.verdict == "inconclusive"
    assert "keeps state between calls: test_kept_state.py:" in result.headline


@pytest.mark.parametrize("make", STALE)
def test_so_is_state_from_before_the_audit(make, tmp_path):
    step = make(tmp_path)
    step(*datasets.arrays())
    assert audit_no_label_leakage(step, *datasets.arrays()).verdict == "inconclusive"


def test_a_scaler_fitted_once_is_named_by_the_preprocessing_audit():
    fitted = []

    def step(X):
        if not fitted:
            fitted.append(StandardScaler().fit(X))
        return fitted[0].transform(X)

    assert "keeps state" in audit_no_preprocessing_leakage(step, datasets.arrays()[0]).headline


@pytest.mark.parametrize("audit", [audit_no_label_leakage, audit_no_preprocessing_leakage])
def test_a_fit_to_the_first_fold_has_seen_the_held_out_rows_of_the_others(audit):
    fitted = []

    def step(X_train, y_train, X_test, y_test):
        if not fitted:
            fitted.append(fit(X_train, y_train))
        return fitted[0].transform(X_train), fitted[0].transform(X_test)

    X, y = datasets.arrays()
    assert audit(step, X, y, cv=[(np.arange(60), np.arange(60, len(y)))]).verdict == "pass"
    assert "keeps state" in audit(step, X, y).headline


@pytest.mark.parametrize(("method", "verdict"), [("partial_fit", "inconclusive"), ("fit", "pass")])
def test_a_model_that_goes_on_learning_from_fold_to_fold(method, verdict):
    X, y = datasets.arrays()
    model = SGDClassifier(random_state=0).fit(X[:20], y[:20])

    def step(X, y, train, test):
        noise = secrets.randbelow(1000) / 1000 if method == "fit" else 0
        return getattr(model, method)(X[train], y[train]).decision_function(X[test]) + noise

    result = audit_no_label_leakage(step, X, y)
    assert result.verdict == verdict
    assert ("`model` goes on learning" in result.headline) == (verdict != "pass")


@functools.cache
def weights():
    y = np.arange(8)  # not the audit's
    return y + 1


def test_state_that_holds_no_held_out_label_passes(tmp_path):
    cache = {}

    def label_free(X, y, verbose=False, k=3):
        if not (tmp_path / "out").exists():
            (tmp_path / "out").mkdir()
        if verbose:
            print(y.mean())
        if k is None:
            k = int(y.sum())
        if (key := joblib.hash(X)) not in cache:
            cache[key] = np.tanh(X) * weights()
        return cache[key][:, :k], y

    def keyed_on_all_inputs(X, y, train):
        if (key := joblib.hash((X, y, train))) not in cache:
            cache[key] = fit(X[train], y[train])
        return cache[key].transform(X)

    def keyed_on_the_training_rows(X_train, y_train, X_test, y_test):
        if (key := joblib.hash((X_train, y_train))) not in cache:
            cache[key] = fit(X_train, y_train)
        if y_test[0]:
            print(y_test.mean())
        return cache[key].transform(X_train), cache[key].transform(X_test)

    log, tracker, seen = logging.getLogger(__name__), None, {}

    def logs(X, y, train):
        log.info("fitting")
        seen.setdefault("labels", y)
        if log.isEnabledFor(logging.NOTSET):
            log.debug(y.mean())
        if tracker is not None:
            tracker.log(y.mean())
        if np.isnan(X).any():
            np.save(tmp_path / "labels", y)
        try:
            return np.abs(fit(X[train], y[train]).transform(X))
        except ValueError:
            log.error(X, y)
            raise

    for step in (label_free, keyed_on_all_inputs, keyed_on_the_training_rows, logs) * 2:
        assert_no_label_leakage(step, *datasets.arrays())


def test_an_object_that_each_call_builds_afresh_keeps_nothing():
    def step(X, y, train):
        own = FitsOnce()
        own.learn(X[train], y[train])
        return own.through_a_helper(X, y)

    assert audit_no_label_leakage(step, *datasets.arrays()).verdict == "pass"


def logging_steps(folder):
    """Honest steps, by what they keep. `reuse` makes each a leak."""
    best, said, remembered = {"score": -1}, [], {}

    def best_score(X, y, train, test, reuse=False):
        model = GaussianNB().fit(X[train], y[train])
        if (score := model.score(X[test], y[test])) > best["score"]:
            best.update(score=score, model=model)
        if reuse:
            model = best["model"]
        return model.predict_proba(X[test])

    def printed_once(X, y, train, reuse=False):
        if not said:
            print("balance", y.mean())
            said.append(y.mean())
        if reuse:
            X = X * said[0]
        return X

    def saved_once(X, y, train, reuse=False):
        if not (folder / "counts.npy").exists():
            np.save(folder / "counts.npy", np.bincount(y))
        if reuse:
            X = X / np.load(folder / "counts.npy")[0]
        return X

    def columns(X, y, train, reuse=False):
        if "kept" not in remembered:
            remembered["kept"] = fit(X, y).get_support() if reuse else np.arange(len(y))[:3]
        return X[:, remembered["kept"]]

    return {step.__name__: step for step in (best_score, printed_once, saved_once, columns)}


@pytest.mark.parametrize("name", logging_steps(None))
@pytest.mark.parametrize("reuse", [False, True])
def test_state_matters_only_if_it_brings_labels_into_the_result(name, reuse, tmp_path):
    step = functools.partial(logging_steps(tmp_path)[name], reuse=reuse)
    result = audit_no_label_leakage(step, *datasets.arrays())
    assert (result.verdict == "pass") != reuse


@pytest.mark.parametrize("audit", [audit_no_label_leakage, audit_no_preprocessing_leakage])
def test_remembered_names_of_columns_pass_unless_the_data_chose_them(audit):
    class Step:
        columns = None

        def __init__(self, choose):
            self.choose = choose

        def __call__(self, df):
            if self.columns is None:
                self.columns = self.choose(df)
            return df.reindex(columns=self.columns)

    def by_type(df):
        return list(df.drop(columns="churn").select_dtypes("number").columns)

    def by_data(df):
        return ["age" if df.groupby("churn")["age"].mean().is_monotonic_increasing else "city"]

    for choose, verdict in ((by_type, "pass"), (by_data, "inconclusive")):
        step = Step(choose)
        assert [audit(step, *datasets.customers()).verdict for _ in range(2)] == [verdict] * 2


def test_a_vocabulary_that_grows_from_call_to_call_is_no_cache():
    def coding(code):
        return lambda df: df.assign(city=[code(str(city)) for city in df["city"]])

    vocabulary, cache = {}, {}
    numbered = coding(lambda city: vocabulary.setdefault(city, len(vocabulary)))
    cached = coding(lambda city: cache.setdefault(city, len(city)))
    data = datasets.customers()
    assert "keeps state" in audit_no_preprocessing_leakage(numbered, *data).headline
    assert audit_no_preprocessing_leakage(cached, *data).verdict == "pass"
    assert audit_no_label_leakage(numbered, *data).verdict == "pass"


@pytest.mark.parametrize("warm", [False, True])
def test_state_that_a_helper_applies_in_place_or_that_a_decorator_files(warm, tmp_path):
    cache = {}

    def centre(X):
        X -= cache["mean"]

    def in_place(X, y):
        if not cache:
            cache["mean"] = X[y == 1].mean(axis=0)
        centre(X)
        return X

    def filed(function):
        def wrapper(*arguments):
            if not (path := tmp_path / function.__name__).exists():
                joblib.dump(function(*arguments), path)
            return joblib.load(path)

        return wrapper

    fit_once = filed(fit)
    for step in (in_place, lambda X, y: fit_once(X, y).transform(X)):
        if warm:
            step(*datasets.arrays())
        assert "keeps state" in audit_no_label_leakage(step, *datasets.arrays()).headline


def test_names_that_are_remembered_unless_the_attribute_exists():
    class Step:
        def __call__(self, df):
            if not hasattr(self, "names_"):
                self.names_ = df.columns.drop("churn")
            return df[self.names_]

    assert_no_label_leakage(step := Step(), *datasets.customers())
    assert list(vars(step)) == ["names_"]
