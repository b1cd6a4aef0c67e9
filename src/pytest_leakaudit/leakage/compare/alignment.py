"""Which input row each output row is, after the user's code has sorted, merged or dropped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...core.hashing import Hashes, combine, hash_cells, hash_rows, shared_codes
from ...core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column,
    column_names,
    has_counting_index,
    index_columns,
    index_of,
    is_frame,
    n_rows,
    series_of,
)
from .cells import as_matrix

# Rows that are looked at before a whole column is.
_SAMPLE = 256
# Columns tried as a key: by name, and by a search of the input for one of their values. A few
# nearly always tell rows apart, and a wide table must not be read whole for it.
_MOST_COLUMNS, _MOST_SEARCHES = 48, 12
# A column with fewer values shares them with others by chance.
_VARIED = 8

# A column of the output, and the input column that it may be, over all input rows.
Pair = tuple[Array, Array]
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Alignment:
    """`rows` gives each output row's input position; `sure` is False among look-alikes.

    `assumed` means that nothing but the number of rows says that their order was kept.
    """

    rows: Rows
    sure: NDArray[np.bool_]
    assumed: bool = False
    look_alikes: Rows = field(default_factory=lambda: np.zeros(0, dtype=np.intp))  # dropped or not

    @property
    def is_certain(self) -> bool:
        return not self.assumed and bool(self.sure.all())

    def positions_of(self, wanted: NDArray[np.bool_]) -> Rows:
        """Where the `wanted` input rows stand in the output, in the order of the input."""
        positions = np.flatnonzero(wanted[self.rows])
        return positions[np.argsort(self.rows[positions], kind="stable")]


def align_rows(
    table: Table, given: Table, expected: Rows, units: Rows | None, keeps_index: bool, sorts: bool
) -> Alignment | None:
    """Find the rows of `table` among the `expected` rows of the input, `given`.

    Code that `sorts` may turn a few rows round by chance, which is then no lag. Probes treat rows
    of the same `units` alike, so a summary of such rows may stand for the first of them.
    """
    length = n_rows(table)
    if length == 0:
        return Alignment(expected[:0], np.ones(0, dtype=bool))
    in_place = expected if length == len(expected) else None
    index = _index_pair(table, given, keeps_index)
    by_index = None if index is None else _by_key([index], expected)
    sure = np.ones(length, dtype=bool)

    # An index can be reset, so the columns that passed through have the last word.
    guesses = [in_place, by_index.rows if by_index and by_index.sure.all() else None]
    for guess in (guess for guess in guesses if guess is not None):
        if _confirmed(_passed_through(table, given, guess), guess):
            return Alignment(guess, sure)
    pairs = [pair for pair in _passed_through(table, given, None) if _may_come_from(*pair)]
    in_order = in_place is not None and index is None
    if in_order and all(same_values(values, source[expected]) for values, source in pairs):
        return Alignment(expected, sure, assumed=True)
    pairs.sort(key=lambda pair: -_variety(_sample(pair[0])))
    by_key = _by_key([*pairs, *([index] if index else [])], expected, units)
    guesses = guesses[1:] if sorts else guesses
    shifted = by_key is not None and any(_is_shift(by_key.rows, g, expected) for g in guesses)
    if by_key is not None and not shifted:
        by_value = in_place is None and not (is_frame(table) and is_frame(given))
        if by_value and any(_matches_other_rows(pair, by_key, expected) for pair in pairs):
            return by_index  # lags side by side: nothing says which of them is the row's own
        if in_place is None or by_key.sure.all() or not np.array_equal(by_key.rows, in_place):
            return by_key
    elif by_index is not None:
        return by_index
    return None if in_place is None else Alignment(in_place, sure, assumed=not shifted)


def _index_pair(table: Table, given: Table, keeps_index: bool) -> Pair | None:
    index, source = index_of(table), index_of(given)
    if index is None or source is None or (has_counting_index(table) and not keeps_index):
        return None
    return np.asarray(index), np.asarray(source)


def _passed_through(table: Table, given: Table, guess: Rows | None) -> Iterator[Pair]:
    """Pair columns by name, or else by a value that they share (in the `guess` rows, if any)."""
    if sparse.issparse(table) or sparse.issparse(given):
        return
    position_of = {name: j for j, name in enumerate(column_names(given) if is_frame(given) else ())}
    for name, series in index_columns(table).items():
        if name in position_of:  # columns that were made the index
            yield as_array(series), column(given, position_of[name])
    if is_frame(table) and is_frame(given):
        shared = [(j, name) for j, name in enumerate(column_names(table)) if name in position_of]
        for j, name in _spread(shared, _MOST_COLUMNS):
            yield column(table, j), column(given, position_of[name])
        return
    outputs, inputs = columns_of(table), columns_of(given)
    for j in _spread(range(len(outputs)), _MOST_SEARCHES):
        values = outputs[j]
        candidates = [j] if len(outputs) == len(inputs) else []
        if values.dtype.kind in "iuf" and _variety(_sample(values)) >= _VARIED:
            row = int(np.argmax(np.nan_to_num(values, nan=-np.inf)))
            rows = slice(None) if guess is None else slice(guess[row], guess[row] + 1)
            candidates = _holding(inputs, rows, values[row])[:2] or candidates
        for position in candidates:
            yield values, inputs[position]


def _spread(items: Sequence[Item], limit: int) -> Sequence[Item]:
    """At most `limit` items, from both ends, where ids and times usually sit."""
    return items if len(items) <= limit else [*items[: limit // 2], *items[-limit // 2 :]]


def columns_of(table: Table) -> Array | list[Array]:
    if is_frame(table):
        return [as_array(series) for series in series_of(table)]
    return np.asarray(as_matrix(table).T)


def _holding(columns: Array | list[Array], rows: slice, value: object) -> list[int]:
    if isinstance(columns, np.ndarray):
        numeric = columns.dtype.kind in "iuf"
        return np.flatnonzero((columns[:, rows] == value).any(axis=1)).tolist() if numeric else []
    return [j for j, x in enumerate(columns) if x.dtype.kind in "iuf" and value in x[rows]]


def _may_come_from(values: Array, source: Array) -> bool:
    """A few look-ups rule out most changed columns, for far less than a sort."""
    if values.dtype.kind not in "iuf" or source.dtype.kind not in "iuf":
        return True
    return all(value != value or value in source for value in values[:: len(values) // 4 + 1])


def _tells_rows_apart(values: Array) -> bool:
    sample = _sample(values)
    return len(sample) >= _VARIED and _variety(sample) == len(sample)


def _confirmed(pairs: Iterator[Pair], guess: Rows) -> bool:
    """Whether the columns that agree with `guess` are enough to tell the rows apart."""
    key = np.zeros(min(len(guess), _SAMPLE), dtype=np.uint64)
    tied = np.arange(len(guess) - 1)  # neighbours that an unstable sort may have swapped
    for values, source in pairs:
        if same_values(_sample(values), source[_sample(guess)]) and same_values(
            values, source[guess]
        ):
            key = combine([key, _hashes(_sample(values))])
            tied = tied[_hashes(values[tied]) == _hashes(values[tied + 1])]
            if len(np.unique(key)) == len(key) and not len(tied):
                return True
    return False


def _by_key(pairs: list[Pair], expected: Rows, units: Rows | None = None) -> Alignment | None:
    """Match on as many columns as it takes, passing over those that were changed in place."""
    key = None
    for values, source in pairs:
        whole = key is None and len(values) == len(expected)
        if whole and _tells_rows_apart(values) and same_values(values, source[expected]):
            return Alignment(expected, np.ones(len(values), dtype=bool))
        joined = [_hashes(values), _hashes(source[expected])]
        joined = joined if key is None else list(map(combine, zip(key, joined, strict=True)))
        codes = shared_codes(*joined)
        wanted, available = (np.bincount(c, minlength=len(values) + len(expected)) for c in codes)
        if np.all(wanted <= available):
            key, counts, (out_key, in_key) = joined, available, codes
            if counts.max() == 1:
                break
    if key is None:
        return None
    # Look-alikes are paired in their order of appearance.
    out_order, in_order = np.argsort(out_key, kind="stable"), np.argsort(in_key, kind="stable")
    ordered = out_key[out_order]
    appearance = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    rows = np.empty(len(ordered), dtype=np.intp)
    rows[out_order] = expected[in_order[np.searchsorted(in_key[in_order], ordered) + appearance]]
    sure = counts[out_key] == 1
    if units is not None and not sure.all():
        spanning = (np.diff(in_key[in_order]) == 0) & (np.diff(units[expected[in_order]]) != 0)
        alone = np.bincount(out_key)[out_key] == 1
        sure |= alone & ~np.isin(out_key, in_key[in_order[1:][spanning]])
    return Alignment(rows, sure, look_alikes=expected[np.isin(in_key, out_key[~sure])])


def _matches_other_rows(pair: Pair, match: Alignment, expected: Rows) -> bool:
    values, source = pair
    return not same_values(values, source[match.rows]) and _by_key([pair], expected) is not None


def _is_shift(rows: Rows, guess: Rows | None, expected: Rows) -> bool:
    """A lag or a lead holds the input's values too, but it is not those rows."""
    if guess is None:
        return False
    offsets = (rows - guess) % len(expected)
    return bool(offsets[0] != 0 and np.all(offsets == offsets[0]))


def _sample(values: Array) -> Array:
    """The first rows, which tie if the table is sorted by this column, and a spread of others."""
    if len(values) <= _SAMPLE:
        return values
    half = _SAMPLE // 2
    return values[np.r_[:half, np.linspace(half, len(values) - 1, half).astype(np.intp)]]


def _variety(values: Array) -> int:
    return len(np.unique(_hashes(values)))


def _hashes(values: Array) -> Hashes:
    """One for each row, also of a column whose cells are arrays."""
    return hash_cells(values) if values.ndim == 1 else hash_rows(values)


def same_values(a: Array, b: Array) -> bool:
    if a.dtype.kind in "biuf" and b.dtype.kind in "biuf":
        return bool(np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True))
    return a.shape == b.shape and np.array_equal(_hashes(a), _hashes(b))
