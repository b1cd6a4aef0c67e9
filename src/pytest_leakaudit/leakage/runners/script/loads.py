"""Load each table once, and give every replay a copy of it with that replay's changes."""

import copy
import hashlib
import os
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ....core.tables import Table, as_table, is_table, n_rows
from .. import sandbox
from .journal import RECORDED_CALLS, Function, Journal, NotFollowed
from .models import Setup

# A loader returns at most this many tables in a list; a longer list is itself a table.
_MOST_TABLES = 8


def load(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    given, setup = [*args, *kwargs.values()], Setup(journal.is_users)
    files = [getattr(v, "name", None) if hasattr(v, "read") else v for v in given[:1]]
    paths = [os.fspath(path) for path in files if isinstance(path, str | os.PathLike)]
    if any(map(sandbox.written_by_run, paths)):
        raise NotFollowed
    call = journal.begin("load", Path(paths[0]).name[:80] if paths else f"{original.__name__}()")
    # What it makes from data of the script's own is not loaded, once a probe changes that.
    data = [v.getvalue() if hasattr(v, "getvalue") else v for v in given if _is_data(v)]
    call.values["data"] = hashlib.sha1(setup.describe(data).encode()).hexdigest()
    setup.describe(kwargs.get("random_state"))
    if journal.is_recording:
        sources = []

        def add(table: Table, label: str | None) -> Table:
            sources.append(journal.sources.add(call.name, table, label))
            return table

        store = journal.job.earlier_store
        earlier = store and store[RECORDED_CALLS].get(call.key)
        with sandbox.network_allowed():
            if store and earlier and (earlier.name, earlier.values) == (call.name, call.values):
                loaded, _, setup.random_states = store[call.key]
            else:
                loaded = original(*args, **kwargs)
            outcome = _map_tables(loaded, add)
        if not sources:
            return loaded
        journal.store[call.key] = outcome, sources, setup.random_states
    elif call.key not in journal.recorded or journal.recorded[call.key].values != call.values:
        raise NotFollowed
    journal.end(call)
    outcome, sources, setup.random_states = journal.store[call.key]

    def edited(table: Table, label: str | None) -> Table:
        table = journal.plan.edit.applied(source := sources.pop(0), table)
        if journal.tracer is not None:
            journal.loaded_names.update(source.columns)
            journal.tracer.source(table, source.key)
        return table

    return _map_tables(outcome, edited)


def exists(journal: Journal, original: Function, path: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A file that the script asks for before it reads it may be a cache, which can be hidden."""
    found = original(path, *args, **kwargs)
    if found and isinstance(path, str | os.PathLike) and os.path.isfile(path):
        if sandbox.written_by_run(name := os.path.abspath(path)):
            return found
        journal.run.asked_for[name] = None
        return name not in journal.job.hidden
    return found


def _is_data(value: Any) -> bool:
    return hasattr(value, "getvalue") or (is_table(value) and hasattr(value, "shape"))


class _Archive(dict[str, Any], AbstractContextManager[Any]):
    """An .npz file, read."""

    def __exit__(self, *exception: object) -> None:
        pass

    close = __exit__
    files = property(list)


def _map_tables(value: Any, change: Callable[[Table, Any], Table], key: Hashable = None) -> Any:
    """What a loader returned, with each table in it changed. A lone column comes with its name."""
    if isinstance(value, np.lib.npyio.NpzFile):
        value = _Archive(value)
    if type(value).__name__ == "LazyFrame":
        return _map_tables(value.collect(), change).lazy()
    if isinstance(value, np.ndarray) and value.dtype.names and value.ndim == 1:
        columns = [change(np.array(value[name]), name) for name in value.dtype.names]
        return np.rec.fromarrays(columns, dtype=value.dtype).view(type(value))
    is_short = isinstance(value, list | tuple) and len(value) <= _MOST_TABLES
    if is_short and (isinstance(value, tuple) or any(hasattr(item, "shape") for item in value)):
        rebuilt = getattr(type(value), "_make", type(value))
        return rebuilt([_map_tables(item, change) for item in value])
    is_holder = isinstance(value, SimpleNamespace) or is_dataclass(value)
    if isinstance(value, dict) or (is_holder and hasattr(value, "__dict__")):
        value = copy.copy(value)
        fields = value if isinstance(value, dict) else vars(value)
        fields.update({name: _map_tables(item, change, name) for name, item in fields.items()})
    elif is_table(value) and n_rows(value) > 1 and not str(key).endswith("names"):
        table = as_table(value) if isinstance(value, np.memmap) else value
        return change(table, "target" if key == "target" and np.ndim(value) == 1 else None)
    return value
