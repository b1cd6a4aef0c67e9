"""Tests for code that cannot be seeded: do its predictions follow the labels it was shown?

Inputs are run in a random order. If they make no difference, any pairing of inputs with outputs
is as likely as the one seen, whatever the noise, so the null costs no further calls.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from scipy.stats import rankdata

from ...core.labels import Labels
from ...core.seeds import generator
from ...core.tables import Array, Rows
from ..gain.encoding import widths
from ..gain.predictions import Predicted, Predictor
from ..probes.label_probes import Relabelling, Split
from ..trials import Fold, Trial

__tracebackhide__ = True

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


@dataclass(eq=False)
class FoldRuns:
    """One fold's calls: how each was probed, the labels it saw, and what it predicted."""

    fold: Fold
    hows: list[Relabelling] = field(default_factory=list)
    shown: list[Rows] = field(default_factory=list)
    predicted: list[Predicted] = field(default_factory=list)


class Randomisation:
    def __init__(self, split: Split, predictor: Predictor) -> None:
        self.split, self.predictor, self.labels = split, predictor, predictor.scorer.labels
        self.rng = generator(split.seed, _STREAM)
        self.runs = [FoldRuns(fold) for fold in split.folds]
        self.p_value = 1.0

    def follows_labels(self) -> bool:
        """Run probes until the predictions clearly follow them, or clearly do not."""
        for worth_another_look in _WORTH_ANOTHER_LOOK:
            self._run_probes()
            by_fold = [self._statistics(runs) for runs in self.runs]
            self.p_value = self._smallest_p(by_fold, [len(runs.hows) for runs in self.runs])
            if self.p_value <= _ALPHA or self.p_value > worth_another_look:
                break
        return self.p_value <= _ALPHA

    def pooled_runs(self, how: Relabelling) -> list[tuple[Predicted, ...]]:
        """The predictions of one kind of probe, one from each fold at a time."""
        by_fold = (
            [p for p, kind in zip(runs.predicted, runs.hows, strict=True) if kind == how]
            for runs in self.runs
        )
        return list(zip(*by_fold, strict=False))

    def responds_to(self, changed: Callable[[Fold, int], Trial]) -> bool:
        """Whether trials from `changed` give other predictions than the probes so far did."""
        used = self.runs[: _RESPONSE_BATCHES[0]]
        others: list[list[Predicted]] = [[] for _ in used]
        for batch in _RESPONSE_BATCHES:
            places = [(turn % len(used), turn // len(used)) for turn in range(batch)]
            requests = [(used[f].fold, changed(used[f].fold, turn)) for f, turn in places]
            for (f, _), predicted in zip(places, self.predictor.predict(requests), strict=True):
                if predicted is None:  # it raised, so it read the change
                    return True
                others[f].append(predicted)
            by_fold, sizes = [], []
            for runs, other in zip(used, others, strict=True):
                responses = _responses([*runs.predicted, *other], runs.fold)
                is_changed = (np.arange(len(responses)) >= len(runs.predicted))[:, None]
                # Sorting shows a change of spread, which the mean of each row does not.
                views = (_ranked(responses), _ranked(np.sort(responses, axis=1)))
                by_fold.append([_clustering(is_changed, view) for view in views])
                sizes.append(len(responses))
            if self._smallest_p(by_fold, sizes) <= _RESPONSE_ALPHA:
                return True
        return False

    def _run_probes(self) -> None:
        cycles = math.ceil(_CALLS_PER_LOOK / len(_CYCLE) / len(self.runs))
        plan = [
            (f, how, how.donors(self.split.relabeller, runs.fold, self.rng))
            for f, runs in enumerate(self.runs)
            for how in map(Relabelling, self.rng.permutation(_CYCLE * cycles))
        ]
        requests = [(self.runs[f].fold, self.split.fresh(f, how, rows)) for f, how, rows in plan]
        for (f, how, donors), predicted in zip(plan, self.predictor.predict(requests), strict=True):
            if predicted is not None:
                self.runs[f].hows.append(how)
                self.runs[f].shown.append(donors)
                self.runs[f].predicted.append(predicted)

    def _statistics(self, runs: FoldRuns) -> list[Statistic]:
        responses = _ranked(_responses(runs.predicted, runs.fold))
        shown = _like_predictions(self.labels, np.array(runs.shown), responses.shape[2])
        kinds = np.array(runs.hows)[:, None] == np.array(_REPEATABLE)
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
        totals = np.abs(totals)
        as_extreme = totals >= totals[:, :1] * (1 - 1e-9)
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
