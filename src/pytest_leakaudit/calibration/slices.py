"""Turn `by` into named sets of rows."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import narwhals as nw
import numpy as np

from ..core.tables import (
    Array,
    Rows,
    as_vector,
    column_names,
    factorize,
    is_frame,
    is_missing,
    named_column,
)

__tracebackhide__ = True

_MOST_PERIODS = 24
_ROWS_PER_PERIOD = 100
_LONGEST_NAME = 80
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_THURSDAY = np.timedelta64(3, "D")  # NumPy's weeks start on one


def by_columns(by: Any) -> dict[str, Any]:
    """The columns of `by` under their names."""
    if by is None:
        return {}
    if is_frame(by):
        by = {name: named_column("by", by, name) for name in column_names(by)}
    if not isinstance(by, Mapping):
        return {str(getattr(by, "name", None) or "by"): by}
    if not by:
        raise ValueError("by is empty: name at least one array, as in by={'site': site}")
    return {str(name): values for name, values in by.items()}


def read_slices(
    columns: Mapping[str, Any], counted: Rows | slice, length: int
) -> list[tuple[str, Rows]]:
    """Each slice's name and its positions among the `counted` rows. Gaps make a slice too."""
    slices = []
    for name, given in columns.items():
        argument = "by" if name == "by" else f"by[{name!r}]"
        values = _as_dates(as_vector(argument, _on_local_clock(given), length)[counted])
        levels, codes = _periods(values) if values.dtype.kind == "M" else factorize(values)
        ends = np.cumsum(np.bincount(codes + 1))
        members = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        slices += [
            (f"{name}={level!s:.{_LONGEST_NAME}}", rows)
            for level, rows in zip(["(missing)", *levels], members, strict=True)
            if len(rows)
        ]
    return slices


def _on_local_clock(given: Any) -> Any:
    """In UTC, a month's first or last hours would fall into its neighbour."""
    series = nw.from_native(given, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and getattr(series.dtype, "time_zone", None):
        return series.dt.replace_time_zone(None).to_native()
    return given


def _as_dates(values: Array) -> Array:
    """Date objects and ISO texts as NumPy's dates; anything else as it is."""
    if values.dtype.kind not in "OU":
        return values
    known = ~is_missing(values)
    try:
        cells = [_as_date(cell) for cell in values[known]]
    except ValueError:
        return values
    dates = np.full(len(values), "NaT", dtype="datetime64[us]")
    dates[known] = cells
    return dates


def _as_date(cell: object) -> date:
    if isinstance(cell, str) and _ISO_DATE.match(cell):
        cell = datetime.fromisoformat(cell)
    if not isinstance(cell, date):
        raise ValueError(cell)
    return cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell


def _periods(times: Array) -> tuple[Array, Rows]:
    """The shortest calendar periods that are few, and on average large enough to judge."""
    most = np.clip(len(times) // _ROWS_PER_PERIOD, 2, _MOST_PERIODS)
    hours, hour_of_row = factorize(times.astype("datetime64[h]"))
    days, months = hours.astype("datetime64[D]"), hours.astype("datetime64[M]")
    candidates = [
        (days, "{}"),
        (((days + _THURSDAY).astype("datetime64[W]") - _THURSDAY), "week of {}"),
        (months, "{}"),
        (months - months.astype(np.int64) % 3 * np.timedelta64(1, "M"), "quarter from {}"),
        (hours.astype("datetime64[Y]"), "{}"),
    ]
    chosen, wording = hours, "{}h"
    for coarser, coarser_wording in candidates:
        n_periods = len(np.unique(coarser))
        # One period would hide every drift; periods that merge nothing just have shorter names.
        enough = len(np.unique(chosen)) <= most and n_periods < len(np.unique(chosen))
        if enough or n_periods < min(2, len(hours)):
            break
        if n_periods < len(np.unique(chosen)) or coarser is days or np.all(coarser == chosen):
            chosen, wording = coarser, coarser_wording
    starts, codes = np.unique(chosen, return_inverse=True)
    names = np.array([wording.format(start) for start in starts], dtype=object)
    return names, np.append(codes, -1)[hour_of_row]
