"""Bring compositions to an exact share of zeros, by one selection and no search."""

import math

import numpy as np

from ..core.seeds import Rng, generator, resolve_seed
from ..core.settings import read_share, whole_number
from ..core.tables import Array, Rows, Table
from ..core.text import first_few
from .cells import Cells, Columns, read_abundances, read_columns

_TIE = 1e-12  # equal counts differ by a few rounding steps once their rows are rescaled


def sparsify(
    X: Table, target: float, *, protected: Columns = (), threshold: float = 1e-6, rng: Rng = None
) -> Table:
    """Zero the smallest unprotected cells until a share `target` of all cells is zero.

    Rows are rescaled to sum 1 before and after, and no row is emptied.

    Parameters
    ----------
    X : table
        Counts, percentages or proportions, with a row for each sample.
    target : float
        The share of zeros: exactly `floor(target × cells)` cells will be zero.
    protected : positions, names or a mask, optional
        Columns whose cells stay, with their ratios. An int is always a position.
    threshold : float, default 1e-6
        The unprotected cells that survive are raised to the power that takes the cut to this.
    rng : int or numpy.random.Generator, optional
        Breaks ties at the cut.

    Returns
    -------
    table
        Of the type of `X`: float32 if that is, and otherwise float64.

    Raises
    ------
    ValueError
        If `target` is out of reach, with the range that is not.

    Examples
    --------
    >>> from pytest_leakaudit import sparsify
    >>> rows = sparsify([[1, 2, 7], [2, 7, 1]], 1 / 3, protected=[0])
    >>> [[cell > 0 for cell in row] for row in rows]
    [[True, False, True], [True, True, False]]
    """
    target = read_share("target", target, closed=True)
    threshold = read_share("threshold", threshold)
    ties = generator(resolve_seed(rng))
    cells = read_compositions(X)
    columns = read_columns("protected", protected, cells)
    return sparsify_cells(cells, target, columns, ties, threshold).like(X)


def sparsity_grid(X: Table, n_points: int = 5, stop: float = 0.99) -> Array:
    """Evenly spaced targets strictly between the share of zeros in `X` and `stop`.

    Parameters
    ----------
    X : table
    n_points : int, default 5
    stop : float, default 0.99

    Returns
    -------
    ndarray
        Ascending targets for `sparsify`.

    Examples
    --------
    >>> from pytest_leakaudit import sparsity_grid
    >>> sparsity_grid([[1, 0], [0, 1]], n_points=3, stop=0.9)
    array([0.6, 0.7, 0.8])
    """
    n_points = whole_number("n_points", n_points, minimum=1)
    stop = read_share("stop", stop, closed=True)
    cells = read_abundances("X", X)
    start = cells.n_zeros / cells.size
    if stop <= start:
        raise ValueError(f"stop={stop!r} must exceed the present share of zeros, {start:.6g}")
    return np.linspace(start, stop, n_points + 2)[1:-1]


def zeros_at(target: float, size: int) -> int:
    """`floor(target × size)`, where a product that rounding left just short counts as whole."""
    product = target * size
    return math.floor(product + max(1e-9, math.ulp(product)))


def capacity(cells: Cells, safe: Rows) -> int:
    """How many zeros can be added without touching the `safe` cells or emptying a row."""
    return len(cells.values) - len(safe) - int(_unprotected_rows(cells, safe).sum())


def read_compositions(X: Table) -> Cells:
    """Cells whose rows are rescaled to sum 1."""
    cells = read_abundances("X", X)
    if not cells.row_counts.all():
        empty = np.flatnonzero(cells.row_counts == 0).tolist()
        raise ValueError(
            f"X has rows of zeros only, which cannot sum to 1: drop rows {first_few(empty)}"
        )
    _normalise_rows(cells)
    return cells


