"""What holds for any sparsifier of compositions, by rank or by bisection, with a power or not."""

import copy
from contextlib import suppress

import numpy as np

from ..core.tables import Array
from ..strategies import SparsifyProblem
from . import sparsifier_cases as cases
from .engine import BrokenInvariant, Examples, FairRefusal, Invariant
from .subjects import SparsifierUnderTest, rounding, wanted_zeros

# Cells this close, relatively, may be ranked either way: by rounding, or by a tie-breaking jitter.
_TIE = 1e-4
_RATIO_SLACK = 1e-5  # admits arithmetic in float32
_FALSE_ALARM = 1e-10  # for each example, of which a search tries thousands


def leaves_input_untouched(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """The caller's matrix and positions stay as they were."""
    shared = copy.deepcopy(problem)
    with suppress(FairRefusal):
        sparsifier(shared, share_inputs=True)
    _expect_no_cell(shared.X != problem.X, problem, shared.X, "in the caller's own matrix")
    if shared.protected != problem.protected:
        raise BrokenInvariant(f"the caller's list of protected positions became {shared.protected}")


def never_empties_a_row(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """Every row keeps a cell, even a flat row among peaked ones."""
    empty = ~(sparsifier(problem) > 0).any(axis=1)
    if empty.any():
        raise BrokenInvariant(f"row {np.argmax(empty)} has no positive cell left")


def rows_sum_to_one(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """Each row is a composition: no cell is negative or NaN, and they sum to 1."""
    output = sparsifier(problem)
    _expect_no_cell(~(output >= 0), problem, output, "and that is no share")
    sums = output.sum(axis=1, dtype=float)
    off = np.abs(sums - 1) > max(1e-6, 10 * rounding(problem.X, output))
    if off.any():
        raise BrokenInvariant(f"row {np.argmax(off)} sums to {sums[off][0]!s}")


def hits_target(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """The number of exact zeros is within one cell of the target."""
    output = sparsifier(problem)
    zeros, wanted = np.count_nonzero(output == 0), wanted_zeros(problem)
    if abs(zeros - wanted) > 1:
        raise BrokenInvariant(
            f"{zeros} of {output.size} cells are zero, and the target is {wanted}"
        )


def keeps_zeros(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """A cell that was zero stays zero."""
    output = sparsifier(problem)
    _expect_no_cell((problem.X == 0) & (np.abs(output) > 0), problem, output, "though it was zero")


def keeps_protected_cells(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """No protected cell becomes zero."""
    output = sparsifier(problem)
    lost = (problem.X > 0) & ~_free(problem) & (output == 0)
    _expect_no_cell(lost, problem, output, "though its column is protected")


def keeps_protected_ratios(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """The protected cells of a row are all scaled by one factor."""
    output = sparsifier(problem)
    judged = (problem.X > 0) & ~_free(problem) & (output > 0)
    factors = output.astype(float) / problem.X
    least = factors.min(axis=1, where=judged, initial=np.inf)
    most = factors.max(axis=1, where=judged, initial=0)
    uneven = most > least * (1 + _RATIO_SLACK)
    if uneven.any():
        row = np.argmax(uneven)
        raise BrokenInvariant(
            f"the protected cells of row {row} are scaled by factors from {least[row]:.7g} "
            f"to {most[row]:.7g}"
        )


def keeps_order_within_rows(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """Of two unprotected cells in a row, the larger stays the larger, or both vanish."""
    X, free, output = problem.X, _free(problem), sparsifier(problem)
    smaller = (X[:, :, None] * (1 + _TIE) < X[:, None, :]) & free[:, :, None] & free[:, None, :]
    caught_up = (output[:, :, None] >= output[:, None, :]) & (output[:, :, None] > 0)
    if (wrong := smaller & caught_up).any():
        row, low, high = np.argwhere(wrong)[0]
        raise BrokenInvariant(
            f"in row {row}, columns {low} and {high} go from {X[row, low]!s} < {X[row, high]!s} "
            f"to {output[row, low]!s} and {output[row, high]!s}"
        )


def keeps_row_order(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """Each output row belongs to its input row: moving a row moves its result, ties aside."""
    output = sparsifier(problem)
    moved = sparsifier(problem._replace(X=np.roll(problem.X, 1, axis=0)))
    groups = _tie_groups(problem)
    tied = (np.bincount(groups.ravel())[groups] > 1) & (groups > 0)
    moved_back = np.roll(moved, -1, axis=0)
    differs = ~np.isclose(output, moved_back, rtol=1e-2, atol=1e-6, equal_nan=True)
    differs[tied.any(axis=1)] = False
    if differs.any():
        row, column = np.argwhere(differs)[0]
        raise BrokenInvariant(
            f"cell [{row}, {column}] becomes {output[row, column]!s}, but "
            f"{moved_back[row, column]!s} when the last row is moved to the top"
        )


def spreads_ties(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """Tied cells vanish evenly over the rows, whose order often follows the label."""
    output = sparsifier(problem)
    gone = np.r_[0, np.cumsum((output[:, 1:] == 0).sum(axis=1))]
    first, stop = np.triu_indices(len(gone), 1)
    cells = (stop - first) * (output.shape[1] - 1)
    seen, expected = gone[stop] - gone[first], gone[-1] * (stop - first) / len(output)
    # Hoeffding's bound for a random choice of cells, joined over every run of rows.
    limit = np.sqrt(cells * np.log(2 * len(first) / _FALSE_ALARM) / 2)
    excess = np.abs(seen - expected) / limit
    if excess[run := np.argmax(excess)] > 1:
        raise BrokenInvariant(
            f"rows {first[run]} to {stop[run] - 1} lose {seen[run]} of their {cells[run]} tied "
            f"cells, and their fair share is {expected[run]:.0f}"
        )


def nests_targets(sparsifier: SparsifierUnderTest, problem: SparsifyProblem) -> None:
    """A higher target zeroes every cell that a lower one does, ties aside."""
    output, groups = sparsifier(problem), _tie_groups(problem)
    present, wanted = int((problem.X == 0).sum()), wanted_zeros(problem)
    for zeros in {(present + wanted) // 2, max(present, wanted - 2)} - {wanted}:
        target = zeros / problem.X.size
        try:
            lower = sparsifier(problem._replace(target=target))
        except FairRefusal:
            continue
        revived = (lower == 0) & (output > 0)
        net_revived = np.bincount(groups.ravel(), ((lower == 0) * 1 - (output == 0)).ravel())
        wrong = revived & (groups > 0) & (net_revived[groups] > 0)
        _expect_no_cell(wrong, problem, output, f"but to zero at the lower target {target}")


# The most basic come first.
INVARIANTS: dict[Invariant, Examples] = {
    leaves_input_untouched: cases.GENERAL,
    never_empties_a_row: cases.GENERAL,
    rows_sum_to_one: cases.GENERAL,
    hits_target: cases.GENERAL,
    keeps_zeros: cases.GENERAL,
    keeps_protected_cells: cases.GENERAL,
    keeps_protected_ratios: cases.GENERAL,
    keeps_order_within_rows: cases.GENERAL,
    keeps_row_order: cases.GENERAL,
    nests_targets: cases.GENERAL,
    spreads_ties: cases.TIED,
}


def _free(problem: SparsifyProblem) -> Array:
    """The cells that may vanish: positive and unprotected."""
    free: Array = problem.X > 0
    free[:, problem.protected] = False
    return free


def _tie_groups(problem: SparsifyProblem) -> Array:
    """One number from 1 up for each set of tied free cells, and 0 for the other cells."""
    free = _free(problem)
    distinct, codes = np.unique(problem.X[free], return_inverse=True)
    groups = np.zeros(problem.X.shape, dtype=np.intp)
    groups[free] = np.cumsum(np.diff(distinct, prepend=0) > _TIE * distinct)[codes]
    return groups


def _expect_no_cell(wrong: Array, problem: SparsifyProblem, output: Array, remark: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise BrokenInvariant(
            f"cell [{row}, {column}] goes from {problem.X[row, column]!s} "
            f"to {output[row, column]!s}, {remark}"
        )
