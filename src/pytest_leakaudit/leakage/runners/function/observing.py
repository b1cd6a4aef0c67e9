"""A light trace of a call, for what its output cannot show."""

import copy
import inspect
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from types import CodeType, FrameType
from typing import Any

import numpy as np
import wrapt

from ....core.tables import Table, is_table, n_rows
from ....core.user_code import is_user_file
from ...label_copies import find_label_copies
from ...trials import Data, Trial
from .outer_names import Variable
from .ran_code import Coverage
from .recognition import could_be_data, recognise

# A line or a function that runs more often is in a loop, where tracing costs more than it shows.
_MOST_VISITS = 20


class _Watched(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """A cached function in disguise, which the user's code may still copy or send to a worker."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__wrapped__.__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.__wrapped__, memo)


@dataclass(eq=False)
class Observation:
    """What a call did with data of `length` rows."""

    length: int
    coverage: Coverage = field(default_factory=lambda: defaultdict(set))
    fits_all_rows: bool = False  # a library was given an `X`, and a `y` for every row
    tables: dict[str, Table] = field(default_factory=dict)  # those with every row, by name
    loaded: list[tuple[str, Table]] = field(default_factory=list)  # from files and queries

    @contextmanager
    def recording(self, variables: Iterable[Variable]) -> Iterator[None]:
        """Of the outer `variables`, cached functions are watched too: they load unseen."""
        self._visits: Counter[tuple[int, int | None]] = Counter()
        with ExitStack() as stack:
            for cache in (v for v in variables if v.is_cache and callable(v.value)):
                stack.enter_context(cache.bound_to(_Watched(cache.value, self._cached)))
            stack.callback(sys.settrace, sys.gettrace())
            sys._getframe().f_trace_opcodes = True  # Python 3.12 sends none unless asked beforehand
            sys.settrace(self._on_call)
            yield

    def _cached(self, function: Callable[..., Any], _: object, args: Any, kwargs: Any) -> Any:
        self._note_loaded(
            getattr(function, "__name__", "a cache"), found := function(*args, **kwargs)
        )
        return found

    def _note_loaded(self, loader: str, returned: Any) -> None:
        several = isinstance(returned, tuple) and all(map(is_table, returned))  # as `X, y`
        for table in filter(is_table, returned if several else [returned]):
            if self._visit(loader, None):
                self.loaded.append((f"{loader}(...)", table))

    def own_data(self, data: Data, trial: Trial) -> dict[str, str]:
        """The names of tables that held the true "labels" or "features", in spite of `trial`."""
        # Emptied, as the tracer's frames may keep this object alive.
        tables, self.tables, loaded, self.loaded = self.tables, {}, self.loaded, []
        loaded = [(name, table) for name, table in loaded if could_be_data(table, self.length)]
        found: dict[str, str] = {}
        rows = np.arange(self.length)
        for (name, _), match in zip(loaded, recognise([t for _, t in loaded], data), strict=True):
            if match and not match.repeats_rows:
                found |= {"labels": name} if match.label_columns else {}
                found |= {"features": name} if match.feature_columns else {}
        if data.labels is not None and data.relabels_every_column(trial):
            readable = (name for name in reversed(tables) if could_be_data(tables[name], len(rows)))
            for name in readable:
                if find_label_copies(tables[name], data.labels, rows, data.group_codes):
                    found["labels"] = name
        return found

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if code.co_filename == "<string>" or not is_user_file(code.co_filename):
            parameters = code.co_varnames[: code.co_argcount]
            if "X" in parameters and "y" in parameters:
                self.fits_all_rows |= self._note(f"{code.co_name}(y=...)", frame.f_locals.get("y"))
            is_called_by_user = frame.f_back and frame.f_back.f_trace == self._in_frame
            if is_called_by_user and _is_given_a_source(frame):
                frame.f_trace_lines = False
                return self._in_loader
            return None
        if not self._visit(code, None):
            return None
        frame.f_trace, frame.f_trace_opcodes = self._in_frame, True
        return self._in_frame

    def _in_loader(self, frame: FrameType, event: str, returned: Any) -> Any:
        if event == "return":
            self._note_loaded(frame.f_code.co_name, returned)
        return self._in_loader

    def _in_frame(self, frame: FrameType, event: str, returned: Any) -> Any:
        code = frame.f_code
        if event == "opcode":
            self.coverage[code].add(frame.f_lasti)
        elif event == "return" and code.co_flags & inspect.CO_NEWLOCALS:
            variables = frame.f_locals
            for name in code.co_varnames[code.co_argcount + code.co_kwonlyargcount :]:
                self._note(name, variables.get(name))
            self._note(f"{code.co_name}()", returned)
        else:
            frame.f_trace_opcodes = self._visit(code, frame.f_lineno)
        return self._in_frame

    def _visit(self, code: CodeType | str, line: int | None) -> bool:
        self._visits[key := (id(code), line)] += 1
        return self._visits[key] <= _MOST_VISITS

    def _note(self, name: str, value: Any) -> bool:
        if has_every_row := is_table(value) and n_rows(value) == self.length:
            self.tables[name] = value
        return has_every_row


def _is_given_a_source(frame: FrameType) -> bool:
    """Whether a call's first argument is a path or a query, behind any decorator."""
    first = next(iter(frame.f_locals.values()), None)
    return isinstance(first[0] if type(first) is tuple and first else first, str | PathLike)
