"""Tests for code that cannot be seeded: do its predictions follow the labels it was shown?

Inputs are run in a random order. If they make no difference, any pairing of inputs with outputs
is as likely as the one seen, whatever the noise, so the null costs no further calls.
"""

import math
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from ...core.labels import Labels
from ...core.seeds import generator
from ...core.tables import Array, Rows
from ..gain.encoding import widths
from ..gain.predictions import Predicted, Predictor
from ..probes.label_probes import Relabelling, Split
from ..trials import Fold, Trial

_STREAM = 3
_PERMUTATIONS = 4999  # the fewest that can reach `_ALPHA`
_CALLS_PER_LOOK = 64  # enough to catch the best of three models 19 times in 20
_REPEATABLE = (
    Relabelling.TRUE,
    Relabelling.FLIPPED,
    Relabelling.SKEWED,
    Relabelling.OPPOSITELY_SKEWED,
)
_CYCLE = (*_REPEATABLE, *[Relabelling.SHUFFLED] * len(_REPEATABLE))
# Three statistics at up to three looks: honest code fails at most 9 times in 5,000.
_ALPHA = 0.0002
_WORTH_ANOTHER_LOOK = (0.1, 0.02, 0.0)
# Two statistics at up to four looks: an ignored input seems to be read under 1% of the time.
_RESPONSE_ALPHA = 0.001
_RESPONSE_BATCHES = (4, 8, 16, 32)

# Gives a statistic for each row of permutations, which pair inputs with other outputs.
Statistic = Callable[[Rows], Array]


class _ProbeRun(NamedTuple):
    """How one call was probed, the rows whose labels it was shown, and what it predicted."""

    how: Relabelling
    donors: Rows
    predicted: Predicted


class Randomisation:
    def __init__(self, split: Split, predictor: Predictor) -> None:
        self.split, self.predictor, self.labels = split, predictor, predictor.scorer.labels
        self.rng = generator(split.seed, _STREAM)
        self.runs: list[list[_ProbeRun]] = [[] for _ in split.folds]
        self.p_value = 1.0

    def follows_labels(self) -> bool:
        """Run probes until the predictions clearly follow them, or clearly do not."""
        for worth_another_look in _WORTH_ANOTHER_LOOK:
            self._run_probes()
            by_fold = list(map(self._statistics, self.split.folds, self.runs))
            self.p_value = self._smallest_p(by_fold, list(map(len, self.runs)))
            if self.p_value <= _ALPHA or self.p_value > worth_another_look:
                break
        return self.p_value <= _ALPHA

    def pooled_runs(self, how: Relabelling) -> list[tuple[Predicted, ...]]:
        """The predictions of one kind of probe, one from each fold at a time."""
        by_fold = ([run.predicted for run in runs if run.how == how] for runs in self.runs)
        return list(zip(*by_fold, strict=False))

    def responds_to(self, changed: Callable[[Fold, int], Trial]) -> bool:
        """Whether trials from `changed` give other predictions than the probes so far did."""
        folds = self.split.folds[: _RESPONSE_BATCHES[0]]
        seen = [[run.predicted for run in runs] for runs in self.runs[: len(folds)]]
        for batch in _RESPONSE_BATCHES:
            places = [divmod(number, len(folds)) for number in range(batch)]
            requests = [(folds[f], changed(folds[f], turn)) for turn, f in places]
            for (_, f), predicted in zip(places, self.predictor.predict(requests), strict=True):
                if predicted is None:  # it raised, so it read the change
                    return True
                seen[f].append(predicted)
            by_fold = []
            for fold, calls, probed in zip(folds, seen, self.runs, strict=False):
                responses = _responses(calls, fold)
                is_changed = (np.arange(len(calls)) >= len(probed))[:, None]
                # Sorting shows a change of spread, which the mean of each row does not.
                views = (_ranked(responses), _ranked(np.sort(responses, axis=1)))
                by_fold.append([_clustering(is_changed, view) for view in views])
            if self._smallest_p(by_fold, list(map(len, seen))) <= _RESPONSE_ALPHA:
                return True
        return False

    def _run_probes(self) -> None:
        split, cycles = self.split, math.ceil(_CALLS_PER_LOOK / len(_CYCLE) / len(self.runs))
        plan = [
            (f, how, how.donors(split.relabeller, fold, self.rng))
            for f, fold in enumerate(split.folds)
            for how in map(Relabelling, self.rng.permutation(_CYCLE * cycles))
        ]
        requests = [(split.folds[f], split.fresh(f, how, donors)) for f, how, donors in plan]
        for (f, how, donors), predicted in zip(plan, self.predictor.predict(requests), strict=True):
            if predicted is not None:
                self.runs[f].append(_ProbeRun(how, donors, predicted))

    def _statistics(self, fold: Fold, runs: list[_ProbeRun]) -> list[Statistic]:
        hows, donors, predicted = zip(*runs, strict=True)
        responses = _ranked(_responses(predicted, fold))
        shown = _like_predictions(self.labels, np.array(donors), responses.shape[2])
        kinds = np.array(hows)[:, None] == np.array(_REPEATABLE)
        counts, means = (x.mean(axis=1, keepdims=True) for x in (shown, responses))
        return [
            _following(shown - counts, responses),  # each row follows its own label
            _following(counts, means),  # all rows follow the class counts
            _clustering(kinds, responses),  # like labels give like predictions, in any direction
        ]

    def _smallest_p(self, by_fold: list[list[Statistic]], sizes: list[int]) -> float:
        totals = np.zeros((len(by_fold[0]), 1 + _PERMUTATIONS))
        for statistics, size in zip(by_fold, sizes, strict=True):
            pairings = np.tile(np.arange(size), (1 + _PERMUTATIONS, 1))
            pairings[1:] = self.rng.permuted(pairings[1:], axis=1)
            totals += [statistic(pairings) for statistic in statistics]
        as_extreme = abs(totals) >= abs(totals[:, :1]) * (1 - 1e-9)
        return float(as_extreme.mean(axis=1).min())


