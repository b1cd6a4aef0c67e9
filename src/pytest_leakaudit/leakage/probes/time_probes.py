"""Probes that hide the future from the rows up to a cut."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.seeds import generator
from ...core.tables import Array, Rows
from ..trials import Data, Mask, Probe, Trial
from .cell_changes import Change
from .feature_probes import ChangeRows, Features
from .shams import Relabeller

_STREAM = 7
# Rows enough to see whether a column runs with time.
_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class World:
    """The table on which two runs are compared: the true one, some `rows` of it, or with gaps."""

    real: Trial
    steps: tuple[ChangeRows, ...] = ()


class TimeProbes:
    """A moment is a distinct time; a cut watches the rows up to and including one.

    `known_from` is the first moment that may use each row's label; None if the code gets none.
    """

    def __init__(
        self,
        data: Data,
        times: Array,
        moments: Rows,
        known_from: Rows | None,
        seed: int,
    ) -> None:
        self.times, self.moments, self.known_from = times, moments, known_from
        self.n_moments, self.rng = len(times), generator(seed, _STREAM)
        labels = None if known_from is None else data.labels
        self.relabeller = None if labels is None else Relabeller(labels, None)
        self.true = World(Trial("the true rows", may_raise=False))
        self.features = Features(data.X)
        profile = self.features.profile
        # Whether each column ever rises or falls from one time to a later one: a clock does not.
        rises, falls, keys = np.zeros((3, len(profile.varies)), dtype=bool)
        sample = np.argsort(moments, kind="stable")[:: len(moments) // _SAMPLE + 1]
        restarts = np.diff(moments) < 0
        for positions, values in self.features.matrices():
            before, after = values[sample[:-1]], values[sample[1:]]
            rises[positions] = (after > before).any(axis=0)
            falls[positions] = (after < before).any(axis=0)
            if 0 < restarts.mean() < 0.5:  # a key changes mostly where time starts anew
                changes = values[1:] != values[:-1]
                keys[positions] = changes[restarts].sum(axis=0) > 2 * changes[~restarts].sum(axis=0)
        self._wanders = rises & falls
        self._raisable = rises | ~falls  # raised, a countdown would run backwards
        self.measurements = profile.measured & self._wanders
        self.counts = profile.numeric & ~profile.measured & self._wanders  # or codes, or months
        # A later row that took another store's name might stand before that store's past, and code
        # may rely on the rows of each store being together.
        keys |= ~profile.numeric & restarts.any()
        self.changeable = self._raisable & ~(keys & profile.discrete)

    def truncated(self, cut: int, world: World) -> Probe:
        """The table as it stood at `cut`, with other values for the labels not known by then."""
        watch = self._up_to(cut, world)
        trial = replace(
            world.real,
            name="the rows up to a time",
            relabel=self.flipped(self._pending(cut) & watch),
            rows=np.flatnonzero(watch),
            may_raise=True,
        )
        return Probe(world.real, trial, watch)

    def changed(
        self,
        cut: int,
        world: World,
        columns: Mask,
        *,
        label_share: float = 0,
        among: Mask | None = None,
        change: Change = "later",
    ) -> Probe:
        """Other values in `columns` of the later rows, and for a share of the unknown labels."""
        later = self.moments > cut
        rows = np.flatnonzero(later if among is None else later & among)
        steps = (ChangeRows(change, rows, chosen=columns), *world.steps)
        edit = self.features.edit(steps) if len(rows) and columns.any() else world.real.edit
        relabel = self.flipped(self._pending(cut) & (self.rng.random(len(later)) < label_share))
        trial = replace(
            world.real, name="a changed future", relabel=relabel, edit=edit, may_raise=True
        )
        return Probe(world.real, trial, self._up_to(cut, world))

    def unrecognisable(self, cut: int, world: World) -> Probe:
        """As many later rows as there are, but with new keys, and values far from any true one."""
        rows, numeric = np.flatnonzero(self.moments > cut), self.features.profile.numeric
        steps = (
            ChangeRows("above", rows, chosen=self._raisable | ~numeric),
            ChangeRows("below", rows[-1:], chosen=self._wanders & ~self.counts),
            *world.steps,
        )
        edit, relabel = self.features.edit(steps), self.flipped(self._pending(cut))
        trial = replace(
            world.real, name="another future", relabel=relabel, edit=edit, may_raise=True
        )
        return Probe(world.real, trial, self._up_to(cut, world))

    def flipped(self, chosen: Mask) -> tuple[Rows, Rows] | None:
        if self.relabeller is None:
            return None
        rows = np.flatnonzero(chosen & self.relabeller.labels.known)
        return (rows, self.relabeller.flipped(rows)) if len(rows) else None

    def without(self, removed: Mask) -> Trial:
        """The table less the `removed` moments."""
        rows = np.flatnonzero(~removed[self.moments])
        return Trial("some times left out", rows=rows)

    def raised(self, chosen: Mask) -> Trial:
        """The table with higher measurements at the `chosen` moments."""
        step = ChangeRows("later", np.flatnonzero(chosen[self.moments]), chosen=self.measurements)
        return Trial("some values raised", edit=self.features.edit([step]))

    def at_one_time(self, change: Change, cut: int, columns: Mask) -> World:
        """The table with a `change` at `cut`. Gaps wake a fill that is otherwise idle."""
        steps = (ChangeRows(change, np.flatnonzero(self.moments == cut), chosen=columns),)
        name = "some values are missing" if change == "gaps" else "there are outliers"
        trial = Trial(name, edit=self.features.edit(steps))
        return World(trial, steps)

    def unlabelled_at(self, cut: int) -> World:
        rows = np.flatnonzero(self.moments == cut)
        return World(Trial("some labels are missing", unlabelled=rows))

    def without_ties(self) -> World:
        shuffled = self.rng.permutation(len(self.moments))
        rows = np.sort(shuffled[np.unique(self.moments[shuffled], return_index=True)[1]])
        return World(Trial("one row for each time", rows=rows))

    def ties_reversed(self) -> Trial:
        forwards = np.argsort(self.moments, kind="stable")
        rows = np.empty_like(forwards)
        rows[forwards] = np.lexsort((-np.arange(len(rows)), self.moments))
        return Trial("rows of one time in another order", rows=rows)

    def _pending(self, cut: int) -> Mask:
        return (
            np.zeros_like(self.moments, bool) if self.known_from is None else self.known_from > cut
        )

    def _up_to(self, cut: int, world: World) -> Mask:
        watch = self.moments <= cut
        if world.real.rows is not None:
            watch &= np.isin(np.arange(len(watch)), world.real.rows)
        return watch
