"""The names of a table's columns, and the `ignore` argument that refers to them."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..core.tables import Array, Table, column_names, is_frame
from ..core.text import first_few


def given_names(table: Table) -> list[Hashable] | None:
    """Those of a frame or a structured array; None where columns have only positions."""
    if is_frame(table):
        return column_names(table)
    return list(getattr(getattr(table, "dtype", None), "names", None) or ()) or None


def not_ignored(
    names: Sequence[Hashable], ignore: Sequence[Hashable], others: Sequence[Hashable]
) -> Array:
    """Which of `names` are not in `ignore`, which may also name columns among `others`.

    Any other name is refused: a misspelt one would silently change the verdict.
    """
    if not (ignored := set(ignore)):
        return np.ones(len(names), dtype=bool)
    if unknown := ignored.difference(names, others):
        name, known = next(name for name in ignore if name in unknown), [*names, *others]
        raise ValueError(f"ignore={name!r} is not a column; the columns are {first_few(known, 12)}")
    return np.array([name not in ignored for name in names], dtype=bool)
