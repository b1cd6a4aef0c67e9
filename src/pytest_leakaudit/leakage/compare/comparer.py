"""How two outputs differ, once rows are aligned and labels handed back are left out."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...core.blocks import with_columns
from ...core.lending import TALL
from ...core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    copy_table,
    index_of,
    is_frame,
    is_missing,
    n_rows,
    named_column,
    series_of,
)
from ..trials import Data, Mask, Output, Part, Trial
from .alignment import Alignment, align_rows, columns_of, same_values
from .cells import EXACT, ROWS, Precision, differing_columns
from .returned_labels import ReturnedLabels
from .signatures import Signatures, signatures

# A part's name, and a column of it.
Key = tuple[str, Hashable]


@dataclass(frozen=True)
class Policy:
    """What counts as a difference, and what has been learnt of how the code moves rows."""

    ignore: frozenset[Hashable] = frozenset()
    precision: Precision = EXACT
    forward_in_time: bool = False  # probes remove or change the rows after a time
    units: Rows | None = field(default=None, compare=False)  # rows that probes treat alike
    row_numbers: frozenset[Hashable] = frozenset()  # columns left by `reset_index()`
    keeps_index: bool = False  # an index of 0, 1, 2, ... was seen not to be a reset one
    sorts: bool = False  # the true rows were found, in another order
    reordered: frozenset[str] = frozenset()  # parts in an order that nothing in them reveals


@dataclass(frozen=True)
class Comparer:
    data: Data
    policy: Policy = Policy()

    def differences(
        self, a: Output, b: Output, watch: Mask | None = None, may_drop: Mask | None = None
    ) -> list[Key]:
        """The columns that differ, in the rows to `watch` if not in all."""
        pairs, unpaired = _paired_parts(a, b)
        return unpaired + [
            (x.name, name)
            for x, y in pairs
            for name in _PartPair(self, a.trial, x, b.trial, y).differences(watch, may_drop)
        ]

    def changed_in_place(self, a: Output, b: Output) -> list[Key]:
        """The columns that differ position by position, whichever row stands there."""
        pairs, unpaired = _paired_parts(a, b)
        precision = self.policy.precision
        return unpaired + [
            (x.name, name)
            for x, y in pairs
            for name in differing_columns(x.table, y.table, precision, self.left_out(x))
        ]

    def sharing_columns(self, output: Output, other: Output) -> Output:
        """`output` in less memory: columns that `other` holds too are not held twice."""
        tables = {part.name: part.table for part in other.parts}
        parts = (replace(p, table=_sharing(p.table, tables.get(p.name))) for p in output.parts)
        return replace(output, parts=tuple(parts))

    def align(self, trial: Trial, part: Part) -> Alignment | None:
        """A part's rows as positions in the user's own table; None if they cannot be told."""
        key = self.policy.keeps_index, self.policy.sorts
        if part.rows is None:
            return None
        if key not in part.alignments:
            found: Alignment | None = Alignment(part.rows, np.ones(len(part.rows), dtype=bool))
            if not part.traced:
                units, given = self.policy.units, self.data.features_in(trial)
                units = units if units is None or trial.rows is None else units[trial.rows]
                found = align_rows(part.table, given, part.rows, units, *key)
            if found is not None and trial.rows is not None:
                found = replace(
                    found, rows=trial.rows[found.rows], look_alikes=trial.rows[found.look_alikes]
                )
            part.alignments[key] = found
        found = part.alignments[key]
        return None if found and found.assumed and part.name in self.policy.reordered else found

    def left_out(self, part: Part) -> frozenset[Hashable]:
        names = self.policy.ignore | self.policy.row_numbers
        return names.union(part.label_columns)

    def signatures(self, x: Part, y: Part) -> Signatures | None:
        """For comparing the rows of two parts as multisets."""
        return signatures(x.table, y.table, self.policy.precision, self.left_out(x))

    @property
    def labels(self) -> ReturnedLabels:
        return ReturnedLabels(self.data)


def _paired_parts(a: Output, b: Output) -> tuple[list[tuple[Part, Part]], list[Key]]:
    left, right = ({part.name: part for part in output.parts} for output in (a, b))
    pairs = [(left[name], right[name]) for name in left if name in right]
    return pairs, [(name, ROWS) for name in left | right if (name in left) != (name in right)]


class _PartPair:
    """One comparison: part `x` of the run on trial `a`, against part `y` of the run on `b`."""

    def __init__(self, comparer: Comparer, a: Trial, x: Part, b: Trial, y: Part) -> None:
        self.comparer, self.policy, self.labels = comparer, comparer.policy, comparer.labels
        self.a, self.x, self.b, self.y = a, x, b, y
        self.left_out = comparer.left_out(x)

    @cached_property
    def left(self) -> Alignment | None:
        return self.comparer.align(self.a, self.x)

    @cached_property
    def right(self) -> Alignment | None:
        return self.comparer.align(self.b, self.y)

    @cached_property
    def in_place(self) -> list[Hashable]:
        return differing_columns(self.x.table, self.y.table, self.policy.precision, self.left_out)

    def differences(self, watch: Mask | None, may_drop: Mask | None) -> list[Hashable]:
        expected = self.x.rows
        if expected is None or self.y.rows is None:
            return self.in_place
        own = expected if self.a.rows is None else self.a.rows[expected]
        watched = np.ones(len(expected), dtype=bool) if watch is None else watch[own]
        if not watched.any():
            return []
        same_input = self.a.rows is self.b.rows and np.array_equal(expected, self.y.rows)
        if same_input and watched.all():
            return self._all_rows()
        watch = np.ones(self.comparer.data.n_rows, dtype=bool) if watch is None else watch
        if self.left is not None and same_input and self._stayed(watch[self.left.rows]):
            return []
        if self.left is not None and self.right is not None:
            # Look-alikes are paired by guess, which is harmless only when all rows are compared.
            certain = watch.copy()
            for alignment in (self.left, self.right):
                certain[alignment.look_alikes] = False
            if 2 * certain.sum() >= watch.sum() and 2 * self.left.sure.sum() >= len(self.left.sure):
                return self._aligned(self.left, self.right, certain, may_drop)
        optional = 0 if may_drop is None else int(may_drop[own][watched].sum())
        return self._as_multisets(int(watched.sum()) - optional, len(expected))

    def _all_rows(self) -> list[Hashable]:
        unmoved = _same_index(self.x.table, self.y.table) and self._has_plain_labels()
        if unmoved and not self.in_place:
            return []
        if self.left is not None and self.right is not None:
            everything = np.ones(self.comparer.data.n_rows, dtype=bool)
            differing = self._aligned(self.left, self.right, everything, None)
            if not differing or (self.left.is_certain and self.right.is_certain):
                return differing
        return self._by_position()

    def _stayed(self, watched: Mask) -> bool:
        """Whether the watched rows are where and what they were, which spares aligning `y`."""
        if n_rows(self.x.table) != n_rows(self.y.table) or not self._has_plain_labels():
            return False
        return not self._differing_rows(np.flatnonzero(watched), np.flatnonzero(watched))

    def _differing_rows(self, i: Rows, j: Rows) -> list[Hashable]:
        x, y = self.x.table, self.y.table
        differing = differing_columns(x, y, self.policy.precision, self.left_out, (i, j))
        if not (self.policy.forward_in_time and differing and is_frame(x) and is_frame(y)):
            return differing
        idle = {
            name
            for table, rows, other in ((x, i, y), (y, j, x))
            for name in set(column_names(table)) - set(column_names(other))
            if _is_idle_dummy(table, rows, name)
        }
        return [name for name in differing if name not in idle]

    def _has_plain_labels(self) -> bool:
        """The usual cases, which need no alignment: no labels, the same ones, or the given ones."""
        x, y = self.x, self.y
        if x.labels is None or y.labels is None or x.rows is None:
            return x.labels is y.labels
        return same_values(x.labels, y.labels) or (
            self.labels.are_given(x.labels, self.a, x.rows)
            and self.labels.are_given(y.labels, self.b, x.rows)
        )

    def _aligned(
        self, left: Alignment, right: Alignment, wanted: Mask, may_drop: Mask | None
    ) -> list[Hashable]:
        if may_drop is not None:
            dropped = may_drop.copy()
            dropped[right.rows] = False
            wanted = wanted & ~dropped
        i, j = left.positions_of(wanted), right.positions_of(wanted)
        rows = left.rows[i]
        if not np.array_equal(rows, right.rows[j]):
            return [ROWS]
        whole = len(i) == len(left.rows) == len(right.rows) and np.array_equal(i, j)
        differing = self.in_place if whole else self._differing_rows(i, j)
        x, y = self.x.labels, self.y.labels
        if x is None or y is None or self.labels.name in self.policy.ignore:
            return differing
        given = self.labels.are_given  # rows that a probe made alike may have been averaged
        if self._hands_back_labels(left.rows, right.rows) or (
            self.policy.forward_in_time and given(x[i], self.a, rows) and given(y[j], self.b, rows)
        ):
            same = self.labels.are_shown_alike(rows, self.a, self.b)
            i, j = i[same], j[same]
        return differing + self._differing_labels(x[i], y[j])

    def _hands_back_labels(self, i: Rows, j: Rows) -> bool:
        handed_back = self.labels.are_handed_back
        return handed_back(self.x.labels, self.a, i) and handed_back(self.y.labels, self.b, j)

    def _differing_labels(self, x: Array, y: Array) -> list[Hashable]:
        return [self.labels.name] if differing_columns(x, y, self.policy.precision) else []

    def _by_position(self) -> list[Hashable]:
        """Compare by position, unless the labels that came along show that the rows moved."""
        x, y, rows = self.x.labels, self.y.labels, self.x.rows
        if x is None or y is None or rows is None:
            return self.in_place
        moved = not self._hands_back_labels(rows, rows)
        both = self.comparer.signatures(self.x, self.y) if moved and self.in_place else None
        if both and both.same_rows:
            return []
        alike = self.labels.are_shown_alike(rows, self.a, self.b)
        if ROWS in self.in_place or (moved and not alike.all() and self.labels.could_be_labels(y)):
            return self.in_place
        compared = slice(None) if moved else alike
        return self.in_place + self._differing_labels(x[compared], y[compared])

    def _as_multisets(self, n_watched: int, n_expected: int) -> list[Hashable]:
        """Each watched row must come back somewhere, unless the code dropped it."""
        wanted = n_watched - max(0, n_expected - n_rows(self.x.table))
        if wanted <= 0:
            return []
        both = self.comparer.signatures(self.x, self.y)
        return [ROWS] if both is None or both.n_shared < wanted else []


def _is_idle_dummy(frame: Table, rows: Rows, name: Hashable) -> bool:
    """Whether a one-hot column that came with later rows tells these `rows` nothing new.

    It is blank in them, or it is what the others leave: the category that `drop_first` dropped.
    """
    own = as_array(named_column("", frame, name))[rows]
    if not own[~is_missing(own)].any():
        return True
    flags = (cells[rows] for cells in columns_of(frame) if cells.dtype.kind in "biuf")
    dummies = [cells for cells in flags if cells.ndim == 1 and np.isin(cells, (0, 1)).all()]
    others = [cells for cells in dummies if not cells[own == 1].any()]
    return bool(np.array_equal(own, ~np.any([np.zeros(len(rows)), *others], axis=0)))


def _sharing(table: Table, other: Table | None) -> Table:
    alike = is_frame(table) and type(table) is type(other) and _same_index(table, other)
    if not (alike and n_rows(table) == n_rows(other) >= TALL):
        return table
    if (names := column_names(table)) != column_names(other):
        return table
    changed = set(differing_columns(table, other, Precision(0, 0, 0)))
    positions = [j for j, name in enumerate(names) if name in changed]
    own = map(copy_table, series_of(table, positions))  # a view would keep its whole block
    return with_columns(other, (), dict(zip(positions, own, strict=True)))


def _same_index(a: Table, b: Table) -> bool:
    left, right = index_of(a), index_of(b)
    return left is None or right is None or bool(left.equals(right))
