"""Show a trial's labels and features on every route, not only in the function's arguments.

Code lifted from a notebook still names the notebook's tables. For the length of a call each such
variable is bound to a copy that holds the trial's values, so reading it is no way round a probe.
"""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from narwhals import dependencies as libraries

from ....core.hashing import hash_rows
from ....core.replacing import with_columns_of
from ....core.tables import Table, copy_table, n_rows, rearrange_rows, take_rows
from ...trials import Data, Fold, Trial
from .outer_names import Variable, outer_variables
from .recognition import Match, could_be_data, recognise

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# A query may stand for more than fits in memory.
_MOST_LAZY_ROWS = 2_000_000


class Routes:
    """`variables` are all that a function reaches, and `matches` those that hold the data."""

    def __init__(self, fn: Any, data: Data, fold: Fold | None, spares_defaults: bool) -> None:
        self.data, self.variables = data, outer_variables(fn)
        held = map(_collected, self.variables)
        tables = [variable for variable in held if could_be_data(variable.value, data.n_rows)]
        sides = () if fold is None else (fold.test, fold.train)
        found = zip(tables, recognise([table.value for table in tables], data, sides), strict=True)
        self.matches = {variable: match for variable, match in found if match}
        labelled = {variable for variable, match in self.matches.items() if match.label_columns}
        self.unlabelled = [variable for variable in tables if variable not in labelled]
        self.spared: set[Variable] = set()
        if self.matches and spares_defaults:
            named = {id(variable.value) for variable in outer_variables(fn, defaults=False)}
            self.spared = {
                v for v in self.variables if v in self.matches and id(v.value) not in named
            }

    @contextmanager
    def showing(self, trial: Trial) -> Iterator[dict[str, Table]]:
        """Bind each variable to the trial's values, and rewind the user's generators afterwards."""
        has_features = any(match.feature_columns for match in self.matches.values())
        X = trial.edit(self.data.X) if trial.edit and has_features else None
        with ExitStack() as stack:
            for variable in self.variables:
                if isinstance(variable.value, _GENERATORS):
                    _rewind_on_exit(variable.value, stack)
            shown = {}
            for number, (variable, match) in enumerate(self.matches.items()):
                if variable not in self.spared:
                    table = self._shown(variable.value, match, trial, X)
                    stack.enter_context(variable.bound_to(table))
                    shown[f"{variable.name} {number}"] = table
            del X
            yield shown

    def _shown(self, table: Table, match: Match, trial: Trial, edited: Table | None) -> Table:
        places, rows, order = match.places, match.rows, np.arange(n_rows(table))
        follows = match.feature_columns and (match.has_every_feature or not trial.is_check)
        if edited is not None and follows:
            new = np.ones(len(rows), dtype=bool)
            if match.is_rough:  # rows that the trial spares must keep their own values
                new = (hash_rows(edited) != hash_rows(self.data.X))[rows]
            source = take_rows(edited, rows[new])
            table = with_columns_of(table, match.feature_columns, source, places[new])
        table = self.data.with_labels_of(trial, table, match.label_columns, places, rows)
        if trial.rows is None:
            return copy_table(table)
        if len(trial.rows) < self.data.n_rows:
            return rearrange_rows(table, np.delete(order, places[~np.isin(rows, trial.rows)]))
        place_of = np.full(self.data.n_rows, -1)
        place_of[rows] = places
        moved = place_of[trial.rows[rows]]
        if moved.min() >= 0 and not match.repeats_rows:  # they move among themselves
            order[places] = moved
        return rearrange_rows(table, order)


def _collected(variable: Variable) -> Variable:
    """A lazy query stands for the table that it gives."""
    if not libraries.is_polars_lazyframe(query := variable.value):
        return variable
    try:
        table = query.head(_MOST_LAZY_ROWS + 1).collect()
    except Exception:  # the function's own business, if it runs the query at all
        return variable
    assign = lambda shown: variable.assign(query if shown is table else shown.lazy())  # noqa: E731
    return (
        replace(variable, value=table, assign=assign) if len(table) <= _MOST_LAZY_ROWS else variable
    )


def _rewind_on_exit(rng: Any, stack: ExitStack) -> None:
    if isinstance(rng, np.random.Generator):
        stack.callback(setattr, rng.bit_generator, "state", rng.bit_generator.state)
    elif isinstance(rng, np.random.RandomState):
        stack.callback(rng.set_state, rng.get_state(legacy=False))
    elif not isinstance(rng, random.SystemRandom):
        stack.callback(rng.setstate, rng.getstate())
