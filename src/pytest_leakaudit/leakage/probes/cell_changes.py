"""New values for some cells of a table's columns.

Most changes use only values that already occur in the column, which any code must accept:

| change | each cell takes |
|---|---|
| highest, lowest | the column's last or first value |
| extremes | one of those two, in equal shares |
| middle | the value nearest to halfway between them; inner: only cells that held one of the two |
| shuffled | the cell of a random row |
| nudged | the next value up, or the one below the highest: the mildest change |
| missing | a gap, if the column has any |

The others invent values, which code may refuse:

| change | the cells |
|---|---|
| gaps | go missing; scattered: a few do; graded: from none in the first column to all in the last |
| above, below | leave their range; texts become new ones, longer or first in order |
| outlying | lie above their range, from just above to far |
| later | move up, so that what was sorted last stays last |
"""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, Literal, get_args

import numpy as np

from ...core.columns import holds_dates
from ...core.dates import shift_years
from ...core.tables import Array, Rows, is_missing

Borrowing = Literal[
    "highest", "lowest", "extremes", "middle", "inner", "shuffled", "nudged", "missing"
]
Removing = Literal["gaps", "scattered", "graded"]
Moving = Literal["above", "below", "outlying", "later"]
Change = Borrowing | Removing | Moving

# As in "$1,200" or "45 kg".
NUMBER_IN_TEXT = re.compile(r"(\W{0,3})(\d[\d,]*)([\d. ]*\D{0,6})")

BORROWING, REMOVING, MOVING = map(get_args, (Borrowing, Removing, Moving))

# A few rows that rise this many spans together make all columns skewed, and nearly collinear.
# Some rise less, so that they drown the others once all are scaled, and even classes change.
_FAR = np.array([4, 30, 30, 30, 30, 30, 30])
# In spans. Any rule for outliers draws its line in between.
_OUTLYING = 0.02, 4
# After this many years, dates fall on the same weekdays again.
_SAME_CALENDAR_YEARS = 28
# At most one cell in this many of a column is a scattered gap, so none looks too empty to keep.
_SCATTER = 8


def borrowed(cells: Array, pool: Array, change: Change, rng: np.random.Generator) -> Array:
    """New `cells` from the same columns of `pool`. Both are matrices of numbers."""
    if change == "missing":
        gappy = is_missing(pool).any(axis=0)
        return np.where(gappy, np.nan, cells) if gappy.any() else cells
    if change == "shuffled":
        return np.resize(rng.permuted(pool, axis=0), cells.shape)
    low, high = value_range(pool)
    if change in ("highest", "lowest"):
        return np.broadcast_to(high if change == "highest" else low, cells.shape)
    if change == "extremes":
        halves = np.broadcast_to(np.arange(len(cells))[:, None] % 2 == 0, cells.shape)
        new = np.where(rng.permuted(halves, axis=0), high, low)
    elif change in ("middle", "inner"):
        distance = np.nan_to_num(np.abs(pool - (low / 2 + high / 2)), nan=np.inf)
        new = np.take_along_axis(pool, distance.argmin(axis=0)[None], axis=0)
        new = new if change == "middle" else np.where((cells > low) & (cells < high), cells, new)
    else:
        new = np.column_stack(list(map(_neighbours, cells.T, pool.T)))
    return np.where(is_missing(cells), cells, new)


def _neighbours(cells: Array, pool: Array) -> Array:
    distinct = np.unique(pool[np.isfinite(pool)])
    if len(distinct) < 2:
        return cells
    following = np.searchsorted(distinct, cells, side="right")
    return np.asarray(distinct[np.where(following < len(distinct), following, -2)])


def removed(
    n_rows: int, places: Rows, width: int, change: Change, rng: np.random.Generator
) -> Array:
    """Which cells go missing, in the columns at `places` among the `width` that change."""
    if change == "gaps":
        return np.ones((n_rows, len(places)), dtype=bool)
    if change == "graded":
        return np.asarray(rng.permutation(n_rows)[:, None] < n_rows * (places + 0.5) / width)
    # Every column gets a gap and, where there is room, half of the rows get none.
    period = max(1, min(n_rows, max(2 * width, _SCATTER)))
    return np.asarray(np.arange(n_rows)[:, None] % period == places % period)


