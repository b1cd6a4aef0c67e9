"""Show a trial's labels and features on every route, not only in the function's arguments.

Code lifted from a notebook still names the notebook's tables. For the length of a call each such
variable is bound to a copy that holds the trial's values, so reading it is no way round a probe.
"""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from ....core.hashing import hash_rows
from ....core.replacing import with_columns_of
from ....core.tables import Table, copy_table, n_rows, rearrange_rows, take_rows
from ...trials import Data, Fold, Trial
from .outer_names import outer_variables
from .recognition import Match, could_be_data, recognise

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Routes:
    """`variables` are all that a function reaches, and `matches` those that hold the data."""

    def __init__(self, fn: Any, data: Data, fold: Fold | None) -> None:
        self.data, self.variables = data, outer_variables(fn, defaults=True)
        tables = [v for v in self.variables if could_be_data(v.value, data.n_rows)]
        sides = () if fold is None else (fold.test, fold.train)
        found = zip(tables, recognise([table.value for table in tables], data, sides), strict=True)
        self.matches = {variable: match for variable, match in found if match}
        named = {id(v.value) for v in outer_variables(fn, defaults=False)} if self.matches else ()
        self.in_defaults = {v for v in self.matches if id(v.value) not in named}

    @contextmanager
    def showing(self, trial: Trial, defaults: bool) -> Iterator[dict[str, Table]]:
        """Bind each variable to the trial's values, and rewind the user's generators afterwards."""
        has_features = any(match.feature_columns for match in self.matches.values())
        X = trial.edit(self.data.X) if trial.edit and has_features else None
        with ExitStack() as stack:
            for variable in self.variables:
                if isinstance(variable.value, _GENERATORS):
                    _rewind_on_exit(variable.value, stack)
            shown = {}
            for number, (variable, match) in enumerate(self.matches.items()):
                if defaults or variable not in self.in_defaults:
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


def _rewind_on_exit(rng: Any, stack: ExitStack) -> None:
    if isinstance(rng, np.random.Generator):
        stack.callback(setattr, rng.bit_generator, "state", rng.bit_generator.state)
    elif isinstance(rng, np.random.RandomState):
        stack.callback(rng.set_state, rng.get_state(legacy=False))
    elif not isinstance(rng, random.SystemRandom):
        stack.callback(rng.setstate, rng.getstate())
