"""Checks that an audit which found nothing could have found something."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ..core.seeds import generator
from ..core.tables import Rows, Table, refill_rows
from .caller import Trial
from .investigation import Investigation
from .label_probes import Relabeller
from .outputs import Output
from .splits import Fold

__tracebackhide__ = True

_STREAM = 4

IGNORES_FEATURES = (
    "It may return a cached result or read an old file, and then no probe reaches it. Turn the "
    "cache off, and write files under the `tmp_path` argument."
)
NOT_COVERED = "anything fitted, cached or read outside the arguments is not covered"


@dataclass(frozen=True, eq=False)
class Refill:
    """An edit that gives each row the features of another."""

    donors: Rows

    def __call__(self, X: Table) -> Table:
        return refill_rows(X, self.donors)


def redrawn_features(fold: Fold | None, length: int, seed: int) -> Trial:
    # Drawn with replacement: code that sorts its rows would undo a mere shuffle.
    donors = generator(seed, _STREAM).integers(length, size=length)
    return Trial("redrawn features", fold, edit=Refill(donors), may_raise=True)


def copied_held_out_features(length: int) -> Callable[[Fold, int], Trial]:
    def trial(fold: Fold, turn: int) -> Trial:
        donors = np.arange(length)
        donors[fold.test] = fold.train[0]
        return Trial("held-out rows made alike", fold, edit=Refill(donors), may_raise=True)

    return trial


def changed_training_labels(relabeller: Relabeller, seed: int) -> Callable[[Fold, int], Trial]:
    """Turn 0 flips them, and later turns skew them."""

    def trial(fold: Fold, turn: int) -> Trial:
        rows = fold.train[relabeller.labels.known[fold.train]]
        rng = generator(seed, _STREAM, turn)
        donors = relabeller.skewed(rows, turn, rng) if turn else relabeller.flipped(rows)
        return Trial("changed training labels", fold, (rows, donors), may_raise=True)

    return trial


def permuted_rows(fold: Fold | None, sides: Iterable[Rows], length: int, seed: int) -> Trial:
    """The same rows, each side in another order."""
    rows, rng = np.arange(length), generator(seed, _STREAM)
    for side in sides:
        cycle = rng.permutation(side)
        rows[cycle] = np.roll(cycle, 1)
    return Trial("rows in another order", fold, rows=rows, may_raise=True)


def responds(investigation: Investigation, real: Trial, changed: Trial) -> bool:
    """Whether a steady column shows the change. To raise over it is to have read it."""
    baseline = investigation.real_output(real)
    (other,) = investigation.outputs([changed])
    investigation.skipped.pop(changed, None)
    if not isinstance(other, Output):
        return True
    return bool(investigation.steady(investigation.comparer.changed_in_place(baseline, other)))
