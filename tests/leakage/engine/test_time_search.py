"""Leaks that few rows show, and honest lags that cuts could mistake for a leak."""

import numpy as np
import pandas as pd
import pytest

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
