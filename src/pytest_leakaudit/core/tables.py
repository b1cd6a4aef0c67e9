"""One set of operations for every kind of table, so that no other module asks which it holds.

A *frame* has named columns: pandas, polars, Arrow, or a list of records. A *series* is one column
of those libraries. Other tables are NumPy arrays, torch tensors, SciPy sparse matrices and lists.
"""

import copy
import sys
import warnings
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from numbers import Number
from pathlib import PurePath
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries
from numpy.typing import NDArray
from scipy import sparse

from .text import first_few

Table = Any
Array = NDArray[Any]
Rows = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_IMMUTABLE = (str, bytes, Number, PurePath, type(None))


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: a library that is not loaded has no objects."""
    if library := sys.modules.get(module):
        for name in classes:
            if isinstance(value, getattr(library, name, ())):
                return True
    return False


def is_pandas(table: Table) -> bool:
    return _is_instance(table, "pandas", "DataFrame", "Series")


def is_polars(table: Table) -> bool:
    return _is_instance(table, "polars", "DataFrame", "Series")


def is_arrow(table: Table) -> bool:
    return _is_instance(table, "pyarrow", "Table", "ChunkedArray", "Array")


def is_tensor(table: Table) -> bool:
    return _is_instance(table, "torch", "Tensor")


def is_index(values: Table) -> bool:
    return _is_instance(values, "pandas", "Index")


def is_records(table: Table) -> bool:
    listed = isinstance(table, list | tuple) and len(table) > 0
    return listed and all(isinstance(row, dict) for row in table)


def is_frame(table: Table) -> bool:
    return (
        _is_instance(table, "pandas", "DataFrame")
        or _is_instance(table, "polars", "DataFrame")
        or _is_instance(table, "pyarrow", "Table")
        or is_records(table)
    )


def is_series(table: Table) -> bool:
    return (is_pandas(table) or is_polars(table) or is_arrow(table)) and not is_frame(table)


def is_table(value: Any) -> bool:
    if isinstance(value, np.ndarray) or is_tensor(value):
        return bool(value.ndim > 0)
    plain = isinstance(value, list | tuple) or sparse.issparse(value)
    return plain or is_frame(value) or is_series(value)


def as_table(value: Any) -> Table | None:
    """A value as a frame, a series, a sparse matrix or a NumPy array; None if it has no rows."""
    if libraries.is_polars_lazyframe(value):
        return value.collect()
    if is_frame(value) or is_series(value) or sparse.issparse(value):
        return value
    if isinstance(value, np.memmap):  # its file may not outlive the call
        return np.array(value)
    has_rows = is_table(value) or (hasattr(value, "__array__") and np.ndim(value) > 0)
    return as_array(value) if has_rows else None


def check_table(name: str, table: Table) -> int:
    """Check that an argument is a table with rows, and count them."""
    if not is_table(table):
        way_out = "call .collect() first" if hasattr(table, "collect") else "convert it first"
        raise TypeError(
            f"{name} must be a NumPy array, a pandas, polars or Arrow table, a tensor, a SciPy "
            f"sparse matrix or a list, got {type(table).__name__}: {way_out}"
        )
    if n_rows(table) == 0:
        raise ValueError(f"{name} is empty: it has 0 rows")
    return n_rows(table)


def n_rows(table: Table) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def copy_table(table: Table) -> Table:
    """A copy of the same type, which the user's code may change freely."""
    if is_arrow(table):  # cannot be changed
        return table
    if is_polars(table):
        return table.clone()
    if is_tensor(table):
        return _with_gradient_of(table, table.detach().clone())
    if isinstance(table, np.ndarray) and table.dtype != object:
        return table.copy(order="K")
    if sparse.issparse(table):
        return table.copy()
    if is_pandas(table):
        return _with_own_cells(table.copy())
    return _deep_copy(table)


def take_rows(table: Table, rows: Rows) -> Table:
    """A copy of some rows, of the same type."""
    if is_pandas(table):
        return _with_own_cells(table.take(rows).copy(deep=False))
    if is_arrow(table):
        return table.take(rows)
    if is_tensor(table):
        return _with_gradient_of(table, table.detach()[np.array(rows)])
    if sparse.issparse(table):
        return table.tocsr()[rows].asformat(table.format)
    if isinstance(table, list | tuple):
        return _deep_copy(type(table)(table[row] for row in rows.tolist()))
    taken = table[rows]
    return _deep_copy(taken) if getattr(taken, "dtype", None) is np.dtype(object) else taken


