"""The audited data, read from outside the arguments, follows each probe."""

import copy
import functools
import pickle
import random
import threading
from dataclasses import dataclass
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from pytest_leakaudit import (
    audit_no_label_leakage,
    audit_no_lookahead,
    audit_no_preprocessing_leakage,
)
from pytest_leakaudit.leakage.runners.function import recognition

from ... import datasets

DATA = datasets.customers()[0]
FEATURES = ["city", "age"]


def rates(frame):
    return frame.groupby("city")["churn"].mean()


def rates_of_all():
    return rates(DATA)


class Encoder:
    def __init__(self, frame):
        self.tables = {"customers": frame}

    def __call__(self, X, y):
        return X.assign(city=X["city"].map(rates(self.tables["customers"])))


def with_lookup(X, y, lookup):
    return X.assign(city=X["city"].map(rates(lookup)))


def in_a_closure(frame):
    return lambda X, y: with_lookup(X, y, pd.DataFrame(dict(zip(frame.columns, frame))))  # noqa: B905


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_global_that_a_helper_reads(n_jobs):
    def leaky(X, y):
        return X.assign(city=X["city"].map(rates_of_all()))

    def honest(X, y, train):
        assert "churn" in DATA.columns
        return X.assign(city=X["city"].map(rates(DATA.iloc[train])))

    before = DATA
    for step, verdict in ((leaky, "fail"), (honest, "pass")):
        result = audit_no_label_leakage(step, DATA[FEATURES], DATA["churn"], n_jobs=n_jobs)
        assert result.verdict == verdict
    assert DATA is before
    pd.testing.assert_frame_equal(DATA, datasets.customers()[0])


@pytest.mark.parametrize(
    "step",
    [
        Encoder(DATA.copy()),
        functools.partial(with_lookup, lookup=DATA.sample(frac=1, random_state=0)),
        in_a_closure(pl.from_pandas(DATA)),
    ],
    ids=["attribute", "partial, in another order", "closure, in another library"],
)
def test_other_routes(step):
    assert audit_no_label_leakage(step, DATA[FEATURES], DATA["churn"]).verdict == "fail"


class Pair(NamedTuple):
    X: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, slots=True)
class Slotted:
    y: np.ndarray


def centred(X, y, rows):
    return X - X[rows][y[rows] == 1].mean(axis=0)


def ways_to_hold(labels):
    """Functions that give the labels, each from another kind of variable."""
    in_tuple, in_list, pair = (None, (labels,)), [labels], Pair(None, labels)
    slotted = Slotted(labels)

    class Holder:
        y = property(lambda self: labels)

    return {
        "default": lambda y=labels: y,
        "keyword default": lambda *, y=labels: y,
        "nested tuple": lambda: in_tuple[1][0],
        "list": lambda: in_list[0],
        "named tuple": lambda: pair.y,
        "slot": lambda: slotted.y,
        "property": lambda: Holder().y,
        "positional partial": functools.partial(np.asarray, labels),
    }


@pytest.mark.parametrize("way", ways_to_hold(None))
def test_labels_in_any_kind_of_variable(way):
    X, y = datasets.arrays()
    labels = ways_to_hold(y)[way]
    leaky = audit_no_label_leakage(lambda X, y: centred(X, labels(), slice(None)), X, y)
    honest = audit_no_label_leakage(lambda X, y, train: centred(X, labels(), train), X, y)
    assert (leaky.verdict, honest.verdict) == ("fail", "pass")
    assert labels() is y


def test_labels_in_a_torch_loader():
    torch = pytest.importorskip("torch")
    X, y = datasets.arrays()
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.tensor(y)), 32)

    def step(X, y):
        return centred(X, torch.cat([batch for (batch,) in loader]).numpy(), slice(None))

    assert audit_no_label_leakage(step, X, y).verdict == "fail"


def test_the_notebooks_own_split():
    X, y = datasets.arrays()
    _, X_own, _, y_own = train_test_split(X, y, random_state=0)

    def step(X, y):
        return X - X_own[y_own == 1].mean(axis=0)

    assert audit_no_label_leakage(step, X, y).verdict == "fail"


