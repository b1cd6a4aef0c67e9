"""Stand-ins that record each choice of rows, and make the same choice in every replay.

Left to itself, a stratified split would follow the sham labels, and honest code would fail.
"""

import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from ....core.hashing import hash_cells, hash_rows
from ....core.tables import (
    Rows,
    Table,
    as_array,
    as_names,
    as_table,
    column_names,
    has_counting_index,
    index_of,
    is_frame,
    is_series,
    is_table,
    n_rows,
    take_rows,
)
from .calls import Call, CallKind, Origin
from .journal import Function, Journal, NotFollowed, checksum, index_hashes
from .models import Setup
from .sources import positions_in

_BY_COLUMN = (1, "columns")


class _Choice:
    """One call that chooses rows of `tables`. It is replayed if it can be, and else recorded."""

    def __init__(
        self, journal: Journal, name: str, tables: Any, seed: Any, kind: CallKind = "split"
    ) -> None:
        if not (tables and all(hasattr(table, "__len__") and n_rows(table) for table in tables)):
            raise NotFollowed
        self.journal, self._setup = journal, Setup(journal.is_users)
        self.call = call = journal.begin(kind, name)
        self.tables = [as_table(table) for table in tables if is_table(table)]
        call.values["seed"] = self._setup.describe(seed)
        if journal.tracer is not None:
            journal.tracer.sink(seed, f"{call.key} seed")
        self._index = journal.identify_rows(call, tables)
        # Rows that have no index are told by their values, if only their order has changed.
        self._hashes = [hash_rows(table) for table in self.tables]
        call.values |= {f"table {n}": checksum(one) for n, one in enumerate(self._hashes)}
        if self._hashes and journal.is_recording:
            journal.store[call.values["table 0"]] = self._hashes[0]
        recorded = journal.recorded.get(call.key) or journal.recorded.get(f"{call.key} fold 0")
        self._now = None if recorded is None else self._positions(recorded)
        self._loaded: list[Rows] | None = None  # guesses at the loaded rows that it got

    def _positions(self, recorded: Call) -> Rows | None:
        """Where each row of the recorded call stands in this one; -1 for one that is gone."""
        call, store = self.call, self.journal.store
        stayed = any(role != "seed" for role, _ in call.values.items() & recorded.values.items())
        if recorded.index and self._index is not None and call.index != recorded.index:
            if not stayed or (call.owns_index and recorded.owns_index):
                return positions_in(store[recorded.index], self._index)
            self._index = store[recorded.index]  # it was that of some other table
        if call.n_rows != recorded.n_rows:
            return None
        now = np.arange(call.n_rows)
        if call.values.get("table 0") != recorded.values.get("table 0"):
            before, after = store[recorded.values["table 0"]], self._hashes[0]
            if np.array_equal(np.sort(before), np.sort(after)):  # far quicker than their orders
                orders = [np.argsort(hashes, kind="stable") for hashes in (before, after)]
                now[orders[0]] = orders[1]
                self._index, self.journal.has_indexes = None, False  # they count other rows now
        return now

    def sides(self, choose: Callable[[], list[Rows]]) -> list[Rows]:
        """The recorded sides, or else those that the script's own function would `choose`."""
        self.note(sides := self.replayed() or choose())
        return sides

    def replayed(self, suffix: str = "") -> list[Rows]:
        """The recorded sides, if any. Rows that are new join the training side, to be noticed."""
        if self._now is None or self.call.key + suffix not in self.journal.recorded:
            return []
        recorded, self._setup.random_states = self.journal.store[self.call.key + suffix]
        found = [self._now[side] for side in recorded]
        sides = [side[side >= 0] for side in found]
        if not np.array_equal(self._now, np.arange(self.call.n_rows)):
            self.journal.run.realigned |= len(sides) > 1
            # A sample takes them only in place of rows that left, as when it is one class's.
            if len(sides) > 1 or len(sides[0]) < len(found[0]):
                newcomers = np.delete(np.arange(self.call.n_rows), self._now[self._now >= 0])
                sides[0] = np.r_[sides[0], newcomers]
        return sides

    def note(self, sides: Sequence[Rows], suffix: str = "") -> Call:
        journal, call = self.journal, replace(self.call, key=self.call.key + suffix)
        if call.kind == "split" and self._index is not None:
            for side in (side for side in sides if np.bincount(side).max(initial=0) == 1):
                journal.lost_indexes[len(side)] = self._index[side]
                if any(map(has_counting_index, self.tables)):
                    journal.renumbered[checksum(hash_cells(side))] = self._index[side]
        if journal.is_recording:
            journal.store[call.key] = sides, self._setup.random_states
        if journal.is_recording and call.kind == "split" and self.tables:
            if self._loaded is None:
                self._loaded = journal.lineage.rows_of_split(self.tables)
            call.origin = journal.lineage.divide(self._loaded, sides)
            del self._loaded[1:]  # further folds go by the best guess
        journal.end(call)
        return call


