"""The sham: which row carries which label, with all else held fixed."""

import numpy as np

from ..core.tables import Rows


def units_of(rows: Rows, codes: Rows, groups: Rows | None) -> tuple[Rows, Rows]:
    """What moves as one: each group, when every group has one label; otherwise each row.

    Returns a row that stands for each unit, and the unit of each of `rows`.
    """
    if groups is not None:
        _, first, unit = np.unique(groups[rows], return_index=True, return_inverse=True)
        if np.array_equal(codes[rows[first]][unit], codes[rows]):
            return rows[first], unit
    return rows, np.arange(len(rows))


def shuffled_rows(
    codes: Rows, rows: Rows, rng: np.random.Generator, groups: Rows | None = None
) -> Rows:
    """Shuffle the labels of `rows` among themselves: for each, the row whose label it gets."""
    leaders, unit = units_of(rows, codes, groups)
    return rng.permutation(leaders)[unit]


def shuffled_source(
    codes: Rows, rows: Rows, rng: np.random.Generator, groups: Rows | None = None
) -> Rows:
    """The same shuffle for the whole table: the sham labels are `y[source]`."""
    source = np.arange(len(codes))
    source[rows] = shuffled_rows(codes, rows, rng, groups)
    return source
