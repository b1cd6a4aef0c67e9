"""The one reader of columns: numbers, times or texts, whichever library and dtype held them."""

import datetime as dt
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Literal
from uuid import UUID

import joblib
import narwhals as nw
import numpy as np
from scipy import sparse

from .blocks import group_columns, read_block
from .dates import AmbiguousDatesError, parse_dates
from .labels import check_same_order
from .tables import (
    Array,
    Rows,
    Table,
    as_array,
    as_vector,
    column as column_at,
    column_names,
    index_columns,
    is_arrow,
    is_frame,
    is_index,
    is_missing,
    is_pandas,
    is_series,
    n_rows,
    named_column,
    series_of,
)

EXACT_IN_FLOAT = 2**53  # larger whole numbers, such as 64-bit ids, lose digits as floats

_YEAR_POINT_PERIOD = re.compile(r"((?:19|20)\d\d)\.(\d\d?)")
_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
_MOST_SPELT_OUT = 8  # numbers in one cell; longer arrays are quicker to stand in for by a digest
_NOT_A_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are numbers, datetime64, or str objects and None.

    With `codes`, row i holds `values[codes[i]]`, so that each category is handled once.
    Times that had a zone are in UTC, and `wall_clock` holds them as they were shown.
    """

    values: Array
    codes: Rows | None = None
    wall_clock: Array | None = None

    @property
    def kind(self) -> Literal["number", "time", "text"]:
        kind = self.values.dtype.kind
        return "text" if kind == "O" else "time" if kind == "M" else "number"

    @property
    def cells(self) -> Array:
        """One value for each row."""
        return self.by_row(self.values)

    @property
    def microseconds(self) -> Array:
        """The `values` of a column of times as floats, with NaN for a gap."""
        since_1970 = self.values.astype("M8[us]") - np.datetime64(0, "us")
        return np.asarray(since_1970 / np.timedelta64(1, "us"))

    def by_row(self, each_value: Array) -> Array:
        return each_value if self.codes is None else each_value[self.codes]

    def parsed(self) -> "Column":
        """Texts that all spell times or numbers as those, and any other column as it is."""
        return self.as_times(guess=True) or self.as_numbers() or self

    def as_numbers(self) -> "Column | None":
        """This column as numbers, if it holds them or texts that all spell one."""
        if self.kind != "text":
            return self if self.kind == "number" else None
        try:
            numbers = _numbers([_number(cell) for cell in self.values])
        except ValueError:
            return None
        return None if numbers is None else replace(self, values=numbers)

    def as_times(self, *, guess: bool = False) -> "Column | None":
        """This column as times, if it holds them or texts that all spell one.

        Raises `AmbiguousDatesError` where they can be read in two ways, unless told to `guess`.
        """
        if self.kind != "text":
            return self if self.kind == "time" else None
        if not (times := parse_dates(filter(None, self.values), guess=guess)):
            return None
        if not guess and len({time.tzinfo is None for time in times.values()}) > 1:
            raise AmbiguousDatesError("some have a time zone and some do not")
        return replace(_times([times.get(cell) for cell in self.values]), codes=self.codes)

    def as_texts(self) -> "Column":
        """One spelling for each number, so that 7, 7.0 and "007" are the same."""
        gaps = is_missing(self.values)
        cells = [None if gap else _spelt(cell) for cell, gap in zip(self.values, gaps, strict=True)]
        return Column(np.array(cells, dtype=object), self.codes)


def read_column(values: Table) -> Column:
    """Read a series, an index, a list or an array that has one cell for each row."""
    if is_index(values):
        values = values.to_series()
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        dtype = series.dtype
        if str(getattr(values, "dtype", "")).startswith("period"):
            return read_column(values.dt.start_time)
        if getattr(dtype, "time_zone", None):
            clocks = (series.dt.convert_time_zone("UTC"), series)
            utc, shown = (clock.dt.replace_time_zone(None).to_numpy() for clock in clocks)
            if utc.dtype == object:  # as pandas 2.1 gives Arrow's times
                return replace(read_column(utc), wall_clock=read_column(shown).values)
            return Column(utc, wall_clock=shown)
        if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Date) and (coded := _coded(series)):
            return coded
    cells = _one_cell_a_row(as_array(values))
    if cells.dtype.kind == "m":
        return Column(cells / np.timedelta64(1, "s"))
    with_gaps = isinstance(series, nw.Series) and dtype.is_integer() and cells.dtype.kind == "f"
    if with_gaps and np.any(np.abs(cells) >= EXACT_IN_FLOAT):
        cells = np.array(series.to_list(), dtype=object)
    return Column(cells) if cells.dtype.kind in "biufM" else _objects(cells.astype(object))


def _of_one_kind(columns: Sequence[Column]) -> Sequence[Column]:
    """Convert the parts of one column until all are numbers, all times or all texts."""
    if len({column.kind for column in columns}) == 1:
        return columns
    for convert in (Column.as_numbers, lambda column: column.as_times(guess=True)):
        converted = [other for column in columns if (other := convert(column)) is not None]
        if len(converted) == len(columns):
            return converted
    return [column.as_texts() for column in columns]


def joined(parts: Sequence[Column]) -> Column:
    """The parts of one column, one after another, in one kind."""
    # A part that is all gaps has no kind of its own.
    filled = [part for part in parts if not _is_all_gaps(part.values)]
    converted = dict(zip(filled, _of_one_kind(filled or parts), strict=False))
    kind = next((part.kind for part in converted.values()), "number")
    gap = np.array([{"number": np.nan, "time": np.datetime64("NaT", "us"), "text": None}[kind]])
    parts = [converted.get(p) or Column(gap, np.zeros(len(p.cells), np.intp)) for p in parts]
    dtypes = [part.values.dtype for part in parts]
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    # The narrowest float is all that is left of a value once one part has rounded it.
    dtype = min(floats) if len(floats) == len(dtypes) else np.result_type(*dtypes)
    dtype = np.dtype(np.int64) if dtype.kind == "f" and not floats else dtype  # signed and unsigned
    values = np.concatenate([part.values for part in parts], dtype=dtype, casting="unsafe")
    if all(part.codes is None for part in parts):
        return Column(values)
    rows = np.split(np.arange(len(values)), np.cumsum([len(part.values) for part in parts[:-1]]))
    return Column(values, np.concatenate([p.by_row(r) for p, r in zip(parts, rows, strict=True)]))


def _is_all_gaps(values: Array) -> bool:
    return bool(is_missing(values[:1]).all() and is_missing(values).all())  # the first is quick


def holds_dates(values: Table) -> bool:
    """Whether these are dates or times, in any dtype or spelling, however ambiguous."""
    return read_column(values).as_times(guess=True) is not None


def read_dates(name: str, values: Table, *, local: bool = False) -> Array | None:
    """`values` as datetime64, in UTC unless `local`; None if they are not dates."""
    if (times := _unambiguous_times(name, read_column(values))) is None:
        return None
    return times.by_row(times.wall_clock) if local and times.wall_clock is not None else times.cells


def read_times(time: Any, X: Table, name: str = "time") -> Array:
    """The time of each row of `X`, as numbers or datetime64. `time` is values or a column."""
    column = read_row_values(name, time, X)
    if (gaps := is_missing(column.cells)).any():
        raise ValueError(
            f"{name} is missing at row {np.argmax(gaps)}: drop the rows whose time is unknown"
        )
    return in_time_order(name, column).cells


def in_time_order(name: str, column: Column) -> Column:
    """The column as times or numbers, whose order is then that of time."""
    ordered = _unambiguous_times(name, column) or column.as_numbers()
    if ordered is None:
        raise ValueError(
            f"{name} holds values such as {column.values[0]!r:.40}, whose order is not certain. "
            "Pass numbers throughout, or dates throughout: convert them with pandas.to_datetime"
        )
    return ordered


def read_row_values(name: str, given: Any, X: Table, X_name: str = "X") -> Column:
    """An argument that has a value for each row of `X`, or names its column or index level."""
    if isinstance(given, str | Integral) or (isinstance(given, tuple) and len(given) != n_rows(X)):
        return read_column(_column_named(name, given, X))
    check_same_order(name, given, X, X_name)
    fits = (is_series(given) or is_index(given)) and len(given) == n_rows(X)
    return read_column(given if fits else as_vector(name, given, n_rows(X)))


def column_blocks(table: Table) -> list[tuple[Rows, Table]]:
    """The positions and cells of any table's columns, with numbers of one dtype in one matrix.

    A block is a 2-D numeric array, a CSR array, or one column of any other kind as the table
    holds it. Images and other arrays of more dimensions are counted flat.
    """
    if sparse.issparse(table):
        rows = sparse.csr_array(table)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        return [(np.arange(rows.shape[1]), rows)]
    blocks: list[tuple[Rows, Table]] = []
    if is_frame(table):
        groups, positions = group_columns(table)
        blocks += [read_block(table, group) for group in groups]
        columns = series_of(table, positions)
    elif is_series(table):
        positions, columns = [0], [table]
    else:
        cells = as_array(table)
        flat = cells.reshape(len(cells), int(np.prod(cells.shape[1:])))
        if is_matrix(flat):
            return [(np.arange(flat.shape[1]), flat)]
        columns = [cells[name] for name in cells.dtype.names or ()] or list(flat.T)
        positions = list(range(len(columns)))
    for position, column in zip(positions, columns, strict=True):
        blocks.append((np.array([position]), _one_cell_a_row(column)))
    return blocks


def is_matrix(block: Table) -> bool:
    """Whether a block of `column_blocks` is a matrix of numbers, rather than one column."""
    return getattr(block, "ndim", 1) == 2 and block.dtype.kind in "biuf"


def _one_cell_a_row(values: Table) -> Table:
    nested = isinstance(values, np.ndarray) and values.ndim > 1
    return np.fromiter(values, dtype=object, count=len(values)) if nested else values


def _column_named(argument: str, name: Any, X: Table) -> Table:
    if name in (levels := index_columns(X)) and name not in column_names(X):
        return levels[name]
    if isinstance(X, np.ndarray) and name in (X.dtype.names or ()):
        return X[name]
    if isinstance(name, Integral) and not is_frame(X) and name in column_names(X):
        return column_at(X, int(name))
    return named_column(argument, X, name)


def _unambiguous_times(name: str, column: Column) -> Column | None:
    try:
        if column.kind == "text":
            _check_periods_or_decimals(column.values)
        return column.as_times()
    except AmbiguousDatesError as error:
        raise AmbiguousDatesError(
            f"{name} holds dates whose order is not certain: {error}. Convert them first, as "
            "pandas.to_datetime(..., format=...) does"
        ) from None


def _check_periods_or_decimals(texts: Array) -> None:
    """`2024.10` follows `2024.3` as a month or week, and comes before it as a decimal year."""
    if not all(text is None or _YEAR_POINT_PERIOD.fullmatch(text) for text in texts):
        return
    periods = sorted(set(texts) - {None}, key=lambda text: (*map(int, text.split(".")), text))
    for earlier, later in pairwise(periods):
        if float(earlier) >= float(later):
            raise AmbiguousDatesError(
                f"{later!r} follows {earlier!r} as a month or week, but not as a decimal number"
            )


def _coded(series: nw.Series[Any]) -> Column | None:
    """Each distinct value once, where the library finds them faster than Python reads them all."""
    native = series.to_native()
    if is_pandas(native) and native.dtype == object:
        return None
    # With over half of the first rows distinct, numbering them costs more than it saves.
    if 2 * (head := series.head(1000)).n_unique() > len(head) and series.dtype == nw.String:
        return None
    if is_pandas(native):
        codes, distinct = native.factorize(use_na_sentinel=False)
        return replace(_objects(np.asarray(distinct, dtype=object)), codes=codes)
    if series.dtype == nw.Date or (is_arrow(native) and series.dtype != nw.String):
        return None  # Arrow's categories need not be texts
    texts = series.cast(nw.String)
    if not (distinct := texts.drop_nulls().unique().sort().to_list()):
        return None
    numbers = range(len(distinct))
    codes = texts.fill_null(distinct[0]).replace_strict(distinct, numbers, return_dtype=nw.Int64())
    gaps = texts.is_null().to_numpy()
    values = np.array([*distinct, None] if gaps.any() else distinct, dtype=object)
    return Column(values, np.where(gaps, len(distinct), codes.to_numpy()))


def _objects(cells: Array) -> Column:
    if set(map(type, cells)) == {str}:
        return Column(cells)
    cells = np.where(is_missing(cells), None, cells)  # type: ignore[call-overload]
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return Column(cells)
    if all(issubclass(kind, dt.timedelta | np.timedelta64) for kind in types):
        return read_column(cells.astype("m8[us]"))
    numeric = [issubclass(kind, Real | Decimal | np.bool_) for kind in types]
    if all(numeric) and (numbers := _numbers(cells.tolist())) is not None:
        return Column(numbers)
    dated = all(issubclass(kind, dt.date | np.datetime64) for kind in types)
    if dated and len({getattr(c, "tzinfo", None) is None for c in cells if c is not None}) == 1:
        return _times(cells.tolist())
    if any(numeric):
        return Column(cells).as_texts()
    return Column(np.array([None if cell is None else _text(cell) for cell in cells], dtype=object))


def _number(text: str | None) -> int | float | None:
    if text is None or not text.strip():
        return None
    if "_" in text:  # Python would read the id "1_23" as 123
        raise ValueError(text)
    return int(text) if text.strip().lstrip("-").isdecimal() else float(text)


def _numbers(cells: list[Any]) -> Array | None:
    """None where floats would merge long ids."""
    values = np.array(cells)
    if values.dtype.kind in "biu":
        return values
    if any(abs(int(cell)) > EXACT_IN_FLOAT for cell in cells if isinstance(cell, int | np.integer)):
        return None
    return values if values.dtype.kind == "f" else np.array(cells, dtype=float)


def _times(cells: list[Any]) -> Column:
    shown = np.fromiter(map(_microseconds, cells), dtype=np.int64, count=len(cells)).view("M8[us]")
    if all(getattr(cell, "tzinfo", None) is None for cell in cells):
        return Column(shown)
    offsets = [(cell and cell.utcoffset()) or dt.timedelta() for cell in cells]
    return Column(shown - np.array(offsets, dtype="m8[us]"), wall_clock=shown)


def _microseconds(time: Any) -> int:
    """On the wall clock; several times faster than NumPy's own conversion."""
    if time is None:
        return _NOT_A_TIME
    if not isinstance(time, dt.datetime):
        return int(np.datetime64(time, "us").astype(np.int64))
    return ((time.replace(tzinfo=None) if time.tzinfo else time) - _EPOCH) // _MICROSECOND