def moved(
    values: Array, rows: Rows, change: Change, dtype: np.dtype[Any], ids: Any, position: Any = 0
) -> Array:
    """The cells of `rows` beyond their column's range, but within that of `dtype`.

    Positive numbers stay positive, as prices and the arguments of logarithms must, unless that
    leaves no room or would make `ids` collide.
    """
    cells, (low, high) = values[rows], value_range(values)
    if dtype.kind == "M":  # by whole days, which keeps dates at midnight
        step = (high - low).astype("m8[D]") + np.timedelta64(1, "D")
        return np.asarray(cells - step if change == "below" else cells + step)
    whole = dtype.kind in "iu"
    limits = np.iinfo(dtype) if whole else np.finfo(dtype)
    low, high = (np.nan_to_num(np.asarray(end, dtype=float)) for end in (low, high))
    span = np.where(high > low, high - low, np.abs(high) + 1)
    if change == "outlying":
        distances = np.geomspace(*_OUTLYING, len(rows)).reshape(-1, *[1] * (cells.ndim - 1))
        outliers = np.minimum(high + span * distances, limits.max // 2)
        outliers = (np.floor(outliers) if whole else outliers).astype(cells.dtype)
        return np.asarray(np.maximum(cells, outliers))
    room = low - float(limits.min) if change == "below" else float(limits.max) - high
    spans = _FAR[position % len(_FAR)] if change == "above" else 2
    step = np.minimum(span * spans, np.minimum(room, limits.max // 2))
    step = step.astype(cells.dtype)
    if change != "below":
        return np.asarray(cells + step)
    with np.errstate(all="ignore"):
        positive = np.maximum(cells - step, 1) if whole else cells * (low / high / 2)
    stays_positive = (low > whole) & ~np.asarray(ids)
    return np.asarray(np.where(stays_positive, positive.astype(cells.dtype), cells - step))


def moved_objects(values: Array, rows: Rows, change: Change) -> Array | None:
    """Like `moved`, for texts, lists, records and boxed numbers; None if they cannot move."""
    present = ~is_missing(values)
    cells, kinds = values[rows].astype(object), set(map(type, values[present].tolist()))
    filled = np.flatnonzero(present[rows])
    if kinds and kinds <= {int, float}:
        numbers = np.array(values[present].tolist())
        among = np.cumsum(present)[rows[filled]] - 1
        cells[filled] = moved(numbers, among, change, numbers.dtype, False)
    elif kinds and (kinds <= {list, tuple} or kinds == {dict}):
        return _moved_containers(values, np.flatnonzero(present), rows, change)
    elif kinds == {str} and holds_dates(values):
        years = -_SAME_CALENDAR_YEARS if change == "below" else _SAME_CALENDAR_YEARS
        shifted = {text: text and shift_years(text, years) for text in set(cells[filled])}
        cells[filled] = [shifted[text] for text in cells[filled]]
    elif kinds != {str} or change == "later":
        return None
    elif all(map(NUMBER_IN_TEXT.fullmatch, values[present])):
        # No new number equals an old one, which a join on ids would notice.
        n_digits = max(len(NUMBER_IN_TEXT.split(text)[2]) for text in values[present])
        new = rf"\g<1>{'-' if change == 'below' else '9' * n_digits}\2\3"
        cells[filled] = [NUMBER_IN_TEXT.sub(new, text, count=1) for text in cells[filled]]
    else:
        longest = max(values[present], key=len)
        word = " unseen" if " " in longest else "unseen"
        padding = word * (1 + len(longest) // 3)  # more words than any other text, too
        cells[filled] = (
            f"!{word} " + cells[filled] if change == "below" else cells[filled] + padding
        )
    return cells


def _moved_containers(values: Array, present: Rows, rows: Rows, change: Change) -> Array:
    """Each key of records is a column; so are all items of lists, which grow if lengths vary."""
    are_records = isinstance(values[present[0]], dict)
    places: dict[Hashable, list[tuple[int, Any]]] = defaultdict(list)
    for row in present.tolist():
        for key in values[row] if are_records else range(len(values[row])):
            places[key if are_records else None].append((row, key))
    copy = dict if are_records else list
    edited: dict[int, Any] = {row: copy(values[row]) for row in np.intersect1d(rows, present)}
    for members in places.values():
        items = np.fromiter((values[row][key] for row, key in members), dtype=object)
        chosen = np.flatnonzero([row in edited for row, _ in members])
        if (changed := moved_objects(items, chosen, change)) is not None:
            for position, item in zip(chosen, changed, strict=True):
                row, key = members[position]
                edited[row][key] = item
    lengths = set(map(len, values[present]))
    grow = change == "above" and not are_records and len(lengths) > 1
    cells = values.copy()
    for row, new in edited.items():
        cells[row] = type(cells[row])(new * (max(lengths) // len(new) + 1) if grow and new else new)
    return cells[rows]


def value_range(values: Array) -> tuple[Array, Array]:
    """The lowest and highest finite value of each column."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    if values.dtype.kind == "f" and np.isinf([low, high]).any():
        return value_range(np.where(np.isinf(values), np.nan, values))
    return low, high
