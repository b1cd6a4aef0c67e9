"""The held-out labels that the user's code is shown in place of the true ones."""

import copy
import hashlib
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache

import numpy as np
from scipy import sparse

from ...core.seeds import generator
from ...core.tables import Rows, Table, column, column_names
from ..trials import Fold, Mask, Probe, Trial
from .shams import Relabeller, units_of

_SHAM_STREAM, _COUNT_STREAM, _WORLD_STREAM = 1, 2, 8
# Tried in search of a numeric one; a table of texts gets no planted signal.
_MOST_COLUMNS = 8
# Whether a signal is planted, and the share of the training labels that are then shuffled.
_FURTHER_WORLDS = [
    (False, 1),
    (True, 0.75),
    (False, 0.5),
    (True, 0.5),
    (False, 1),
    (True, 0.25),
    (False, 0.75),
    (True, 0.9),
]


class Relabelling(StrEnum):
    """What happens to the held-out labels of a fold."""

    TRUE = "true"
    SHUFFLED = "shuffled"
    REDRAWN = "redrawn"  # from the training labels
    FLIPPED = "flipped"
    SKEWED = "skewed"
    OPPOSITELY_SKEWED = "oppositely skewed"
    NUDGED = "slightly changed"

    @property
    def keeps_counts(self) -> bool:
        return self in (Relabelling.TRUE, Relabelling.SHUFFLED)

    def donors(self, relabeller: Relabeller, fold: Fold, rng: np.random.Generator) -> Rows:
        """For each held-out row, the row whose label it is to carry."""
        match self:
            case Relabelling.TRUE:
                return fold.test
            case Relabelling.SHUFFLED:
                return relabeller.shuffled(fold.test, rng)
            case Relabelling.REDRAWN:
                return relabeller.drawn_from(fold.test, fold.train, rng)
            case Relabelling.FLIPPED:
                return relabeller.flipped(fold.test)
            case Relabelling.NUDGED:
                return relabeller.nudged(fold.test, rng)
        return relabeller.skewed(fold.test, int(self is Relabelling.OPPOSITELY_SKEWED), rng)


_SKEWS = (Relabelling.SKEWED, Relabelling.OPPOSITELY_SKEWED)


class Split:
    """The trials on one set of folds. Equal labels give the same trial, and so one call."""

    def __init__(
        self, folds: list[Fold], relabeller: Relabeller, seed: int, number: int, real: Trial | None
    ) -> None:
        """`real` is the one true call of code that is not told the split."""
        self.folds, self.relabeller, self.seed, self.number = folds, relabeller, seed, number
        self.is_told = real is None
        self.reals = [
            real or Trial(f"the true labels, {self._place(f)}", fold, may_raise=False)
            for f, fold in enumerate(folds)
        ]
        self._probe = cache(Probe)  # the same trial gives the same probe
        self._trials = [
            {self._key(fold.test): trial} for fold, trial in zip(folds, self.reals, strict=True)
        ]

    def with_new_shams(self, number: int) -> "Split":
        again = copy.copy(self)
        again.number = number
        return again

    def sham(self, f: int, number: int, how: Relabelling = Relabelling.SHUFFLED) -> Trial:
        """The same trial whenever it is asked for."""
        stream = _SHAM_STREAM if how.keeps_counts else _COUNT_STREAM
        rng = generator(self.seed, stream, self.number, f, number)
        donors = how.donors(self.relabeller, self.folds[f], rng)
        known = self._trials[f].get(key := self._key(donors))
        if known is None or (known.may_raise and how.keeps_counts):
            known = self._trials[f][key] = self.fresh(f, how, donors)
        return known

    def fresh(self, f: int, how: Relabelling, donors: Rows) -> Trial:
        """A trial that shares its call with no other."""
        name, fold = f"{how} held-out labels, {self._place(f)}", self.folds[f]
        return Trial(name, fold, (fold.test, donors), may_raise=not how.keeps_counts)

    def probes(
        self, how: Relabelling, folds: Iterable[int] | None = None, number: int = 0
    ) -> list[Probe]:
        """One probe for each of `folds`, or of all, whose labels it changes."""
        folds = range(len(self.folds)) if folds is None else folds
        pairs = ((self.reals[f], self.sham(f, number, how)) for f in folds)
        return [self._probe(real, trial) for real, trial in pairs if trial is not real]

    def holds(self, probe: Probe) -> bool:
        """Whether a probe changes one of these folds, with the true training labels."""
        return probe.real in self.reals and probe.trial.fold in self.folds

    @property
    def can_be_shuffled(self) -> bool:
        """Whether most held-out rows share their fold with another label."""
        codes = self.relabeller.labels.codes
        mixed = sum(len(fold.test) for fold in self.folds if np.ptp(codes[fold.test]))
        return 2 * mixed > sum(len(fold.test) for fold in self.folds)

    def _key(self, donors: Rows) -> bytes:
        return hashlib.sha256(self.relabeller.labels.codes[donors].tobytes()).digest()

    def _place(self, f: int) -> str:
        return f"fold {f + 1} of {len(self.folds)}"


