"""Code that gives a series the days that it lacks."""

import numpy as np
import pandas as pd
import pytest

from pytest_leakaudit import audit_no_lookahead

WEEKDAYS = pd.DataFrame(
    np.random.default_rng(0).normal(size=(120, 2)),
    pd.bdate_range("2024", periods=120, name="day"),
    ["price", "sold"],
)


@pytest.mark.parametrize(
    ("fill", "verdict"),
    [
        (lambda df: df.ffill(), "pass"),
        (lambda df: df.fillna(0).assign(lag=lambda df: df.sold.shift()), "pass"),
        (lambda df: df.fillna(0).assign(mean=lambda df: df.sold.rolling(3).mean()), "fail"),
        (lambda df: df.interpolate(), "fail"),
        (lambda df: df.ffill().assign(lead=lambda df: df.price.shift(-1)), "fail"),
    ],
)
def test_added_days(fill, verdict):
    def by_column(df):
        return fill(df.set_index("day").asfreq("D")).reset_index()

    def by_index(df):
        return fill(df.asfreq("D"))

    by_name = audit_no_lookahead(by_column, WEEKDAYS.reset_index(), "sold", time="day")
    by_value = audit_no_lookahead(by_index, WEEKDAYS, "sold", time=WEEKDAYS.index)
    assert by_name.verdict == by_value.verdict == verdict


def test_weekly_totals_are_no_added_days():
    result = audit_no_lookahead(lambda X: X.resample("W").sum(), WEEKDAYS, time=WEEKDAYS.index)
    assert result.verdict == "inconclusive"