def _responses(predicted: Sequence[Predicted], fold: Fold) -> Array:
    """Calls × held-out rows × scores; a row that a call dropped takes that row's mean."""
    order = np.argsort(fold.test)
    width = int(np.prod(predicted[0].values.shape[1:]))
    values = np.zeros((len(predicted), len(order), width))
    present = np.zeros((*values.shape[:2], 1), dtype=bool)
    for call, one in enumerate(predicted):
        positions = order[np.searchsorted(fold.test, one.rows, sorter=order)]
        values[call, positions], present[call, positions] = one.values.reshape(-1, width), True
    return np.where(present, values, values.sum(axis=0) / np.maximum(present.sum(axis=0), 1))


def _ranked(responses: Array) -> Array:
    """Each cell's rank among the calls, so that one wild call cannot drown the others."""
    return np.asarray(rankdata(responses, axis=0))


def _like_predictions(labels: Labels, donors: Rows, width: int) -> Array:
    if labels.several:
        columns = labels.survival[:1] if labels.survival and width == 1 else labels.several
        return np.dstack(list(map(_like_predictions, columns, repeat(donors), widths(columns))))
    codes = labels.codes[donors][:, :, None]
    return np.asarray(codes if width == 1 else codes == np.arange(width), dtype=float)


def _centred(values: Array) -> Array:
    flat = values.reshape(len(values), -1)
    return np.asarray(flat - flat.mean(axis=0))


def _following(inputs: Array, outputs: Array) -> Statistic:
    agreement = _centred(inputs) @ _centred(outputs).T
    return lambda pairings: agreement[pairings, np.arange(len(agreement))].sum(axis=1)


def _clustering(kinds: Array, outputs: Array) -> Statistic:
    centred = _centred(outputs)
    likeness = centred @ centred.T

    def statistic(pairings: Rows) -> Array:
        members = (kind[pairings] for kind in kinds.T.astype(float))
        return np.asarray(sum(np.einsum("ps,ps->p", m @ likeness, m) for m in members))

    return statistic
