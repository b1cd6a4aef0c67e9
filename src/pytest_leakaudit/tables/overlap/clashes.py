"""Rows that clash with a row of an earlier split, and how a result lists them.

Every check gives `partners`: for each row of the stacked splits, the row it clashes with, or -1.
"""

from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from ...core.hashing import Hashes, first_equal
from ...core.tables import Array, Rows
from ...core.text import counted
from .stacking import StackedTable

_MOST_LISTED = 10


@dataclass(frozen=True)
class Overlap:
    """Rows of one split that clash with an earlier split.

    Attributes
    ----------
    split, earlier : str
        The names of the two splits.
    count : int
        How many rows of `split` clash.
    rows, earlier_rows : tuple of int
        The positions of the first ten, and of the rows that they clash with.
    similarities : tuple of float
        For near copies, the similarity of each listed pair. The closest come first.
    """

    split: str
    earlier: str
    count: int
    rows: tuple[int, ...]
    earlier_rows: tuple[int, ...]
    similarities: tuple[float, ...] = ()

    def describe(self, clash: str) -> str:
        pairs = zip(self.rows[:3], self.earlier_rows, strict=False)
        examples = [f"{self.split}[{a}] and {self.earlier}[{b}]" for a, b in pairs]
        for place, similarity in enumerate(self.similarities[:3]):
            examples[place] += f" ({similarity:.3f})"
        listed = ", ".join([*examples, "..."] if self.count > 3 else examples)
        return f"{counted(self.count, 'row')} of {self.split} {clash} {self.earlier}: {listed}"


def overlaps(
    table: StackedTable, partners: Rows, similarity: Array | None = None
) -> tuple[Overlap, ...]:
    """One entry for each pair of splits, with positions within those."""
    names, found = list(map(str, table.tables)), []
    for split, earlier, rows in islice(table.by_pair_of_splits(partners), _MOST_LISTED):
        if similarity is not None:
            rows = rows[np.argsort(-similarity[rows], kind="stable")]
        listed = rows[:_MOST_LISTED]
        own = tuple((listed - table.bounds[split]).tolist())
        others = tuple((partners[listed] - table.bounds[earlier]).tolist())
        scores = () if similarity is None else tuple(similarity[listed].tolist())
        found.append(Overlap(names[split], names[earlier], len(rows), own, others, scores))
    return tuple(found)


def shared_values(table: StackedTable, hashes: Hashes) -> Rows:
    """Each row's partner is the first row of an earlier split that has its hash."""
    first = first_equal(hashes)
    return np.where(table.in_earlier_split(first), first, -1)


def early_and_tied(table: StackedTable, times: Array) -> tuple[Rows, Rows]:
    """The rows from before the last time of the earlier splits, and those at that very time."""
    latest = np.repeat([-1, *(np.argmax(times[:end]) for end in table.bounds[1:-1])], table.sizes)
    return np.where(times < times[latest], latest, -1), np.where(times == times[latest], latest, -1)


def overlapping_spans(table: StackedTable, starts: Array, ends: Array) -> Rows:
    """Of the earlier spans that start by a span's end, the one that ends last must miss it."""
    partners = np.full(table.n_rows, -1)
    for first, stop in pairwise(table.bounds[1:]):
        order = np.argsort(starts[:first], kind="stable")
        records = order[ends[order] == np.maximum.accumulate(ends[order])]
        before = starts[records].searchsorted(ends[first:stop], "right") - 1
        meets = (before >= 0) & (ends[records[before]] >= starts[first:stop])
        partners[first:stop] = np.where(meets, records[before], -1)
    return partners
