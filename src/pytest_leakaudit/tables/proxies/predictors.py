"""The columns of any table as blocks of floats, with the flags that can be read off them."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from ...core.columns import Column, column_blocks, is_matrix, read_column
from ...core.tables import Array, Rows, Table, factorize
from ..names import given_names, not_ignored
from .text_parts import numbers_in, word_flags

Through = Literal["values", "missingness", "a word", "a number", "predictable gaps"]

_BATCH_CELLS = 2**16  # so that a batch stays in the processor's cache
_ROWS_PER_TEXT = 10  # texts that recur less often are searched for words and numbers as well


class SingleColumn(NamedTuple):
    """A column, or a flag or number made from it. NaN stands for a missing value."""

    column: Hashable
    through: Through
    values: Array
    is_category: bool = False


class AuditedColumns:
    """The columns of a table. Those in `ignore`, which may name `labels` too, are not `wanted`."""

    def __init__(
        self, table: Table, ignore: Sequence[Hashable], labels: Sequence[Hashable]
    ) -> None:
        self.blocks = column_blocks(table)
        self._names = given_names(table) or range(sum(len(own) for own, _ in self.blocks))
        self.wanted = not_ignored(self._names, ignore, labels)
        if not self.wanted.any():
            raise ValueError("X has no column to audit, beside the label and those in `ignore`")

    def predictor_batches(self, wanted: Array, rows: Rows) -> Iterator[list[SingleColumn]]:
        """The predictors made from these `rows` of the `wanted` columns, but for constant ones."""
        step = max(1, _BATCH_CELLS // len(rows))
        predictors = (p for one in self._read(wanted, rows, step) for p in _with_missingness(one))
        while batch := list(islice(predictors, step)):
            yield batch

    def _read(self, wanted: Array, rows: Rows, step: int) -> Iterator[SingleColumn]:
        for positions, block in self.blocks:
            places = np.flatnonzero(wanted[positions])
            if is_matrix(block):
                block = block[rows].tocsc() if sparse.issparse(block) else block
                for chosen in np.split(places, range(step, len(places), step)):
                    part = block[:, chosen]
                    part = part.toarray() if sparse.issparse(part) else part[rows]
                    columns = np.ascontiguousarray(part.T, dtype=float)
                    for position, values in zip(positions[chosen], columns, strict=True):
                        yield SingleColumn(self._names[position], "values", values)
            elif len(places):
                yield from _from_column(
                    self._names[positions[0]], read_column(block).parsed(), rows
                )


def _with_missingness(predictor: SingleColumn) -> Iterator[SingleColumn]:
    gaps = np.isnan(predictor.values)
    if gaps.any() and not gaps.all():
        yield SingleColumn(predictor.column, "missingness", gaps.astype(float))
    if np.fmin.reduce(predictor.values) < np.fmax.reduce(predictor.values):
        yield predictor


def _from_column(name: Hashable, column: Column, rows: Rows) -> Iterator[SingleColumn]:
    if column.kind != "text":
        numbers = column.microseconds if column.kind == "time" else column.values
        yield SingleColumn(name, "values", column.by_row(numbers)[rows].astype(float))
        return
    texts, codes = factorize(column.values)  # sorted, so that bins gather ids with one prefix
    codes = column.by_row(codes)[rows]
    yield SingleColumn(name, "values", np.where(codes < 0, np.nan, codes), is_category=True)
    if _ROWS_PER_TEXT * len(texts) > len(rows):
        yield from (SingleColumn(name, "a word", flag) for flag in word_flags(texts, codes))
        yield from (SingleColumn(name, "a number", part) for part in numbers_in(texts, codes))
