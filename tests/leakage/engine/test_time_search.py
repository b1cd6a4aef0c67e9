"""Leaks that few rows show, and honest lags that cuts could mistake for a leak."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import fftconvolve

from pytest_leakaudit import (
    audit_no_lookahead,
)

rng = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "day": pd.date_range("2024", periods=300).repeat(2),
        "store": ["north", "south"] * 300,
        "price": rng.uniform(1, 2, 600),
        "sold": np.r_[rng.uniform(0, 10, 301), 11, rng.uniform(0, 10, 298)],
    }
)


@pytest.mark.parametrize(
    "fn",
    [
        lambda df: df.assign(spike=df.sold > 10),
        lambda df: df[df.sold <= 10],
        lambda df: df.assign(price=df.price.where(df.sold <= 10, 1.5)),
        lambda df: df.assign(dear_next=df.price.shift(-2) == SALES.price[100:500].max()),
    ],
    ids=["flag", "filter", "overwrite", "later feature"],
)
def test_lookahead_in_one_row_of_many(fn):
    assert audit_no_lookahead(fn, SALES, "sold", time="day").verdict == "fail"


@pytest.mark.parametrize(
    "finish",
    [
        lambda df: df.assign(spike=df.lag > 10),
        lambda df: df.iloc[::-1].reset_index(drop=True),
        lambda df: df.assign(price=np.log(df.price)).dropna().set_index(["day", "store"]),
        lambda df: df.groupby(["store", "day"], as_index=False).mean(),
    ],
    ids=["flag", "newest first", "keys as the index", "one row for each key"],
)
def test_honest_lags(finish):
    def prepare(df):
        return finish(df.assign(lag=df.groupby("store").sold.shift()))

    assert audit_no_lookahead(prepare, SALES, "sold", time="day").verdict == "pass"


COUNTS = SALES[::2].assign(
    visits=rng.poisson(2, 300), week=np.arange(300) // 7, weekday=np.arange(300) % 7
)


@pytest.mark.parametrize(
    ("fn", "verdict"),
    [
        (lambda X: X.assign(visits=X.visits.fillna(X.visits.median())), "fail"),
        (lambda X: X.assign(visits=X.visits.ffill()), "pass"),
        (
            lambda X: X.sort_values(["week", "weekday"]).assign(lag=lambda X: X.price.shift()),
            "pass",
        ),
        (lambda X: X[abs(X.price - X.price.mean()) < 5 * X.price.std()], "fail"),
    ],
    ids=["idle median", "idle forward fill", "sorted by parts of the date", "idle filter"],
)
def test_counts_and_parts_of_a_date(fn, verdict):
    assert audit_no_lookahead(fn, COUNTS, "sold", time="day").verdict == verdict


DAYS = SALES[::2].drop(columns="store")


@pytest.mark.parametrize(
    "short",
    [lambda X: X.iloc[:0], lambda X: None, lambda X: X, lambda X: X.assign(trend=0.0)],
    ids=["no rows", "nothing", "no feature", "a constant"],
)
def test_too_short_a_history_may_get_an_answer_of_its_own(short):
    def guarded(centred):
        def step(X):
            trend = X.price.rolling(5, min_periods=1, center=centred).mean()
            return short(X) if len(X) < 60 else X.assign(trend=trend)

        return audit_no_lookahead(step, DAYS, "sold", time="day").verdict

    assert (guarded(centred=True), guarded(centred=False)) == ("fail", "pass")


@pytest.mark.parametrize(
    "fn",
    [
        lambda X: X.dropna(axis=1),
        lambda X: X.assign(closed_next=X.price.isna().shift(-1, fill_value=False)),
        lambda X: X.assign(late=np.arange(len(X)) > len(X) // 2),
    ],
    ids=["columns without gaps", "a gap ahead", "second half"],
)
def test_leaks_that_only_a_shorter_table_shows(fn):
    days = DAYS.assign(price=DAYS.price.mask(DAYS.index == 80))
    assert audit_no_lookahead(fn, days, "sold", time="day").verdict == "fail"


@pytest.mark.parametrize("part", ["month_name", "day_name"])
def test_dummies_of_the_calendar_without_a_prefix(part):
    def step(X):
        return X.join(pd.get_dummies(getattr(X.day.dt, part)(), drop_first=True))

    assert audit_no_lookahead(step, DAYS, "sold", time="day").verdict == "pass"


@pytest.mark.parametrize(("fill", "verdict"), [("interpolate", "fail"), ("ffill", "pass")])
def test_a_fill_of_labels_when_none_is_missing(fill, verdict):
    def step(df):
        df["sold"] = df.sold.ffill() if fill == "ffill" else df.sold.interpolate()
        return df.assign(lag=df.sold.shift())

    assert audit_no_lookahead(step, DAYS, "sold", time="day").verdict == verdict


@pytest.mark.parametrize(
    ("limit", "verdict"), [(lambda x: x.mean() + 4 * x.std(), "fail"), (lambda x: 3, "pass")]
)
def test_a_clip_that_no_value_reaches(limit, verdict):
    def step(X):
        return X.assign(price=X.price.clip(upper=limit(X.price)))

    assert audit_no_lookahead(step, SALES, "sold", time="day").verdict == verdict


@pytest.mark.parametrize(("lead", "verdict"), [(0, "pass"), (1, "fail")])
def test_our_outliers_do_not_turn_the_rounding_of_an_fft_into_a_leak(lead, verdict):
    walk = np.random.default_rng(0).normal(size=(600, 4)).cumsum(axis=0)

    def step(X):
        changes = np.diff(X, axis=0, prepend=0).astype("float32")
        return fftconvolve(changes, np.ones((10, 1), "float32"))[lead : len(X) + lead]

    assert audit_no_lookahead(step, walk, time=np.arange(600)).verdict == verdict


@pytest.mark.parametrize(("centred", "verdict"), [(False, "pass"), (True, "fail")])
def test_code_may_rely_on_a_table_being_sorted_by_a_numbered_store(centred, verdict):
    stores = SALES.assign(store=np.arange(600) % 2).sort_values(["store", "day"], ignore_index=True)

    def step(X):
        return X.assign(mean=X.groupby("store").price.rolling(5, center=centred).mean().to_numpy())

    assert audit_no_lookahead(step, stores, "sold", time="day").verdict == verdict
