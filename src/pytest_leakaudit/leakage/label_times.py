"""When each label becomes known, from `label_delay` or `label_time`."""

import datetime as dt
from numbers import Real
from typing import Any

import numpy as np
from narwhals import dependencies as libraries

from ..core.columns import Column, in_time_order, read_row_values
from ..core.tables import Array, Rows, Table, is_missing

# In floats, 0.1 + 0.7 is a little less than 0.8.
_ROUNDING = 1e-12


def first_usable_moments(times: Column, X: Table, label_delay: Any, label_time: Any) -> Rows:
    """For each row, the place among the distinct times of the first that may use its label."""
    if label_time is None:
        now, known = _delayed(times, label_delay)
    elif label_delay is None:
        now, known = times.cells, _read_label_time(label_time, times, X)
    else:
        raise ValueError("pass label_delay or label_time, not both")
    _, first = np.unique(times.cells, return_index=True)
    # The wall clock falls back when summer time ends, and a search needs it to rise.
    return np.searchsorted(np.maximum.accumulate(now[first]), known, side="right")


def _read_label_time(label_time: Any, times: Column, X: Table) -> Array:
    """A missing time sorts last: that label is not known yet."""
    column = in_time_order("label_time", read_row_values("label_time", label_time, X))
    if column.kind != times.kind:
        wanted = "dates" if times.kind == "time" else "numbers"
        raise TypeError(f"label_time must hold {wanted}, as time does, got {column.cells[0]!r}")
    if (column.wall_clock is None) != (times.wall_clock is None):
        raise TypeError(
            "only one of time and label_time has a time zone: give both one, or neither"
        )
    known, now = column.cells, times.cells
    if (early := ~is_missing(known) & (known < now)).any():
        row = early.argmax()
        raise ValueError(
            f"label_time is before time at row {row} ({known[row]} and {now[row]}): pass the time "
            "at which each label becomes known, not how long that takes"
        )
    return known


def _delayed(times: Column, delay: Any) -> tuple[Array, Array]:
    """Each row's time, and that time `delay` later, on one clock."""
    now, dated, pandas = times.cells, times.kind == "time", libraries.get_pandas()
    if delay is None or (isinstance(delay, Real) and delay == 0):
        return now, now
    step = _parsed(delay, pandas) if dated and pandas and isinstance(delay, str) else delay
    known: Array
    if dated and isinstance(step, dt.timedelta | np.timedelta64):
        known = now + np.timedelta64(step)
    elif dated and pandas and isinstance(step, pandas.offsets.BaseOffset):
        now = now if times.wall_clock is None else times.by_row(times.wall_clock)
        distinct, codes = np.unique(now, return_inverse=True)
        known = pandas.DatetimeIndex([time + step for time in pandas.DatetimeIndex(distinct)])
        known = known.to_numpy()[codes]
    elif not dated and isinstance(step, Real) and not isinstance(step, np.timedelta64):
        whole = now.dtype.kind != "f" and float(step).is_integer()
        known = now.astype(np.int64) + int(float(step)) if whole else now + np.float64(step)
        if not whole:
            known += _ROUNDING * np.abs(known)
    else:
        wanted = (
            "a timedelta, or a pandas offset such as BDay(2)" if dated else "a number, as time is"
        )
        raise TypeError(f"label_delay must be {wanted}, got {delay!r}")
    if not np.all(known >= now):
        raise ValueError(f"label_delay must not be negative, got {delay!r}")
    return now, known


def _parsed(delay: str, pandas: Any) -> Any:
    try:
        return pandas.Timedelta(delay)
    except ValueError:
        return pandas.tseries.frequencies.to_offset(delay)
