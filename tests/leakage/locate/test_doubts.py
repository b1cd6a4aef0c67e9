"""Where the values cannot tell two lines apart, neither is named, and the reason gives both."""

import inspect
import re

import numpy as np
import pytest
from scipy import interpolate

from .probing import located


def smoothed_by_an_unreadable_object(X):
    spline = interpolate.UnivariateSpline(np.arange(len(X)), X["a"], s=500)  # from
    return spline(np.arange(len(X)))  # to


def statistic_of_what_may_be_totals(X):
    blocks = X.sort_values("day", kind="stable")["a"].to_numpy().reshape(10, -1)
    means = blocks.mean(axis=1)  # from
    return X["b"] * means.std()  # to


def last_rows_taken_and_then_spread(X):
    last = X.sort_values("day", kind="stable").groupby("site").tail(1)
    by_site = last.set_index("site")["a"]  # from
    return X["site"].map(by_site)  # to


@pytest.mark.parametrize(
    "fn",
    [
        smoothed_by_an_unreadable_object,
        statistic_of_what_may_be_totals,
        last_rows_taken_and_then_spread,
    ],
)
def test_the_reason_gives_the_first_and_the_last_suspect(fn):
    found = located(fn, "future")
    lines, first = inspect.getsourcelines(fn)
    ends = [n for n, line in enumerate(lines, first) if line.endswith(("# from\n", "# to\n"))]
    assert not found.locations
    assert list(map(int, re.findall(r"\.py:(\d+)", found.reason))) == ends, found.reason
