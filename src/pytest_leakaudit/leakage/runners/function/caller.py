"""Call the user's function on the true inputs, or on a probe's, with all else held fixed."""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from ....core.blocks import consolidated
from ....core.labels import Task, label_columns, read_groups, read_labelled
from ....core.lending import Loan
from ....core.parallel import map_jobs, scratch_folder
from ....core.seeds import draw_seed, generator, seeded_globals
from ....core.tables import (
    Table,
    check_table,
    column_names,
    copy_table,
    insert_column,
    is_frame,
    n_rows,
    rearrange_rows,
    take_rows,
)
from ...label_copies import find_label_copies
from ...trials import Data, Skipped, Trial
from .kept_state import stale_lines
from .observing import Coverage, Observation
from .outer_names import Variable
from .routes import Routes
from .subject import FRAME_NAMES, LABEL_NAMES, Subject

__tracebackhide__ = True

Result = TypeVar("Result")

_CALL_STREAM = 0


def read_data(X: Table, y: Any, groups: Any = None, task: Task | None = None) -> Data:
    check_table("X", X)
    native, codes = (None, None) if groups is None else read_groups(groups, X)
    if y is None:
        return Data(consolidated(X), None, native, codes)
    features, labels = read_labelled(X, y, task)
    names = column_names(X) if is_frame(X) else []
    names += [name for name in labels.names if name not in names]
    positions = tuple(names.index(name) for name in labels.names)
    features = consolidated(features)
    copies = find_label_copies(features, labels, np.arange(n_rows(X)), codes)
    return Data(features, labels, native, codes, positions, copies)


def absent_inputs(data: Data) -> set[str]:
    """The inputs that the user gave nothing for."""
    absent = {"groups"} if data.groups is None else set()
    return absent | LABEL_NAMES if data.labels is None else absent


