"""What a run of the user's code is given, and what it gives back."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core.labels import Labels
from ..core.replacing import with_columns_of, with_donated_cells
from ..core.tables import (
    Array,
    Rows,
    Table,
    column_names,
    copy_table,
    is_tensor,
    n_rows,
    rearrange_rows,
    refill_rows,
)

Mask = NDArray[np.bool_]
# The positions of the columns that recode the labels, each with the rows in which it does.
Copies = Mapping[int, Mask]


@dataclass(frozen=True, eq=False)
class Fold:
    train: Rows
    test: Rows


@dataclass(frozen=True, eq=False)
class Trial:
    """One run. Positions in `fold`, `relabel` and `rows` refer to the user's own table."""

    name: str  # for messages only
    fold: Fold | None = None
    relabel: tuple[Rows, Rows] | None = None  # these rows carry the labels of those
    edit: Callable[[Table], Table] | None = None  # returns changed features
    rows: Rows | None = None  # the rows to pass, in this order
    may_raise: bool = True  # the user's code must accept only the true data, and shuffles of it
    is_check: bool = False  # of a response to X, which columns chosen elsewhere must not show
    reseeded: bool = False  # with other random numbers than every other run
    unlabelled: Rows | None = None  # these rows' labels, which must be numbers, are missing

    def label_source(self, length: int) -> Rows:
        """For each of the user's rows, the row whose label it carries."""
        source = np.arange(length)
        if self.relabel is not None:
            source[self.relabel[0]] = self.relabel[1]
        return source


@dataclass(frozen=True, eq=False)
class Probe:
    """`trial` must give the same output as `real`, in the rows to `watch` if not in all.

    It is no difference when the output of `trial` lacks watched rows that it `may_drop`.
    """

    real: Trial
    trial: Trial
    watch: Mask | None = None
    may_drop: Mask | None = None


@dataclass(frozen=True, eq=False)
class Data:
    """The user's validated inputs. `X` never holds the label column."""

    X: Table
    labels: Labels | None = None
    groups: Table | None = None
    group_codes: Rows | None = None
    label_positions: tuple[int, ...] = ()  # where the label columns stood in the user's frame
    label_copies: Copies = field(default_factory=dict)  # in `X`; they move with the labels

    @property
    def n_rows(self) -> int:
        return n_rows(self.X)

    @property
    def label_names(self) -> tuple[Hashable, ...]:
        return () if self.labels is None else self.labels.names

    @property
    def can_lack_labels(self) -> bool:
        """Whether a trial can make some labels missing, where none is so far."""
        labels = self.labels
        if labels is None or labels.several or is_tensor(labels.native):
            return False
        return labels.values.dtype.kind in "iuf" and bool(labels.known.all())

    def relabels_every_column(self, trial: Trial) -> bool:
        source, columns = (
            trial.label_source(self.n_rows),
            self.labels.columns if self.labels else (),
        )
        return not any(np.array_equal(column.codes[source], column.codes) for column in columns)

    def features_in(self, trial: Trial) -> Table:
        """The features that a trial shows. They may be the user's own, so must not be changed."""
        X = self.X if trial.edit is None else trial.edit(self.X)
        if self.label_copies:
            rows = np.arange(self.n_rows)
            X = self.with_labels_of(trial, X, self.label_copies, rows, rows)
        return X if trial.rows is None else rearrange_rows(X, trial.rows, may_share=True)

    def with_labels_of(
        self, trial: Trial, table: Table, copies: Copies, places: Rows, rows: Rows
    ) -> Table:
        """`table`, which holds `rows` at `places`, with the trial's labels in its `copies`.

        Each row takes the cells of one that has that label, or the nearest. Gaps stay in place.
        """
        if trial.relabel is None or self.labels is None or not copies:
            return table
        filled, codes = np.logical_and.reduce(list(copies.values())), self.labels.codes
        places, rows = places[filled], rows[filled]
        holder = np.full(codes.max() + 2, -1)
        holder[codes[rows]] = places
        wanted, present = (
            codes[trial.label_source(self.n_rows)[rows]],
            np.flatnonzero(holder[:-1] >= 0),
        )
        nearest = present[np.searchsorted(present, wanted).clip(max=len(present) - 1)]
        donors = np.arange(n_rows(table))
        donors[places] = np.where(wanted == codes[rows], places, holder[nearest])
        return with_donated_cells(table, list(copies), donors)

    def labels_in(self, trial: Trial) -> Table:
        """A copy of the labels that a trial shows, in the user's own type and index."""
        assert self.labels is not None
        labels = refill_rows(self.labels.native, trial.label_source(self.n_rows))
        if (rows := trial.unlabelled) is not None:
            labels = with_columns_of(labels, {0: 0}, np.full(len(rows), np.nan), rows)
        return labels if trial.rows is None else rearrange_rows(labels, trial.rows)


@dataclass(frozen=True, eq=False)
class Part:
    """One named table of an output.

    `rows` are the positions, in the trial's input, of the rows that it holds if none was moved or
    dropped; the comparer finds out where they went, unless the runner has `traced` them. A table
    that holds no input rows, such as a model's settings, has None. `labels` came beside the table,
    or in its `label_columns`.
    """

    name: str
    table: Table
    rows: Rows | None
    traced: bool = False
    labels: Array | None = None
    label_columns: tuple[Hashable, ...] = ()
    alignments: dict[Hashable, Any] = field(default_factory=dict, repr=False)  # a memo


@dataclass(frozen=True, eq=False)
class Output:
    """The tables that one run gave, and the locator's `trace` if one was asked for."""

    trial: Trial
    parts: tuple[Part, ...]
    trace: Any = None
    may_change: bool = False  # the user's code may write to its memory in the next run

    def lasting(self) -> "Output":
        """This output, or a copy where that is needed to outlive the next run."""
        table = copy_table if self.may_change else lambda table: table
        parts = (replace(p, table=table(p.table), labels=copy.copy(p.labels)) for p in self.parts)
        return replace(self, parts=tuple(parts), may_change=False)

    @property
    def column_names(self) -> set[Hashable]:
        return {name for part in self.parts for name in column_names(part.table)}

    @property
    def n_bytes(self) -> int:
        """Roughly."""
        return 8 * sum(
            2 * p.table.nnz
            if sparse.issparse(p.table)
            else n_rows(p.table) * len(column_names(p.table))
            for p in self.parts
        )


@dataclass(frozen=True)
class Skipped:
    """A trial that may raise did so."""

    error: str


class Runner(Protocol):
    """Runs the user's code, which is called `name`, on trials of `data`."""

    name: str
    data: Data

    def run(
        self, trials: Sequence[Trial], *, n_jobs: int = 1, traced: bool = False
    ) -> Iterator[Output | Skipped]:
        """The outcome of each trial, in order. A `traced` output carries the locator's trace."""
        ...
