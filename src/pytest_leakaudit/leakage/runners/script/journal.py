"""The calls of one run, as they are made: who made them, and where their values are kept."""

import functools
import hashlib
import linecache
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from ....core.hashing import hash_cells, hash_rows
from ....core.tables import Array, Table, as_table, has_counting_index, index_of, n_rows
from ....core.user_code import is_user_file
from ...locate import Location
from ..sandbox import notebook_cell
from .calls import Call, CallKind, Origin, Plan, ScriptJob, ScriptRun
from .lineage import Lineage
from .models import digest
from .sources import Sources

Function = Callable[..., Any]

RECORDED_CALLS = "recorded calls"

_OWN_CODE = str(Path(__file__).parents[3]) + os.sep
# Leave-one-out and minibatches repeat one line without end. Later turns run unobserved.
_MOST_TURNS = 256
# A line whose rows could not be traced this often, such as a minibatch's, is left alone.
_MOST_FAILURES = 3


class Enough(BaseException):
    """Ends a replay that has made all the calls that it was run for."""


class NotFollowed(Exception):
    """Raised by a stand-in before it has done anything, to have the original called instead."""


class _State(threading.local):
    busy = False  # inside a call that is recorded as one
    delegated: Sequence[Function] = ()  # the stand-ins that a library may reach for the script
    in_folds = False  # that library cross-validates
    is_pooling = False  # the values are joined by us, so no line of the script made them
    made: list[Any] | None = None  # the outermost predictions of the call under way
    recalled: Sequence[Any] = ()  # those of the recording, if they are to serve again


