"""Call the user's function on the true inputs, or on a probe's, with all else held fixed."""

import linecache
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar

from ....core.lending import Loan
from ....core.parallel import map_jobs, scratch_folder
from ....core.seeds import draw_seed, generator, seeded_globals
from ....core.tables import Table
from ...trials import Data, Fold, Skipped, Trial
from .inputs import check_frame_route, table_named
from .kept_state import KeptState, StaleLine
from .observing import Observation
from .outer_names import Variable
from .ran_code import Coverage
from .routes import Routes
from .subject import FRAME_NAMES, Subject

Result = TypeVar("Result")

_CALL_STREAM = 0


class Caller(Generic[Result]):
    """Calls the subject, and passes what it returns through `read` while its files exist."""

    def __init__(
        self, subject: Subject, data: Data, seed: int, read: Callable[[Any, Trial], Result]
    ) -> None:
        if subject.asks_for(FRAME_NAMES):
            check_frame_route(subject, data)
        self.subject, self.name, self.data, self.read = subject, subject.name, data, read
        self.seed = draw_seed(generator(seed, _CALL_STREAM))
        self.fits_all_rows = False  # it was seen to give a library the labels of every row
        self.own_data: dict[str, str] = {}  # where it was seen to hold true "labels" or "features"
        self.n_rechecks = 0
        self._fold: Fold | None = None  # the first, whose sides an outer table may hold
        self.spares_defaults = True  # whether data in a parameter's default value is left alone
        self._routes: Routes | None = None
        self._coverage: list[Coverage] = []  # of the first calls that ended well

    def __getstate__(self) -> dict[str, Any]:
        """A worker has its own copy of the user's data and variables, and must find them anew."""
        state: dict[str, Any] = vars(self) | {"_routes": None, "_coverage": []}
        return {name: value for name, value in state.items() if name not in ("_loan", "state")}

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
            outcome = self._outcome(trial, arguments, seen.recording(self.routes.variables))
        if not isinstance(outcome, Skipped):
            self._coverage.append(seen.coverage)
            if trial.edit is not None:  # only a whole call on other rows can clear a suspicion
                self.own_data = {}
        self.own_data |= seen.own_data(self.data, trial)
        if self.own_data and len(self._coverage) == 1:  # it may have loaded it into a variable
            self._routes = None
        self.fits_all_rows |= seen.fits_all_rows
        return outcome

    @cached_property
    def state(self) -> KeptState:
        """As the latest call left it."""
        return KeptState(self._coverage, self.subject)

    def stale_lines(self, inputs: Collection[str], keys: Collection[str]) -> list[StaleLine]:
        """The lines that read these inputs, and that the recorded calls after the first skipped."""
        if len(self._coverage) < 2:
            return []
        return self.state.stale_lines(
            self._names_of(inputs), self.subject.parameters_for(keys), "X" in inputs
        )

    def stores_of(self, inputs: Collection[str]) -> list[Variable]:
        """The outer variables that may carry work on these inputs from one call to the next."""
        stores = self.state.stores_of(self._names_of(inputs))
        shown = {(id(variable.owner), variable.name) for variable in self.routes.matches}
        return [variable for variable in stores if (id(variable.owner), variable.name) not in shown]

    def _names_of(self, inputs: Collection[str]) -> list[str]:
        outer = (
            v for v, match in self.routes.matches.items() if match.label_columns or "X" in inputs
        )
        return self.subject.parameters_for(inputs) + [variable.name for variable in outer]

    @property
    def source_lines(self) -> set[str]:
        """Those of the functions that the first call ran, and the classes of outer variables."""
        codes = self._coverage[0] if self._coverage else ()
        places = {(code.co_filename, line) for code in codes for _, _, line in code.co_lines()}
        classes = {type(variable.value).__name__ for variable in self.routes.variables}
        return classes | {linecache.getline(path, line) for path, line in places if line}

    @property
    def routes(self) -> Routes:
        if self._routes is None:
            self._routes = Routes(
                self.subject.function, self.data, self._fold, self.spares_defaults
            )
        return self._routes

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
        return (
            Skipped("None") if returned is None and trial.may_raise else self.read(returned, trial)
        )

    @contextmanager
    def _prepared(self, trial: Trial) -> Iterator[tuple[dict[str, Any], dict[str, Table]]]:
        """Fresh arguments and outer variables for one call, with the generators seeded."""
        vars(self).pop("state", None)
        X, seed = self.data.features_in(trial), self.seed ^ trial.reseeded
        with ExitStack() as stack:
            arguments: dict[str, Any] = {}
            for parameter, name in self.subject.inputs.items():
                if name == "tmp_path":
                    arguments[parameter] = stack.enter_context(scratch_folder())
                elif name == "seed":
                    arguments[parameter] = seed
                else:
                    arguments[parameter] = table_named(name, X, self.data, trial, self._loan.copy)
            del X
            if trial.may_raise:  # warnings about our own odd inputs are of no use to the user
                stack.enter_context(warnings.catch_warnings(action="ignore"))
            self._fold = self._fold or trial.fold
            outer = stack.enter_context(self.routes.showing(trial))
            stack.enter_context(self._loan.locked())
            stack.enter_context(seeded_globals(seed))
            yield arguments, outer
