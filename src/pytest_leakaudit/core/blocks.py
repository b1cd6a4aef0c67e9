"""Read and replace a table's columns many at a time, as a wide frame is slow one by one."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from narwhals import dependencies as libraries

from .tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    has_zone,
    is_arrow,
    is_missing,
    is_pandas,
    is_polars,
    is_records,
    is_series,
    series_of,
)

# Bounds what reading a block may copy. The columns of a tall frame come one by one, as views.
_BLOCK_CELLS = 2**20
# pandas itself calls a frame fragmented beyond this many pieces.
_FRAGMENTED = 100
# By the names that polars and Arrow print.
_NUMPY_DTYPES = {np.dtype(code).name: np.dtype(code) for code in "?bhiqBHIQfd"}
_NUMPY_DTYPES |= {"boolean": np.dtype(bool), "float": np.dtype("f"), "double": np.dtype("d")}


class Block(NamedTuple):
    """Some columns of a frame, of one dtype. `values` is 2-D, and may be a view of the frame."""

    positions: Rows
    values: Array


def consolidated(table: Table) -> Table:
    """The same table, quick to copy: `read_csv` leaves each column in a piece of its own."""
    wide = is_pandas(table) and table.ndim == 2 and table.shape[1] > _FRAGMENTED
    return table.copy() if wide else table


def group_columns(*frames: Table) -> tuple[list[Rows], list[int]]:
    """The positions of the columns that can be read as blocks, and those of the rest.

    A group holds plain numbers or booleans, of one dtype in each of `frames`, which must be
    equally wide. Texts, dates, categories and numbers with a mask are the rest.

    >>> import pandas as pd
    >>> group_columns(pd.DataFrame({"a": [0.5], "b": ["x"], "c": [1.5]}))
    ([array([0, 2])], [1])
    """
    codes = np.array([_dtype_codes(frame) for frame in frames], dtype=np.intp)
    plain = (codes >= 0).all(axis=0)
    key = np.ravel_multi_index(tuple(codes + 1), codes.max(axis=1, initial=0) + 2)
    width = max(1, _BLOCK_CELLS // max(1, *map(len, frames)))
    groups = []
    for code in np.unique(key[plain]):
        positions = np.flatnonzero(key == code)
        groups += np.split(positions, range(width, len(positions), width))
    return groups, np.flatnonzero(~plain).tolist()


def _dtype_codes(frame: Table) -> list[int]:
    """A number for each column's dtype; -1 where NumPy does not hold it as it is."""
    if is_records(frame):
        return [-1] * len(column_names(frame))
    if is_pandas(frame):
        dtypes = frame.dtypes.tolist()
        return [d.num if isinstance(d, np.dtype) and d.kind in "biuf" else -1 for d in dtypes]
    if is_arrow(frame):
        dtypes, gaps = frame.schema.types, [series.null_count for series in frame.columns]
    else:
        dtypes, gaps = frame.dtypes, list(frame.null_count().row(0) if frame.width else ())
    # Their integers and booleans turn into something else at a gap.
    plain = {dtype: _NUMPY_DTYPES.get(str(dtype).lower()) for dtype in set(dtypes)}
    found = zip(map(plain.get, dtypes), gaps, strict=True)
    return [d.num if d is not None and (d.kind == "f" or not n) else -1 for d, n in found]


def read_block(frame: Table, positions: Rows) -> Block:
    """One group of `group_columns`."""
    first, last = int(positions[0]), int(positions[-1])
    chosen = slice(first, last + 1) if last - first + 1 == len(positions) else positions
    if is_pandas(frame):
        return Block(positions, frame.iloc(axis=1)[chosen].to_numpy())
    if is_polars(frame):
        return Block(positions, frame[:, chosen].to_numpy())
    return Block(positions, np.array([as_array(s) for s in series_of(frame, positions)]).T)


def with_columns(frame: Table, blocks: Iterable[Block], series: Mapping[int, Table]) -> Table:
    """A frame in which these columns replace those at their positions. It shares all others."""
    if is_pandas(frame):
        return _pandas_with_columns(frame, list(blocks), series)
    names = column_names(frame)
    if is_records(frame):
        records = [row.copy() for row in frame]
        for position, values in series.items():
            for record, cell in zip(records, values, strict=True):
                if names[position] in record:
                    record[names[position]] = cell.item() if isinstance(cell, np.generic) else cell
        return type(frame)(records)
    columns = series_of(frame)
    for positions, values in blocks:
        for position, cells in zip(positions.tolist(), values.T, strict=True):
            columns[position] = _series_like(columns[position], cells)
    columns = [series.get(position, old) for position, old in enumerate(columns)]
    if is_arrow(frame):
        return type(frame).from_arrays(columns, schema=frame.schema)
    return type(frame)(columns)


def _pandas_with_columns(frame: Table, blocks: list[Block], series: Mapping[int, Table]) -> Table:
    pandas = libraries.get_pandas()
    replaced = np.concatenate([np.fromiter(series, np.intp), *(b.positions for b in blocks)])
    kept = np.setdiff1d(np.arange(frame.shape[1]), replaced, assume_unique=True)
    pieces = [one.to_frame() for one in series.values()]
    pieces += [pandas.DataFrame(block.values, copy=False) for block in blocks]
    pieces.append(frame.iloc[:, kept])
    for piece in pieces:  # or concat would align them by their index
        piece.index, piece.columns = range(len(frame)), range(piece.shape[1])
    joined = pandas.concat(pieces, axis=1).take(np.argsort(np.r_[replaced, kept]), axis=1)
    joined.index, joined.columns = frame.index, frame.columns
    return (joined if type(frame) is type(joined) else type(frame)(joined)).__finalize__(frame)


def with_cells(series: Table, rows: Rows, cells: Array) -> Table:
    """A series of the same dtype, with other cells in `rows`: the way back from `as_array`."""
    if not is_series(series):
        changed = series.astype(series.dtype if cells.dtype == series.dtype else object)
        changed[rows] = cells
        return changed
    source = np.arange(len(series))
    source[rows] = len(series) + np.arange(len(rows))
    new = _series_like(series, cells)
    if is_pandas(series):
        joined = libraries.get_pandas().concat([series, new], ignore_index=True)
        return joined.take(source).set_axis(series.index)
    if is_polars(series):
        return series.clone().append(new).gather(source)
    joined = libraries.get_pyarrow().chunked_array([*getattr(series, "chunks", [series]), new])
    return joined.take(source) if hasattr(series, "chunks") else joined.take(source).chunk(0)


def _series_like(series: Table, cells: Array) -> Table:
    """NaN becomes null, unless the series itself marks its gaps with NaN."""
    are_objects = cells.dtype == object
    if is_arrow(series):
        nulls = series.null_count > 0 or not is_missing(as_array(series)).any()
        dtype = series.type if are_objects else None
        new = libraries.get_pyarrow().array(cells, dtype, from_pandas=nulls)
        return new.cast(series.type, safe=False)
    if is_polars(series):
        if are_objects:
            return type(series)(series.name, cells.tolist(), dtype=series.dtype)
        nulls = series.has_nulls() or not (series.dtype.is_float() and series.is_nan().any())
        return type(series)(series.name, cells, nan_to_null=nulls).cast(series.dtype)
    new = type(series)(cells, name=series.name, dtype=object if are_objects else None)
    return (new.dt.tz_localize("UTC") if has_zone(series) else new).astype(series.dtype)