def read_rows(table: Table, rows: Rows) -> Table:
    """Like `take_rows`, for a caller that only reads: all rows in order are the table itself."""
    return table if np.array_equal(rows, np.arange(n_rows(table))) else take_rows(table, rows)


def refill_rows(table: Table, donors: Rows) -> Table:
    """A copy in which row i holds the values of row `donors[i]`, under the same index."""
    taken = take_rows(table, donors)
    if is_pandas(taken):
        taken.index = table.index.copy()
    return taken


def rearrange_rows(table: Table, rows: Rows, *, may_share: bool = False) -> Table:
    """Like `take_rows`, but an index that only counts the rows goes on counting them.

    With `may_share`, the first rows of a pandas table come as a view.
    """
    if may_share and is_pandas(table) and np.array_equal(rows, np.arange(len(rows))):
        return table.iloc[: len(rows)]
    taken = take_rows(table, rows)
    if has_counting_index(table):
        taken.index = libraries.get_pandas().RangeIndex(len(taken), name=table.index.name)
    return taken


def index_of(table: Table) -> Any:
    """The pandas index of a table, or None."""
    return table.index if is_pandas(table) else None


def index_columns(table: Table) -> dict[Hashable, Table]:
    """The named levels of a table's index, as series."""
    names = table.index.names if is_pandas(table) else ()
    levels = {name: level for level, name in enumerate(names) if name is not None}
    return {name: table.index.get_level_values(at).to_series() for name, at in levels.items()}


def has_counting_index(table: Table) -> bool:
    """Whether this is a pandas table indexed 0, 1, 2, ..."""
    if not is_pandas(table) or table.index.dtype.kind not in "iu":
        return False
    return bool(table.index.equals(libraries.get_pandas().RangeIndex(len(table))))


def _with_gradient_of(original: Table, tensor: Table) -> Table:
    """Let a new tensor behave as the original, with no gradient flowing back to it."""
    tensor.requires_grad_(original.requires_grad)
    return tensor if original.is_leaf else tensor.clone()


def _deep_copy(table: Table) -> Table:
    """Texts, numbers and paths cannot be changed, and are slow to copy one by one."""
    records = is_records(table)
    cells = table.flat if isinstance(table, np.ndarray) else table
    cells = chain.from_iterable(map(dict.values, table)) if records else cells
    if all(issubclass(kind, _IMMUTABLE) for kind in set(map(type, cells))):
        return type(table)(map(copy.copy, table)) if records else copy.copy(table)
    return copy.deepcopy(table)


def _with_own_cells(table: Table) -> Table:
    """pandas shares the lists and dicts inside cells between copies."""
    dtypes = table.dtypes.to_numpy() if table.ndim == 2 else np.array([table.dtype], dtype=object)
    for position in np.flatnonzero(dtypes == np.dtype(object)).tolist():
        cells = (table.iloc[:, position] if table.ndim == 2 else table).to_numpy()
        if {list, dict, set, np.ndarray}.isdisjoint(map(type, cells)):
            continue
        if table.ndim == 1:
            return table.map(copy.deepcopy)
        table.isetitem(position, copy.deepcopy(cells))
    return table


def column_names(table: Table) -> list[Hashable]:
    """A frame's names; positions for any other table, with images counted flat."""
    if not is_frame(table):
        shape = table.shape if hasattr(table, "shape") else as_array(table).shape
        return list(range(int(np.prod(shape[1:]))))
    if is_pandas(table):
        return list(table.columns.tolist())
    if is_records(table):
        return list(dict.fromkeys(chain.from_iterable(table)))
    return list(table.column_names if is_arrow(table) else table.columns)


def column(table: Table, position: int) -> Array:
    """One column of a dense table, by position, as NumPy values."""
    if is_frame(table):
        return as_array(series_of(table, [position])[0])
    return as_array(table).reshape(n_rows(table), -1)[:, position]


def series_of(frame: Table, positions: Iterable[int] | None = None) -> list[Table]:
    """A frame's columns, or some of them, in its own library; NumPy arrays for records."""
    if is_records(frame):
        names = column_names(frame)
        names = names if positions is None else [names[position] for position in positions]
        return [_list_as_array([row.get(name) for row in frame]) for name in names]
    positions = range(frame.shape[1]) if positions is None else positions
    if is_pandas(frame):
        return [frame.iloc(axis=1)[position] for position in positions]
    return list(map(frame.column if is_arrow(frame) else frame.to_series, map(int, positions)))


