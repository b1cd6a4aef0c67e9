"""Bring compositions to an exact share of zeros, by one selection and no search."""

import math

import numpy as np

from ..core.seeds import Rng, generator, resolve_seed
from ..core.settings import finite_number, whole_number
from ..core.tables import Array, Rows, Table
from ..core.text import first_few
from .cells import Cells, Columns, read_abundances, read_columns

__tracebackhide__ = True

_TIE = 1e-12


def sparsify(
    X: Table, target: float, *, protected: Columns = (), threshold: float = 1e-6, rng: Rng = None
) -> Table:
    """Zero the smallest unprotected cells until a share `target` of all cells is zero.

    Rows are rescaled to sum 1 before and after. Unprotected cells that survive are raised to the
    power that takes the cut to `threshold`. No row is emptied, and `rng` breaks ties at the cut.
    `protected` holds column positions, names or a mask. The result has the type of `X`.
    """
    target = read_share("target", target)
    if not 0 < finite_number("threshold", threshold) < 1:
        raise ValueError(f"threshold must lie strictly between 0 and 1, got {threshold!r}")
    ties = generator(resolve_seed(rng))
    cells = read_compositions("X", X)
    columns = read_columns("protected", protected, cells)
    return sparsify_cells(cells, target, columns, ties, threshold).like(X)


def sparsity_grid(X: Table, n_points: int = 5, stop: float = 0.99) -> Array:
    """Evenly spaced targets strictly between the share of zeros in `X` and `stop`."""
    n_points = whole_number("n_points", n_points, minimum=1)
    stop = read_share("stop", stop)
    return grid_of(read_abundances("X", X), n_points, stop)


def grid_of(cells: Cells, n_points: int = 5, stop: float = 0.99) -> Array:
    start = cells.n_zeros / cells.size
    if stop <= start:
        raise ValueError(f"stop={stop!r} must exceed the present share of zeros, {start:.6g}")
    return np.linspace(start, stop, n_points + 2)[1:-1]


def read_share(name: str, value: object) -> float:
    if not 0 <= (share := finite_number(name, value)) <= 1:
        raise ValueError(
            f"{name} is a share of the cells, from 0 to 1 (0.9 for 90%), got {value!r}"
        )
    return share


def zeros_at(target: float, size: int) -> int:
    """`floor(target × size)`, where a product that rounding left just short counts as whole."""
    product = target * size
    return math.floor(product + max(1e-9, math.ulp(product)))


def capacity(cells: Cells, safe: Rows) -> int:
    """How many zeros can be added without touching the `safe` cells or emptying a row."""
    return len(cells.places) - len(safe) - int(_bare_rows(cells, safe).sum())


def read_compositions(name: str, table: Table) -> Cells:
    """Cells whose rows are rescaled to sum 1."""
    cells = read_abundances(name, table)
    if not cells.row_counts.all():
        empty = np.flatnonzero(cells.row_counts == 0).tolist()
        raise ValueError(
            f"{name} has rows of zeros only, which cannot sum to 1: drop rows {first_few(empty)}"
        )
    _close_rows(cells)
    return cells


def sparsify_cells(
    cells: Cells, target: float, protected: Rows, rng: np.random.Generator, threshold: float = 1e-6
) -> Cells:
    """`sparsify` for checked compositions."""
    safe = cells.in_columns(protected)
    n_going = zeros_at(target, cells.size) - cells.n_zeros
    check_reachable(cells, target, capacity(cells, safe))
    if n_going == 0:
        return cells
    spared = _row_maxima(cells, _bare_rows(cells, safe), rng)
    kept, last_gone = _survivors(cells.values, np.concatenate([safe, spared]), n_going, rng)
    result = cells.subset(kept)
    values, safe_kept = result.values, np.searchsorted(kept, safe)

    # A spared cell below the cut is alone in its row and ends as 1; its power could underflow.
    values[values < last_gone * (1 - _TIE)] = 1
    values[safe_kept] = 1
    cut = math.sqrt(last_gone) * math.sqrt(values.min())
    if cut < 1:
        np.power(values, max(1.0, math.log(threshold) / math.log(cut)), out=values)
    values[safe_kept] = cells.values[safe]
    _close_rows(result)
    return result


def _close_rows(cells: Cells) -> None:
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


def _bare_rows(cells: Cells, safe: Rows) -> Array:
    """Rows with cells but no safe one: each must keep one cell."""
    return np.asarray(
        (np.diff(np.searchsorted(safe, cells.row_bounds)) == 0) & (cells.row_counts > 0)
    )


def check_reachable(cells: Cells, target: float, room: int) -> None:
    n_going = zeros_at(target, cells.size) - cells.n_zeros
    if 0 <= n_going <= room:
        return
    low, high = cells.n_zeros, cells.n_zeros + room
    why = (
        "is below the present share of zeros"
        if n_going < 0
        else "is beyond capacity (protected cells stay, and so does one cell in every row)"
    )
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
    bounds = np.searchsorted(largest, cells.row_bounds)
    return np.asarray(largest[rng.integers(bounds[:-1][rows], bounds[1:][rows])])


def _survivors(
    values: Array, staying: Rows, n_going: int, rng: np.random.Generator
) -> tuple[Rows, float]:
    """All but the `n_going` smallest of the cells not `staying`, and the last value that goes."""
    keys = values.copy()
    keys[staying] = np.inf
    keys.partition(n_going - 1)
    last_gone = float(keys[n_going - 1])
    keep = values > last_gone * (1 + _TIE)
    tied = (values >= last_gone * (1 - _TIE)) ^ keep
    keep[staying], tied[staying] = True, False
    n_tied_kept = len(values) - n_going - np.count_nonzero(keep)
    keep[rng.permutation(np.flatnonzero(tied))[:n_tied_kept]] = True
    return np.flatnonzero(keep), last_gone
