"""How well each column of a block predicts the label out of fold, with no model to fit.

A column is sorted once. Its predictors are its own order, and the mean label among rows with the
same value or in the same quantile bin. Rows are left out one at a time (for ROC-AUC, one pair at a
time) in closed form, so no score depends on row order or on a draw of folds.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.tables import Array, Flags, Rows

# A value marks a class if that has it ten times as often as the rest. "Most of one class and next
# to none of the rest" is over 25 times, so this leaves room for sampling in the rarer values.
MARKING_RATIO = 10


class Ranked:
    """A block with one column in each of its rows, sorted. NaN is missing, and comes last."""

    def __init__(self, block: Array) -> None:
        n_rows = block.shape[1]
        self.order = np.argsort(block, axis=1)
        self.values = np.take_along_axis(block, self.order, axis=1)
        self.missing = np.isnan(self.values)
        self._new = np.ones(block.shape, dtype=bool)
        self._new[:, 1:] = (self.values[:, 1:] != self.values[:, :-1]) & ~self.missing[:, :-1]
        self.n_distinct = np.count_nonzero(self._new, axis=1)
        self.ranks = np.broadcast_to(np.arange(n_rows) + 0.5, block.shape)
        self._lone = self._new
        if not self._new.all():
            starts = np.flatnonzero(self._new)
            counts = np.diff(starts, append=block.size)
            self.ranks = np.repeat(starts % n_rows + counts / 2, counts).reshape(block.shape)
            self._lone = np.repeat(counts == 1, counts).reshape(block.shape)

    def by_value(self) -> Rows:
        """A bin for each value that recurs, and one for all the values that do not."""
        return np.where(self._lone, 0, np.cumsum(self._new & ~self._lone, axis=1))

    def by_quantile(self) -> Iterator[Rows]:
        """Bins at a few resolutions. Ties stay together, and missing values have their own bin."""
        n_rows = self.values.shape[1]
        gaps = np.count_nonzero(self.missing, axis=1)[:, None]
        shares = self.ranks / np.maximum(n_rows - gaps, 1)
        for n_bins in sorted({min(n_rows // 4, 8), min(n_rows // 4, 32), min(n_rows // 16, 256)}):
            if n_bins > 1:
                bins = (shares * n_bins).astype(np.intp)
                bins[self.missing] = n_bins
                yield bins


class ClassScores(NamedTuple):
    """Each has a row for each column, and a column for each class against the rest."""

    best: Array  # ROC-AUC
    exact: Array  # ROC-AUC from exact values alone
    marked: Array  # how many rows of the class have a value that marks it
    marked_rest: Array  # and how many of the rest


def class_scores(ranked: Ranked, codes: Rows) -> ClassScores:
    totals = np.bincount(codes)
    n_columns, n_classes = len(ranked.order), len(totals)
    pairs = totals * (len(codes) - totals)
    segments = codes[ranked.order] + n_classes * np.arange(n_columns)[:, None]
    rank_sums = np.bincount(segments.ravel(), ranked.ranks.ravel()).reshape(n_columns, n_classes)
    ordered = (rank_sums - totals**2 / 2) / pairs
    best, exact = np.maximum(ordered, 1 - ordered), np.full_like(ordered, 0.5)
    marked = np.zeros((2, *ordered.shape))
    if np.any(ranked.n_distinct < len(codes)):
        cells = _count_cells(ranked.by_value(), segments, n_classes)
        exact, marked = _wins(cells, totals, n_columns) / pairs, _marked(cells, totals, n_columns)
    if np.any(ranked.n_distinct > 2):
        for bins in ranked.by_quantile():
            cells = _count_cells(bins, segments, n_classes)
            best = np.maximum(best, _wins(cells, totals, n_columns) / pairs)
    return ClassScores(np.maximum(best, exact), exact, *marked)


def _count_cells(bins: Rows, segments: Rows, n_classes: int) -> tuple[Rows, Array, Array]:
    """For each bin that holds a class: its segment, the class's rows in it, and the other rows.

    A segment is one class in one column. Only the bins that hold the class are visited, so that
    many classes cost no more than two.
    """
    n_bins = int(bins.max()) + 1
    keys = (segments * n_bins + bins).ravel()
    if len(bins) * n_classes * n_bins <= 4 * len(keys):
        counts = np.bincount(keys)
        cells = np.flatnonzero(counts)
        own = counts[cells]
    else:
        cells, own = np.unique(keys, return_counts=True)
    segment, place = np.divmod(cells, n_bins)
    place += segment // n_classes * n_bins
    return segment, own, np.bincount(place, own)[place] - own


def _marked(cells: tuple[Rows, Array, Array], totals: Rows, n_columns: int) -> Array:
    """The rows, of each class and of the rest, whose value marks the class among the other rows."""
    segment, own, others = cells
    sizes = totals[segment % len(totals)]
    needed = MARKING_RATIO * sizes / (totals.sum() - sizes)
    counts = own * (own - 1 > needed * others), others * (own > needed * (others - 1))
    sums = [np.bincount(segment, count, n_columns * len(totals)) for count in counts]
    return np.reshape(sums, (2, n_columns, len(totals)))


def _wins(cells: tuple[Rows, Array, Array], totals: Rows, n_columns: int) -> Array:
    """The pairs in which a class's row has the bin with the higher rate, both rows left out."""
    segment, own, others = cells
    n_classes, n_segments, size = len(totals), n_columns * len(totals), own + others
    # Rates are at most 2, so a quarter of one sorts inside its segment.
    scale = 4 * np.maximum(size - 1, 1)
    own_rate, other_rate = segment + (own - 1) / scale, segment + own / scale
    order = np.argsort(other_rate)
    rates, below = other_rate[order], np.r_[0, np.cumsum(others[order])]
    beaten = sum(below[rates.searchsorted(own_rate, side)] for side in ("left", "right")) / 2
    seen = np.bincount(segment, others, n_segments)
    beaten -= (np.cumsum(seen) - seen)[segment]
    at_zero = np.tile(totals.sum() - totals, n_columns) - seen
    beaten += at_zero[segment] * np.where(own > 1, 1, 0.5)
    beaten += others / 2  # two rows of one bin tie
    return np.bincount(segment, own * beaten, n_segments).reshape(n_columns, n_classes)