def dtype_of(series: Table) -> Any:
    """The narwhals dtype of a series, which is the same in every library; else `nw.Unknown`."""
    if not is_series(series):
        return nw.Unknown()
    if _is_instance(series, "pyarrow", "Array"):
        series = libraries.get_pyarrow().chunked_array([series])
    return nw.from_native(series, series_only=True).dtype


def are_identical(a: Table, b: Table) -> bool:
    """Whether two series of one dtype hold the same cells. Texts are not unpacked, so it is quick.

    False proves nothing: the cells may be equal under two dtypes, or in two libraries.
    """
    if type(a) is not type(b) or not is_series(a):
        return False
    if is_pandas(a):
        return not isinstance(a.dtype, np.dtype) and a.dtype == b.dtype and a.array.equals(b.array)
    return bool((is_arrow(a) or a.dtype == b.dtype) and a.equals(b))


def named_column(argument: str, table: Table, name: Hashable) -> Table:
    """The series that an argument such as `y="label"` names."""
    if not is_frame(table):
        raise TypeError(
            f"{argument}={name!r} names a column, but the table is a {type(table).__name__}: "
            "pass a data frame, or the values themselves"
        )
    names = column_names(table)
    if names.count(name) != 1:
        problem = "names several columns" if name in names else "is not a column"
        raise ValueError(f"{argument}={name!r} {problem}; the table has {first_few(names, 12)}")
    return series_of(table, [names.index(name)])[0]


def take_columns(table: Table, positions: Rows) -> Table:
    """Some columns, in this order. A frame stays a frame, and a sparse matrix sparse."""
    if is_records(table):
        names = list(map(column_names(table).__getitem__, positions))
        return type(table)({name: row[name] for name in names if name in row} for row in table)
    if sparse.issparse(table):
        return table.tocsr()[:, positions]
    if not is_frame(table):
        return as_array(table).reshape(n_rows(table), -1)[:, positions]
    if is_pandas(table):
        return table.take(positions, axis=1)
    if is_arrow(table):
        return table.select(positions.tolist())
    # polars forgets the number of rows when no column is chosen, but not when all are dropped.
    return table[:, positions.tolist()] if len(positions) else table.drop("*")


def without_columns(table: Table, names: Iterable[Hashable]) -> Table:
    """Leave out those of `names` that the table has: positions, unless it is a frame."""
    unwanted = set(names)
    kept = [name not in unwanted for name in column_names(table)] if unwanted else []
    return table if all(kept) else take_columns(table, np.flatnonzero(kept))


def insert_column(frame: Table, position: int, name: Hashable, values: Table) -> Table:
    """Put `values` into a frame that nobody else holds, pairing rows by position."""
    same_library = any(test(frame) and test(values) for test in (is_pandas, is_polars, is_arrow))
    if is_frame(values) or not same_library:
        values = as_vector("values", values)
    if is_records(frame):
        rows = zip((list(row.items()) for row in frame), values.tolist(), strict=True)
        return type(frame)(dict([*r[:position], (name, cell), *r[position:]]) for r, cell in rows)
    if is_arrow(frame):
        return frame.add_column(position, name, values if same_library else [values])
    if is_polars(frame):
        return frame.insert_column(position, libraries.get_polars().Series(name, values))
    with warnings.catch_warnings(action="ignore"):  # about the speed of a fragmented frame
        frame.insert(position, name, getattr(values, "array", values), allow_duplicates=True)
    return frame


def table_like(table: Table, values: Array) -> Table:
    """NumPy values in the type of a dense table, with its names, and its index if the rows are its.

    A tensor keeps its dtype, as NumPy has no bfloat16; other tables take that of `values`.
    """
    if is_tensor(table):
        return _with_gradient_of(table, table.new_tensor(values))
    if is_pandas(table):
        index = table.index if len(table) == len(values) else None
        names = {"columns": table.columns} if table.ndim == 2 else {"name": table.name}
        return type(table)(values, index=index, copy=False, **names)
    if is_records(table):
        keys = column_names(table)
        return type(table)(dict(zip(keys, row, strict=True)) for row in values.tolist())
    if is_frame(table) and is_arrow(table):
        return type(table).from_arrays(list(values.T), names=table.column_names)
    if is_frame(table):
        return type(table)(values, schema=table.columns, orient="row")
    if isinstance(table, list | tuple):
        if is_tensor(table[0]):
            return type(table)(table_like(table[0], row) for row in values)
        return type(table)(values if isinstance(table[0], np.ndarray) else values.tolist())
    return values.view(np.matrix) if isinstance(table, np.matrix) else values


