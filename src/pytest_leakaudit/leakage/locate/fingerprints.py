"""Reduce any value to hashes of its parts, so that two runs compare without keeping copies."""

import datetime as dt
import inspect
import io
import os
import pickle
import sys
import weakref
import zlib
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Set
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from numbers import Number
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
from scipy import sparse

from ...core.columns import column_blocks, is_matrix
from ...core.hashing import column_weights, hash_block, hash_cells
from ...core.tables import (
    Array,
    as_array,
    as_table,
    column_names,
    has_counting_index,
    index_of,
    is_frame,
    is_pandas,
    is_polars,
    is_series,
    is_tensor,
    n_rows,
)
from ...core.user_code import is_user_file
from .steps import HEADING, Fingerprint, Form, Hashed, Layout, Path

_SCALARS = (Number, str, bytes, type(None), np.generic, range, slice, dt.date, dt.timedelta)
# These hold no data. A path differs between runs only because each has a folder of its own.
_INERT = (type, ModuleType, FunctionType, BuiltinFunctionType, np.ufunc, os.PathLike)
_MODEL_METHODS = ("fit", "predict", "forward")  # Other objects of libraries learn nothing.

_BITS = 28  # of a float: sums taken in another order agree to about eight digits
_MAX_DEPTH = 5  # of containers within containers
_MAX_MEMBERS = 48  # A longer container is a table; a wider array is hashed row by row.
_MAX_COLUMNS = 150  # of one dtype in a frame, beyond which they too are hashed row by row
_MAX_OBJECTS = 50_000  # inside a model, beyond which it is too slow to read after every call
_LONG = 20_000  # rows, beyond which the columns of a table keep two bytes a cell, not four
_ROOM = 32 * 2**20  # bytes of cell hashes in one trace, at the least
_ROOM_PER_CELL = 12  # of the largest table: six versions of it
_CELLS_PER_STEP = 20_000  # hashed in about the time that one step takes to record


