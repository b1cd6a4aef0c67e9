"""Reduce any value to hashes of its parts, so that two runs compare without keeping copies."""

import io
import logging
import os
import pickle
import weakref
import zlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from narwhals import dependencies as frames
from scipy import sparse

from ...core.tables import Array, as_array, is_frame, is_missing, is_pandas, is_polars

Path = tuple[Hashable, ...]
INDEX = "<index>"

_MAX_ITEMS = 48  # of a container, or columns of an array, that are told apart
_MAX_COLUMNS = 150  # of a frame
_MAX_DEPTH = 5
_LONG = 20_000  # rows, beyond which a cell's hash has two bytes
_KEPT_BYTES = 32 * 2**20  # of cell hashes in one run
_CELLS_PER_UNIT = 20_000  # hashed in about the time that one step takes to record
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SCALARS = (bool, int, float, complex, str, bytes, type(None), np.generic, range)
_INERT = (type, ModuleType, FunctionType, BuiltinFunctionType, np.ufunc, logging.Logger)


@dataclass(eq=False, slots=True)
class Grid:
    """The rows that the columns of one table share."""

    length: int
    width: int
    columns: dict[Hashable, "Column"] = field(default_factory=dict)
    index: "Column | None" = None
    numbered: bool = False  # The index only counts the rows.


@dataclass(frozen=True, slots=True)
class Column:
    digest: int
    bag: int  # the same for any order of the rows
    cells: Array | None  # a hash for each row, while there is room for them


@dataclass(eq=False, slots=True)
class Part:
    """A column, a scalar, or an object that is compared whole."""

    digest: int
    column: Column | None = None
    grid: Grid | None = None
    name: Hashable = None
    position: int | None = None  # None where several columns are hashed together
    handle: int | None = None  # the id of an object whose state cannot be read
    is_code: bool = False  # a polars expression, which may do anything to a frame


Fingerprint = dict[Path, Part]


class Fingerprinter:
    """Takes the fingerprints of one run, remembering those of tables until told of a change."""

    def __init__(self, columns: dict[int, Column]) -> None:
        self.work = 0.0
        self.stamps: dict[int, int] = {}  # by handle: a digest of what the object was made from
        self._columns = columns
        self._room = _KEPT_BYTES
        self._tables: dict[int, tuple[weakref.ref[Any], Fingerprint]] = {}

    def take(self, value: Any, path: Path) -> Fingerprint:
        found = dict(self._parts(value, path, ()))
        self.work += len(found) / 20
        return found

    def forget(self, table: Any) -> list[tuple[Any, Fingerprint]]:
        """Note a change in place. Returns the other arrays on that memory, as they were."""
        self._tables.pop(id(table), None)
        views = []
        if isinstance(table, np.ndarray):
            for key, (reference, before) in list(self._tables.items()):
                other = reference()
                if isinstance(other, np.ndarray) and np.may_share_memory(table, other):
                    del self._tables[key]
                    views.append((other, before))
        return views

    def _parts(self, value: Any, path: Path, above: tuple[int, ...]) -> Iterator[tuple[Path, Part]]:
        if isinstance(value, _SCALARS):
            yield path, Part(hash(repr(value.item() if isinstance(value, np.generic) else value)))
        elif isinstance(value, (*_INERT, os.PathLike)) or id(value) in above:
            return
        elif (table := self._table(value)) is not None:
            for inner, part in table.items():
                yield path + inner, part
        elif len(above) < _MAX_DEPTH and (members := _members(value)) is not None:
            for key, member in members:
                yield from self._parts(member, (*path, key), (*above, id(value)))
        else:
            yield path, self._whole(value)

    def _whole(self, value: Any) -> Part:
        if type(value).__name__ in ("Expr", "Then", "ChainedThen"):
            return Part(0, is_code=True)
        try:
            state = _State(value)
        except Exception:
            return Part(self.stamps.get(id(value), 0), handle=id(value))
        self.work += state.size / _CELLS_PER_UNIT + state.objects / 30
        return Part(state.digest)

    def _table(self, value: Any) -> Fingerprint | None:
        if (known := self._tables.get(id(value))) is not None and known[0]() is value:
            return known[1]
        try:
            table = _as_table(value)
            if table is None:
                return None
            found = self._hash_table(table)
        except Exception:
            return None
        with suppress(TypeError):  # Lists cannot be referred to weakly.
            key, tables = id(value), self._tables
            tables[key] = weakref.ref(value, lambda _: tables.pop(key, None)), found
        return found

    def _hash_table(self, table: Any) -> Fingerprint:
        shape = table.shape
        grid = Grid(shape[0], int(np.prod(shape[1:])))
        found: Fingerprint = {}
        for name, position, hashes in _hash_columns(table):
            column = grid.columns[name] = self._keep(hashes)
            key = name if (name,) not in found else (name, position)
            found[(key,) if len(shape) > 1 else ()] = Part(
                column.digest, column, grid, name, position
            )
        if is_pandas(table):
            index = table.index
            labels = index.get_level_values(-1)
            grid.index = self._keep(_hash_cells(labels), narrow=False)
            grid.numbered = labels.dtype.kind == "i" and np.array_equal(labels, np.arange(shape[0]))
            if labels.name is not None:
                grid.columns.setdefault(labels.name, grid.index)
            if not grid.numbered:
                found[(INDEX,)] = Part(grid.index.digest, grid.index, grid, INDEX)
        cells = table.nnz if sparse.issparse(table) else grid.length * grid.width
        self.work += cells / _CELLS_PER_UNIT + len(found) / 4
        return found

    def _keep(self, hashes: Array, narrow: bool = True) -> Column:
        digest = zlib.crc32(hashes.data) | len(hashes) << 32
        if digest not in self._columns:
            cells = hashes.astype(np.uint16) if narrow and len(hashes) > _LONG else hashes
            self._room -= cells.nbytes
            bag = int(hashes.sum(dtype=np.uint64))
            self._columns[digest] = Column(digest, bag, cells if self._room > 0 else None)
        return self._columns[digest]