class LabelProbes:
    """The probes of one split: on the data as it is, and in other worlds.

    A clear signal makes the same features or settings win whatever the held-out labels say. In the
    other worlds the training labels carry no signal, so a choice that reads held-out labels moves.
    Honest code gives equal outputs in any world. The split itself is changed only if `movable`, as
    honest code may rely on the user's own.
    """

    def __init__(self, split: Split, movable: bool, X: Table | None = None) -> None:
        """With the features, `X`, one world also gets a signal of its own."""
        self.split, self.relabeller, self._X = split, split.relabeller, X
        self._rng = generator(split.seed, _WORLD_STREAM)
        self.shuffles = split.probes(Relabelling.SHUFFLED)
        last = len(split.folds) - 1
        self.skews = split.probes(_SKEWS[0], [0]) + split.probes(_SKEWS[1], [last] if last else [])
        self.in_other_worlds = list(self._worlds(movable))
        # The first and the last world are the least alike, and the last moves the most choices.
        _, first_world, *_, last_world, self.broadest = self.in_other_worlds
        self.unlike_shuffles = [last_world, first_world]
        on_this_data = [*self.shuffles[:1], *split.probes(Relabelling.FLIPPED), *self.skews]
        # Fold by fold and the last fold last, so that a large true output is needed only once.
        ordered = sorted(dict.fromkeys(on_this_data), key=lambda p: split.reals.index(p.real))
        early = [probe for probe in ordered if probe.real is not split.reals[-1]]
        self.all = early + self.in_other_worlds + ordered[len(early) :]

    def _worlds(self, movable: bool) -> Iterator[Probe]:
        split, relabeller, rng = self.split, self.relabeller, self._rng
        fold, known = split.folds[-1], relabeller.labels.known
        if not split.is_told:  # it must ignore every label that any fold holds out
            is_held_out = _held_out_by(split.folds, len(known))
            fold = Fold(np.flatnonzero(known & ~is_held_out), np.flatnonzero(is_held_out))
        self._widest_fold = self._quarter_trains() if movable and split.is_told else fold
        if not known[fold.train].any():
            rows, real = fold.test, split.reals[0]
            # Among nearly equal labels, those of one fold stand out as outliers would.
            stand_out = _held_out_by(split.folds[:1], len(known))[rows]
            choices = [
                self._planted(rows),
                np.where(stand_out, rows, relabeller.flattened(rows, rng)),
            ]
            choices += [
                how.donors(relabeller, fold, rng) for how in (Relabelling.SHUFFLED, *_SKEWS)
            ]
            for donors in (*choices, relabeller.evened(rows, rng)):
                yield Probe(real, Trial("other labels", fold, (rows, donors)))
            return
        train, quarter = fold.train[known[fold.train]], self._widest_fold
        # The skews of continuous labels hold both extremes, which moves a minimum or a maximum.
        hows = _SKEWS if relabeller.continuous else (Relabelling.SHUFFLED, Relabelling.FLIPPED)
        flat = np.r_[relabeller.flattened(train, rng), fold.test]
        yield from self._world("nearly equal training labels", fold, flat, hows)
        planted = self._planted(np.r_[train, fold.test])
        yield from self._world("a planted signal", fold, planted, [Relabelling.SHUFFLED])
        even = np.r_[relabeller.evened(quarter.train[known[quarter.train]], rng), quarter.test]
        yield from self._world("random training labels", quarter, even, _SKEWS)

    def further_worlds(self) -> Iterator[list[Probe]]:
        """True and planted signals of several strengths, so that any choice is close in one."""
        fold, relabeller, rng = self._widest_fold, self.relabeller, self._rng
        train = fold.train[relabeller.labels.known[fold.train]]
        if len(train) == 0:
            return
        leaders, unit = units_of(train, relabeller.labels.codes, relabeller.groups)
        for is_planted, share in _FURTHER_WORLDS:
            donors = np.r_[train, fold.test]
            donors = self._planted(donors) if is_planted else donors
            chosen = np.flatnonzero((rng.random(len(leaders)) < share)[unit])
            donors[chosen] = relabeller.shuffled(train, rng)[chosen]
            hows = (Relabelling.SHUFFLED, Relabelling.FLIPPED)
            yield list(self._world("partly shuffled training labels", fold, donors, hows))

    def _world(
        self, name: str, fold: Fold, donors: Rows, hows: Iterable[Relabelling]
    ) -> Iterator[Probe]:
        """`donors` give the baseline's labels: the labelled training rows', then the held-out."""
        rows = np.r_[fold.train[self.relabeller.labels.known[fold.train]], fold.test]
        # A dozen such arrays would otherwise weigh as much as a narrow table.
        rows, donors = rows.astype(np.int32), donors.astype(np.int32)
        real = Trial(name, fold, (rows, donors))
        for how in hows:
            changed = donors.copy()
            changed[-len(fold.test) :] = how.donors(self.relabeller, fold, self._rng)
            yield Probe(real, Trial(f"{name} and {how} held-out labels", fold, (rows, changed)))

    def _planted(self, rows: Rows) -> Rows:
        """The labels of `rows` in the order of one feature: no signal keeps choices stable too."""
        X, codes = self._X, self.relabeller.labels.codes
        if X is None or sparse.issparse(X):
            return rows
        leaders, unit = units_of(rows, codes, self.relabeller.groups)
        for position in self._rng.permutation(len(column_names(X)))[:_MOST_COLUMNS]:
            values = column(X, position)[leaders]
            if values.ndim == 1 and values.dtype.kind in "iuf":
                donors = np.empty_like(leaders)
                donors[np.argsort(values)] = leaders[np.argsort(codes[leaders], kind="stable")]
                return donors[unit]
        return rows

    def _quarter_trains(self) -> Fold:
        """One fold's held-out rows train and the rest are held out, so groups stay whole."""
        folds, known = self.split.folds, self.relabeller.labels.known
        trains = _held_out_by(folds[: max(1, len(folds) // 4)], len(known))
        return Fold(np.flatnonzero(trains), np.flatnonzero(known & ~trains))


def _held_out_by(folds: list[Fold], length: int) -> Mask:
    held_out = np.zeros(length, dtype=bool)
    held_out[np.concatenate([fold.test for fold in folds])] = True
    return held_out