def _spelt(cell: Any) -> str:
    if isinstance(cell, str):
        try:
            cell = _number(cell) if cell.strip() else cell
        except ValueError:
            return str({"true": 1, "false": 0}.get(cell.lower(), cell))
    return _text(cell)


def _text(cell: Any) -> str:
    """A text that equal cells share, whatever they hold."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, bytes | os.PathLike):
        return os.fsdecode(cell) if not isinstance(cell, bytes) else cell.decode("latin-1")
    if isinstance(cell, Real | Decimal | np.bool_):
        number: Any = cell
        return str(int(number)) if float(number).is_integer() else str(cell)
    if cell is None or isinstance(cell, dt.date | dt.time | np.datetime64 | complex | UUID):
        return str(cell)
    if isinstance(cell, Mapping):
        return _text(sorted(_text(item) for item in cell.items()))
    if isinstance(cell, set | frozenset):
        return _text(sorted(map(_text, cell)))
    is_array = hasattr(cell, "__array__") or hasattr(cell, "__array_interface__")
    if is_array or isinstance(cell, list | tuple):
        values = as_array(cell)
        if values.dtype.kind in "biuf" and values.size > _MOST_SPELT_OUT:
            numbers = np.nan_to_num(values.astype(float) + 0.0, nan=np.finfo(float).max)
            digest = hashlib.sha256(str(values.shape).encode() + numbers.tobytes())
            return f"array({digest.hexdigest()[:32]})"
        return " ".join(f"{_text(item)}," for item in values.ravel())
    return str(joblib.hash(cell))