def test_features_from_a_closure():
    X = datasets.arrays()[0]

    def leaky(X_train, X_test):
        scaler = StandardScaler().fit(X)
        return scaler.transform(X_train), scaler.transform(X_test)

    def honest(X_train, X_test):
        return X_train / X.shape[1], X_test / X.shape[1]

    assert audit_no_preprocessing_leakage(leaky, X).verdict == "fail"
    assert audit_no_preprocessing_leakage(honest, X).verdict == "pass"


def test_later_rows_from_a_global():
    days = np.arange(len(DATA))

    def lag(steps):
        return lambda df: df.assign(last=DATA["churn"].shift(steps))

    assert audit_no_lookahead(lag(-1), DATA, "churn", time=days).verdict == "fail"
    assert audit_no_lookahead(lag(1), DATA, "churn", time=days).verdict == "pass"


def test_the_variable_is_put_back_after_an_error():
    frame = original = DATA.copy()

    def step(X, y):
        del frame["churn"]
        raise KeyError

    with pytest.raises(KeyError):
        audit_no_label_leakage(step, DATA[FEATURES], DATA["churn"])
    assert frame is original
    assert "churn" in frame


def test_generators_repeat_whether_shared_or_unseeded():
    shared = np.random.default_rng(0)

    def step(X, y):
        fresh = np.random.default_rng().random() + np.random.RandomState().rand()
        return X + shared.random() + fresh + random.Random().random()

    result = audit_no_label_leakage(step, *datasets.arrays())
    assert (result.verdict, result.notes) == ("pass", ())
    assert shared.random() == np.random.default_rng(0).random()
    assert np.random.default_rng().random() != np.random.default_rng().random()


def test_labels_read_from_a_file_are_named(tmp_path):
    DATA.to_csv(tmp_path / "all.csv")
    DATA[FEATURES].to_csv(tmp_path / "features.csv")

    def step(X, y, name):
        loaded = pd.read_csv(tmp_path / name)
        return X.assign(mean=loaded.groupby("city")[loaded.columns[-2]].transform("size"))

    with_labels, without = (
        audit_no_label_leakage(functools.partial(step, name=name), DATA[FEATURES], DATA["churn"])
        for name in ("all.csv", "features.csv")
    )
    assert (with_labels.verdict, without.verdict) == ("inconclusive", "pass")
    assert "`loaded` holds the true ones" in with_labels.headline


def test_so_are_labels_that_go_from_a_file_straight_into_a_fit(tmp_path):
    X, y = datasets.arrays()
    np.save(tmp_path / "y.npy", y)

    def step(X, y):
        return GaussianNB().fit(X, np.load(tmp_path / "y.npy")).predict_proba(X)[:, [0, 1, 0]]

    assert "has its own labels" in audit_no_label_leakage(step, X, y).headline


def test_perfect_predictions_are_no_copy_of_the_labels():
    X, y = datasets.arrays(signal=20)

    def step(X, y, train, test):
        predicted = GaussianNB().fit(X[train], y[train]).predict(X)
        return predicted[test]

    assert audit_no_label_leakage(step, X, y).verdict == "pass"


def test_lists_of_things_that_are_no_data_are_left_alone():
    X, y = datasets.arrays()
    locks = [threading.Lock() for _ in y]

    def step(X, y):
        own = list(locks)
        return X * len(own)

    assert audit_no_label_leakage(step, X, y).verdict == "pass"


MORE = pd.concat([DATA, DATA.assign(age=DATA["age"] + 0.5)], ignore_index=True)
MORE["age"] += np.arange(len(MORE)) / 1e4


@pytest.mark.parametrize(
    ("audited", "held"),
    [
        (MORE.sample(150, random_state=0), MORE),
        (MORE.sample(150, random_state=0).reset_index(drop=True), MORE),
        (MORE, MORE.sort_values("age").reset_index(drop=True)),
        (MORE, MORE[MORE["city"] != MORE["city"][0]].reset_index(drop=True)),
    ],
    ids=["a sample", "a sample without its index", "sorted", "filtered"],
)
def test_a_table_that_holds_other_rows_too_or_fewer(audited, held):
    audited, before = audited[[*FEATURES, "churn"]], held.copy()

    def encoded(df):
        return df.assign(city=df["city"].map(rates(held)))

    def centred(df):
        return df.assign(age=df["age"] - held["age"].mean())

    def honest(df):
        return df.assign(age=df["age"] / held.shape[1])

    assert audit_no_label_leakage(encoded, audited, "churn").verdict == "fail"
    assert audit_no_preprocessing_leakage(centred, audited, "churn").verdict == "fail"
    for audit in (audit_no_label_leakage, audit_no_preprocessing_leakage):
        assert audit(honest, audited, "churn").verdict == "pass"
    pd.testing.assert_frame_equal(held, before)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_the_whole_matrix_beside_a_sample_of_it(kind):
    whole = kind(datasets.arrays()[0])
    result = audit_no_preprocessing_leakage(lambda X: X * whole.mean(), whole[::2])
    assert result.verdict == "fail"


