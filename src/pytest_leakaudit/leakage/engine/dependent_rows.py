"""Find the few rows whose output reads other rows or their own label: they are worth a cut."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ...core.blocks import group_columns, read_block
from ...core.hashing import hash_cells
from ...core.tables import (
    Array,
    Rows,
    Table,
    are_identical,
    column_names,
    is_frame,
    n_rows,
    series_of,
    take_rows,
    without_columns,
)
from ..compare.cells import ROWS, as_matrix
from ..probes.cuts import ROUNDING, first_and_some, in_turns, rarely_moved, sudden_changes
from ..probes.time_probes import TimeProbes
from ..trials import Mask, Trial
from .functions import FunctionInvestigation

# Shares of moments that are removed at random. The sparser, the longer the honest window that
# fits between two of them.
_RATES = (1 / 2, 1 / 4, 1 / 12)
# Half of a column's suspects may be the honest, later rows of pairs: eight leave 1 in 256.
_PER_COLUMN = 8


def suspect_moments(investigation: FunctionInvestigation, plan: TimeProbes) -> list[Rows]:
    """For each output column, the moments of its few rows that react to a change elsewhere."""
    found: dict[Hashable, list[Rows]] = defaultdict(list)
    for scout in _scouts(plan):
        for name, moments in _suspects(investigation, plan, *scout):
            found[name].append(first_and_some(moments, _PER_COLUMN, plan.rng))
    return [np.array(in_turns(queues, _PER_COLUMN)) for queues in found.values()]


def _suspects(
    investigation: FunctionInvestigation,
    plan: TimeProbes,
    trial: Trial,
    distances: Array,
    rate: float,
) -> Iterator[tuple[Hashable, Rows]]:
    whole = trial.rows is None
    for name, rows, changes in _changes(investigation, plan, trial, whole | (distances >= 0)):
        moments = plan.moments[rows]
        if whole:
            yield name, sudden_changes(np.bincount(moments, changes, plan.n_moments))
        if (seen := distances[rows] >= 0).any():
            yield name, moments[seen][rarely_moved(changes[seen] != 0, distances[rows[seen]], rate)]


def _scouts(plan: TimeProbes) -> Iterator[tuple[Trial, Array, float]]:
    """Trials, with each row's distance from the last removed moment; -1 for rows not looked at."""
    steps = np.arange(plan.n_moments, dtype=np.int32)
    # Every other moment first, which parts each row from the next.
    removals = [(steps % 2 == parity, 1 / 2) for parity in (0, 1)]
    for removed, rate in removals + [(plan.rng.random(len(steps)) < r, r) for r in _RATES]:
        distances = (steps - np.maximum.accumulate(np.where(removed, steps, -1)) - 1)[plan.moments]
        yield plan.without(removed), distances, rate
    for chosen, rate in removals:
        own = chosen[plan.moments]
        if plan.measurements.any():
            yield plan.raised(chosen), -own.astype(np.int8), rate
        if relabel := plan.flipped(own):
            trial = Trial("some labels changed", relabel=relabel)
            yield trial, own.astype(np.int8) - 1, rate


def _changes(
    investigation: FunctionInvestigation, plan: TimeProbes, trial: Trial, wanted: Mask
) -> Iterator[tuple[Hashable, Rows, Array]]:
    """Each column that differs, the input rows that were compared, and how much each changed."""
    comparer = investigation.comparer
    real = investigation.real_output(plan.true.real).parts[0]
    if (left := comparer.align(plan.true.real, real)) is None:
        return
    if (output := investigation.aside(trial)) is None:
        return
    given = np.arange(len(wanted)) if trial.rows is None else trial.rows
    unmoved = np.array_equal(left.rows, np.arange(len(wanted))) and n_rows(
        output.parts[0].table
    ) == len(given)
    right = replace(left, rows=given) if unmoved else comparer.align(trial, output.parts[0])
    if right is None:
        return
    place = np.full((2, len(wanted)), -1, dtype=np.int32)
    for side, alignment in zip(place, (left, right), strict=True):
        side[alignment.rows] = np.arange(len(alignment.rows))
    kept = place >= 0
    if (moved := (kept[0] != kept[1])[wanted]).any():
        yield ROWS, np.flatnonzero(wanted), moved
    rows = np.flatnonzero(wanted & kept.all(axis=0))
    i, j = place[:, rows]
    a, b = real.table, output.parts[0].table
    del output, right, alignment, given, place, side
    for name, moved in _column_changes(a, b, i, j) if len(rows) else ():
        if name not in comparer.left_out(real):
            yield name, rows, moved


def _column_changes(a: Table, b: Table, i: Rows, j: Rows) -> Iterator[tuple[Hashable, Array]]:
    if is_frame(a) and is_frame(b):
        unshared = set(column_names(a)) ^ set(column_names(b))
        a, b = without_columns(a, unshared), without_columns(b, unshared)
    if (names := column_names(a)) != column_names(b):
        return
    if sparse.issparse(a) or sparse.issparse(b):
        unequal = sparse.csr_array(a)[i] != sparse.csr_array(b)[j]
        yield 0, np.diff(unequal.indptr) > 0
    elif not (is_frame(a) and is_frame(b)):
        yield from _named(names, _difference(as_matrix(a)[i], as_matrix(b)[j]))
    else:
        groups, rest = group_columns(a, b)
        for group in groups:
            x, y = read_block(a, group).values, read_block(b, group).values
            yield from _named([names[position] for position in group], _difference(x[i], y[j]))
        for position, x, y in zip(rest, series_of(a, rest), series_of(b, rest), strict=True):
            if not are_identical(x := take_rows(x, i), y := take_rows(y, j)):
                yield from _named([names[position]], _difference(as_matrix(x), as_matrix(y)))


def _difference(a: Array, b: Array) -> Array:
    """By how much each cell changed beyond rounding; 1 for a change that has no size."""
    if a.shape != b.shape:
        return np.zeros((len(a), 0))
    if a.dtype.kind in "iuf" and b.dtype.kind in "iuf":
        largest = np.abs(a).max(axis=0, where=np.isfinite(a), initial=0).astype(float)
        with np.errstate(all="ignore"):
            moved = np.subtract(b, a, dtype=float)
            moved[~(np.abs(moved) > ROUNDING * largest)] = 0
        moved[np.isinf(moved) | (np.isnan(a) != np.isnan(b))] = 1
    else:
        moved = a != b if a.dtype == bool else hash_cells(a) != hash_cells(b)
    return np.asarray(moved)


def _named(names: list[Hashable], moved: Array) -> Iterator[tuple[Hashable, Array]]:
    for position in np.flatnonzero(moved.any(axis=0)).tolist():
        yield names[min(position, len(names) - 1)], moved[:, position]
