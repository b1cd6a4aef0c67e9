"""Whether rows that share an id are the same rows, although a split was rescaled or rounded."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import gammaln

from ...core.tables import Array, Rows
from ..sampling import spaced
from .clashes import shared_values
from .id_columns import IdColumns, Key
from .stacking import StackedTable

_ALPHA = 1e-3  # a third of the false alarms that the whole audit allows itself
# Samples large enough to judge by, which bound the cost.
_JUDGED_PAIRS = 200
_JUDGED_COLUMNS = 64
_REFERENCE_ROWS = 2000
_MOST = 0.8  # of the columns, or of a column's cells: a copy may have had a few corrected
_FEWER_UNEQUAL = 0.5  # of the pairs that a shuffle leaves unequal: Cohen's kappa is then over 0.5
_ENOUGH_PAIRS = 8  # so many keep their order by chance once in 40,000 times
_NEAR = 0.25  # the share of a column between two values; fewer pairs must each lie this close


def same_key(
    table: StackedTable, roles: IdColumns, *, measurements: bool
) -> Iterator[tuple[str, Rows]]:
    """Rows that have the key of a row in an earlier split, and agree with it in the rest."""
    for key in roles.keys(measurements=measurements):
        # A split's own name, in every row of it, cannot bear a key out.
        others = np.setdiff1d(table.columns, [*key.columns, *roles.repeating])
        partners = shared_values(table, table.hashes(key.columns))
        rows = np.flatnonzero(partners >= 0)
        partners[rows[np.isnan(table.numbers(rows, np.array(key.columns))).any(axis=1)]] = -1
        # Each split may have a scale of its own.
        for later, earlier, rows in table.by_pair_of_splits(partners):
            judged, columns = spaced(rows, _JUDGED_PAIRS), spaced(others, _JUDGED_COLUMNS)
            if not _agree(table, key, columns, partners[judged], judged, (earlier, later)):
                partners[rows] = -1
        yield f"the same {table.named(key.columns)}", partners


def _agree(
    table: StackedTable, key: Key, columns: Rows, earlier: Rows, later: Rows, splits: Iterable[int]
) -> bool:
    a, b = table.numbers(earlier, columns), table.numbers(later, columns)
    # Row numbers that restart pair rows up by position, so only the other columns can speak.
    trusted = key.by_design and not (key.counts.mostly_recurs and len(columns))
    if trusted and np.array_equal(a, b, equal_nan=True):
        return True
    references = [
        table.numbers(spaced(range(*table.bounds[owner : owner + 2]), _REFERENCE_ROWS), columns)
        for owner in splits
    ]
    log_chances = []
    both_known = ~(np.isnan(a) | np.isnan(b))  # one split may have had its gaps filled
    for place, (position, known) in enumerate(zip(columns.tolist(), both_known.T, strict=True)):
        x, y = a[known, place], b[known, place]
        if position in table.dates and np.sum(x == y) < _MOST * len(x):
            return False  # the same subject at another time
        is_amount = position not in table.texts and position not in table.dates
        found = _log_chance(x, y, [split[:, place] for split in references] if is_amount else None)
        if found is not None:
            # Two splits that are each sorted by a column agree in its order anyway.
            steps = np.diff(x[np.argsort(earlier[known])])
            is_sorted = not trusted and len(steps) > 1 and (steps.min() >= 0 or steps.max() <= 0)
            log_chances.append(0.0 if is_sorted else found)
    if len(log_chances) < _MOST * len(columns):
        return False
    strongest, total = min(log_chances, default=0), sum(log_chances)
    # A copy may well differ in a column or two. Leaving out more is a choice, to be paid for.
    total += math.log(math.comb(len(columns), max(0, len(columns) - len(log_chances) - 2)))
    # Columns may imply each other, so the weaker the key, the less their evidence adds up.
    if not trusted:
        total = strongest if key.counts.mostly_recurs else min(strongest, total / 2)
    return total < math.log(_ALPHA)


def _log_chance(x: Array, y: Array, splits: list[Array] | None) -> float | None:
    """How unlikely unrelated cells are to agree as well as these; None if they do not agree.

    Amounts come with a sample of their two `splits`. Texts and dates agree only by being equal.
    """
    if not len(x):
        return 0.0
    # A few unequal cells are corrections, unless any pairing has as few, as with a rare flag.
    equal = x == y
    if equal.mean() >= _MOST and np.mean(~equal) <= _FEWER_UNEQUAL * np.mean(x[:, None] != y):
        x, y = x[equal], y[equal]
    if splits is None:
        return _log_chance_of_order(x, y) if np.array_equal(x, y) else None
    x_split, y_split = splits
    in_order = y[np.lexsort((y, x))]
    if np.any(in_order[1:] < in_order[:-1]):  # neither scaling nor rounding swaps two values
        return None
    (x_low, x_high), (y_low, y_high) = _quantiles(x, x_split), _quantiles(y, y_split)
    raw_low, raw_high = _quantiles(y, x_split)
    # The share of the column that lies as close: in its own split's ranks, or in the same units.
    apart = min(
        np.max(np.maximum(x_high, high) - np.minimum(x_low, low))
        for low, high in ((y_low, y_high), (raw_low, raw_high))
    )
    if len(x) < _ENOUGH_PAIRS and apart > _NEAR and np.any(x != y):
        return None
    return min(_log_chance_of_order(x, y), len(x) * float(np.log(min(1, 2 * apart))))


def _quantiles(values: Array, split: Array) -> tuple[Array, Array]:
    """The share of a split's values below each of these, and the share not above it."""
    ordered = np.sort(split[~np.isnan(split)])
    below, up_to = (ordered.searchsorted(values, side) for side in ("left", "right"))
    return below / (len(ordered) + 1), (up_to + 1) / (len(ordered) + 1)


def _log_chance_of_order(x: Array, y: Array) -> float:
    """The hypergeometric chance that a shuffle of `y` gives the same table against `x`."""
    x_ties, y_ties, both = (
        gammaln(np.unique(values, axis=0, return_counts=True)[1] + 1).sum()
        for values in (x, y, np.c_[x, y])
    )
    return float(x_ties + y_ties - both - gammaln(len(x) + 1))
