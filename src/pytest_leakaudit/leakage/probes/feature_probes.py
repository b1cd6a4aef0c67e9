"""Change some rows of a table, keeping its type, shape, index and dtypes."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import narwhals as nw
import numpy as np
from scipy import sparse

from ...core.blocks import Block, group_columns, read_block, with_cells, with_columns
from ...core.columns import read_column
from ...core.replacing import with_columns_of
from ...core.tables import (
    Array,
    Rows,
    Table,
    as_array,
    column_names,
    dtype_of,
    factorize,
    is_frame,
    is_missing,
    is_pandas,
    is_series,
    is_tensor,
    n_rows,
    refill_rows,
    series_of,
    table_like,
    take_rows,
)
from ..trials import Mask
from .cell_changes import (
    BORROWING,
    MOVING,
    REMOVING,
    Change,
    borrowed,
    moved,
    moved_objects,
    removed,
)

# Rows enough to tell columns of few values from measurements.
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class ChangeRows:
    """A change of `rows`, in the columns that are `chosen` and not `spared`.

    Values are borrowed from the rows `among`, or from all. Ids take no other row's value, or a
    join on them would multiply the rows. A gap turns NumPy's integers into floats, as in a file.
    """

    change: Change
    rows: Rows
    spared: Collection[Hashable] = ()  # by name
    chosen: Mask | None = None  # by position
    among: Rows | None = None

    def __call__(self, X: Table) -> Table:
        return Features(X).changed([self])


@dataclass(frozen=True, eq=False)
class Profile:
    """What each column holds. A sparse matrix counts as one column of measurements."""

    spread: Array  # the standard deviation of numbers; 0 for other kinds
    varies: Mask
    discrete: Mask  # on average, each value comes at least twice
    fractional: Mask
    gappy: Mask
    numeric: Mask

    @property
    def measured(self) -> Mask:
        """Numbers that are no codes or keys."""
        return self.fractional | (self.numeric & ~self.discrete)


class Features:
    """A table, read once for any number of changes."""

    def __init__(self, X: Table) -> None:
        self.X, self.n_rows = X, n_rows(X)
        self.names = [0] if sparse.issparse(X) else column_names(X)
        self._groups: list[Rows] = []
        self._others: dict[int, _Series] = {}
        if is_frame(X):
            self._groups, rest = group_columns(X)
            each = zip(rest, series_of(X, rest), strict=True)
            self._others = {position: _Series(series, X) for position, series in each}
        elif is_series(X):
            self._others = {0: _Series(X, X)}
        elif not sparse.issparse(X):
            self._array = as_array(X)
            self._flat = self._array.reshape(self.n_rows, -1)
            if self._flat.dtype.kind in "biuf":
                self._groups = [np.arange(len(self.names))]
            else:
                self._others = {j: _Series(cells, X) for j, cells in enumerate(self._flat.T)}

    def _block(self, group: Rows) -> Array:
        return read_block(self.X, group).values if is_frame(self.X) else self._flat

    def matrices(self) -> Iterator[Block]:
        """All dense columns as numbers: their own, or the ranks of their values."""
        for group in self._groups:
            yield Block(group, self._block(group))
        for position, series in self._others.items():
            yield Block(np.array([position]), series.ranks)

    @cached_property
    def profile(self) -> Profile:
        width = len(self.names)
        found = Profile(np.zeros(width), *np.zeros((5, width), dtype=bool))
        if sparse.issparse(self.X):
            found.varies[0] = found.fractional[0] = found.numeric[0] = True
        sample = np.random.default_rng(0).permutation(self.n_rows)[:_SAMPLE]
        for positions, values in self.matrices():
            cells = np.sort(values[sample].astype(float), axis=0)
            known = np.isfinite(cells)
            n_distinct = known[0] + ((cells[1:] != cells[:-1]) & known[1:]).sum(axis=0)
            found.discrete[positions] = 2 * n_distinct <= known.sum(axis=0)
            found.gappy[positions] = is_missing(values).any(axis=0)
            found.varies[positions] = np.fmin.reduce(values) < np.fmax.reduce(values)
            if (other := self._others.get(positions[0])) is not None:
                if (numbers := other.numbers) is None:
                    continue
                cells = numbers[sample, None].astype(float)
            cells[~np.isfinite(cells)] = 0
            found.numeric[positions] = values.dtype != bool
            found.fractional[positions] = (cells != np.round(cells)).any(axis=0)
            with np.errstate(over="ignore"):
                found.spread[positions] = cells.std(axis=0)
        return found

    @cached_property
    def ids(self) -> Mask:
        """The columns of a frame that hold another whole number or word in every row."""
        ids = np.zeros(len(self.names), dtype=bool)
        for positions, values in self.matrices() if is_frame(self.X) else ():
            other = self._others.get(positions[0])
            if values.dtype.kind in "iu" or (other is not None and other.may_be_id):
                ordered = np.sort(values, axis=0)
                ids[positions] = (ordered[1:] > ordered[:-1]).all(axis=0)
        return ids

    def edit(self, steps: Sequence[ChangeRows]) -> Callable[[Table], Table]:
        """For a trial. The changed table is made when it is needed, and is not kept."""
        return lambda _: self.changed(steps)

    def changed(self, steps: Sequence[ChangeRows]) -> Table:
        """The table after each step in turn. All steps draw their values from the true table."""
        if sparse.issparse(self.X):
            return _changed_sparse(self.X, steps)
        plan = [(step, self._columns_of(step)) for step in steps if len(step.rows)]
        blocks = [block for group in self._groups for block in self._changed_blocks(group, plan)]
        series = {
            position: other.changed([(s, c) for s, c in plan if c[position]], position)
            for position, other in self._others.items()
            if any(columns[position] for _, columns in plan)
        }
        if is_frame(self.X):
            return with_columns(self.X, blocks, series)
        if not (blocks or series) or is_series(self.X):
            return series.get(0, self.X)
        if blocks:
            return table_like(self.X, blocks[0].values.reshape(self._array.shape))
        columns = [series.get(j, cells) for j, cells in enumerate(self._flat.T)]
        table = np.stack(columns, axis=1).reshape(self._array.shape)
        return table_like(self.X, table.astype(str) if self._array.dtype.kind == "U" else table)

    def _columns_of(self, step: ChangeRows) -> Mask:
        columns = np.ones(len(self.names), dtype=bool) if step.chosen is None else step.chosen
        if step.spared:
            columns = columns & [name not in step.spared for name in self.names]
        return columns if step.change in MOVING else columns & ~self.ids

    def _changed_blocks(self, group: Rows, plan: list[tuple[ChangeRows, Mask]]) -> list[Block]:
        if not (plan := [(step, columns) for step, columns in plan if columns[group].any()]):
            return []
        values = self._block(group)
        new, kind = values.copy(order="K"), values.dtype.kind
        gaps = np.zeros(values.shape, dtype=bool)
        for step, columns in plan:
            rng, wanted = np.random.default_rng([group[0], step.rows[0]]), columns[group]
            if step.change in REMOVING:
                if kind == "f" or not (kind == "b" or is_tensor(self.X)):
                    places = np.cumsum(columns)[group] - 1
                    gone = removed(len(step.rows), places, columns.sum(), step.change, rng)
                    gaps[step.rows] |= gone & wanted
                continue
            if step.change in BORROWING or kind == "b":
                pool = values if step.among is None else values[step.among]
                change = step.change if step.change in BORROWING else "nudged"
                cells = borrowed(values[step.rows], pool, change, rng)
            else:
                ids = self.ids[group] if step.change == "below" else False
                cells = moved(values, step.rows, step.change, values.dtype, ids, group)
            new[step.rows] = cells if wanted.all() else np.where(wanted, cells, new[step.rows])
        if not (gappy := gaps.any(axis=0)).any():
            return [Block(group, new)]
        if kind == "f" or gappy.all() or not is_frame(self.X):
            return [Block(group, np.where(gaps, np.nan, new))]
        widened = np.where(gaps, np.nan, new)[:, gappy]
        return [Block(group[gappy], widened), Block(group[~gappy], new[:, ~gappy])]


class _Series:
    """A column that is not plain numbers. It borrows whole cells, which suits any dtype."""

    def __init__(self, series: Table, table: Table) -> None:
        self.series = series
        # scikit-learn's imputers take only NaN for a gap, which is also what pandas reads.
        self._gap = np.nan if isinstance(table, np.ndarray) or is_pandas(table) else None

    @cached_property
    def ranks(self) -> Array:
        """A one-column matrix of each cell's place in order, NaN at a gap."""
        column = read_column(self.series).parsed()
        codes = column.by_row(factorize(column.values)[1])
        return np.where(codes < 0, np.nan, codes)[:, None]

    @cached_property
    def is_categorical(self) -> bool:
        return dtype_of(self.series) in (nw.Categorical, nw.Enum)

    @property
    def numbers(self) -> Array | None:
        column = read_column(self.series)
        return column.cells if column.kind == "number" and not self.is_categorical else None

    @property
    def may_be_id(self) -> bool:
        cell = as_array(take_rows(self.series, np.arange(1)))[0]
        return isinstance(cell, int | np.integer) or (isinstance(cell, str) and " " not in cell)

    def changed(self, plan: list[tuple[ChangeRows, Mask]], position: int) -> Table:
        donors = np.arange(len(self.series))
        invented: list[tuple[Rows, Array]] = []
        for step, columns in plan:
            rng = np.random.default_rng([position, step.rows[0]])
            if step.change in BORROWING:
                pool = self.ranks if step.among is None else self.ranks[step.among]
                ranks = borrowed(self.ranks[step.rows], pool, step.change, rng)
                donors[step.rows] = self._rows_holding(ranks[:, 0], step.rows)
            elif step.change in REMOVING:
                place = np.array([columns[:position].sum()])
                gaps = removed(len(step.rows), place, columns.sum(), step.change, rng)
                invented += self._gaps(step.rows[gaps[:, 0]])
            elif (cells := self._moved(step, position)) is not None:
                invented.append((step.rows, cells))
            elif step.change == "later" and dtype_of(self.series) != nw.Enum:  # its own order
                ranks = np.minimum(self.ranks[step.rows, 0] + 1, np.fmax.reduce(self.ranks))
                donors[step.rows] = self._rows_holding(ranks, step.rows)
        series = refill_rows(self.series, donors)
        for rows, cells in invented:
            series = (
                with_columns_of(series, {0: 0}, cells, rows)
                if is_series(series)
                else with_cells(series, rows, cells)
            )
        return series

    def _rows_holding(self, ranks: Array, rows: Rows) -> Rows:
        """For each of `rows`, itself if it has its rank already, or else a row that has."""
        own, wanted = (np.nan_to_num(r, nan=-1).astype(np.intp) for r in (self.ranks[:, 0], ranks))
        holder = np.zeros(own.max() + 2, dtype=np.intp)
        holder[own] = np.arange(len(own))
        return np.where(own[rows] == wanted, rows, holder[wanted])

    def _gaps(self, rows: Rows) -> list[tuple[Rows, Array]]:
        values = as_array(self.series)
        if values.ndim > 1 or not len(rows):
            return []
        if values.dtype.kind == "M":
            return [(rows, np.full(len(rows), "NaT", dtype=values.dtype))]
        boxed = values.dtype == object and isinstance(values[rows[0]], str | int | float)
        if not (boxed or values.dtype.kind in "iuf"):
            return []
        if boxed or not is_series(self.series):
            return [(rows, np.full(len(rows), self._gap, dtype=object))]
        return [(rows, np.full(len(rows), np.nan))]

    def _moved(self, step: ChangeRows, position: int) -> Array | None:
        dtype = dtype_of(self.series)
        if self.is_categorical or dtype == nw.Boolean or (values := as_array(self.series)).ndim > 1:
            return None
        if values.dtype.kind in "iufM":
            limits = np.dtype(str(dtype).lower()) if dtype.is_integer() else values.dtype
            return moved(values, step.rows, step.change, limits, False, position)
        return moved_objects(values, step.rows, step.change) if values.dtype.kind in "OU" else None


