"""A−B: the score that reading the true held-out labels adds, with its uncertainty."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from ...core.seeds import generator
from ...core.tables import Array, Rows
from ..probes.label_probes import Relabelling, Split
from .encoding import CannotScore, described, within_unit_range
from .predictions import OwnPredictions, Predicted, Predictor

# The score of some predictions against the true labels of their rows.
Score = Callable[[Rows, Array], float]

_LEVEL = 0.95
# Looking after every repeat gives chance many tries, so stopping early takes a wider interval.
_STOPPING_LEVEL = 0.99
_FEWEST_REPEATS = 3
# The held-out rows are dealt into blocks, which gives a variance to within about a third.
_BLOCKS = 20
# That variance only stands in for the one between splits, so it counts for a few splits.
_ROW_FREEDOM = 8
# A block this large can be scored alone, at a twentieth of the cost of scoring all the others.
_ROWS_OF_A_LARGE_BLOCK = 500
_BLOCK_STREAM = 9
# Summing the same labels in another order moves single-precision predictions by up to this share.
_ROUND_OFF = 1e-6


@dataclass(frozen=True)
class Gain:
    """`delta` is A−B, with its 95% `interval`; `score_real` is A and `score_sham` is B."""

    delta: float
    interval: tuple[float, float] | None
    score_real: float | None = None
    score_sham: float | None = None
    split_variance: float | None = None
    sham_variance: float | None = None
    n_repeats: int = 1
    sham: Relabelling = Relabelling.SHUFFLED

    def is_within(self, budget: float) -> bool:
        return self.interval is not None and self.interval[1] <= budget


NO_GAIN = Gain(0.0, (0.0, 0.0))


def paired_gain(
    score: Score,
    real: Predicted,
    shams: Sequence[Predicted],
    *,
    groups: Rows | None = None,
    span: float = math.inf,
    seed: int = 0,
) -> Gain:
    """A−B on one split, from the held-out predictions under the true labels and under each sham.

    `groups` holds a code for each of the user's rows, and `span` is the width of the score's range.
    """
    repeats = _Repeats(score, groups, seed)
    repeats.add([real], shams)
    return repeats.gain(span)


class _Repeats:
    """A−B for each sham of each repeat, and the variance of one repeat as its rows estimate it."""

    def __init__(self, score: Score, groups: Rows | None, seed: int) -> None:
        self.score, self.groups, self.seed = score, groups, seed
        self.gains: list[Array] = []
        self.reals: list[float] = []
        self.row_variance: float | None = None

    def add(self, reals: Sequence[Predicted], shams: Sequence[Predicted]) -> None:
        """Further true runs steady A. The interval keeps the width that it has with one."""
        shams = [reals[0] if _are_alike(reals[0], sham) else sham for sham in shams]
        a, b = (np.array([_checked(self.score, run) for run in runs]) for runs in (reals, shams))
        if not self.reals:
            self.row_variance = self._variance_over_rows([reals[0], *shams])
        self.reals.append(float(a.mean()))
        self.gains.append(a.mean() - b)

    def interval(self, level: float, span: float) -> tuple[float, float] | None:
        """A t-interval over repeats, whose variance is pooled with what the rows and shams imply.

        So one split has an interval that covers other splits, and a few cannot agree by luck.
        """
        gains = np.array(self.gains)
        n, deltas = len(gains), gains.mean(axis=1)
        sham_variance = (variance_components(deltas, gains)[1] or 0) / gains.shape[1]
        has_rows = self.row_variance is not None or not self.reals
        weight = _ROW_FREEDOM if has_rows else gains.shape[1] - 1
        if (freedom := weight + n - 1) == 0:
            return None
        implied = (self.row_variance or 0) + sham_variance
        variance = max(sham_variance, (weight * implied + n * deltas.var()) / freedom) / n
        delta = float(deltas.mean())
        half = float(stdtrit(freedom, (1 + level) / 2)) * math.sqrt(variance)
        return max(delta - half, min(delta, -span)), min(delta + half, max(delta, span))

    def gain(self, span: float) -> Gain:
        gains = np.array(self.gains)
        delta, variances = float(gains.mean()), variance_components(gains.mean(axis=1), gains)
        real = float(np.mean(self.reals)) if self.reals else None
        sham = None if real is None else real - delta
        return Gain(delta, self.interval(_LEVEL, span), real, sham, *variances, len(gains))

    def _variance_over_rows(self, runs: list[Predicted]) -> float | None:
        """The variance of A−B over held-out rows or groups, each paired with itself in the shams.

        The delete-a-group jackknife, or on many rows the method of random groups; see Wolter
        (2007), "Introduction to Variance Estimation". Both serve any score.
        """
        units = [run.rows for run in runs]
        if self.groups is not None and np.ptp(self.groups[units[0]]):
            units = [self.groups[rows] for rows in units]
        distinct = generator(self.seed, _BLOCK_STREAM).permutation(np.unique(units[0]))
        count = min(_BLOCKS, len(distinct))
        block_of = np.zeros(max(map(np.max, units)) + 1, dtype=np.int8)
        block_of[distinct] = np.arange(len(distinct)) % count
        blocks = [block_of[unit] for unit in units]

        def delta(block: int, alone: bool) -> float:
            kept = (np.flatnonzero((each == block) == alone) for each in blocks)
            parts = (Predicted(r.rows[k], r.values[k]) for r, k in zip(runs, kept, strict=True))
            try:
                a, *b = (_checked(self.score, part) for part in parts)
            except CannotScore:  # as without the only row of a class
                return math.nan
            return a - sum(b) / len(b)

        with warnings.catch_warnings(action="ignore"):  # about our subsets, not the user's rows
            if len(units[0]) >= count * _ROWS_OF_A_LARGE_BLOCK and count == _BLOCKS:
                deltas = np.array([delta(block, alone=True) for block in range(count)])
                if np.isfinite(deltas).all():
                    return float(deltas.var()) / (count - 1)
            deltas = np.array([delta(block, alone=False) for block in range(count)])
        deltas = deltas[np.isfinite(deltas)]
        return float(deltas.var()) * (count - 1) if len(deltas) > 1 else None


def _are_alike(a: Predicted, b: Predicted) -> bool:
    """Equal but for round-off, which must not hide that a sham is blind to a leak."""
    if not np.array_equal(a.rows, b.rows) or a.values.dtype.kind != "f" or not a.values.size:
        return False
    size = abs(a.values)
    return bool(np.all(abs(a.values - b.values) <= _ROUND_OFF * (size + np.median(size))))


def _checked(score: Score, run: Predicted) -> float:
    if len(run.rows) == 0:
        raise CannotScore("every prediction is missing")
    try:
        value = score(run.rows, run.values)
    except MemoryError:
        raise
    except Exception as error:
        raise CannotScore(f"the score raised {described(error)}") from error
    if not math.isfinite(value):
        raise CannotScore("the score is undefined on the held-out rows")
    return float(value)


@dataclass(eq=False)
class Sizer:
    """Runs the true labels and the shams, split by split, to measure A−B."""

    predictor: Predictor
    split_number: Callable[[int], Split]
    n_shams: int
    n_repeats: int
    budget: float | None
    _reversed: bool | None = None

    def __post_init__(self) -> None:
        self.scorer, first = self.predictor.scorer, self.split_number(0)
        self._repeats = _Repeats(self.scorer.score, first.relabeller.groups, first.seed)

    def measure(self, how: Relabelling) -> Gain:
        """Repeat the split `n_repeats` times, or until the interval is clear of the budget."""
        repeats, first_folds = self._repeats, set()
        shams_matter = isinstance(self.predictor, OwnPredictions)  # scoring them takes no fit
        for number in range(self.n_repeats):
            split = self.split_number(number)
            first_folds.add(split.folds[0])
            # Comparing outputs is far cheaper than fitting, and shows if there is anything to fit.
            probes = (split.probes(how, number=sham) for sham in range(self.n_shams))
            if shams_matter := shams_matter or any(map(self.predictor.runs.screen, probes)):
                real, *shams = self._runs(split, how)
                repeats.add([real], shams)
            else:
                repeats.gains.append(np.zeros(self.n_shams))
            if self.budget is not None and number + 1 >= _FEWEST_REPEATS:
                interval = repeats.interval(_STOPPING_LEVEL, self.scorer.span)
                if interval and (interval[1] <= self.budget or interval[0] > self.budget):
                    break
        gain = replace(repeats.gain(self.scorer.span), sham=how)
        return gain if len(first_folds) > 1 else replace(gain, split_variance=None)

    def unchanged(self) -> Gain:
        """When no probe changed the predictions, A is B."""
        split = self.split_number(0)
        run = self.predictor.predict(list(zip(split.folds, split.reals, strict=True)))
        real = _checked(self.scorer.score, self._pooled(run))
        return replace(NO_GAIN, score_real=real, score_sham=real)

    def of_runs(
        self, reals: Sequence[Sequence[Predicted]], shams: Sequence[Sequence[Predicted]]
    ) -> Gain:
        """For noisy code, from runs already made. Each run holds one entry for each fold."""
        self._repeats.add([*map(self._pooled, reals)], [*map(self._pooled, shams)])
        return self._repeats.gain(self.scorer.span)

    def _pooled(self, run: Sequence[Predicted | None]) -> Predicted:
        folds = [fold for fold in run if fold is not None]
        if len(folds) < len(run):
            raise CannotScore("the code raised on a sham")
        rows = np.concatenate([fold.rows for fold in folds])
        values = np.concatenate([fold.values for fold in folds])
        if self._reversed is None:
            # Scores that point the other way would turn a gain into a loss, and pass any budget.
            unsure = self.predictor.may_be_reversed
            self._reversed = unsure and self.scorer.is_reversed(rows, values)
        if self._reversed:
            values = (1 if within_unit_range(values) else 0) - values
        return Predicted(rows, values)

    def _runs(self, split: Split, how: Relabelling) -> list[Predicted]:
        """The pooled predictions under the true labels, then under each sham."""
        requests = []
        for f, (fold, real) in enumerate(zip(split.folds, split.reals, strict=True)):
            if self.predictor.runs.noisy:  # each repeat needs an A of its own
                real = split.fresh(f, Relabelling.TRUE, fold.test)
            shams = (split.sham(f, sham, how) for sham in range(self.n_shams))
            requests += [(fold, trial) for trial in (real, *shams)]
        predicted = self.predictor.predict(requests)
        return [self._pooled(predicted[s :: self.n_shams + 1]) for s in range(self.n_shams + 1)]


def variance_components(deltas: Array, shams: Array) -> tuple[float | None, float | None]:
    """The split and sham variances, from each split's A−B and its row of scores under shams."""
    if shams.shape[1] < 2:
        return None, None
    within = float(shams.var(axis=1, ddof=1).mean())
    if len(deltas) < 2:
        return None, within
    # A split's mean still carries a share of the sham variance, which is taken off.
    return max(0.0, float(deltas.var(ddof=1)) - within / shams.shape[1]), within