class Fingerprinter:
    """Takes the fingerprints of one run, and remembers them until told of a change."""

    def __init__(self) -> None:
        self.work = 0.0  # in steps, not seconds, so that every run stops recording at one place
        self.in_loop = False  # A loop must leave room for the hashes of what follows it.
        self.source_lengths: set[int] = set()
        self._room, self._kept = _ROOM, 0
        self._remembered: dict[int, tuple[weakref.ref[Any], Fingerprint]] = {}
        self._models: set[int] = set()
        self._origins: dict[tuple[int, type], int] = {}
        self._origin: int | None = None
        self._columns: dict[Hashable, tuple[int, int, Array | None]] = {}
        self._tables: dict[Hashable, Fingerprint] = {}

    def take(self, value: Any, name: Hashable, origin: int | None = None) -> Fingerprint:
        """`origin` is a digest of what the value was just made from, in case it cannot be read."""
        self._origin = origin
        found = dict(self._parts(value, (name,), ()))
        self.work += len(found) / 20
        return found

    def forget(self, value: Any) -> None:
        """Note that a value may have been changed in place, and so may its views or members."""
        self._remembered.pop(id(value), None)
        for member in value.values() if isinstance(value, dict) else _as_sequence(value):
            self._remembered.pop(id(member), None)
        for key, (reference, _) in list(self._remembered.items()):
            other = reference()
            if type(value) is type(other) is np.ndarray and np.may_share_memory(value, other):
                self._remembered.pop(key, None)

    def forget_models(self) -> None:
        while self._models:
            self._remembered.pop(self._models.pop(), None)

    def _parts(
        self, value: Any, path: Path, above: tuple[int, ...]
    ) -> Iterator[tuple[Path, Hashed]]:
        if isinstance(value, _SCALARS):
            is_text = isinstance(value, str | bytes) and len(value) > _MAX_MEMBERS
            yield path, Hashed("text" if is_text else "scalar", _hash_scalar(value))
        elif isinstance(value, _INERT) or id(value) in above or len(above) > _MAX_DEPTH:
            return
        elif (whole := self._whole(value)) is not None:
            yield from ((path + inner, part) for inner, part in whole.items())
        else:
            members, is_complete = _members(value)
            for key, member in members:
                yield from self._parts(member, (*path, key), (*above, id(value)))
            if is_complete and not members:
                yield path, Hashed("scalar", 0)
            elif not is_complete:
                if self._origin is not None:
                    self._origins[id(value), type(value)] = self._origin
                origin = self._origins.get((id(value), type(value)), 0)
                yield path, Hashed("detail" if members else "opaque", origin)

    def _whole(self, value: Any) -> Fingerprint | None:
        """The fingerprint of a table or of a library's model; None for anything else."""
        reference, found = self._remembered.get(id(value), (None, {}))
        if reference is not None and reference() is value and _keeps_its_width(value, found):
            return found
        try:
            if _is_users(type(value)) and not is_frame(value):
                return None
            if any(hasattr(type(value), method) for method in _MODEL_METHODS):
                state = _ModelChecksum(value)
                self.work += state.objects / 30
                self._models.add(id(value))
                found = {(): Hashed("model", state.digest)}
            elif (table := _table_in(value)) is not None:
                found = self._hash_table(self._upright(table))
            else:
                return None
        except Exception:  # It will be known by its origin.
            return None
        # Lists cannot be referred to weakly, and optimisers change tensors unseen.
        with suppress(TypeError):
            if not is_tensor(value) and not isinstance(value, dict | Set | deque):
                self._remembered[id(value)] = weakref.ref(value), found
        return found

    def _upright(self, table: Any) -> Any:
        """Turn a matrix that has a column for each row of the data, so that the rows show."""
        is_matrix = isinstance(table, np.ndarray) or sparse.issparse(table)
        counts_rows = [size in self.source_lengths for size in table.shape] if is_matrix else []
        return table.T if counts_rows == [False, True] and table.shape[1] > _MAX_MEMBERS else table

    def _hash_table(self, table: Any) -> Fingerprint:
        names, length = column_names(table), n_rows(table)
        is_flat = is_series(table) or getattr(table, "ndim", 2) == 1
        limit = _MAX_COLUMNS if is_frame(table) else _MAX_MEMBERS
        narrow = length > _LONG and not is_flat
        self._room = max(self._room, _ROOM_PER_CELL * length * min(len(names), limit))
        parts: Fingerprint = {}
        for positions, block in column_blocks(table):
            if sparse.issparse(block) or len(positions) > limit:
                rows = hash_block(block, column_weights(len(positions)), bits=_BITS)
                rows = hash_cells(rows >> np.uint64(11))  # or swapping two cells keeps the sum
                parts["<block>", len(parts)] = Hashed("block", *self._keep(rows, False))
                self.work += block.size / _CELLS_PER_STEP
                continue
            columns = self._hash_columns(block, narrow)
            for position, hashed in zip(positions.tolist(), columns, strict=True):
                name = getattr(table, "name", None) if is_flat else names[position]
                key = () if is_flat else (name,) if (name,) not in parts else (position, name)
                parts[key] = Hashed("column", *hashed, name=name, position=position)
        index = index_of(table)
        for level, name in enumerate(getattr(index, "names", ())):
            form: Form = "counter" if name is None and has_counting_index(table) else "index"
            labels = np.arange(length) if form == "counter" else index.get_level_values(level)
            (hashed,) = self._hash_columns(labels, False)
            parts["<index>", level] = Hashed(form, *hashed, name=name)
        heading = zlib.crc32(repr(names if is_frame(table) else len(names)).encode())
        content = heading, narrow, *((k, p.name, p.digest) for k, p in parts.items())
        if content not in self._tables:  # Equal tables share one record.
            layout = Layout(length, len(names), parts)
            for part in parts.values():
                part.layout = layout
            self._tables[content] = {**parts, (HEADING,): Hashed("detail", heading)}
        self.work += 2 + len(parts) * (0.1 + length / _CELLS_PER_STEP)
        return self._tables[content]

    def _hash_columns(self, block: Any, narrow: bool) -> Iterator[tuple[int, int, Array | None]]:
        if len(block) <= _LONG or not (is_matrix(block) or type(block) is np.ndarray):
            hashes = hash_cells(block, bits=_BITS)
            yield from (self._keep(cells, narrow) for cells in np.atleast_2d(hashes.T))
            return
        # Most statements leave most columns alone, and a checksum is far quicker than the hashes.
        for column in np.atleast_2d(block.T):
            key = (_checksum(column), narrow) if is_matrix(column[:, None]) else object()
            if key not in self._columns:
                self._columns[key] = self._keep(hash_cells(column, bits=_BITS), narrow)
            yield self._columns[key]

    def _keep(self, hashes: Array, narrow: bool) -> tuple[int, int, Array | None]:
        cells = (hashes >> np.uint64(32)).astype(np.uint32, order="C")
        digest = zlib.crc32(cells.data) | len(cells) << 32
        if (digest, narrow) not in self._columns:
            unordered = int(cells.sum(dtype=np.uint64)) + len(cells)
            cells = cells.astype(np.uint16) if narrow else cells
            fits = self._kept + cells.nbytes <= self._room * (1 if narrow else 2) / (
                1 + self.in_loop
            )
            self._kept += fits * cells.nbytes
            self._columns[digest, narrow] = digest, unordered, cells if fits else None
        return self._columns[digest, narrow]


def _hash_scalar(value: Any) -> int:
    """The hash that the value would have as a cell."""
    if isinstance(value, str | bytes) and len(value) > _MAX_MEMBERS:  # not worth keeping alive
        return _hash_cell.__wrapped__(value)
    return _hash_cell(repr(value) if isinstance(value, range | slice | np.void) else value)


@lru_cache(maxsize=4096, typed=True)
def _hash_cell(value: Hashable) -> int:
    cells = np.array([value]) if isinstance(value, int | float | np.number) else [value]
    return int(hash_cells(cells, bits=_BITS)[0]) >> 32


