"""Recognise the audited data in a table that the user's code got from elsewhere."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy import sparse

from ....core.columns import column_blocks
from ....core.hashing import Hashes, hash_cells, hash_rows, shared_codes
from ....core.labels import Labels
from ....core.tables import (
    Rows,
    Table,
    column,
    column_names,
    index_of,
    is_frame,
    is_table,
    n_rows,
    read_rows,
    take_rows,
)
from ...label_copies import find_label_copies
from ...trials import Copies, Data

# Fewer rows than this can match the data by luck, as a list of class names does.
_FEWEST_ROWS = 10
# An outer table is not read beyond this many rows, nor hashed whole beyond this many cells.
_MOST_CELLS = 20_000_000
# Shared columns that are tried as a key. One of the first few is nearly always an id or a measure.
_MOST_KEYS = 8
# A float that was written as text and read back may differ in its last digits.
_BITS = 32
# Rounding to a tenth of a standard deviation leaves more than this.
_ALIKE = 0.999


@dataclass(frozen=True, eq=False)
class Match:
    """A table holds these `rows` of the data at `places`: labels, features or both."""

    places: Rows
    rows: Rows
    label_columns: Copies
    feature_columns: dict[int, int]  # a position in the table, and that in X
    has_every_feature: bool
    is_rough: bool  # some features were rounded, cast or scaled

    @property
    def repeats_rows(self) -> bool:
        return bool(np.bincount(self.rows).max() > 1)


def could_be_data(value: Any, length: int) -> bool:
    """Whether a variable may hold data of `length` rows, unlike a list of connections."""
    if not (is_table(value) and _FEWEST_ROWS <= n_rows(value) <= max(length, _MOST_CELLS)):
        return False
    try:
        hash_rows(take_rows(value, np.arange(_FEWEST_ROWS)))
    except Exception:
        return False
    return True


def recognise(tables: list[Table], data: Data, known: Iterable[Rows] = ()) -> list[Match | None]:
    """Labels alone do not say whose they are, but a table beside them or `known` rows may."""
    matches: list[Match | None] = [None] * len(tables)
    unsettled, tried = dict(enumerate(tables)), set()
    for guess in chain([np.arange(data.n_rows)], known, _rows_by_key(tables, data.X)):
        places = np.flatnonzero(guess >= 0)
        fitting = [number for number, table in unsettled.items() if n_rows(table) == len(guess)]
        fewest = max(_FEWEST_ROWS, min(len(guess), data.n_rows) / 2)
        if fitting and guess.tobytes() not in tried and len(np.unique(guess[places])) >= fewest:
            tried.add(guess.tobytes())
            in_X = {digest: j for j, digest in _column_digests(read_rows(data.X, guess[places]))}
            for number in fitting:
                if match := _match(tables[number], places, guess[places], data, in_X):
                    matches[number] = match
                    if match.label_columns or match.has_every_feature:
                        del unsettled[number]
        if not unsettled:
            break
    return matches


def reordered_labels(table: Table, labels: Labels) -> list[int]:
    """The columns that hold each label as often as the data does, in whichever rows."""
    if n_rows(table) != len(labels.codes) or sparse.issparse(table) or not column_names(table)[1:]:
        return []
    totals = [hash_cells(one.values).sum() for one in labels.columns]
    return [
        position
        for positions, block in column_blocks(table)
        for position in positions[np.isin(hash_cells(block).sum(axis=0), totals).ravel()].tolist()
    ]


def _match(
    table: Table, places: Rows, rows: Rows, data: Data, in_X: dict[int, int]
) -> Match | None:
    own = read_rows(table, places)
    features = {j: in_X[digest] for j, digest in _column_digests(own) if digest in in_X}
    has_every_feature = len(set(features.values())) == len(in_X)
    rough = {} if has_every_feature else dict(_alike_columns(table, places, data.X, rows, features))
    features |= rough
    # Whole numbers alone may be positions that merely equal a column of ids.
    dense = () if has_every_feature or sparse.issparse(table) else features
    if not (has_every_feature or any(column(table, j).dtype.kind == "f" for j in dense)):
        features = {}
    labels = find_label_copies(own, data.labels, rows, data.group_codes) if data.labels else {}
    match = Match(places, rows, labels, features, has_every_feature, bool(rough))
    return match if labels or features else None


def _alike_columns(
    table: Table, places: Rows, X: Table, rows: Rows, settled: Collection[int]
) -> Iterator[tuple[int, int]]:
    """The floats that stand in X under the same name, with nearly the same values but for scale."""
    in_X = {name: j for j, name in enumerate(column_names(X))} if is_frame(X) else {}
    for j, name in enumerate(column_names(table) if is_frame(table) else ()):
        if j in settled or name not in in_X:
            continue
        own, ours = column(table, j)[places], column(X, in_X[name])[rows]
        if own.dtype.kind == ours.dtype.kind == "f" and own.ndim == ours.ndim == 1:
            known = np.isfinite(own) & np.isfinite(ours)
            with warnings.catch_warnings(action="ignore"):  # a constant has no correlation
                if (
                    np.corrcoef(own[known], ours[known])[0, 1] > _ALIKE
                    and known.sum() >= _FEWEST_ROWS
                ):
                    yield j, in_X[name]


def _rows_by_key(tables: list[Table], X: Table) -> Iterator[Rows]:
    """Guesses at the data's row for each row of each table; -1 for a row from elsewhere."""
    index, names = index_of(X), column_names(X)
    hashes_in_X = cache(lambda j: hash_rows(X if j is None else column(X, j)))
    for table in tables:
        own_index, own_names = index_of(table), column_names(table)
        if index is not None and own_index is not None and index.is_unique:
            yield index.get_indexer(own_index)
        is_small = n_rows(table) <= max(n_rows(X), _MOST_CELLS // max(1, len(names)))
        is_sparse = sparse.issparse(table) or sparse.issparse(X)
        if names == own_names and (is_small or is_sparse):
            yield _rows_by_hash(hash_rows(table), hashes_in_X(None))
        elif names == own_names or (is_frame(X) and is_frame(table)):
            for name in islice(filter(set(own_names).__contains__, names), _MOST_KEYS):
                own = hash_rows(column(table, own_names.index(name)))
                yield _rows_by_hash(own, hashes_in_X(names.index(name)))


def _rows_by_hash(own: Hashes, in_X: Hashes) -> Rows:
    """A value that X has twice says nothing."""
    codes = shared_codes(own, in_X)
    once = np.bincount(codes[1], minlength=len(own) + len(in_X)) == 1
    row_with = np.empty(len(own) + len(in_X), dtype=np.intp)
    row_with[codes[1]] = np.arange(len(in_X))
    return np.where(once[codes[0]], row_with[codes[0]], -1)


def _column_digests(table: Table) -> Iterator[tuple[int, int]]:
    """The position and a hash of each column that varies."""
    weights = hash_cells(np.arange(n_rows(table)) + 1) | np.uint64(1)
    for positions, block in column_blocks(table):
        if sparse.issparse(block):
            hashes = sparse.csr_array(
                (hash_cells(block.data, bits=_BITS), block.indices, block.indptr), block.shape
            )
            digests, varies = hashes.T @ weights, np.ones(len(positions), dtype=bool)
        else:
            cells = hash_cells(block, bits=_BITS).reshape(len(weights), -1)
            digests, varies = weights @ cells, (cells != cells[0]).any(axis=0)
        yield from zip(positions[varies].tolist(), digests[varies].tolist(), strict=True)