def divide(journal: Journal, original: Function, /, *tables: Any, **options: Any) -> Any:
    """`train_test_split`, `resample` and `shuffle`, which return each table's sides in turn."""
    from sklearn.utils import _safe_indexing, indexable

    choice = _Choice(journal, original.__name__, tables, options.get("random_state"))
    tables = indexable(*tables)

    def choose() -> list[Rows]:
        sides = original(np.arange(choice.call.n_rows), **options)
        return sides if isinstance(sides, list) else [sides]

    sides = choice.sides(choose)
    parts = [_safe_indexing(table, side) for table in tables for side in sides]
    return parts if len(parts) > 1 else parts[0]


def split(journal: Journal, original: Function, splitter: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The folds of a splitter. Each is a call of its own, made when the script asks for it."""
    tables = [table for table in (*args, *kwargs.values()) if is_table(table)][:2]
    seed = getattr(splitter, "random_state", None)
    choice = _Choice(journal, type(splitter).__name__, tables, seed)
    return _folds(choice, partial(original, splitter, *args, **kwargs))


def _folds(choice: _Choice, natural: Function) -> Iterator[Any]:
    folds = None
    for number in count():
        with choice.journal.inside(busy=True):  # a splitter may call other splitters
            sides = choice.replayed(suffix := f" fold {number}")
            if number == 0 and not sides:
                folds = iter(natural())
            if not len(sides := sides if folds is None else next(folds, [])):
                return
            positions = [np.asarray(side) for side in sides]
            if all(side.dtype.kind in "iu" for side in positions):
                choice.note(positions, suffix)
        yield tuple(sides)


def sample(journal: Journal, original: Function, table: Any, /, *args: Any, **kwargs: Any) -> Any:
    """pandas' `sample`, whose table may itself have been chosen by the labels."""
    if kwargs.get("axis") in _BY_COLUMN:
        raise NotFollowed
    choice = _Choice(journal, "sample", [table], kwargs.get("random_state"))
    resets = kwargs.pop("ignore_index", False)
    if index_of(kwargs.get("weights")) is not None:
        kwargs["weights"] = kwargs["weights"].reindex(table.index).to_numpy()
    numbered = table.set_axis(range(len(table)))
    drawn = table.take(*choice.sides(lambda: [original(numbered, *args, **kwargs).index.values]))
    return reset_index(journal, type(drawn).reset_index, drawn, drop=True) if resets else drawn


def sample_groups(journal: Journal, original: Function, by: Any, /, *args: Any, **kw: Any) -> Any:
    """pandas' `groupby(...).sample`."""
    if not (index := by.obj.index).is_unique:
        raise NotFollowed
    choice = _Choice(journal, "sample", [by.obj], kw.get("random_state"))
    (rows,) = choice.sides(lambda: [index.get_indexer(original(by, *args, **kw).index)])
    return by._selected_obj.take(rows)


def choose_polars(
    journal: Journal, original: Function, frame: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """`sample` and `unique`, which left to themselves give other rows or orders each time."""
    name = "duplicated" if original.__name__ == "unique" else "sample"
    choice = _Choice(journal, name, [frame], None)
    if name == "duplicated":
        subset = args[0] if args else kwargs.get("subset")
        subset = frame.columns if subset is None else subset
        args, kwargs = (), kwargs | {"subset": subset, "maintain_order": True}
    elif kwargs.get("seed") is None:
        kwargs["seed"] = random.getrandbits(32)
    key = choice.call.key
    numbered = frame.with_row_index(key)
    (rows,) = choice.sides(lambda: [original(numbered, *args, **kwargs)[key].cast(int).to_numpy()])
    return frame[rows]


def duplicated(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A probe makes rows alike, and tells twins apart; the same ones must be dropped."""
    call, marks = journal.begin("split", "duplicated"), original(*args, **kwargs)
    if journal.is_recording:
        journal.store[call.key] = marks.to_numpy()
    elif len(recorded := journal.store.get(call.key, ())) == len(marks):
        marks[:] = recorded
    journal.end(call)
    return marks


def reset_index(journal: Journal, original: Function, table: Any, /, *args: Any, **kw: Any) -> Any:
    if len(table) and (index := index_hashes(table)) is not None:
        journal.lost_indexes[len(table)] = index
    return original(table, *args, **kw)


def concat(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Only noted, as a place where rows may have been repeated."""
    joined = journal.unfollowed(original, *args, **kwargs)  # a generator may load or sample
    if kwargs.get("axis") not in _BY_COLUMN:
        with suppress(NotFollowed):
            journal.end(replace(journal.begin("concat", "concat"), n_rows=len(joined)))
    return joined


def merge(journal: Journal, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Only noted, as the way by which another table's rows belong to held-out ones.

    Also `join`, and a series' `map` of another.
    """
    tables = [table for table in (*args, *kwargs.values()) if is_frame(table) or is_series(table)]
    if journal.is_recording and len(tables) > 1:
        left, right = (_names_beside(journal, table) for table in tables[:2])
        on = kwargs.get("on", left & right)
        keys = [kwargs.get(name, on) for name in ("left_on", "right_on")]
        if original.__name__ != "merge" and (index := index_of(tables[1])) is not None:
            own = [tables[0].name] if is_series(tables[0]) else tables[0].index.names
            keys = [kwargs.get("on", own), index.names]
        for a, b in zip(*(() if is_series(k) else as_names(k) for k in keys), strict=False):
            if isinstance(a, str) and isinstance(b, str):
                journal.run.joins |= {(a, b, left), (b, a, right)}
    return journal.unfollowed(original, *args, **kwargs)


def _names_beside(journal: Journal, table: Table) -> frozenset[Hashable]:
    """A frame's columns, or those of the frame that a series was taken from."""
    if is_frame(table):
        return frozenset(column_names(table))
    frames = (v for v in journal.variables() if is_frame(v) and table.name in column_names(v))
    return frozenset(next((column_names(v) for v in frames if n_rows(v) == len(table)), ()))


def resample(journal: Journal, original: Function, sampler: Any, /, *args: Any, **kw: Any) -> Any:
    """A replay keeps the same rows, with their new values, and the recorded synthetic ones."""
    tables = [*args, *(kw[name] for name in ("X", "y") if name in kw)][:2]
    seed = getattr(sampler, "random_state", None)
    choice = _Choice(journal, type(sampler).__name__, tables, seed, "resample")
    made = journal.store.get(key := f"{choice.call.key} made")
    is_as_wide = made is not None and np.shape(made[0])[1:] == np.shape(tables[0])[1:]
    if is_as_wide and (sides := choice.replayed()):
        choice.note(sides)
        return tuple(map(_stacked, (take_rows(table, sides[0]) for table in tables), made))
    resampled = original(sampler, *args, **kw)
    parents = _parents(sampler, choice.tables[0], as_table(resampled[0]))
    call = choice.note([parents[parents >= 0]])
    if journal.is_recording:
        journal.store[key] = [take_rows(as_table(t), np.where(parents < 0)[0]) for t in resampled]
        X, y = choice.tables
        if (given := journal.lineage.of_fit(X, y, key).rows) is not None:
            number = sum(other.kind == "resample" for other in journal.run.calls.values())
            rows = np.where(parents < 0, -number, given[parents])
            journal.lineage.guesser.remember(rows)
            call.origin = Origin(given, sides=(rows,))
    return resampled


def _parents(sampler: Any, X: Table, resampled: Table) -> Rows:
    """For each row that a resampler returned, the row that it repeats, or -1."""
    indices = getattr(sampler, "sample_indices_", ())
    if len(indices) == n_rows(resampled):
        return np.asarray(indices, dtype=np.intp)
    given, returned = hash_rows(X), hash_rows(resampled)
    if np.array_equal(given, returned[: len(given)]):
        return np.concatenate([np.arange(len(given)), np.full(len(returned) - len(given), -1)])
    return positions_in(returned, given)


def _stacked(kept: Table, made: Table) -> Table:
    """In the type that a resampler returns: only pandas, sparse matrices and lists keep theirs."""
    if (index := index_of(kept)) is not None:
        if not len(made):
            return kept if index.is_unique else kept.reset_index(drop=True)
        made = made.set_axis(kept.columns, axis=1) if kept.ndim == 2 else made
        return nw.dependencies.get_pandas().concat([kept, made], ignore_index=True)
    if sparse.issparse(kept):
        return sparse.vstack([kept, made], format="csr")
    if isinstance(kept, list):
        return [*kept, *made]
    kept = as_array(kept)
    return np.concatenate([kept, as_array(made).reshape(-1, *kept.shape[1:])])
