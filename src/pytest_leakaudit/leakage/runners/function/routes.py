"""Show a trial's labels and features on every route, not only in the function's arguments.

Code lifted from a notebook still names the notebook's tables. For the length of a call each such
variable is bound to a copy that holds the trial's values, so reading it is no way round a probe.
"""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ....core.columns import column_blocks
from ....core.hashing import hash_cells, hash_rows, shared_codes
from ....core.replacing import with_columns_of, with_donated_cells
from ....core.tables import (
    Rows,
    Table,
    column_names,
    copy_table,
    index_of,
    is_table,
    n_rows,
    rearrange_rows,
    take_rows,
)
from ...label_copies import find_label_copies
from ...trials import Data, Fold, Trial
from .outer_names import Variable, outer_variables

# Fewer rows than this can match the data by luck, as a list of class names does.
_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Route:
    """A variable whose table holds `rows` of the data: labels, features or both."""

    variable: Variable
    rows: Rows
    label_columns: list[int]
    feature_columns: dict[int, int]  # a position in the table, and that in X


class Routes:
    def __init__(self, fn: Any, data: Data, fold: Fold | None) -> None:
        self.data = data
        variables = outer_variables(fn, defaults=True)
        self.generators = [v.value for v in variables if isinstance(v.value, _GENERATORS)]
        self.models = [v for v in variables if _is_model(v.value)]
        tables = [v for v in variables if could_be_data(v.value, data.n_rows)]
        # Labels alone do not say whose they are, but the table beside them or the split may.
        row_sets = [np.arange(data.n_rows), *(() if fold is None else (fold.test, fold.train))]
        row_sets += [rows for v in tables if (rows := self._rows_in(v.value)) is not None]
        found = (self._route(variable, row_sets) for variable in tables)
        self.routes = [route for route in found if route is not None]
        named = {id(v.value) for v in outer_variables(fn, defaults=False)} if self.routes else ()
        self.in_defaults = [route for route in self.routes if id(route.variable.value) not in named]

    @contextmanager
    def showing(self, trial: Trial, defaults: bool) -> Iterator[dict[str, Table]]:
        """Bind each variable to the trial's values, and rewind the user's generators afterwards."""
        with ExitStack() as stack:
            for rng in self.generators:
                _rewind_on_exit(rng, stack)
            shown = {}
            routes = [route for route in self.routes if defaults or route not in self.in_defaults]
            has_features = any(route.feature_columns for route in routes)
            X = trial.edit(self.data.X) if trial.edit and has_features else None
            for number, route in enumerate(routes):
                shown[name := f"{route.variable.name} {number}"] = self._shown(route, trial, X)
                stack.enter_context(route.variable.bound_to(shown[name]))
            yield shown

    def _shown(self, route: Route, trial: Trial, edited: Table | None) -> Table:
        table, rows, data = route.variable.value, route.rows, self.data
        if edited is not None and route.feature_columns:
            table = with_columns_of(table, route.feature_columns, take_rows(edited, rows))
        if trial.relabel is not None and route.label_columns and data.labels is not None:
            codes = data.labels.codes
            # A row of this table with the label to be shown, or else the row's own.
            row_with = np.full(codes.max() + 2, -1)
            row_with[codes[rows]] = np.arange(len(rows))
            wanted = codes[trial.label_source(data.n_rows)[rows]]
            present = np.flatnonzero(row_with[:-1] >= 0)
            nearest = present[np.searchsorted(present, wanted).clip(max=len(present) - 1)]
            donors = np.where(wanted == codes[rows], np.arange(len(rows)), row_with[nearest])
            table = with_donated_cells(table, route.label_columns, donors)
        if trial.rows is None:
            return copy_table(table)
        position = np.full(data.n_rows, -1)
        position[rows] = np.arange(len(rows))
        # The rows that the trial puts in the places of this table's rows.
        places = (
            trial.rows if len(rows) == data.n_rows else trial.rows[rows[rows < len(trial.rows)]]
        )
        return rearrange_rows(table, position[places][position[places] >= 0])

    def _rows_in(self, table: Table) -> Rows | None:
        """Which of the data's rows a table holds, by its index or else by its values."""
        X = self.data.X
        index, whole = index_of(table), index_of(X)
        if index is not None and whole is not None and whole.is_unique:
            rows = whole.get_indexer(index)
        elif n_rows(table) < n_rows(X) and column_names(table) == column_names(X):
            ours, theirs = shared_codes(hash_rows(X), hash_rows(table))
            row_with = np.full(len(ours) + len(theirs), -1)
            row_with[ours] = np.arange(len(ours))
            rows = row_with[theirs]
        else:
            return None
        return np.asarray(rows) if (rows >= 0).all() else None

    def _route(self, variable: Variable, row_sets: list[Rows]) -> Route | None:
        table, data = variable.value, self.data
        for rows in (rows for rows in row_sets if len(rows) == n_rows(table)):
            copies = (
                []
                if data.labels is None
                else find_label_copies(table, data.labels, rows, data.group_codes)
            )
            in_X = {digest: j for j, digest in _column_digests(take_rows(data.X, rows))}
            features = {j: in_X[digest] for j, digest in _column_digests(table) if digest in in_X}
            # A choice among the columns was made elsewhere, and must not seem within reach.
            if len(set(features.values())) < len(in_X):
                features = {}
            if copies or features:
                return Route(variable, rows, copies, features)
        return None


_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def _is_model(value: Any) -> bool:
    """An estimator, or a torch module."""
    return any(callable(getattr(type(value), method, None)) for method in ("fit", "state_dict"))


def _rewind_on_exit(rng: Any, stack: ExitStack) -> None:
    if isinstance(rng, np.random.Generator):
        stack.callback(setattr, rng.bit_generator, "state", rng.bit_generator.state)
    elif isinstance(rng, np.random.RandomState):
        stack.callback(rng.set_state, rng.get_state(legacy=False))
    elif not isinstance(rng, random.SystemRandom):
        stack.callback(rng.setstate, rng.getstate())


def could_be_data(value: Any, length: int) -> bool:
    """Whether a variable holds rows that can be read, unlike a list of connections."""
    if not (is_table(value) and _FEWEST_ROWS <= n_rows(value) <= length):
        return False
    try:
        hash_rows(take_rows(value, np.arange(_FEWEST_ROWS)))
    except Exception:
        return False
    return True


def _column_digests(table: Table) -> Iterator[tuple[int, int]]:
    """The position and a hash of each column that varies."""
    weights = hash_cells(np.arange(n_rows(table)) + 1) | np.uint64(1)
    for positions, block in column_blocks(table):
        if sparse.issparse(block):
            hashes = sparse.csr_array(
                (hash_cells(block.data), block.indices, block.indptr), block.shape
            )
            digests, varies = hashes.T @ weights, np.ones(len(positions), dtype=bool)
        else:
            cells = hash_cells(block).reshape(len(weights), -1)
            digests, varies = weights @ cells, (cells != cells[0]).any(axis=0)
        yield from zip(positions[varies].tolist(), digests[varies].tolist(), strict=True)