class Caller(Generic[Result]):
    """Calls the subject, and passes what it returns through `read` while its files exist."""

    def __init__(
        self, subject: Subject, data: Data, seed: int, read: Callable[[Any, Trial], Result]
    ) -> None:
        if subject.asks_for(FRAME_NAMES):
            _check_frame_route(subject, data)
        self.subject, self.name, self.data, self.read = subject, subject.name, data, read
        self.seed = draw_seed(generator(seed, _CALL_STREAM))
        self.fits_all_rows = False  # it was seen to give a library the labels of every row
        self.own_data: dict[str, str] = {}  # where it was seen to hold true "labels" or "features"
        self.n_rechecks = 0
        self.changes_defaults = False  # whether trials reach data in a parameter's default value
        self._routes: Routes | None = None
        self._coverage: list[Coverage] = []  # of the first calls that ended well

    def __getstate__(self) -> dict[str, Any]:
        """A worker has its own copy of the user's data and variables, and must find them anew."""
        state: dict[str, Any] = vars(self) | {"_routes": None, "_coverage": []}
        return {name: value for name, value in state.items() if name != "_loan"}

    @cached_property
    def _loan(self) -> Loan:
        return Loan(self.data.X)

    def calls(self, trials: Sequence[Trial], n_jobs: int = 1) -> Iterator[Result | Skipped]:
        """The outcome of each trial, in order. The first two calls show what state is kept."""
        here = max(0, 2 - len(self._coverage))
        later = map_jobs(self.call, trials[here:], n_jobs, describe=self._describe)
        return chain(map(self._call_recorded, trials[:here]), later)

    def _describe(self, trial: Trial) -> str:
        return f"`{self.name}` on {trial.name}"

    def recheck(self, trial: Trial) -> None:
        """Watch one more call, to clear a doubt that the first two have raised."""
        self.n_rechecks += 1
        self._call_recorded(trial)

    def _call_recorded(self, trial: Trial) -> Result | Skipped:
        seen = Observation(self.data.n_rows)
        with self._prepared(trial) as (arguments, _):
            outcome = self._outcome(trial, arguments, seen.recording())
        own_data = seen.own_data(self.data, trial)
        if isinstance(outcome, Skipped):  # it may not have come so far
            self.own_data |= own_data
        else:
            self.own_data = own_data
            self._coverage.append(seen.coverage)
        self.fits_all_rows |= seen.fits_all_rows
        return outcome

    def stale_lines(self, inputs: Collection[str], keys: Collection[str]) -> list[tuple[str, int]]:
        """The lines that read these inputs, and that the recorded calls after the first skipped."""
        if self._routes is None or len(self._coverage) < 2:
            return []
        names, matches = self.subject.parameters_for(inputs), self._routes.matches
        names += [v.name for v, match in matches.items() if match.label_columns or "X" in inputs]
        return stale_lines(self._coverage, names, self.subject.parameters_for(keys), self.variables)

    @property
    def spares_defaults(self) -> bool:
        return bool(self._routes and self._routes.in_defaults) and not self.changes_defaults

    @property
    def variables(self) -> list[Variable]:
        return self._routes.variables if self._routes else []

    def call(self, trial: Trial) -> Result | Skipped:
        with self._prepared(trial) as (arguments, _):
            return self._outcome(trial, arguments, nullcontext())

    def _outcome(
        self, trial: Trial, arguments: dict[str, Any], observer: AbstractContextManager[object]
    ) -> Result | Skipped:
        try:
            with observer:
                returned = self.subject.function(**arguments)
        except Exception as error:
            # Running out of memory says nothing about the input, so is no refusal of it.
            if trial.may_raise and not isinstance(error, MemoryError):
                return Skipped(type(error).__name__)
            error.add_note(f"leakaudit was running {self._describe(trial)}")
            raise
        return self.read(returned, trial)

    @contextmanager
    def _prepared(self, trial: Trial) -> Iterator[tuple[dict[str, Any], dict[str, Table]]]:
        """Fresh arguments and outer variables for one call, with the generators seeded."""
        X = self.data.features_in(trial)
        with ExitStack() as stack:
            arguments: dict[str, Any] = {}
            for parameter, name in self.subject.inputs.items():
                if name == "tmp_path":
                    arguments[parameter] = stack.enter_context(scratch_folder())
                else:
                    arguments[parameter] = self._input(name, X, trial)
            del X
            if trial.may_raise:  # warnings about our own odd inputs are of no use to the user
                stack.enter_context(warnings.catch_warnings(action="ignore"))
            self._routes = self._routes or Routes(self.subject.function, self.data, trial.fold)
            outer = stack.enter_context(self._routes.showing(trial, self.changes_defaults))
            stack.enter_context(self._loan.locked())
            stack.enter_context(seeded_globals(self.seed))
            yield arguments, outer

    def _input(self, name: str, X: Table, trial: Trial) -> Any:
        if name == "seed":
            return self.seed
        side = next((side for side in ("train", "test") if side in name), None)
        rows = None if side is None else getattr(trial.fold, side)
        if name == side:
            return np.array(rows)
        if name == "groups":
            groups = self.data.groups
            return copy_table(groups) if trial.rows is None else rearrange_rows(groups, trial.rows)
        if name in LABEL_NAMES:
            labels = self.data.labels_in(trial)
            return labels if rows is None else take_rows(labels, rows)
        table = self._loan.copy(X) if rows is None else take_rows(X, rows)
        if name in FRAME_NAMES and self.data.labels is not None:
            labels = self._input("y" if side is None else f"y_{side}", X, trial)
            places = zip(self.data.label_positions, self.data.label_names, strict=True)
            columns = dict(zip(places, label_columns(labels), strict=True))
            for place in sorted(columns):
                table = insert_column(table, *place, columns[place][1])
        return table


def _check_frame_route(subject: Subject, data: Data) -> None:
    asked = next(name for name in subject.inputs.values() if name in FRAME_NAMES)
    if not is_frame(data.X):
        raise TypeError(
            f"`{subject.name}` asks for `{asked}`, but X is a {type(data.X).__name__}: pass a data "
            'frame with y="label column", or ask for X and y'
        )
    if data.labels is not None and (
        not data.label_names or set(data.label_names) & set(column_names(data.X))
    ):
        raise TypeError(
            f"`{subject.name}` asks for `{asked}`, whose label column needs a name of its own: "
            'put the labels in the frame and pass y="label column"'
        )
