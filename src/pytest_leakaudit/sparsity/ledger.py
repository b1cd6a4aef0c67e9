"""Count the zeros that a condition added or filled, and find the rules that it broke."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median_low
from typing import Literal

import numpy as np

from ..core.surviving import RATIO_TOLERANCE
from ..core.tables import Array, Rows
from ..core.text import counted, first_few
from .cells import Cells
from .sparsifier import capacity, zeros_at

Change = Literal["zero", "fill", "drop"]


@dataclass(frozen=True)
class LedgerEntry:
    """One condition's count of zeros. The cells of a dropped column count as zeros.

    Attributes
    ----------
    zeros_before, zeros_after : int
    added : int
        Their difference, so negative where zeros were filled.
    capacity : int
        How many zeros could have been added: the unprotected non-zero cells, less one for each row
        without a protected one. With `change="fill"`, how many could have been filled.
    """

    zeros_before: int
    zeros_after: int
    added: int
    capacity: int


@dataclass(frozen=True)
class Violation:
    """A `rule` that a `condition` broke, and a `message` that names the first cells."""

    condition: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"condition {self.condition!r:.60} {self.message}"


def inspect_condition(
    name: str,
    original: Cells,
    changed: Cells,
    protected: Rows,
    change: Change = "zero",
    kept: Rows | None = None,
) -> tuple[LedgerEntry, list[Violation]]:
    """A condition's ledger, and what it did wrong whatever the other conditions did.

    After a drop, `changed` has the columns that were `kept` in their places, and zeros elsewhere.
    """
    safe = original.in_columns(protected)
    room = capacity(original, safe)
    if change == "fill":
        room = original.n_zeros - (original.shape[0] * len(protected) - len(safe))
    added = changed.n_zeros - original.n_zeros
    entry = LedgerEntry(original.n_zeros, changed.n_zeros, added, room)
    faults = _faults(original, changed, protected, change, kept)
    return entry, [Violation(name, *fault) for fault in faults]


def unmatched_amounts(
    counts: Mapping[str, int], target: float | None, total: int, tolerance: int, drop: bool = False
) -> Iterator[Violation]:
    """`counts` are zeros among `total` cells, or after a `drop` lost columns among `total`."""

    def gap(count: int, goal: int) -> str:
        if drop:
            return f": it drops {counted(count, 'column')}"
        return f" by {counted(abs(count - goal), 'cell')}: it has {count:,} zeros"

    if target is None:
        for name, other in _odd_ones(counts, tolerance):
            miss = f"{gap(counts[name], counts[other])} against {counts[other]:,}"
            yield Violation(name, "match", f"misses condition {other!r:.60}{miss}")
        return
    wanted = zeros_at(target, total)
    for name, count in counts.items():
        if abs(count - wanted) > tolerance:
            miss = f"{gap(count, wanted)}, and target={target:.6g} means {wanted:,}"
            yield Violation(name, "target", f"misses the target{miss}")


def unmatched_protection(sizes: Mapping[str, int]) -> Iterator[Violation]:
    for name, other in _odd_ones(sizes, 0):
        counts = f"{sizes[name]:,}, where condition {other!r:.60} has {sizes[other]:,} protected"
        yield Violation(name, "protected_count", f"protects another number of features: {counts}")


def _odd_ones(counts: Mapping[str, int], tolerance: int) -> list[tuple[str, str]]:
    """Conditions too far from a typical one; failing that the extremes, if those are too far."""
    middle = median_low(counts.values())
    typical = next(name for name, count in counts.items() if count == middle)
    odd = [(name, typical) for name, count in counts.items() if abs(count - middle) > tolerance]
    low, high = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
    return odd or ([(high, low)] if counts[high] - counts[low] > tolerance else [])


def _faults(
    original: Cells, changed: Cells, protected: Rows, change: Change, kept: Rows | None
) -> Iterator[tuple[str, str]]:
    if kept is not None and len(lost := np.setdiff1d(protected, kept)):
        names = [f"{original.name_of(position)!r:.60}" for position in lost]
        yield "protected_dropped", f"drops a protected column: {first_few(names)}"
    # The cells that must keep their ratios: after a drop, all that are left.
    fixed = original.subset(original.in_columns(protected if kept is None else kept))
    after, whose = changed.at(fixed.places), "protected" if kept is None else "surviving"
    places, values = changed.places, changed.values
    revived, zeroed = places[original.at(places) == 0], fixed.places[after == 0]
    is_protected = np.zeros(width := original.shape[1], dtype=bool)
    is_protected[protected] = True
    revival = ("revived", "revives a zero")
    if change == "fill":
        revival = ("protected_filled", "fills a protected zero")
        revived = revived[is_protected[revived % width]]
        zeroed = original.places[changed.at(original.places) == 0]
    distorted = _distorted(fixed, after)
    for rule, wrong, offenders in [
        ("not_finite", "has a missing or infinite cell", places[~np.isfinite(values)]),
        ("negative", "has a negative cell", places[values < 0]),
        (*revival, revived),
        ("zeroed", "zeroes a cell", zeroed[~is_protected[zeroed % width]]),
        ("protected_zeroed", "zeroes a protected cell", zeroed[is_protected[zeroed % width]]),
        (f"{whose}_ratios", f"changes the ratios among a row's {whose} cells", distorted),
    ]:
        if len(offenders):
            yield rule, f"{wrong}: {original.first_labels(offenders)}"
    emptied = np.flatnonzero((changed.row_counts == 0) & (original.row_counts > 0))
    if len(emptied):
        yield "empty_row", f"empties a row: row {first_few(emptied.tolist())}"


def _distorted(fixed: Cells, after: Array) -> Rows:
    """The `fixed` cells of the rows where they were not all scaled by one factor."""
    valid = (after > 0) & (after < np.inf)
    growth = np.log(np.where(valid, after, np.nan)) - np.log(fixed.values)
    spread = fixed.per_row(np.fmax, growth) - fixed.per_row(np.fmin, growth)
    return np.asarray(fixed.places[valid & fixed.per_cell(spread > np.log1p(RATIO_TOLERANCE))])
