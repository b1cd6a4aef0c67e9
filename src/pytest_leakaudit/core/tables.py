"""One set of operations for NumPy, pandas, polars, SciPy sparse and lists."""

import copy
import warnings
from collections.abc import Hashable, Iterable, Mapping
from numbers import Number
from pathlib import PurePath
from typing import Any

import numpy as np
from narwhals import dependencies as frames
from numpy.typing import NDArray
from scipy import sparse

from .text import first_few

__tracebackhide__ = True

Table = Any
Array = NDArray[Any]
Rows = NDArray[np.intp]

_IMMUTABLE = (str, bytes, Number, PurePath, type(None))


def is_pandas(table: Table) -> bool:
    return frames.is_pandas_dataframe(table) or frames.is_pandas_series(table)


def is_polars(table: Table) -> bool:
    return frames.is_polars_dataframe(table) or frames.is_polars_series(table)


def is_frame(table: Table) -> bool:
    return frames.is_pandas_dataframe(table) or frames.is_polars_dataframe(table)


def is_table(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return (
        isinstance(value, list | tuple)
        or is_pandas(value)
        or is_polars(value)
        or sparse.issparse(value)
    )


def check_table(name: str, table: Table) -> int:
    """Check that an argument is a table with rows, and count them."""
    if not is_table(table):
        way_out = "call .collect() first" if hasattr(table, "collect") else "convert it first"
        raise TypeError(
            f"{name} must be a NumPy array, a pandas or polars frame, a SciPy sparse matrix or "
            f"a list, got {type(table).__name__}: {way_out}"
        )
    if n_rows(table) == 0:
        raise ValueError(f"{name} is empty: it has 0 rows")
    return n_rows(table)


def n_rows(table: Table) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def copy_table(table: Table) -> Table:
    """A copy of the same type, which the user's code may change freely."""
    if is_polars(table):
        return table.clone()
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
    if sparse.issparse(table):
        return table.tocsr()[rows].asformat(table.format)
    if isinstance(table, list | tuple):
        return _deep_copy(type(table)(table[row] for row in rows.tolist()))
    taken = table[rows]
    return _deep_copy(taken) if getattr(taken, "dtype", None) is np.dtype(object) else taken


def refill_rows(table: Table, donors: Rows) -> Table:
    """A copy in which row i holds the values of row `donors[i]`, under the same index."""
    taken = take_rows(table, donors)
    if is_pandas(taken):
        taken.index = table.index.copy()
    return taken


def rearrange_rows(table: Table, rows: Rows) -> Table:
    """Like `take_rows`, but an index that only counts the rows goes on counting them."""
    taken = take_rows(table, rows)
    return taken.reset_index(drop=True) if has_counting_index(table) else taken


def has_counting_index(table: Table) -> bool:
    """Whether this is a pandas table indexed 0, 1, 2, ..."""
    if not is_pandas(table) or table.index.dtype.kind not in "iu":
        return False
    return bool(table.index.equals(frames.get_pandas().RangeIndex(len(table))))


def _deep_copy(table: Table) -> Table:
    """Texts, numbers and paths cannot be changed, and are slow to copy one by one."""
    cells = table.flat if isinstance(table, np.ndarray) else table
    fixed = all(issubclass(kind, _IMMUTABLE) for kind in set(map(type, cells)))
    return copy.copy(table) if fixed else copy.deepcopy(table)


def _with_own_cells(table: Table) -> Table:
    """pandas shares the lists and dicts inside cells between copies."""
    columns = enumerate(table.dtypes) if table.ndim == 2 else [(0, table.dtype)]
    for position in (position for position, dtype in columns if dtype == np.dtype(object)):
        cells = (table.iloc[:, position] if table.ndim == 2 else table).to_numpy()
        if {list, dict, set, np.ndarray}.isdisjoint(map(type, cells)):
            continue
        if table.ndim == 1:
            return table.map(copy.deepcopy)
        table.isetitem(position, copy.deepcopy(cells))
    return table


def column_names(table: Table) -> list[Hashable]:
    """A frame's names; positions for any other table, with images counted flat."""
    if is_frame(table):
        return list(table.columns)
    shape = table.shape if hasattr(table, "shape") else as_array(table).shape
    return list(range(int(np.prod(shape[1:]))))


def column(table: Table, position: int) -> Array:
    """One column of a dense table, by position, as NumPy values."""
    if not is_frame(table):
        return as_array(table).reshape(n_rows(table), -1)[:, position]
    return as_array(table.iloc[:, position] if is_pandas(table) else table.to_series(position))


def series_of(frame: Table) -> list[Table]:
    return frame.get_columns() if is_polars(frame) else [series for _, series in frame.items()]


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
    return table[name]


def without_columns(table: Table, names: Iterable[Hashable]) -> Table:
    """Leave out those of `names` that the table has: positions, unless it is a frame."""
    unwanted = set(names)
    if not unwanted or not (dropped := [n for n in column_names(table) if n in unwanted]):
        return table
    if is_frame(table):
        return table.drop(columns=dropped) if is_pandas(table) else table.drop(dropped)
    kept = np.flatnonzero([position not in unwanted for position in column_names(table)])
    if sparse.issparse(table):
        return table.tocsr()[:, kept]
    return as_array(table).reshape(n_rows(table), -1)[:, kept]


def insert_column(frame: Table, position: int, name: Hashable, values: Table) -> Table:
    """Put `values` into a frame that nobody else holds, pairing rows by position."""
    same_library = is_pandas(values) if is_pandas(frame) else is_polars(values)
    if is_frame(values) or not same_library:
        values = as_vector("values", values)
    if is_polars(frame):
        return frame.insert_column(position, frames.get_polars().Series(name, values))
    with warnings.catch_warnings(action="ignore"):  # about the speed of a fragmented frame
        frame.insert(position, name, getattr(values, "array", values), allow_duplicates=True)
    return frame


def as_names(names: Hashable | Iterable[Hashable]) -> list[Hashable]:
    """Accept one column name where several are allowed."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [names]
    return list(names)


def as_array(values: Table) -> Array:
    """NumPy values. Numbers with gaps become floats with NaN; texts stay Python objects."""
    if isinstance(values, list | tuple):
        return _list_as_array(values)
    if frames.is_pandas_series(values) and not isinstance(values.dtype, np.dtype):
        if values.dtype.kind in "biuf" and values.hasnans:
            return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))
        if values.dtype.kind in "biuf":
            return np.asarray(values.to_numpy(dtype=getattr(values.dtype, "numpy_dtype", None)))
        if getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "tz", None) is not None:
            return np.asarray(values.dt.tz_convert(None))
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values.data)  # type: ignore[arg-type]
    return np.asarray(values.to_numpy() if is_polars(values) else values)


def _list_as_array(values: list[Any] | tuple[Any, ...]) -> Array:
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


def is_missing(values: Array) -> NDArray[np.bool_]:
    """Where values are None, NaN, NaT or pandas' NA."""
    if values.dtype.kind in "fcmM":
        return np.asarray(np.isnan(values))
    if values.dtype != object:
        return np.zeros(values.shape, dtype=bool)
    if (pandas := frames.get_pandas()) is not None:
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
