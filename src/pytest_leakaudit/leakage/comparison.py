"""How two outputs differ, once rows are matched and labels handed back are left out."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column,
    column_names,
    is_frame,
    is_missing,
    is_pandas,
    n_rows,
    take_rows,
)
from .caller import Caller
from .cells import EXACT, ROWS, differing_columns
from .matching import Match, match_rows, same_values, shared_codes, tells_rows_apart
from .outputs import Output, Part, Reader, Side
from .signatures import Signatures, signatures

Key = tuple[Side, Hashable]
Mask = NDArray[np.bool_]

_UNNAMED_LABELS = "y"
_ANCHORS = 4


class Comparer:
    def __init__(self, caller: Caller[Output], reader: Reader, ignore: Collection[Hashable]):
        self.caller, self.reader, self.ignore = caller, reader, frozenset(ignore)
        self.data = caller.data
        self.precision = EXACT
        self.forgives_blank_columns = False  # one-hot columns that only unwatched rows fill
        self.reordered: set[Side] = set()  # parts that the user's code was seen to sort

    def left_out(self, part: Part) -> frozenset[Hashable]:
        return self.ignore if part.label_column is None else self.ignore | {part.label_column}

    def changed_in_place(self, a: Output, b: Output) -> list[Key]:
        """The columns that differ row by row, without regard to which row is which."""
        return [
            (x.side, name)
            for x, y in zip(a.parts, b.parts, strict=True)
            for name in differing_columns(x.table, y.table, self.precision, self.left_out(x))
        ]

    def differences(self, a: Output, b: Output, watch: Mask | None = None) -> list[Key]:
        """The columns that differ, in the rows to `watch` if not in all."""
        return [
            (x.side, name)
            for x, y in zip(a.parts, b.parts, strict=True)
            for name in self._part_differences(a, x, b, y, watch)
        ]

    def match(self, output: Output, part: Part) -> Match | None:
        """A part's rows as positions in the user's own table."""
        trial = output.trial
        if part.side not in output.matches:
            expected = self.reader.expected_rows(part, trial)
            match = match_rows(part.table, self.caller.features(trial), expected)
            if match is not None and trial.rows is not None:
                match = replace(match, rows=trial.rows[match.rows])
            output.matches[part.side] = match
        match = output.matches[part.side]
        return None if match and match.assumed and part.side in self.reordered else match

    def learn_order(self, real: Output, permuted: Output, if_in_doubt: bool) -> None:
        """A part that holds the same rows, but not where the input put them, has been sorted.

        Rows of few values can be the same by chance, as lags of a flag are: `if_in_doubt` decides.
        """
        for x, y in zip(real.parts, permuted.parts, strict=True):
            match = self.match(real, x)
            if match is None or not match.assumed or not (bags := self.bags(x, y)):
                continue
            if not (bags.same_rows and self._part_differences(real, x, permuted, y, None)):
                continue
            if if_in_doubt or bags.mostly_distinct or not self._differing_rows(x, x.table, y.table):
                self.reordered.add(x.side)

    def bags(self, x: Part, y: Part) -> Signatures | None:
        return signatures(x.table, y.table, self.precision, self.left_out(x))

    def hands_back_labels(self, output: Output, part: Part, rows: Rows) -> bool:
        """Whether a part's labels are those of `rows`, as they were given or merely recoded."""
        if self.data.labels is None or part.labels is None or len(rows) != len(part.labels):
            return False
        source = output.trial.label_source(self.data.n_rows)[rows]
        if same_values(part.labels, self.data.labels.values[source]):
            return True
        return _is_recoding(part.labels, self.data.labels.codes[source], self.data.labels.task)

    def _part_differences(
        self, a: Output, x: Part, b: Output, y: Part, watch: Mask | None
    ) -> list[Hashable]:
        expected = self.reader.expected_rows(x, a.trial)
        if watch is not None and not watch[expected].any():
            return []
        if watch is not None and watch[expected].all() and a.trial.rows is b.trial.rows:
            watch = None
        in_place = None
        if watch is None and a.trial.rows is b.trial.rows:
            in_place = differing_columns(x.table, y.table, self.precision, self.left_out(x))
            unmoved = _same_index(x.table, y.table) and self._plain_labels(a, x, b, y)
            if unmoved and (not in_place or self._has_anchor(x, in_place)):
                return in_place

        left = self.match(a, x)
        if watch is not None and left is not None and self._stayed(a, x, b, y, watch[left.rows]):
            return []
        right = self.match(b, y)
        if left is not None and right is not None:
            # Look-alikes are paired by guess, which is harmless only when all rows are compared.
            certain = self._certain(left, right) if in_place is None else None
            wanted = np.ones(self.data.n_rows, dtype=bool) if watch is None else watch
            if certain is not None and 2 * (wanted & certain).sum() < wanted.sum():
                return self._bag_differences(x, y, expected, watch)
            wanted = wanted if certain is None else wanted & certain
            differing = self._aligned_differences(a, x, left, b, y, right, wanted, in_place)
            guessed = any(match.assumed or not match.sure.all() for match in (left, right))
            if not (differing and in_place is not None and guessed):
                return differing
        if in_place is None:
            return self._bag_differences(x, y, expected, watch)
        return self._unmatched_differences(a, x, b, y, in_place)

    def _has_anchor(self, part: Part, differing: list[Hashable]) -> bool:
        """Whether an unchanged column of distinct values shows that no row has moved."""
        if ROWS in differing or sparse.issparse(part.table):
            return False
        changed = self.left_out(part).union(differing)
        unchanged = [j for j, name in enumerate(column_names(part.table)) if name not in changed]
        return any(tells_rows_apart(column(part.table, j)) for j in unchanged[:_ANCHORS])

    def _stayed(self, a: Output, x: Part, b: Output, y: Part, watched: Mask) -> bool:
        """Whether the watched rows are where and what they were, which spares matching `b`."""
        if a.trial.rows is not b.trial.rows or n_rows(x.table) != n_rows(y.table):
            return False
        tables = (take_rows(part.table, np.flatnonzero(watched)) for part in (x, y))
        return self._plain_labels(a, x, b, y) and not self._differing_rows(x, *tables)

    def _differing_rows(self, part: Part, left: Table, right: Table) -> list[Hashable]:
        differing = differing_columns(left, right, self.precision, self.left_out(part))
        if not (self.forgives_blank_columns and differing and is_frame(left) and is_frame(right)):
            return differing
        blank = {
            name
            for table, other in ((left, right), (right, left))
            for name in set(column_names(table)) - set(column_names(other))
            if not (values := as_array(table[name]))[~is_missing(values)].any()
        }
        return [name for name in differing if name not in blank]

    def _plain_labels(self, a: Output, x: Part, b: Output, y: Part) -> bool:
        """The usual cases, which need no matching: no labels, the same ones, or the given ones."""
        if x.labels is None or y.labels is None:
            return x.labels is y.labels
        labels, rows = self.data.labels, self.reader.expected_rows(x, a.trial)
        return same_values(x.labels, y.labels) or (
            labels is not None
            and all(
                same_values(returned, labels.values[trial.label_source(len(labels.values))[rows]])
                for returned, trial in ((x.labels, a.trial), (y.labels, b.trial))
            )
        )

    def _certain(self, *matches: Match) -> Mask:
        certain = np.ones(self.data.n_rows, dtype=bool)
        for match in matches:
            certain[match.rows[~match.sure]] = False
        return certain

    def _aligned_differences(
        self,
        a: Output,
        x: Part,
        left: Match,
        b: Output,
        y: Part,
        right: Match,
        wanted: Mask,
        in_place: list[Hashable] | None,
    ) -> list[Hashable]:
        i, j = _in_input_order(left, wanted), _in_input_order(right, wanted)
        rows = left.rows[i]
        if not np.array_equal(rows, right.rows[j]):
            return [ROWS]
        if in_place is not None and np.array_equal(i, j):
            differing = list(in_place)
        else:
            differing = self._differing_rows(x, take_rows(x.table, i), take_rows(y.table, j))
        if x.labels is None or y.labels is None or self._label_key in self.ignore:
            return differing
        if self.hands_back_labels(a, x, left.rows) and self.hands_back_labels(b, y, right.rows):
            sources = (output.trial.label_source(self.data.n_rows)[rows] for output in (a, b))
            untouched = np.equal(*sources)
            i, j = i[untouched], j[untouched]
        if differing_columns(x.labels[i], y.labels[j], self.precision):
            differing.append(self._label_key)
        return differing

    def _unmatched_differences(
        self, a: Output, x: Part, b: Output, y: Part, in_place: list[Hashable]
    ) -> list[Hashable]:
        """Compare by position, unless the labels that came along show that the rows moved."""
        if x.labels is None or y.labels is None:
            return in_place
        rows = self.reader.expected_rows(x, a.trial)
        moved = not (self.hands_back_labels(a, x, rows) and self.hands_back_labels(b, y, rows))
        if moved and in_place and (bags := self.bags(x, y)) and bags.same_rows:
            return []
        if moved and x.side != "train" and self._holds_only_labels(y.labels):
            return in_place
        if not moved and x.side != "train":
            kept = np.equal(*(o.trial.label_source(self.data.n_rows)[rows] for o in (a, b)))
            x, y = replace(x, labels=x.labels[kept]), replace(y, labels=y.labels[kept])
        relabelled = differing_columns(x.labels, y.labels, self.precision)
        return [*in_place, self._label_key] if relabelled and ROWS not in in_place else in_place

    def _bag_differences(
        self, x: Part, y: Part, expected: Rows, watch: Mask | None
    ) -> list[Hashable]:
        """Each watched row must come back somewhere, unless the code dropped it."""
        watched = len(expected) if watch is None else int(watch[expected].sum())
        dropped = max(0, len(expected) - n_rows(x.table))
        bags = self.bags(x, y)
        return [ROWS] if bags is None or bags.n_shared < watched - dropped else []

    def _holds_only_labels(self, values: Array) -> bool:
        labels, codes = self.data.labels, shared_codes(values, values[:0])
        return labels is not None and codes is not None and codes[0].max() <= len(labels.classes)

    @property
    def _label_key(self) -> Hashable:
        return _UNNAMED_LABELS if self.data.label_name is None else self.data.label_name


def _same_index(a: Table, b: Table) -> bool:
    return not (is_pandas(a) and is_pandas(b)) or bool(a.index.equals(b.index))


def _in_input_order(match: Match, wanted: Mask) -> Rows:
    positions = np.flatnonzero(wanted[match.rows])
    return positions[np.argsort(match.rows[positions], kind="stable")]


def _is_recoding(returned: Array, codes: Rows, task: str) -> bool:
    """One value for each class; for continuous labels, a transform that keeps their order."""
    present = ~is_missing(returned) if returned.ndim == 1 else np.ones(len(codes), dtype=bool)
    order = np.flatnonzero(present & (codes >= 0))
    order = order[np.argsort(codes[order], kind="stable")]
    values, same_label = returned[order], np.diff(codes[order]) == 0
    if differing_columns(values[:-1][same_label], values[1:][same_label], EXACT):
        return False
    if task == "classification" or values.dtype.kind not in "biuf":
        return True
    steps = np.diff(values.astype(float), axis=0)
    return bool(np.all(steps >= 0) or np.all(steps <= 0))