def test_some_columns_follow_a_probe_but_are_no_sign_that_X_is_read():
    X, y = datasets.arrays()
    chosen = X[:, :2]
    assert audit_no_preprocessing_leakage(lambda X: X - chosen.mean(), X).verdict == "fail"
    assert audit_no_label_leakage(lambda X, y: chosen, X, y).verdict == "inconclusive"


def test_a_dict_of_labels():
    label_of = dict(DATA["churn"])

    def step(X, y):
        return X.assign(city=X.index.to_series().map(label_of).groupby(X["city"]).transform("mean"))

    assert audit_no_label_leakage(step, DATA[FEATURES], DATA["churn"]).verdict == "fail"
    assert label_of == dict(DATA["churn"])


@pytest.mark.parametrize(
    "audit",
    [
        audit_no_label_leakage,
        audit_no_preprocessing_leakage,
        functools.partial(audit_no_lookahead, time=np.arange(len(MORE))),
    ],
)
def test_code_that_loads_the_data_again_is_named_unless_it_reads_what_it_wrote(audit, tmp_path):
    MORE.to_csv(source := tmp_path / "all.csv", index=False)

    def loads(df):
        means = pd.read_csv(source).groupby("city")[["age", "churn"]].mean().sum(axis=1)
        return df.assign(city=df["city"].map(means))

    def rereads(df, tmp_path):
        df.to_parquet(tmp_path / "own.parquet")
        return pd.read_parquet(tmp_path / "own.parquet")

    assert "`read_csv(...)` holds the true ones" in audit(loads, MORE, "churn").headline
    assert audit(rereads, MORE, "churn").verdict == "pass"


@pytest.mark.parametrize(
    "change", [lambda age: age.astype("float32"), lambda age: age.round(1) / 9]
)
def test_a_table_that_x_was_rounded_from(change):
    audited = MORE.assign(age=change(MORE["age"]))

    def leaky(X):
        return X.assign(age=X["age"] - MORE["age"].mean())

    def honest(X, train):
        return X.assign(age=X["age"] - MORE["age"].iloc[train].mean())

    assert audit_no_preprocessing_leakage(leaky, audited, "churn").verdict == "fail"
    assert audit_no_preprocessing_leakage(honest, audited, "churn").verdict == "pass"


def test_a_longer_table_whose_integers_get_gaps():
    whole = MORE.assign(visits=np.arange(len(MORE)) % 7)
    result = audit_no_preprocessing_leakage(lambda X: X[whole.columns[:2]], whole[:150], "churn")
    assert result.verdict == "pass"


def test_a_table_with_several_rows_for_each_customer():
    customers = DATA[[*FEATURES, "churn"]].assign(id=range(len(DATA)))
    orders = customers.loc[customers.index.repeat(3), ["id", "city", "churn"]].reset_index(
        drop=True
    )

    def step(X, y):
        return X.assign(city=X["city"].map(rates(orders)))

    assert audit_no_label_leakage(step, customers, "churn").verdict == "fail"


def test_stopping_early_on_a_global_data_set():
    xgboost = pytest.importorskip("xgboost")
    X, y = datasets.arrays()
    train, test = np.split(np.arange(len(y)), [80])

    def stopped_on(rows):
        watched = xgboost.DMatrix(X[rows], y[rows])

        def step(X_train, y_train, X_test, y_test):
            options = {"evals": [(watched, "")], "early_stopping_rounds": 2, "verbose_eval": False}
            model = xgboost.train({"nthread": 1}, xgboost.DMatrix(X_train, y_train), 9, **options)
            return model[: model.best_iteration + 1].predict(xgboost.DMatrix(X_test))

        return audit_no_label_leakage(step, X, y, cv=[(train, test)]).verdict

    assert (stopped_on(test), stopped_on(train)) == ("fail", "pass")


