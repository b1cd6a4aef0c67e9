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


def shuffled_source(
    codes: Rows, rows: Rows, rng: np.random.Generator, groups: Rows | None = None
) -> Rows:
    """Shuffle the labels of `rows` among themselves: the sham labels are `y[source]`."""
    leaders, unit = units_of(rows, codes, groups)
    source = np.arange(len(codes))
    source[rows] = rng.permutation(leaders)[unit]
    return source