def _as_table(value: Any) -> Any:
    """A frame, series, array or sparse matrix with the same cells; None for anything else."""
    if is_pandas(value) or is_polars(value):
        return value
    if isinstance(value, np.ndarray):
        return np.atleast_1d(as_array(value))
    if sparse.issparse(value):
        return value.tocsr()
    if frames.is_polars_lazyframe(value):
        return value.collect()
    if frames.is_pandas_index(value) or type(value).__name__.endswith(("Categorical", "Array")):
        return np.asarray(value) if type(value).__module__.startswith("pandas") else None
    if type(value).__module__ == "torch" and hasattr(value, "detach"):
        return np.atleast_1d(value.detach().cpu().numpy())
    if type(value) in (list, tuple) and len(value) > 0:
        if isinstance(value[0], _SCALARS) and isinstance(value[-1], _SCALARS):
            is_record = type(value) is tuple and len(value) <= _MAX_ITEMS
            return None if is_record else as_array(value)
        if len(value) > _MAX_ITEMS and isinstance(value[0], list | tuple | dict | np.ndarray):
            return as_array(value)
    return None


def _hash_columns(table: Any) -> Iterator[tuple[Hashable, int | None, Array]]:
    """The name, position and cell hashes of each column. Very many columns count as one."""
    if sparse.issparse(table):
        cells = _hash_cells(table.data) * _weights(table.shape[1])[table.indices]
        totals = np.concatenate([[0], np.cumsum(cells * (table.data != 0))]).astype(np.uint32)
        yield None, None, np.diff(totals[table.indptr])
    elif table.ndim == 1 if hasattr(table, "ndim") else not is_frame(table):
        yield getattr(table, "name", None), 0, _hash_cells(table)
    elif is_frame(table):
        names = list(table.columns)
        apart: Iterable[int] = range(len(names))
        if len(names) > _MAX_COLUMNS:
            kinds = [str(dtype).lower()[:3] for dtype in table.dtypes]
            bulk = max(("flo", "int", "boo", "uin"), key=kinds.count)
            apart = [at for at, kind in enumerate(kinds) if kind != bulk]
            rest = [at for at, kind in enumerate(kinds) if kind == bulk]
            block = table.iloc[:, rest] if is_pandas(table) else table[:, rest]
            yield None, None, _hash_rows(block.to_numpy())
        if is_pandas(table) and len(names) <= _MAX_COLUMNS:
            series = [values for _, values in table.items()]
        else:
            series = [table.iloc[:, at] if is_pandas(table) else table[:, at] for at in apart]
        for position, values in zip(apart, series, strict=True):
            yield names[position], position, _hash_cells(values)
    elif table.ndim == 2 and table.shape[1] <= _MAX_ITEMS and len(table) <= _LONG:
        for position, hashes in enumerate(_hash_cells(table.T)):
            yield position, position, np.ascontiguousarray(hashes)
    else:
        yield None, None, _hash_rows(table)


