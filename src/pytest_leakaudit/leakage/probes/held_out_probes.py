"""Probes that change the features of some held-out rows, and watch the other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.seeds import generator
from ...core.tables import Rows
from ..trials import Data, Fold, Mask, Probe, Trial
from .cell_changes import BORROWING, Change
from .feature_probes import ChangeRows, Features
from .split_keys import group_keys, side_keys

_STREAM = 6
# With a quarter of the rows in training and seven in eight of the others changed, two thirds of
# all rows change: enough to move a mode or a median.
_QUARTERS, _WATCHED_ONE_IN = 4, 8
# Each lies a third further out than the last; a probe moves a limit by more than that.
_OUTLIERS = 20

Steps = tuple[ChangeRows, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """A probe to be: `change` the `rows` of a table that `world` has altered for both runs.

    Where the true table keeps a step idle or a choice stable, a world wakes it.
    """

    name: str
    fold: Fold
    rows: Rows
    change: Steps
    world: Steps = ()
    world_name: str = ""

    @property
    def is_artificial(self) -> bool:
        """Whether watched rows are altered too, or values invented."""
        return bool(self.world) or any(step.change not in BORROWING for step in self.change)


class HeldOutProbes:
    """`drawn` says that the split is the audit's own, so that no code can rely on it."""

    def __init__(self, data: Data, seed: int, drawn: bool, told_of_split: bool) -> None:
        self.data, self.drawn, self.told_of_split = data, drawn, told_of_split
        self.rng = generator(seed, _STREAM)
        self.features = Features(data.X)
        self.profile = profile = self.features.profile
        if not (profile.varies | profile.gappy).any():
            raise ValueError("X has no column that varies: nothing can leak")
        self.units = np.arange(data.n_rows) if data.group_codes is None else data.group_codes
        self.group_keys = np.zeros_like(profile.varies)
        if data.group_codes is not None:
            self.group_keys = group_keys(self.features, data.group_codes)
        self._side_keys: dict[Fold, Mask] = {}
        self._worlds: dict[Steps, Trial] = {}
        self._baselines: dict[Fold | None, Trial] = {}

    def baseline(self, fold: Fold) -> Trial:
        shown = fold if self.told_of_split else None
        trial = Trial("the true features", shown, may_raise=self.drawn and bool(self._baselines))
        return self._baselines.setdefault(shown, trial)

    def probe(self, design: Design) -> Probe:
        def trial(name: str, steps: Steps) -> Trial:
            return Trial(name, design.fold, edit=self.features.edit(steps))

        watch = np.ones(self.data.n_rows, dtype=bool)
        watch[design.rows] = False
        real = self.baseline(design.fold)
        if design.world:
            real = self._worlds.setdefault(design.world, trial(design.world_name, design.world))
        return Probe(real, trial(design.name, design.world + design.change), watch)

    def quarters(self, folds: Sequence[Fold]) -> list[Fold]:
        """Splits that train on a quarter of the rows, with whole groups and every class."""
        rows = np.union1d(folds[0].train, folds[0].test)
        order = self.rng.permutation(rows)
        if self.data.group_codes is not None:
            rank = np.unique(self.units[order], return_inverse=True)[1]
        else:
            if self.data.labels is not None:
                order = order[np.argsort(self.data.labels.codes[order], kind="stable")]
            rank = np.arange(len(order))
        sides = (rank % _QUARTERS == quarter for quarter in np.unique(rank % _QUARTERS))
        return [Fold(np.sort(order[s]), np.sort(order[~s])) for s in sides if not s.all()]

    def halves(self, fold: Fold) -> tuple[Rows, Rows]:
        """The held-out rows in two parts, with each group whole."""
        units = self.rng.permutation(np.unique(self.units[fold.test]))
        first = np.isin(self.units[fold.test], units[::2])
        return fold.test[first], fold.test[first if first.all() else ~first]

    def most(self, fold: Fold) -> Rows:
        """All held-out rows but a few whole groups: never the last, so the latest rows change."""
        units = self.units[np.sort(fold.test)]
        distinct = units[np.sort(np.unique(units, return_index=True)[1])]
        return fold.test[~np.isin(self.units[fold.test], distinct[:-1:_WATCHED_ONE_IN])]

    def reordered(self, fold: Fold) -> Trial:
        """The held-out groups in another order, the rows of each in their own."""
        test, rows = np.sort(fold.test), np.arange(self.data.n_rows)
        rank = self.rng.permutation(self.units.max() + 1)[self.units[test]]
        if np.array_equal(order := np.argsort(rank, kind="stable"), np.arange(len(test))):
            order = np.argsort(-rank, kind="stable")
        rows[test] = test[order]
        return Trial("the held-out rows in another order", fold, rows=rows)

    def movable(self, fold: Fold) -> Mask:
        """The columns whose cells may leave their range without a row changing sides."""
        if fold not in self._side_keys:
            none = np.zeros_like(self.group_keys)
            self._side_keys[fold] = none if self.drawn else side_keys(self.features, fold)
        return ~self._side_keys[fold]

    def free(self, fold: Fold) -> Mask:
        """The columns in which a row may take any other's value, and stay in its group and side."""
        return self.movable(fold) & ~self.group_keys

    def borrowing(self, change: Change, fold: Fold, rows: Rows) -> Design:
        """Moves means, variances, projections and frequencies; with many `rows`, medians too."""
        free = self.free(fold)
        steps = (ChangeRows(change, rows, chosen=free),)
        keys = () if change == "missing" else (ChangeRows(change, rows, chosen=~free, among=rows),)
        what = f"at their {change} values" if change in ("highest", "lowest") else change
        return Design(f"held-out features {what}", fold, rows, steps + keys)

    def outside(self, fold: Fold, rows: Rows, columns: Mask, both_ways: bool = True) -> Design:
        """Moves minima, maxima, vocabularies and codes."""
        steps = [ChangeRows("above", rows, chosen=columns)]
        if both_ways and len(rows) > 1:
            steps = [
                replace(steps[0], rows=rows[::2]),
                ChangeRows("below", rows[1::2], (), columns),
            ]
        return Design("held-out features beyond their range", fold, rows, tuple(steps))

    def tied(self, fold: Fold) -> Design:
        """Two values are equally common, so that even a few rows decide a mode or a median."""
        rows, columns = self.most(fold), self._discrete(fold)
        design = self.borrowing("highest", fold, rows)
        if not columns.any():
            return design
        world = (
            ChangeRows("extremes", self._all_but(rows), chosen=columns),
            ChangeRows("lowest", rows, chosen=columns),
        )
        return replace(design, world=world, world_name="two values are equally common")

    def first_gaps(self, fold: Fold) -> Design:
        """Moves the choice of the columns that get a flag for gaps, or are dropped for them."""
        rows, profile = self.most(fold), self.profile
        keeps_dtype = profile.fractional | profile.gappy | ~profile.numeric
        gaps = ChangeRows("scattered", rows, chosen=self.free(fold) & keeps_dtype)
        return Design("gaps in held-out features", fold, rows, (gaps,))

    def with_gaps(self, design: Design, columns: Mask) -> Design:
        """Watched rows of both sides have gaps, which wakes an imputer."""
        watched = np.setdiff1d(design.fold.test, design.rows, assume_unique=True)
        sides = (
            ChangeRows("scattered", rows, (), columns) for rows in (design.fold.train, watched)
        )
        return replace(design, world=(*design.world, *sides), world_name="some values are missing")

    def emptied(self, fold: Fold) -> Design:
        """Columns lack every share of their values, so that some are near any threshold."""
        rows, free = self.most(fold), self.free(fold)
        world = ChangeRows("graded", self._all_but(rows), chosen=free)
        change = ChangeRows("gaps", rows, chosen=free)
        name = "held-out features gone missing"
        return Design(name, fold, rows, (change,), (world,), "many values are missing")

    def flat(self, fold: Fold, categories: bool = True) -> Design:
        """No row is at the ends of a range, and some columns are constant, until rows change.

        Those are the `categories`, and the widest number, which reverses a ranking by variance.
        """
        rows, profile, free = self.most(fold), self.profile, self.free(fold)
        columns = self._discrete(fold) & ~profile.measured & categories
        spread = np.where(
            free & ~self.features.ids & (categories | profile.measured), profile.spread, 0
        )
        columns[spread.argmax()] |= spread.max() > 0 or len(columns) == 1
        if profile.varies.sum() > 1 and columns[profile.varies].all():
            columns[np.argsort(spread)[-2]] = False  # something must tell the rows apart
        design = self.borrowing("highest", fold, rows)
        change = (*design.change, ChangeRows("lowest", rows[1::2], chosen=free))
        everywhere = self._all_but(rows[:0])
        world = (
            ChangeRows("inner", everywhere, chosen=free & (categories | profile.measured)),
            ChangeRows("middle", everywhere, chosen=columns & free),
        )
        name = "held-out features at both ends of their range"
        return Design(
            name, fold, rows, change, world, "ranges are narrower and some columns constant"
        )

    def loose(self, fold: Fold) -> Design:
        """Measurements are noise, so no choice among them is clear, and some categories are rare.

        One watched row of each side has the category that the changed rows then make the second
        commonest, and a few training rows have the others.
        """
        rows, measured = self.most(fold), self.free(fold) & self.profile.fractional
        categories = self._discrete(fold) & ~measured
        lone = np.r_[fold.train[:1], np.setdiff1d(fold.test, rows)[:1]]
        world = (
            ChangeRows("shuffled", self._all_but(rows[:0]), chosen=measured),
            ChangeRows("lowest", self._all_but(lone), chosen=categories),
            ChangeRows("inner", fold.train[1::_WATCHED_ONE_IN], chosen=categories),
            ChangeRows("highest", lone, chosen=categories),
        )
        name = "numbers are shuffled and some categories are rare"
        return replace(self.borrowing("highest", fold, rows), world=world, world_name=name)

    def swamped(self, loose: Design) -> Design:
        """For predicted classes, which few changes move: most rows are watched, on `loose` noise.

        Once all are scaled, the columns in which a few rows lie far out count for nothing.
        """
        fold, measured = loose.fold, self.free(loose.fold) & self.profile.measured
        rows = np.setdiff1d(fold.test, self.most(fold))
        design = self.outside(
            fold, rows, measured & (np.cumsum(measured) % 2 == 0), both_ways=False
        )
        return replace(design, world=loose.world, world_name=loose.world_name)

    def outlying(self, fold: Fold) -> Design:
        """Training rows lie at every distance from the others, so that some are near any limit."""
        numbers = self.free(fold) & self.profile.numeric & self.profile.varies & ~self.features.ids
        n_outliers = min(_OUTLIERS, len(fold.train) // _WATCHED_ONE_IN + 1)
        rows = self.rng.permutation(fold.train)[:n_outliers]
        world = (ChangeRows("outlying", rows, chosen=numbers),)
        design = self.outside(fold, self.most(fold), numbers, both_ways=False)
        return replace(design, world=world, world_name="there are outliers")

    def _discrete(self, fold: Fold) -> Mask:
        return self.free(fold) & self.profile.discrete & self.profile.varies

    def _all_but(self, rows: Rows) -> Rows:
        return np.delete(np.arange(self.data.n_rows), rows)
