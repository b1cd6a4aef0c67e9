"""Folds from `cv`, checked and fixed before any user code runs."""

import copy
import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold

from ..core.labels import Labels
from ..core.seeds import seeded_globals
from ..core.settings import whole_number
from ..core.tables import Rows, Table, n_rows, take_rows
from .trials import Fold


def make_folds(
    cv: Any, X: Table, labels: Labels | None, groups: Rows | None, seed: int
) -> list[Fold]:
    """Split the labelled rows. `groups` are codes, and `seed` drives any shuffling."""
    length = n_rows(X)
    known = np.ones(length, dtype=bool) if labels is None else labels.known
    rows = np.flatnonzero(known)
    seed %= 2**32
    if isinstance(cv, Integral):
        pairs = _shuffled_pairs(whole_number("cv", cv, minimum=2), rows, labels, groups, seed)
    elif isinstance(cv, PredefinedSplit):
        pairs = cv.split()
    elif hasattr(cv, "split") and not isinstance(cv, str | type):
        pairs = _splitter_pairs(cv, X, rows, labels, groups, seed)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        pairs = cv
    else:
        raise TypeError(
            f"cv must be an int, a scikit-learn splitter or a list of (train, test), got {cv!r}"
        )
    checked = [_checked_fold(pair, length) for pair in pairs]
    folds = [Fold(fold.train, fold.test[known[fold.test]]) for fold in checked]
    folds = [fold for fold in folds if len(fold.test)]
    if not folds:
        raise ValueError(
            "cv holds out no labelled row. If it is a generator that was already used, pass a list"
        )
    return folds


def varies_with_seed(cv: Any) -> bool:
    """Whether a repeat gives new folds; a list, or a splitter with a seed of its own, does not."""
    unseeded = getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True)
    return isinstance(cv, Integral) or bool(unseeded)


def is_forward_in_time(folds: list[Fold]) -> bool:
    return all(fold.train.max() < fold.test.min() for fold in folds)


def _shuffled_pairs(
    n_folds: int, rows: Rows, labels: Labels | None, groups: Rows | None, seed: int
) -> Iterable[tuple[Rows, Rows]]:
    unit = np.arange(len(rows))
    if groups is not None:
        unit = np.unique(groups[rows], return_inverse=True)[1]
    n_units = int(unit.max()) + 1
    if n_folds > n_units:
        units = "labelled rows" if groups is None else "groups"
        raise ValueError(f"cv={n_folds} asks for more folds than the {n_units} {units}: lower it")
    strata = np.zeros(n_units, dtype=np.intp)
    if labels is not None:
        # A group counts as its rarest class, which spreads rare classes over the folds.
        codes = _strata(labels)[rows]
        commonest_first = np.argsort(-np.bincount(codes)[codes], kind="stable")
        strata[unit[commonest_first]] = codes[commonest_first]
    splitter = StratifiedKFold if np.bincount(strata).max() >= n_folds else KFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a class with fewer rows than folds
        splits = list(splitter(n_folds, shuffle=True, random_state=seed).split(strata, strata))
    for _, held_out_units in splits:
        held_out = np.zeros(n_units, dtype=bool)
        held_out[held_out_units] = True
        yield rows[~held_out[unit]], rows[held_out[unit]]


def _strata(labels: Labels) -> Rows:
    """Each row's class; of several columns of classes, the rarest. Values are one stratum."""
    strata = np.zeros(len(labels.codes), dtype=np.intp)
    rarest, n_strata = np.full(len(strata), np.inf), 0
    for column in labels.columns:
        if column.task == "classification":
            counts = np.bincount(column.codes + 1)[column.codes + 1]
            rarer = column.known & (counts < rarest)
            strata[rarer], rarest[rarer] = n_strata + column.codes[rarer], counts[rarer]
            n_strata += len(column.classes)
    return strata


def _splitter_pairs(
    cv: Any, X: Table, rows: Rows, labels: Labels | None, groups: Rows | None, seed: int
) -> list[tuple[Rows, Rows]]:
    y = None if labels is None else labels.targets[rows]
    if labels is not None and labels.several and type(cv).__module__.startswith("sklearn."):
        y = _strata(labels)[rows]  # its stratified splitters take one column only
    labelled = X if len(rows) == n_rows(X) else take_rows(X, rows)
    with seeded_globals(seed), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        pairs = copy.deepcopy(cv).split(labelled, y, None if groups is None else groups[rows])
        return [(rows[train], rows[test]) for train, test in pairs]


def _checked_fold(pair: Any, length: int) -> Fold:
    if not hasattr(pair, "__len__") or len(pair) != 2 or np.ndim(pair[0]) != 1:
        raise TypeError(
            f"each item of cv must be a (train, test) pair of row positions, got {pair!r:.60}. "
            "Write a holdout as cv=[(train, test)]"
        )
    train, test = (_positions(side, length) for side in pair)
    in_train = np.zeros(length, dtype=bool)
    in_train[train] = True
    if in_train[test].any():
        row = test[in_train[test]][0]
        raise ValueError(f"cv puts row {row} in both train and test: keep the two apart")
    return Fold(train, test)


def _positions(side: Any, length: int) -> Rows:
    rows = np.asarray(side)
    if rows.dtype == bool and len(rows) == length:
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError("cv has a fold whose train or test side is empty")
    if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= length:
        raise ValueError(
            f"cv must give row positions from 0 to {length - 1}, got {rows!r:.60}. "
            "Turn index labels into positions with X.index.get_indexer(labels)"
        )
    return rows.astype(np.intp)
