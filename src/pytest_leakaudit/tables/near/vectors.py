"""The most similar earlier row of numbers, found by scikit-learn's neighbour search."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import pdtrc
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from ...core.tables import Array, Rows, Table
from ..sampling import spaced

_WORKING_MEGABYTES = 64  # distances are held in blocks of this size, never all at once
_ALPHA = 3e-4  # a tenth of the audit's false alarms, as several counts and measures are tried
_FALSE_SHARE = 0.02  # of the pairs listed; also the margin for a density that is only estimated
# How densely honest rows lie is read around the neighbour at 2% of the split, within these ranks:
# beyond a row's own copies, and still inside its class.
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 10, 100
_MANY_COLUMNS = 16  # unrelated rows then have a cosine of 0.9 less than once in a million pairs
_JUDGED_ROWS = 2000  # bounds the cost
_RESOLUTION = 1e-4  # of a neighbourhood's radius; rounding can make rows closer than that


def standardised(matrix: Table) -> Table:
    """In place, columns with mean 0 and variance 1, and 0 for a gap. Sparse ones are not scaled."""
    if sparse.issparse(matrix):
        matrix.data = np.nan_to_num(matrix.data)
        return matrix
    gaps, tiny = ~np.isfinite(matrix), np.finfo(matrix.dtype).tiny
    matrix[gaps] = 0
    matrix /= np.maximum(np.abs(matrix).max(axis=0), tiny)  # or squares overflow
    matrix -= matrix.sum(axis=0) / np.maximum(len(matrix) - gaps.sum(axis=0), 1)
    matrix[gaps] = 0
    matrix /= np.maximum(matrix.std(axis=0), tiny)
    return matrix


def similar_vectors(
    matrix: Table, bounds: Rows, threshold: float
) -> Iterator[tuple[int, int, float]]:
    """Each later row that has a near copy in an earlier split, that copy, and their similarity.

    The similarity of a and b is 2ab / (aa + bb). It is their cosine if they are equally long, and
    1 only if they are equal. A row that is no nearer than chance allows has the copy -1.
    """
    for start, stop in pairwise(bounds[1:]):
        earlier, later = matrix[:start], matrix[start:stop]
        with config_context(working_memory=_WORKING_MEGABYTES):
            search = NearestNeighbors().fit(earlier)
            nearest = search.kneighbors(later, 1, return_distance=False)[:, 0]
            apart = row_norms(later - earlier[nearest], squared=True)
            scale = row_norms(later, squared=True) + row_norms(earlier, squared=True)[nearest]
            scores = 1 - apart / np.where(scale > 0, scale, 1)
            rows = np.flatnonzero((scores >= threshold) & (scale > 0))  # blanks are alike by nature
            if start < _FEWEST_NEIGHBOURS:
                # There is no density to speak of. Only in many columns does the threshold suffice.
                nearest[rows if matrix.shape[1] < _MANY_COLUMNS else []] = -1
            elif len(rows):
                rows = rows[np.argsort(-scores[rows], kind="stable")]
                chances = _chances(search, earlier, later, rows[:_JUDGED_ROWS])
                proven = _are_too_many(chances, stop - start)
                # The rows beyond those judged follow the last of them.
                rest = np.full(len(rows) - len(proven), proven[-100:].mean() > 0.5)
                nearest[rows[~np.r_[proven, rest]]] = -1
        yield from ((start + row, int(nearest[row]), float(scores[row])) for row in rows.tolist())


def _chances(search: NearestNeighbors, earlier: Table, later: Table, rows: Rows) -> Array:
    """For some `later` rows, the chance that an unrelated row lies as close as their nearest.

    Within a distance r lie about k (r / r_k)^d rows, where r_k is the distance to the k-th nearest
    and d is the intrinsic dimension.
    """
    n_rows = earlier.shape[0]
    k = min(int(np.clip(n_rows // 50, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS)), n_rows // 3)
    ranks = np.unique([2, k // 3 + 1, k, 3 * k])
    typical = search.kneighbors(later[spaced(range(later.shape[0]), 200)], 3 * k)[0]
    radii = np.maximum(typical[:, ranks - 1], 1e-6 * typical.max() + 1e-30)
    # The edge of a cluster makes the dimension look low between the ranks that straddle it.
    growth = np.maximum(np.diff(np.log(radii)).mean(axis=0), 1e-3)
    dimension = np.max(np.diff(np.log(ranks)) / growth)

    neighbours = search.kneighbors(later[rows], k, return_distance=False)
    near, far = (later[rows] - earlier[neighbours[:, rank]] for rank in (0, -1))
    # Two outliers are far from all others, which does not make them copies.
    radius = np.minimum(row_norms(far), np.median(radii[:, -2]))
    ratio = np.clip(row_norms(near) / np.maximum(radius, 1e-30), _RESOLUTION, 1)
    # Rows that are equal in their flags and zeros meet in the few dimensions that are left, unless
    # other neighbours differ in ten times as many.
    n_near, n_far = ((steps != 0).sum(axis=1) for steps in (near, far))
    return np.asarray(k * ratio ** np.minimum(dimension, np.maximum(n_near, n_far // 10)))


def _are_too_many(chances: Array, n_tried: int) -> Array:
    """The least likely rows, as long as they are many more than their chances add up to."""
    ordered = np.sort(chances)
    expected, seen = ordered * n_tried, np.arange(1, len(ordered) + 1)
    passing = ordered[(pdtrc(seen - 1, expected) < _ALPHA) & (expected <= _FALSE_SHARE * seen)]
    return np.asarray(chances <= passing.max(initial=-1))
