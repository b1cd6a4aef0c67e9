"""Count the zeros that a condition added, and find the rules that it broke."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from ..core.tables import Array, Rows
from ..core.text import counted, first_few
from .cells import Cells
from .sparsifier import capacity, zeros_at

_RATIO_TOLERANCE = 1e-5


@dataclass(frozen=True)
class LedgerEntry:
    """`capacity` is how many zeros could have been added."""

    zeros_before: int
    zeros_after: int
    added: int
    capacity: int


@dataclass(frozen=True)
class Violation:
    condition: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"condition {self.condition!r:.60} {self.message}"


def inspect_condition(
    name: str, original: Cells, changed: Cells, protected: Rows
) -> tuple[LedgerEntry, list[Violation]]:
    """A condition's ledger, and what it did wrong whatever the other conditions did."""
    safe = original.in_columns(protected)
    added = changed.n_zeros - original.n_zeros
    entry = LedgerEntry(original.n_zeros, changed.n_zeros, added, capacity(original, safe))
    faults = _faults(original, changed, original.subset(safe))
    return entry, [Violation(name, rule, message) for rule, message in faults]


def missed_target(
    zeros: Mapping[str, int], target: float, size: int, tolerance: int
) -> Iterator[Violation]:
    wanted = zeros_at(target, size)
    for name, count in zeros.items():
        if abs(count - wanted) > tolerance:
            gap = f"{counted(abs(count - wanted), 'cell')}: it has {count:,} zeros"
            message = f"misses the target by {gap}, and target={target:.6g} means {wanted:,}"
            yield Violation(name, "target", message)


def unmatched_zeros(zeros: Mapping[str, int], tolerance: int) -> Iterator[Violation]:
    for name, other in _odd_ones(zeros, tolerance):
        gap = counted(abs(zeros[name] - zeros[other]), "cell")
        counts = f"it has {zeros[name]:,} zeros against {zeros[other]:,}"
        yield Violation(name, "match", f"misses condition {other!r:.60} by {gap}: {counts}")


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


def _faults(original: Cells, changed: Cells, safe: Cells) -> Iterator[tuple[str, str]]:
    safe_after = changed.at(safe.places)
    offenders = {
        ("not_finite", "has a missing or infinite cell"): changed.places[
            ~np.isfinite(changed.values)
        ],
        ("negative", "has a negative cell"): changed.places[changed.values < 0],
        ("revived", "revives a zero"): changed.places[original.at(changed.places) == 0],
        ("protected_zeroed", "zeroes a protected cell"): safe.places[safe_after == 0],
        ("protected_ratios", "changes the ratios among a row's protected cells"): _distorted(
            safe, safe_after
        ),
    }
    for (rule, wrong), places in offenders.items():
        if len(places):
            yield rule, f"{wrong}: {original.first_labels(places)}"
    emptied = np.flatnonzero((changed.row_counts == 0) & (original.row_counts > 0))
    if len(emptied):
        yield "empty_row", f"empties a row: row {first_few(emptied.tolist())}"


def _distorted(safe: Cells, after: Array) -> Rows:
    """Protected cells of the rows where they were not all scaled by one factor."""
    valid = np.flatnonzero((after > 0) & (after < np.inf))
    cells = safe.subset(valid)
    growth = np.log(after[valid]) - np.log(cells.values)
    spread = cells.per_row(np.maximum, growth) - cells.per_row(np.minimum, growth)
    return np.asarray(cells.places[cells.per_cell(spread > np.log1p(_RATIO_TOLERANCE))])