def sparsify_cells(
    cells: Cells, target: float, protected: Rows, rng: np.random.Generator, threshold: float = 1e-6
) -> Cells:
    """`sparsify` for checked compositions."""
    safe = cells.in_columns(protected)
    n_zeroed = zeros_to_add(cells, target, capacity(cells, safe))
    if n_zeroed == 0:
        return cells
    spared = _row_maxima(cells, _unprotected_rows(cells, safe), rng)
    kept, last_zeroed = _survivors(cells.values, np.concatenate([safe, spared]), n_zeroed, rng)
    result = cells.subset(kept)
    values, safe_kept = result.values, np.searchsorted(kept, safe)

    # A spared cell below the cut is alone in its row and ends as 1; its power could underflow.
    values[values < last_zeroed * (1 - _TIE)] = 1
    values[safe_kept] = 1
    cut = math.sqrt(last_zeroed) * math.sqrt(values.min())
    if cut < 1:
        np.power(values, max(1.0, math.log(threshold) / math.log(cut)), out=values)
    values[safe_kept] = cells.values[safe]
    _normalise_rows(result)
    return result


def _normalise_rows(cells: Cells) -> None:
    """Rescale in place. No cell rounds to zero, in the type that it is handed back in."""
    values, smallest = cells.values, np.finfo(cells.dtype).smallest_subnormal
    with np.errstate(over="ignore", under="ignore"):
        sums = cells.per_row(np.add, values)
        if np.isinf(sums).any():
            values /= cells.per_cell(cells.per_row(np.maximum, values))
            sums = cells.per_row(np.add, values)
        values /= cells.per_cell(sums)
    if values.min() < smallest:
        np.maximum(values, smallest, out=values)


def _unprotected_rows(cells: Cells, safe: Rows) -> Array:
    """Rows with cells but no safe one: each must keep one cell."""
    n_safe = np.diff(np.searchsorted(safe, cells.matrix.indptr))
    return np.asarray((n_safe == 0) & (cells.row_counts > 0))


def zeros_to_add(cells: Cells, target: float, room: int) -> int:
    """Refuses a target that needs fewer than none, or more than there is `room` for."""
    n_zeroed = zeros_at(target, cells.size) - cells.n_zeros
    if 0 <= n_zeroed <= room:
        return n_zeroed
    low, high = cells.n_zeros, cells.n_zeros + room
    why = "is beyond capacity (protected cells stay, and so does one cell in every row)"
    if n_zeroed < 0:
        why = "is below the present share of zeros"
    raise ValueError(
        f"target={target!r} {why}: the reachable range is {low / cells.size!r} to "
        f"{high / cells.size!r} ({low:,} to {high:,} of {cells.size:,} cells)"
    )


def _row_maxima(cells: Cells, rows: Array, rng: np.random.Generator) -> Rows:
    """The largest cell of each row in the mask `rows`; a random one among equals."""
    if not rows.any():
        return np.empty(0, dtype=np.intp)
    bar = np.where(rows, cells.per_row(np.maximum, cells.values) * (1 - _TIE), np.inf)
    largest = np.flatnonzero(cells.values >= cells.per_cell(bar))
    bounds = np.searchsorted(largest, cells.matrix.indptr)
    return np.asarray(largest[rng.integers(bounds[:-1][rows], bounds[1:][rows])])


def _survivors(
    values: Array, staying: Rows, n_zeroed: int, rng: np.random.Generator
) -> tuple[Rows, float]:
    """All but the `n_zeroed` smallest of the cells not `staying`, and the last value that goes."""
    keys = values.copy()
    keys[staying] = np.inf
    keys.partition(n_zeroed - 1)
    last_zeroed = float(keys[n_zeroed - 1])
    keep = values > last_zeroed * (1 + _TIE)
    tied = (values >= last_zeroed * (1 - _TIE)) ^ keep
    keep[staying], tied[staying] = True, False
    n_tied_kept = len(values) - n_zeroed - np.count_nonzero(keep)
    keep[rng.permutation(np.flatnonzero(tied))[:n_tied_kept]] = True
    return np.flatnonzero(keep), last_zeroed