def as_names(names: Hashable | Iterable[Hashable]) -> list[Hashable]:
    """Accept one column name where several are allowed."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [names]
    return list(names)


def as_array(values: Table) -> Array:
    """NumPy values. Numbers with gaps become floats with NaN; texts stay Python objects."""
    if libraries.is_pandas_series(values):
        return _pandas_as_array(values)
    if is_records(values):
        return np.column_stack(series_of(values)) if any(values) else np.empty((len(values), 0))
    if isinstance(values, list | tuple):
        return _list_as_array(values)
    if is_tensor(values):
        widen = values.dtype == sys.modules["torch"].bfloat16
        return np.asarray((values.float() if widen else values).to_dense().numpy(force=True))
    if is_arrow(values) and hasattr(getattr(values, "type", None), "index_type"):
        values = values.cast(values.type.value_type)  # or a gap would read as the first category
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values.data)  # type: ignore[arg-type]
    return np.asarray(values.to_numpy() if is_polars(values) else values)


def _pandas_as_array(series: Table) -> Array:
    dtype = series.dtype
    if dtype.kind in "biuf":
        if not isinstance(dtype, np.dtype) and series.hasnans:
            return np.asarray(series.to_numpy(dtype=float, na_value=np.nan))
        return np.asarray(series.to_numpy(dtype=getattr(dtype, "numpy_dtype", None)))
    return np.asarray(series.dt.tz_convert(None) if has_zone(series) else series)


def has_zone(series: Table) -> bool:
    """Whether a pandas series holds times with a zone."""
    return getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None) is not None


def _list_as_array(values: list[Any] | tuple[Any, ...]) -> Array:
    if len(values) and is_tensor(values[0]):
        values = [as_array(value) for value in values]
    # Left to itself NumPy pads texts to the longest, and turns NaN among them into "nan".
    if not any(isinstance(value, str | bytes | Mapping) for value in values):
        try:
            array = np.asarray(values)
        except ValueError:  # rows of unequal length
            pass
        else:
            return np.array(values, dtype=object) if array.dtype.kind in "US" else array
    return np.fromiter(values, dtype=object, count=len(values))


def as_vector(name: str, values: Table, length: int | None = None) -> Array:
    """Check that an argument has one value for each row, and return the values."""
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
        raise TypeError(f"{name} must hold one value for each row, got {values!r:.80}")
    array = as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column, got shape {array.shape}")
    if length is not None and len(array) != length:
        raise ValueError(f"{name} has {len(array):,} values for {length:,} rows")
    return array


def is_missing(values: Array) -> Flags:
    """Where values are None, NaN, NaT or pandas' NA."""
    if values.dtype.kind in "fcmM":
        return np.asarray(np.isnan(values))
    if values.dtype != object:
        return np.zeros(values.shape, dtype=bool)
    if (pandas := libraries.get_pandas()) is not None:
        return np.asarray(pandas.isna(values))
    gaps = [cell is None or (np.isscalar(cell) and cell != cell) for cell in values.flat]
    return np.array(gaps, dtype=bool).reshape(values.shape)


def factorize(values: Array) -> tuple[Array, Rows]:
    """The distinct values, sorted where they can be, and each row's code; -1 where missing."""
    known = ~is_missing(values)
    codes = np.full(len(values), -1, dtype=np.intp)
    if values.dtype != object:
        distinct, codes[known] = np.unique(values[known], return_inverse=True)
        return distinct, codes
    # Hashing first spares sorting every row as a Python object.
    cells = values[known].tolist()
    unique = list(dict.fromkeys(cells))
    try:
        unique.sort()
    except TypeError:
        unique.sort(key=repr)
    code_of = {value: code for code, value in enumerate(unique)}
    codes[known] = [code_of[cell] for cell in cells]
    return np.fromiter(unique, dtype=object, count=len(unique)), codes