def explained_shares(ranked: Ranked, targets: Array) -> Array:
    """Each column's best R² for the standardised label (`targets[0]`) or its ranks (`[1]`)."""
    labels = [target[ranked.order] for target in targets]
    usable = np.isfinite(ranked.values)
    errors = [
        _line_error(x, y, usable)
        for x, y in zip((ranked.values, ranked.ranks), labels, strict=True)
    ]
    partitions = list(ranked.by_quantile()) if np.any(ranked.n_distinct > 2) else []
    if np.any(ranked.n_distinct < targets.shape[1]):
        partitions.append(ranked.by_value())
    for bins in partitions:
        errors += _bin_errors(bins, labels)
    return np.asarray(1 - np.min(errors, axis=0) / targets.shape[1])


def _bin_errors(bins: Rows, labels: list[Array]) -> Iterator[Array]:
    """The squared error of predicting each row by the mean of the others in its bin."""
    n_bins = int(bins.max()) + 1
    keys = (bins + n_bins * np.arange(len(bins))[:, None]).ravel()
    size = np.bincount(keys, minlength=n_bins * len(bins))
    stretch = (size / np.maximum(size - 1, 1)) ** 2
    for y in labels:
        total, squares = (np.bincount(keys, term.ravel(), len(size)) for term in (y, y * y))
        errors = np.where(size > 1, (squares - total**2 / np.maximum(size, 1)) * stretch, squares)
        yield errors.reshape(len(bins), n_bins).sum(axis=1)


def _line_error(x: Array, y: Array, usable: Flags) -> Array:
    """The same for a straight line through the other rows. Unusable rows predict each other."""
    n_usable = np.count_nonzero(usable, axis=1)[:, None]
    peers = np.where(usable, n_usable, usable.shape[1] - n_usable)
    x = np.where(usable, x, 0)
    x /= np.maximum(np.abs(x).max(axis=1, keepdims=True), 1e-300)
    x -= usable * (x.sum(axis=1, keepdims=True) / np.maximum(n_usable, 1))
    x /= np.maximum(np.sqrt(_row_dot(x, x)), 1e-300)[:, None]
    usable_sum = (y * usable).sum(axis=1, keepdims=True)
    residuals = y - np.where(usable, usable_sum, -usable_sum) / peers  # y sums to zero
    residuals -= x * _row_dot(x, residuals)[:, None]
    free = 1 - 1 / peers - x * x
    residuals = np.divide(residuals, free, out=y.copy(), where=free > 1e-9)
    return _row_dot(residuals, residuals)


def _row_dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", a, b))