def _changed_sparse(X: Table, steps: Sequence[ChangeRows]) -> Table:
    """Rows change whole, so that the matrix stays sparse: the highest is the fullest."""
    rows = sparse.csr_array(X)
    filled = np.diff(rows.indptr)
    donors, factor = np.arange(X.shape[0]), np.ones(X.shape[0], dtype=X.dtype)
    flattened, raised = np.zeros(X.shape[0], dtype=bool), donors[:0]
    for step in steps:
        flattened[step.rows] = step.change == "middle"
        if step.change in ("highest", "lowest"):
            donors[step.rows] = filled.argmax() if step.change == "highest" else filled.argmin()
        elif step.change in ("shuffled", "nudged", *MOVING):
            donors[step.rows] = np.roll(step.rows, 1)
            factor[step.rows] = 0 if step.change == "below" else 3 if step.change in MOVING else 1
        raised = step.rows if step.change == "above" else raised
    changed = sparse.csr_array(rows[donors].multiply(factor[:, None]))
    if flattened.any() and rows.nnz:  # they lose a column that the fullest row has
        lost = changed.indices == rows.indices[rows.indptr[filled.argmax()]]
        changed.data[lost & np.repeat(flattened, np.diff(changed.indptr))] = 0
    if len(raised):  # they gain the words that no row has used
        empty = np.flatnonzero(np.bincount(rows.indices, minlength=X.shape[1]) == 0)
        cells = np.ones(len(empty), dtype=X.dtype), (np.resize(raised, len(empty)), empty)
        changed = changed + sparse.csr_array(cells, shape=X.shape)
    changed.eliminate_zeros()
    for name in ("indices", "indptr"):  # scikit-learn's solvers refuse wider ones
        setattr(changed, name, getattr(changed, name).astype(rows.indptr.dtype))
    return type(X)(changed)