class Journal:
    """It records a `job` without a plan. In a replay, `recorded` holds the recorded calls."""

    def __init__(self, job: ScriptJob) -> None:
        self.job, self.store, self.plan = job, job.store, job.plan or Plan()
        self.is_recording, self._package = job.plan is None, _installed_package(job.defined_in)
        self.recorded: dict[str, Call] = {} if job.plan is None else job.store[RECORDED_CALLS]
        self.run, self.state, self.sources = ScriptRun(), _State(), Sources(job.store)
        self.lineage = Lineage(self.sources, job.label_names, self.variables)
        self.tracer: Any = None
        self.loaded_names: set[Hashable] = set()  # in a traced run
        self.databases: set[str] = set()  # those whose tables are loaded
        self.predictions: dict[int, Any] = {}  # as the script got them, by identity
        self.lost_indexes: dict[int, Array] = {}  # by length: of rows that are now in arrays
        self.renumbered: dict[str, Array] = {}  # by checksum: what a reset index stands for
        self.has_indexes = True
        self._turns: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        self.is_users = functools.cache(self._is_users)

    @contextmanager
    def inside(self, **state: Any) -> Iterator[None]:
        before = {name: getattr(self.state, name) for name in state}
        vars(self.state).update(state)
        try:
            yield
        finally:
            vars(self.state).update(before)

    def unfollowed(self, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Call a function that is not recorded itself, but may run user code that is."""
        with self.inside(busy=False, delegated=(), in_folds=False):
            return original(*args, **kwargs)

    def _is_users(self, file: str) -> bool:
        """A callable's own package counts even when it is installed."""
        if file.startswith(_OWN_CODE):
            return False
        return is_user_file(file) or bool(self._package and file.startswith(self._package))

    def follows(self, stand_in: Function) -> bool:
        """Whether the script makes the call under way, or a library does so on its behalf."""
        callers = (file for file, _ in call_stack() if not file.startswith(_OWN_CODE))
        is_delegated = stand_in in self.state.delegated
        return not self.state.busy and (is_delegated or self.is_users(next(callers, _OWN_CODE)))

    def _user_frames(self) -> list[FrameType]:
        return [frame for file, frame in call_stack() if file != "<string>" and self.is_users(file)]

    def variables(self) -> list[Any]:
        """The script's variables, innermost and latest first."""
        found: dict[int, Any] = {}
        for frame in self._user_frames():
            for scope in (frame.f_locals, frame.f_globals):
                values = list(scope.values())
                small = [one for one in values if type(one) is dict and len(one) < 9]
                for holder in (*small, getattr(scope.get("self"), "__dict__", {})):
                    values += holder.values()
                found.update((id(value), value) for value in reversed(values))
        return list(found.values())

    def places(self) -> tuple[tuple[str, int], ...]:
        """The script's call stack."""
        return tuple((frame.f_code.co_filename, frame.f_lineno) for frame in self._user_frames())

    def begin(self, kind: CallKind, name: str) -> Call:
        places = self.places()
        site = f"{kind} {hashlib.sha1(repr(places).encode()).hexdigest()[:12]}"
        self._turns[site] += 1
        if not places or self._turns[site] > _MOST_TURNS:
            raise NotFollowed
        key = f"{site} {self._turns[site]}"
        return Call(kind, key, site, self.location(), name, self.state.in_folds)

    def location(self) -> Location:
        """Code that `%time` or `exec` made has no file to point to."""
        file, line = min(self.places(), key=lambda place: place[0][0] == "<")
        return place_of(Location(file, line, linecache.getline(file, line).strip()))

    def end(self, call: Call) -> None:
        self.run.calls[call.key] = call
        self._failures[call.site] += call.origin.rows is None and call.origin.label_rows is None

    def stop_if_done(self) -> None:
        if self.plan.awaited and self.plan.awaited <= self.run.calls.keys():
            raise Enough

    def origin(self, call: Call, trace: Callable[..., Origin], *arguments: Any) -> Origin:
        """What a method of `lineage` finds; nothing in a replay, or for very odd cells."""
        if self.is_recording and self._failures[call.site] < _MOST_FAILURES:
            with suppress(TypeError, ValueError, OverflowError):
                return trace(*arguments)
        return Origin()

    def keep(self, call: Call, role: str, value: Any) -> str:
        """Store a value under its digest, unless an equal one is there."""
        table = as_table(value)
        call.values[role] = key = digest(table)
        if key not in self.store:
            self.store[key] = table
        if self.tracer is not None and not self.state.is_pooling:
            self.tracer.sink(value, f"{call.key} {role}")
        return key

    def identify_rows(self, call: Call, tables: Sequence[Any]) -> Array | None:
        """Note what tells a call's rows apart in any run: an index, or one that they once had."""
        call.n_rows = length = n_rows(tables[0])
        if not self.has_indexes:
            return None
        own, index = _best_indexed(tables, length), self.lost_indexes.get(length)
        call.owns_index = own is not None and (index is None or not has_counting_index(own))
        if call.owns_index:
            index = index_hashes(own)
            index = index if index is None else self.renumbered.get(checksum(index), index)
        elif index is None and call.kind == "split":
            index = index_hashes(_best_indexed(self.variables(), length))
        if index is not None:
            call.trusts_index = call.owns_index or self.run.realigned
            call.index = f"index {checksum(index)}"
            if call.index not in self.store:
                self.store[call.index] = index
        return index


def _installed_package(module: Path | None) -> str | None:
    """The folder of the package that defines a callable, if it lies among the libraries."""
    if module is None or is_user_file(str(module)):
        return None
    folders = [folder for folder in module.parents if (folder / "__init__.py").exists()]
    return f"{folders[-1]}{os.sep}" if folders else str(module)


def call_stack() -> Iterator[tuple[str, FrameType]]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame.f_code.co_filename, frame
        frame = frame.f_back


def _best_indexed(values: Sequence[Any], length: int) -> Table:
    """An index that only counts the rows says least."""
    indexed = (value for value in values if index_of(value) is not None and len(value) == length)
    return min(indexed, key=has_counting_index, default=None)


def index_hashes(table: Table) -> Array | None:
    index = index_of(table)
    if index is None or not index.is_unique:
        return None
    return hash_rows(index.to_frame()) if index.nlevels > 1 else hash_cells(index)


def checksum(values: Array) -> str:
    return hashlib.sha1(np.ascontiguousarray(values).data).hexdigest()


def place_of(location: Location) -> Location:
    """A line of a notebook is named by its cell."""
    if (found := notebook_cell(location.path)) is None:
        return location
    return Location(str(found[0]), location.line, location.source, found[1])