def _checksum(column: Array) -> Hashable:
    """Sums along both sides of the column folded into a matrix, so that a swap shows too."""
    bits = np.ascontiguousarray(column).view(f"u{column.itemsize}")
    folded, tail = np.split(bits, [len(bits) // 512 * 512])
    sums = [folded.reshape(-1, 512).sum(axis=axis, dtype=np.uint64) for axis in (0, 1)]
    return column.dtype, zlib.crc32(np.concatenate([*sums, tail]).data)


def _keeps_its_width(value: Any, found: Fingerprint) -> bool:
    """`y = df.pop("label")` changes a frame, though it does not look as if it did."""
    layout = next(iter(found.values())).layout
    return layout is None or not is_frame(value) or layout.width == value.shape[1]


def _as_sequence(value: Any) -> Iterable[Any]:
    return value if type(value) in (list, tuple) and len(value) <= _MAX_MEMBERS else ()


def _table_in(value: Any) -> Any:
    """The value as a table, unless it is a container that is short enough to take apart."""
    if isinstance(value, dict):
        if len(value) <= _MAX_MEMBERS:
            return None
        value = list(value.items())
    elif isinstance(value, Set | deque):
        value = sorted(value, key=repr) if isinstance(value, Set) else list(value)
    if not isinstance(value, list | tuple):
        is_number = (is_tensor(value) or isinstance(value, np.ndarray)) and value.ndim == 0
        return as_array(value).reshape(1) if is_number else as_table(value)
    is_long = len(value) > _MAX_MEMBERS
    if not value or not (is_long or isinstance(value, list)):
        return None
    if all(isinstance(cell, _SCALARS) for cell in value[:_MAX_MEMBERS]):
        return as_array(value)
    if is_long and _is_users(type(value[0])) and not isinstance(value[0], tuple):
        value = [dict(_members(record)[0]) for record in value]
    if is_long and isinstance(value[0], Set):
        return as_array([repr(sorted(members, key=repr)) for members in value])
    if is_long and isinstance(value[0], dict | np.ndarray):
        return as_table(value)
    cells = (*_SCALARS, list, tuple, np.ndarray) if is_long else _SCALARS
    if not (isinstance(value[0], list | tuple) and all(isinstance(c, cells) for c in value[0])):
        return None
    if len(set(map(len, value))) > 1 or len(value) < 2:
        return as_array(value) if is_long else None
    return np.column_stack([np.fromiter(c, object, len(value)) for c in zip(*value, strict=True)])


def _members(value: Any) -> tuple[list[tuple[Hashable, Any]], bool]:
    """What an object holds, and whether that is all of its state."""
    if isinstance(value, dict) and len(value) <= _MAX_MEMBERS:
        return [(_as_key(key), member) for key, member in value.items()], True
    if isinstance(value, list | tuple):
        return list(enumerate(islice(value, _MAX_MEMBERS))), len(value) <= _MAX_MEMBERS
    if isinstance(value, MethodType):
        return [("__self__", value.__self__)], True
    if isinstance(value, partial):
        return [*enumerate(value.args), *value.keywords.items()], True
    try:
        state = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        state = {}
    if not (isinstance(value, SimpleNamespace) or _is_users(type(value))):
        # A groupby, a window or a data set waits, holding its table. `df.loc` hides it in C.
        if isinstance(inspect.getattr_static(value, "obj", None), GetSetDescriptorType):
            state["obj"] = value.obj
        frames = [item for item in state.items() if is_pandas(item[1]) or is_polars(item[1])]
        return frames or [item for item in state.items() if type(item[1]) is np.ndarray], False
    for name in (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())):
        with suppress(AttributeError):
            state[name] = object.__getattribute__(value, name)
    return list(state.items()), True


def _as_key(key: Any) -> Hashable:
    """A dictionary's key in a form that can be pickled, and is the same in every run."""
    if isinstance(key, tuple):
        return tuple(map(_as_key, key))
    return key if type(key) is str else _hash_scalar(key if isinstance(key, _SCALARS) else None)


def _is_users(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    return is_user_file(file) if file else module is None or kind.__module__ == "__main__"


class _ModelChecksum(pickle.Pickler):
    """A checksum of what a model would pickle, which reaches into compiled models too."""

    def __init__(self, value: Any) -> None:
        self.digest = self.objects = 0
        super().__init__(self, protocol=5)
        self.dump(value)

    def write(self, data: Any) -> None:
        raw = data.raw() if isinstance(data, pickle.PickleBuffer) else data
        self.digest = zlib.crc32(raw, self.digest)

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        self.objects += 1
        if self.objects > _MAX_OBJECTS:
            raise OverflowError
        if isinstance(value, (*_INERT, io.IOBase)):
            return tuple, ()
        if is_tensor(value):  # It would pickle its address.
            return tuple, (as_array(value),)
        if isinstance(value, np.ndarray) and value.dtype.names:  # Padding holds stray bytes.
            return tuple, tuple(value[name].copy() for name in value.dtype.names)
        return NotImplemented
