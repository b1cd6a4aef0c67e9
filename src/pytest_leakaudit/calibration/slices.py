"""Turn `by` into named sets of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.columns import read_dates
from ..core.dates import AmbiguousDatesError
from ..core.tables import Array, Rows, as_vector, column_names, factorize, is_frame, named_column

_MOST_PERIODS = 24  # two years of months; each further slice costs the others power
_ROWS_PER_PERIOD = 100  # with fewer, only a gross drift could be proven
_LONGEST_NAME = 80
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


def read_slices(columns: Mapping[str, Any], kept: Any, length: int) -> list[tuple[str, Rows]]:
    """Each slice's name and its positions among the rows that are `kept`. Gaps make a slice too."""
    slices = []
    for name, given in columns.items():
        argument = "by" if name == "by" else f"by[{name!r}]"
        levels, codes = factorize(as_vector(argument, given, length))
        times = _read_times(argument, given, levels, codes)
        levels, codes = (levels, codes[kept]) if times is None else _periods(times[kept])
        ends = np.cumsum(np.bincount(codes + 1, minlength=len(levels) + 1))
        members = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        slices += [
            (f"{name}={level!s:.{_LONGEST_NAME}}", part)
            for level, part in zip(["(missing)", *levels], members, strict=True)
            if len(part)
        ]
    return slices


def _read_times(name: str, given: Any, levels: Array, codes: Rows) -> Array | None:
    """On their own clock: in UTC, a month's first or last hours would fall into its neighbour."""
    many = len(levels) > _most_periods(len(codes))
    try:
        if levels.dtype.kind not in "iuf":
            return read_dates(name, given, local=True)
        # A CSV file's 20240131 is read as a number.
        if many and levels[0] >= 10**7 and levels[-1] < 10**8 and not np.any(levels % 1):
            days = read_dates(name, levels.astype(int).astype(str))
            return None if days is None else np.append(days, np.datetime64("NaT", "us"))[codes]
    except AmbiguousDatesError:
        if many:  # a few values are a slice each, whichever dates they are
            raise
    return None


def _most_periods(n_rows: int) -> int:
    return min(max(n_rows // _ROWS_PER_PERIOD, 2), _MOST_PERIODS)


def _periods(times: Array) -> tuple[Array, Rows]:
    """The shortest calendar periods that are few, and on average large enough to judge."""
    most = _most_periods(len(times))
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
        n_chosen, n_coarser = len(np.unique(chosen)), len(np.unique(coarser))
        # One period would hide every drift; periods that merge nothing just have shorter names.
        if n_coarser < n_chosen <= most or n_coarser < min(2, len(hours)):
            break
        if n_coarser < n_chosen or coarser is days or np.all(coarser == chosen):
            chosen, wording = coarser, coarser_wording
    starts, codes = np.unique(chosen, return_inverse=True)
    names = np.array([wording.format(start) for start in starts], dtype=object)
    return names, np.append(codes, -1)[hour_of_row]
