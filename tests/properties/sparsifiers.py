"""Honest sparsifiers, and broken ones with the check that must catch each."""

from functools import partial

import numpy as np

from pytest_leakaudit import sparsify


def closed(X):
    return X / X.sum(axis=1, keepdims=True)


def free_cells(X, protected):
    free = X > 0
    free[:, protected] = False
    return free


def to_remove(X, target):
    return int(target * X.size + 1e-9) - np.count_nonzero(X == 0)


def by_rank(X, target, protected, *, seed=0, spare_peaks=True, rank=None):
    """No power. Each row keeps its largest cell, protected or not."""
    free = free_cells(X, protected)
    if spare_peaks:
        free[np.arange(len(X)), X.argmax(axis=1)] = False
    cells, count = np.flatnonzero(free), to_remove(X, target)
    if not 0 <= count <= len(cells):
        raise ValueError("unreachable")
    values = X.ravel()[cells]
    ties = np.random.default_rng(seed).random(len(cells))
    order = rank(values, count) if rank else np.lexsort((ties, values))
    output = X.copy()
    output.ravel()[cells[order[:count]]] = 0
    return closed(output)


def by_rank_with_power(X, target, protected):
    """Keeps float32, and draws on the global generator."""
    kept = by_rank(X, target, protected, seed=np.random.randint(2**31)) > 0
    free = free_cells(X, protected)
    last_gone = X[free & ~kept].max(initial=0)
    cut = (last_gone + X[free & (last_gone < X)].min(initial=last_gone)) / 2
    power = max(1, np.log(1e-6) / np.log(cut)) if cut else 1
    return closed(np.where(free, X**power, X) * kept)


def by_bisection(X, target, protected, *, jitter=1e-9):
    """Search for the power at which enough cells fall below 1e-6, and refuse if none will do."""
    X = np.asarray(X, float)
    free, count = free_cells(X, protected), to_remove(X, target)
    keys = X * (1 - jitter * np.random.default_rng().random(X.shape))
    logs, low, high = np.log(keys[free]), 1.0, 1e3
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (
            (low, middle) if (logs * middle < np.log(1e-6)).sum() >= count else (middle, high)
        )
    gone = np.zeros_like(free)
    gone[free] = logs * high < np.log(1e-6)
    output = np.where(gone, 0, np.where(free, X**high, X))
    if jitter and (abs(gone.sum() - count) > 1 or not output.any(axis=1).all()):
        raise ValueError("unreachable")
    return closed(output)


def then(edit):
    """Edit the output of an honest sparsifier."""
    return lambda X, target, protected: edit(by_rank(X, target, protected), X)


def protecting(choose):
    return lambda X, target, protected: by_rank(X, target, choose(protected))


def aiming(adjust):
    return lambda X, target, protected: by_rank(X, adjust(target, X), protected)


def in_place(X, target, protected):
    X[:] = by_rank(X, target, protected)
    return X


def closes_input_in_place(X, target, protected):
    X /= X.sum(axis=1, keepdims=True)
    return by_rank(X, target, protected)


def sorts_positions_in_place(X, target, protected):
    protected.sort()
    return by_rank(X, target, protected)


def applies_threshold(X, target, protected):
    output = by_rank(X, target, protected)
    return closed(np.where(free_cells(X, protected) & (X < 1e-6), 0, output))


def refuses_high_targets(X, target, protected):
    if target > 0.6:
        raise ValueError("unreachable")
    return by_rank(X, target, protected)


def flattens_survivors(X, target, protected):
    output = by_rank(X, target, protected)
    return closed(np.where(free_cells(output, protected), 1, output))


def reweights_rows_by_target(X, target, protected):
    """Keeps the order inside each row, but which rows go first changes with the target."""
    rows = np.nonzero(free_cells(X, protected) & (np.arange(X.shape[1]) != X.argmax(1)[:, None]))[0]
    weights = X.max(axis=1)[rows] ** (3 * np.cos(100 * target))
    return by_rank(X, target, protected, rank=lambda values, _: np.argsort(values * weights))


def ranking(rank):
    return partial(by_rank, rank=rank)


HONEST = {
    "sparsify": sparsify,
    "by rank": by_rank,
    "by rank, unseeded": partial(by_rank, seed=None),
    "by rank, with a power": by_rank_with_power,
    "by bisection, unseeded": by_bisection,
}

BROKEN = {
    "works in place": (in_place, "leaves_input_untouched"),
    "rescales its input in place": (closes_input_in_place, "leaves_input_untouched"),
    "sorts the positions in place": (sorts_positions_in_place, "leaves_input_untouched"),
    "empties a flat row": (partial(by_rank, spare_peaks=False), "never_empties_a_row"),
    "does not rescale": (then(lambda out, X: X * (out > 0)), "rows_sum_to_one"),
    "rounds": (then(lambda out, X: out.round(6)), "rows_sum_to_one"),
    "returns its input": (lambda X, target, protected: X, "hits_target"),
    "leaves tiny values": (then(lambda out, X: np.where(X > 0, out + 1e-300, 0)), "hits_target"),
    "is two cells short": (
        aiming(lambda t, X: max(t - 2 / X.size, np.mean(X == 0))),
        "hits_target",
    ),
    "floors the target to percents": (
        aiming(lambda t, X: max(int(t * 100) / 100, np.mean(X == 0))),
        "hits_target",
    ),
    "takes every tie at the cut": (partial(by_bisection, jitter=0), "hits_target"),
    "zeroes all below a threshold": (applies_threshold, "hits_target"),
    "refuses reachable targets": (refuses_high_targets, "hits_target"),
    "drops empty columns": (then(lambda out, X: out[:, out.any(axis=0)]), "hits_target"),
    "adds a pseudocount": (
        lambda X, target, protected: by_rank(X + 1e-12, target, protected),
        "keeps_zeros",
    ),
    "ignores protection": (protecting(lambda p: []), "keeps_protected_cells"),
    "protects one column only": (protecting(lambda p: p[:1]), "keeps_protected_cells"),
    "forgets column 0": (protecting(lambda p: [c for c in p if c]), "keeps_protected_cells"),
    "powers protected cells": (then(lambda out, X: closed(out**1.001)), "keeps_protected_ratios"),
    "zeroes the largest": (ranking(lambda v, _: np.argsort(-v)), "keeps_order_within_rows"),
    "zeroes at random": (
        ranking(lambda v, _: np.random.default_rng().permutation(len(v))),
        "keeps_order_within_rows",
    ),
    "flattens the survivors": (flattens_survivors, "keeps_order_within_rows"),
    "reverses the rows": (then(lambda out, X: out[::-1]), "keeps_row_order"),
    "sorts the rows": (then(lambda out, X: out[np.argsort(X.max(axis=1))]), "keeps_row_order"),
    "changes course with the target": (reweights_rows_by_target, "nests_targets"),
    "breaks ties by row": (ranking(lambda v, _: np.argsort(v, kind="stable")), "spreads_ties"),
    "breaks ties from the last row": (
        ranking(lambda v, _: np.argsort(-v, kind="stable")[::-1]),
        "spreads_ties",
    ),
}
