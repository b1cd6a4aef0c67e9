"""Find the columns of a table that are the labels under another name."""

import math

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from ..core.columns import column_blocks
from ..core.hashing import MISSING, first_equal, hash_cells
from ..core.labels import Labels
from ..core.tables import (
    Array,
    Rows,
    Table,
    column,
    column_names,
    is_missing,
    take_columns,
    take_rows,
)
from .trials import Copies

# How often a column may be taken for the labels by luck, in the whole table.
_LOG_CHANCE = math.log(1e-4)
# Enough rows to rule out nearly every column without reading it whole.
_SAMPLE = 16
# Of pairs of neighbouring cells, in a column that is half gaps. An emptier one fits by luck.
_MOST_GAPPY_PAIRS = 0.75
# Rounding a logarithm makes a few ties; a column with more is a coarser measure, not a copy.
_DISTINCT_SHARE = 0.9


def find_label_copies(table: Table, labels: Labels, rows: Rows, groups: Rows | None) -> Copies:
    """The columns that equal a label column, or recode it beyond chance, apart from any gaps.

    `table` holds these `rows` of the data. A recoding is a bijection on repeated values, such as
    "left" and "stayed" beside 1 and 0, or an exact monotone map, such as a price beside its log.
    """
    groups, width = None if groups is None else groups[rows], len(column_names(table))
    copies = {}
    for label in labels.columns:
        codes = label.codes[rows]
        by_label = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
        for position in _suspects(table, codes, by_label):
            one = take_columns(table, np.array([position])) if sparse.issparse(table) else None
            values = column(table, position) if one is None else one.toarray()[:, 0]
            may_recode = not _is_order_or_group(values, groups)
            # A gap may be how the column spells one label, or else is just a gap.
            filled = ~is_missing(values)
            for counted in [filled] if filled.all() else [np.ones_like(filled), filled]:
                own = by_label[counted[by_label]]
                if _is_copy(values[own], label.values[rows[own]], codes[own], width, may_recode):
                    copies[position] = counted
                    break
    return dict(sorted(copies.items()))


def _suspects(table: Table, codes: Rows, by_label: Rows) -> list[int]:
    """The columns that a few rows, in the order of their labels, do not rule out."""
    if len(by_label) == 0 or codes[by_label[0]] == codes[by_label[-1]]:
        return []
    tied = np.flatnonzero(np.diff(codes[by_label]) == 0)
    tied = tied[:: len(tied) // _SAMPLE + 1]
    spaced = np.linspace(0, len(by_label) - 1, _SAMPLE).astype(np.intp)
    sample = by_label[np.unique(np.r_[spaced, tied, tied + 1])]
    any_bijection = _luck(codes[by_label], len(column_names(table)))[1] <= _LOG_CHANCE
    suspects, differ = [], (np.diff(codes[sample]) != 0)[:, None]
    for positions, block in column_blocks(take_rows(table, sample)):
        cells = block.toarray() if sparse.issparse(block) else block
        hashes = hash_cells(cells).reshape(len(sample), -1)
        at_gap = (hashes[1:] == MISSING) | (hashes[:-1] == MISSING)
        agree = (hashes[1:] != hashes[:-1]) == differ
        filled = at_gap.mean(axis=0) < _MOST_GAPPY_PAIRS
        fits = agree.all(axis=0) | ((agree | at_gap).all(axis=0) & filled)
        if isinstance(cells, np.ndarray) and cells.ndim == 2:
            steps = np.diff(cells.astype(float), axis=0)[differ[:, 0]]
            monotone = filled & ~((steps <= 0).any(axis=0) & (steps >= 0).any(axis=0))
            fits = (fits & any_bijection) | (
                monotone & (fits | (not any_bijection or differ.mean() > 0.25))
            )
        suspects += positions[fits].tolist()
    return suspects


def _luck(codes: Rows, width: int) -> tuple[float, float]:
    """The log chance that one of `width` shuffled columns fits the labels: in order, and anyhow."""
    counts = np.unique(codes, return_counts=True)[1]
    in_order = math.log(width + 1) + gammaln(counts + 1).sum() - gammaln(len(codes) + 1)
    return in_order, in_order + gammaln(np.bincount(counts) + 1).sum()


def _is_copy(values: Array, label: Array, codes: Rows, width: int, may_recode: bool) -> bool:
    """`codes` ascend."""
    if len(codes) == 0 or codes[0] == codes[-1]:
        return False
    if np.array_equal(hashes := hash_cells(values), hash_cells(label)):
        return True
    in_order, anyhow = _luck(codes, width)
    is_bijection = anyhow <= _LOG_CHANCE and _same_partition(hashes, codes)
    return may_recode and (
        is_bijection or (in_order <= _LOG_CHANCE and _is_monotone(values, codes))
    )


def _same_partition(a: Array, b: Array) -> bool:
    return bool(np.array_equal(first_equal(hash_cells(a)), first_equal(hash_cells(b))))


def _is_monotone(values: Array, codes: Rows) -> bool:
    """`codes` ascend."""
    if values.dtype.kind not in "iuf":
        return False
    n_distinct = sorted((len(np.unique(values)), int(np.count_nonzero(np.diff(codes))) + 1))
    rising = (sign * values.astype(float) for sign in (1, -1))
    ordered = any((np.diff(x[np.lexsort((x, codes))]) >= 0).all() for x in rising)
    return ordered and n_distinct[0] >= _DISTINCT_SHARE * n_distinct[1]


def _is_order_or_group(values: Array, groups: Rows | None) -> bool:
    """Times and ids rise with any label that the rows are sorted by, and are no copy of it."""
    if values.dtype.kind in "mM" or (groups is not None and _same_partition(values, groups)):
        return True
    if values.dtype.kind not in "iuf" or 2 * len(steps := np.diff(np.unique(values))) < len(values):
        return False
    counts_rows = (np.diff(values) >= 0).all() and (values == np.round(values)).all()
    return bool(counts_rows or np.allclose(steps, steps[0]))
