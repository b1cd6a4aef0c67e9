"""The group, the time and the span of each row, read alike from every split."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...core.columns import Column, in_time_order, joined, read_row_values
from ...core.hashing import Hashes, hash_cells, hash_texts
from ...core.tables import Array, Table, is_missing, is_series, n_rows
from .stacking import ValueCounts
from .texts import normalised


def read_split_groups(groups: Any, splits: Mapping[Any, Table]) -> Hashes:
    """A hash of the group of each row, in all splits in turn."""
    way_out = "give every row a group, one of its own if it stands alone"
    parts = list(_read_parts("groups", groups, splits, way_out).values())
    if (column := joined(parts)).kind != "text":
        return hash_cells(column)
    hashes = column.by_row(hash_texts(column.values, partial(normalised, fold_case=False)))
    if (numbers := column.as_numbers()) is None:
        return hashes
    # "7" and "007" are one group, unless a split that holds both shows that they are two.
    bounds = np.cumsum([0, *map(n_rows, splits.values())])
    spelt, valued = (ValueCounts(each, bounds) for each in (hashes, hash_cells(numbers)))
    return hash_cells(numbers) if valued.n_distinct == spelt.n_distinct else hashes


def read_split_times(time: Any, splits: Mapping[Any, Table]) -> Array:
    """The times of all rows in turn, as numbers or datetime64."""
    return _on_one_clock("time", _read_parts("time", time, splits))


def read_split_spans(spans: Any, splits: Mapping[Any, Table]) -> tuple[Array, Array]:
    """The start and the end of each row. `spans` is two names, or maps splits to two arrays."""
    pairs = spans.values() if isinstance(spans, Mapping) else [spans]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(
            'spans must name two columns, as in spans=("start", "end"), or map each split to its '
            f"starts and ends, got {spans!r:.80}"
        )
    parts: dict[str, Column] = {}
    for i, side in enumerate(("starts", "ends")):
        given = {k: v[i] for k, v in spans.items()} if isinstance(spans, Mapping) else spans[i]
        read = _read_parts(f"spans[{i}]", given, splits)
        parts |= {f"the {side} of {name}": part for name, part in read.items()}
    starts, ends = np.split(_on_one_clock("spans", parts), 2)
    if (backwards := ends < starts).any():
        raise ValueError(
            f"spans end before they start in {backwards.sum():,} of {len(starts):,} rows: name the "
            "start first, and the end rather than the length"
        )
    return starts, ends


def _on_one_clock(argument: str, parts: dict[str, Column]) -> Array:
    # Read together, a date in one split can settle the order of day and month in another.
    if all(part.kind == "text" for part in parts.values()):
        return in_time_order(argument, joined(list(parts.values()))).cells
    read = {name: in_time_order(f"{argument} in {name}", part) for name, part in parts.items()}
    for what, having in (
        ("dates", [name for name, part in read.items() if part.kind == "time"]),
        ("a time zone", [name for name, part in read.items() if part.wall_clock is not None]),
    ):
        if lacking := having and [name for name in read if name not in having]:
            raise ValueError(
                f"{argument} has {what} in {having[0]} but not in {lacking[0]}: convert one of them"
            )
    return np.concatenate([part.cells for part in read.values()])


def _read_parts(
    argument: str,
    given: Any,
    splits: Mapping[Any, Table],
    if_missing: str = "drop the rows whose time is unknown",
) -> dict[str, Column]:
    if isinstance(given, Mapping) and set(given) != set(splits):
        raise ValueError(
            f"{argument} has the names {list(given)!r}, but splits has {list(splits)!r}: "
            "give one array for each split"
        )
    if not isinstance(given, Mapping | Hashable) or is_series(given):
        raise TypeError(
            f"{argument} must be a column's name, or map the names {list(splits)!r} to arrays, "
            f"got {type(given).__name__}"
        )
    parts = {}
    for name, table in splits.items():
        values = given[name] if isinstance(given, Mapping) else given
        try:
            part = parts[repr(name)] = read_row_values(argument, values, table, "split")
        except (TypeError, ValueError) as error:
            raise type(error)(f"in splits[{name!r}], {error}") from None
        if (gaps := is_missing(part.values)).any():
            row = np.argmax(part.by_row(gaps))
            raise ValueError(f"{argument} is missing at row {row} of {name!r}: {if_missing}")
    return parts
