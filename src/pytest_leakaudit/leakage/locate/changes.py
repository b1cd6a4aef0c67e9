"""One part of a value in both runs, and the tests by which it is a mere copy of another."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.tables import Array
from .steps import Form, Hashed, Layout

_SAMPLE = 2_000  # cells that a test looks at; a column that is no copy fails within a few


@dataclass(frozen=True)
class Change:
    """A part in the real and in the probed run; None where a run has no such part."""

    real: Hashed | None
    probed: Hashed | None

    @property
    def part(self) -> Hashed:
        return self.real or self.probed  # type: ignore[return-value]

    @property
    def form(self) -> Form:
        return self.part.form

    @property
    def name(self) -> Hashable:
        return self.part.name

    @property
    def layout(self) -> Layout | None:
        return self.part.layout

    @property
    def length(self) -> int | None:
        return self.layout.length if self.layout else None

    @property
    def width(self) -> int:
        return self.layout.width if self.layout else 0

    @property
    def size(self) -> int:
        return self.width * (self.length or 0)

    @property
    def in_table(self) -> bool:
        """Whether it has other columns beside it."""
        return self.width > 1

    @property
    def digests(self) -> tuple[int | None, int | None]:
        return getattr(self.real, "digest", None), getattr(self.probed, "digest", None)

    @property
    def unordered(self) -> tuple[int | None, int | None]:
        return getattr(self.real, "unordered", None), getattr(self.probed, "unordered", None)

    @property
    def is_reordered(self) -> bool:
        """Whether both runs have the same cells, in another order."""
        real, probed = self.unordered
        return real is not None and real == probed

    @cached_property
    def cells_of_each_run(self) -> list[Array]:
        """The hashes of the cells in the real and in the probed run; empty if they are not kept."""
        real, probed = _cells_of(self.real), _cells_of(self.probed)
        return [] if real is None or probed is None else alike([real, probed])

    @property
    def cells(self) -> list[Array]:
        """The same, if both runs have as many."""
        both = self.cells_of_each_run
        return both if both and len(both[0]) == len(both[1]) else []

    @cached_property
    def rows(self) -> Array:
        """The positions of the cells that differ."""
        real, probed = self.cells or (0, 0)
        return np.flatnonzero(real != probed).astype(np.int32)

    @cached_property
    def transitions(self) -> tuple[Array, Array]:
        """Each distinct pair of a cell and what it became, and how often it occurs."""
        real, probed = (c[self.rows].astype(np.uint16) for c in self.cells or (self.rows,) * 2)
        return np.unique(real.astype(np.uint32) << 16 | probed, return_counts=True)

    @cached_property
    def differing(self) -> list[Array]:
        """The cells that differ, of each run; where one has more, those that the other lacks."""
        if self.cells:
            return [cells[self.rows] for cells in self.cells]
        both = self.cells_of_each_run
        return [own[~np.isin(own, other)] for own, other in zip(both, both[::-1], strict=True)]

    @property
    def share_spared(self) -> float:
        return 1 - len(self.differing[0]) / (self.length or 1) if self.differing else 0

    @cached_property
    def n_distinct(self) -> int:
        """Among its first cells."""
        return 0 if self.part.cells is None else len(np.unique(self.part.cells[:_SAMPLE]))

    def is_drawn_from(self, sources: Sequence["Change"]) -> bool:
        """Whether each cell that differs is found in the sources, in both runs."""
        known = [both for source in sources if (both := source.cells_of_each_run)]
        if not (self.differing and known):
            return False
        if any(real.dtype == np.uint16 for real, _ in (self.differing, *known)):
            # Two bytes alone would prove nothing, so a cell must also turn into the same other.
            pairs = np.concatenate([source.transitions[0] for source in sources])
            return bool(self.cells and np.isin(self.transitions[0][:_SAMPLE], pairs).all())
        runs = zip(self.differing, *known, strict=True)
        return all(np.isin(own[:_SAMPLE], np.concatenate(theirs)).all() for own, *theirs in runs)

    def changes_like(self, source: "Change") -> bool:
        """Whether classes turn into each other as often as in `source`, however they are spelt."""
        own, theirs = (np.sort(change.transitions[1]) for change in (self, source))
        # With fewer changes, or with values that never repeat, the counts could agree by chance.
        return bool(len(own) and own[0] > 2 and np.array_equal(own, theirs))

    def recodes(self, source: "Change") -> bool | None:
        """Whether one rule turns each cell of `source` into this one's, in both runs.

        None where no value repeats, so that any result would fit a rule.
        """
        if not (self.cells and source.cells) or len(self.cells[0]) != len(source.cells[0]):
            return False
        if not np.isin(self.rows, source.rows).all():
            return False
        others = np.arange(len(self.cells[0]))[:_SAMPLE]
        others = others[source.cells[0][others] == source.cells[1][others]]
        before, after = (
            np.concatenate([real[source.rows], probed[source.rows], real[others]])
            for real, probed in (source.cells, self.cells)
        )
        distinct = len(np.unique(before))
        clashes = len(np.unique(before.astype(np.uint64) << np.uint64(32) | after)) - distinct
        # A rolling maximum has the cells of other rows. A rule for distinct values would not.
        own, theirs = (cells[:_SAMPLE] for cells in alike([self.cells[0], source.cells[0]]))
        if 2 * distinct > len(before) and np.mean(np.isin(own, theirs) & (own != theirs)) > 0.5:
            return False
        # Among hundreds of two-byte hashes, different values begin to look alike.
        if distinct == len(before) or (before.dtype == np.uint16 and distinct > 100):
            return None
        return clashes == 0


def _cells_of(part: Hashed | None) -> Array | None:
    if part is None or part.form in ("scalar", "text"):
        return np.array([part.digest] if part else [], np.uint32)
    return part.cells


def alike(columns: Sequence[Array]) -> list[Array]:
    """Cut hashes to the shortest among them."""
    dtype = min((cells.dtype for cells in columns), key=lambda dtype: dtype.itemsize)
    return [cells.astype(dtype, copy=False) for cells in columns]


def is_rotation(part: Hashed, source: Hashed) -> bool:
    """`np.roll` moves values past their rows, where a sort moves the rows."""
    if part.cells is None or source.cells is None or part.form == "index":
        return False
    own, theirs = alike([part.cells, source.cells])
    starts = np.flatnonzero(theirs == own[0])
    return any(
        np.array_equal(own, np.roll(theirs, -start)) for start in {*starts[:3], *starts[-3:]} - {0}
    )