def test_a_huge_outer_table_is_not_read_whole():
    X, y = datasets.arrays()
    vectors = np.broadcast_to(X[0], (10**11, X.shape[1]))
    assert audit_no_label_leakage(lambda X, y: X + vectors[0], X, y).verdict == "pass"


def test_outer_records_whose_cells_are_lists():
    records = [{"age": [0.5, row], "city": row} for row in range(len(DATA))]
    assert (
        audit_no_label_leakage(lambda X, y: X * len(records), DATA[["age"]], DATA["churn"]).verdict
        == "pass"
    )


def test_a_lazy_query():
    query = before = pl.from_pandas(DATA).lazy()

    def encoded(df, rows):
        seen = query.with_row_index().filter(pl.col("index").is_in(list(rows)))
        means = seen.group_by("city").agg(pl.col("churn").mean()).collect()
        return df.assign(city=df["city"].map(dict(means.iter_rows())))

    leaky = audit_no_label_leakage(lambda df: encoded(df, range(len(df))), DATA, "churn")
    honest = audit_no_label_leakage(lambda df, train: encoded(df, train), DATA, "churn")
    assert (leaky.verdict, honest.verdict) == ("fail", "pass")
    assert query is before


@pytest.mark.parametrize("warm", [False, True])
def test_a_cached_loader_is_named_if_what_it_gives_is_the_data(warm, tmp_path):
    DATA.to_csv(tmp_path / "all")
    DATA.drop_duplicates("city").assign(churn=0.5).to_csv(tmp_path / "priors")

    @functools.cache
    def load(name):
        return pd.read_csv(tmp_path / name)

    def step(X, y, name):
        return X.assign(city=X["city"].map(load(name).groupby("city")["churn"].mean()))

    if warm:
        load("all")
    for name, verdict in (("all", "inconclusive"), ("priors", "pass")):
        result = audit_no_label_leakage(functools.partial(step, name=name), DATA, "churn")
        assert result.verdict == verdict
    assert load.cache_info().misses == 2


def test_data_that_the_first_call_loads_into_an_attribute(tmp_path):
    DATA.to_csv(tmp_path / "all")

    class Step:
        table = None

        def __call__(self, df, train, rows=None):
            if self.table is None:
                self.table = pd.read_csv(tmp_path / "all")
            return df.assign(city=df["city"].map(rates(self.table.iloc[rows or train])))

    leaky = functools.partial(Step(), rows=slice(None))
    assert audit_no_label_leakage(leaky, DATA, "churn").verdict == "fail"
    assert audit_no_label_leakage(Step(), DATA, "churn").verdict == "pass"


def test_a_table_that_shares_no_key_with_x():
    shuffled = DATA.sample(frac=1, random_state=0)
    X, y = StandardScaler().fit_transform(shuffled[["age"]]), shuffled["churn"].to_numpy()
    leaky = audit_no_label_leakage(lambda X, y: X * DATA["age"].corr(DATA["churn"]), X, y)
    assert "has its own labels: `DATA`" in leaky.headline
    assert audit_no_label_leakage(lambda X, y: X * len(DATA.columns), X, y).verdict == "pass"


def test_a_table_with_too_many_cells_to_hash_is_matched_by_columns(monkeypatch):
    whole = datasets.arrays()[0]
    monkeypatch.setattr(recognition, "_MOST_CELLS", 2 * len(whole))
    assert audit_no_preprocessing_leakage(lambda X: X * whole.mean(), whole[::2]).verdict == "fail"


@functools.cache
def factor():
    return 2


def test_a_cached_function_can_still_be_copied_and_pickled(tmp_path):
    summed = joblib.Memory(tmp_path, verbose=0).cache(np.cumsum)

    def step(X, y):
        for cached in (factor, summed):
            assert callable(copy.deepcopy(cached))
            assert callable(pickle.loads(pickle.dumps(cached)))
        factor.cache_info()
        return summed(X, axis=1) * factor()

    assert audit_no_label_leakage(step, *datasets.arrays()).verdict == "pass"
