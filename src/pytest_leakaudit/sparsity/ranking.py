"""Rank features by one-way ANOVA F."""

from typing import Any

import numpy as np

from ..core.labels import check_same_order, read_labels
from ..core.settings import whole_number
from ..core.tables import Rows, Table
from .cells import Cells, check_finite, read_cells

# Equal F values differ by rounding, e.g. for columns with one non-zero cell in the same class.
_DECIMALS = 12


def top_features(X: Table, y: Any, k: int) -> Rows:
    """Positions of the `k` columns with the highest ANOVA F, best first.

    Constant columns come last, equal ones in their own order.

    Parameters
    ----------
    X : table
        It is ranked as given, without rescaling.
    y : array-like
        One column of classes. Rows without one are left out.
    k : int

    Returns
    -------
    ndarray of int

    See Also
    --------
    sklearn.feature_selection.f_classif : The statistic.

    Examples
    --------
    >>> from pytest_leakaudit import top_features
    >>> top_features([[5, 1, 0], [5, 3, 1], [5, 2, 8], [5, 4, 9]], [0, 0, 1, 1], 2).tolist()
    [2, 1]
    """
    cells = read_cells("X", X)
    check_finite("X", cells)
    k = read_k(k, cells.shape[1])
    check_same_order("y", y, X)
    labels = read_labels(y, cells.shape[0])
    if labels.several:
        raise ValueError(f"y has {len(labels.several)} columns, but ANOVA F takes one of classes")
    # With under two rows a class, F has next to no variance within classes to go by.
    if labels.task == "regression" and 2 * len(labels.classes) > labels.known.sum():
        raise ValueError(
            f"y has {len(labels.classes):,} different values in {cells.shape[0]:,} rows, but "
            "ANOVA F compares classes: cut it into classes first"
        )
    return ranked_columns(cells, labels.codes)[:k]


def read_k(k: object, n_columns: int, minimum: int = 0) -> int:
    if (count := whole_number("k", k, minimum)) > n_columns:
        raise ValueError(f"k must be at most the number of features, {n_columns:,}, got {k!r}")
    return count


def ranked_columns(cells: Cells, codes: Rows) -> Rows:
    """All columns, best first, over the rows whose code is not -1.

    The share of a column's variance that lies between classes orders columns as F does, and
    stays finite where a column separates the classes perfectly.
    """
    n_columns, sizes = cells.shape[1], np.bincount(codes[codes >= 0])
    classes, values = cells.per_cell(codes), cells.values
    columns = cells.matrix.indices.astype(np.intp)  # once, not in each step below
    if codes.min() < 0:
        labelled = classes >= 0
        classes, columns, values = classes[labelled], columns[labelled], values[labelled]

    # Subtract one of its own values from each column without zeros: a constant one then has a
    # variance of exactly 0, and a large offset costs no precision.
    offsets = np.zeros(n_columns)
    offsets[columns] = values
    offsets[np.bincount(columns, minlength=n_columns) < sizes.sum()] = 0
    if offsets.any():
        values = values - offsets[columns]

    sums = np.bincount(classes * n_columns + columns, values, len(sizes) * n_columns)
    by_class = sums.reshape(-1, n_columns)[sizes > 0]
    sizes = sizes[sizes > 0, None]
    mean = by_class.sum(axis=0) / sizes.sum()
    between = (sizes * (by_class / sizes - mean) ** 2).sum(axis=0)
    total = np.bincount(columns, values**2, n_columns) - sizes.sum() * mean**2
    share = np.divide(between, total, out=np.full(n_columns, -1.0), where=total > 0)
    return np.argsort(-share.round(_DECIMALS), kind="stable")