def _hash_rows(array: Array) -> Array:
    width = int(np.prod(array.shape[1:]))
    hashes, weights = np.empty(len(array), dtype=np.uint32), _weights(width)
    stride = max(1, 2**16 // max(1, width))
    for start in range(0, len(array), stride):
        block = _hash_cells(array[start : start + stride])
        hashes[start : start + stride] = block.reshape(len(block), width) @ weights
    return hashes


def _weights(count: int) -> Array:
    return _hash_cells(np.arange(1, count + 1)) | np.uint32(1)


def _hash_cells(values: Any) -> Array:
    """Four bytes for each cell. Equal numbers have equal hashes, whatever their type."""
    if is_polars(values) and not (values.dtype.is_numeric() or str(values.dtype) == "Boolean"):
        values = values.hash() // 2**12
    elif hasattr(values, "factorize") and values.dtype.kind not in "biuf":
        with suppress(TypeError):
            codes, distinct = values.factorize()
            return np.append(_hash_cells(np.asarray(distinct)), _hash_cells([np.nan]))[codes]
    array = as_array(values)
    if array.dtype.kind in "mM":
        array = array.astype(np.int64)
    elif array.dtype.kind not in "biuf":
        cells = np.where(is_missing(array), np.nan, array.astype(object)).ravel().tolist()
        array = np.fromiter(map(_as_number, cells), float, len(cells)).reshape(array.shape)
    bits = np.add(array, 0.0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0
    bits ^= bits >> np.uint64(31)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    bits *= _ODD
    bits >>= np.uint64(32)
    hashes: Array = bits.astype(np.uint32)
    return hashes


def _as_number(cell: Any) -> Any:
    if isinstance(cell, str):
        return hash(cell)
    return cell if isinstance(cell, int | float | np.integer | np.floating) else _State(cell).digest


def _members(value: Any) -> Iterable[tuple[Hashable, Any]] | None:
    """What a container or a plain object holds; None for an object that is compared whole."""
    if isinstance(value, list | tuple):
        return enumerate(value) if len(value) <= _MAX_ITEMS else None
    if isinstance(value, dict):
        simple = all(isinstance(key, (*_SCALARS, tuple)) for key in islice(value, _MAX_ITEMS))
        return list(value.items()) if simple and len(value) <= _MAX_ITEMS else None
    if isinstance(value, MethodType):
        return [("__self__", value.__self__)]
    library = type(value).__module__.partition(".")[0]
    if library in ("pandas", "polars"):  # Groups and windows wait, holding their table.
        held = [(key, getattr(value, "__dict__", {}).get(key)) for key in ("obj", "df", "keys")]
        return held if any(member is not None for _, member in held[:2]) else None
    if library != "types" and not _is_users(type(value)):
        return None
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    filled = [(name, getattr(value, name)) for name in slots if hasattr(value, name)]
    return [*getattr(value, "__dict__", {}).items(), *filled] or None


def _is_users(kind: type) -> bool:
    import sys

    from ...core.parallel import is_user_file

    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    return is_user_file(file) if file else module is None or kind.__module__ == "__main__"


class _State(pickle.Pickler):
    """A checksum of what an object would pickle, which reaches into compiled models too."""

    def __init__(self, value: Any) -> None:
        if isinstance(value, Iterator | io.IOBase):
            raise TypeError("reading its state could change it")
        self.digest = self.size = self.objects = 0
        super().__init__(self, protocol=5)
        self.dump(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)

    def write(self, data: Any) -> None:
        raw = data.raw() if isinstance(data, pickle.PickleBuffer) else data
        self.digest = zlib.crc32(raw, self.digest)
        self.size += len(raw) // 8

    def reducer_override(self, value: Any) -> Any:
        if value is tuple or value is getattr:
            return NotImplemented
        self.objects += 1
        if isinstance(value, (*_INERT, os.PathLike)):
            return tuple, ()
        if isinstance(value, np.ndarray) and value.dtype.names:  # Padding holds stray bytes.
            return tuple, tuple(value[name].copy() for name in value.dtype.names)
        if hasattr(type(value), "fit") and "cv_results_" in getattr(value, "__dict__", ()):
            timed = ("cv_results_", "refit_time_")
            return tuple, tuple(item for item in vars(value).items() if item[0] not in timed)
        return NotImplemented
