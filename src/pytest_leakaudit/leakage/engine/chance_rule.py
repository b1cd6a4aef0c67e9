"""When the scores under permuted labels settle the question, and how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import ndtri, stdtrit

from ...core.results import Verdict

DEFAULT_REPEATS = 300

_FIRST_LOOK = 10
# One-sided levels. Early looks are strict, because a few scores can miss a skewed tail.
_EARLY_FAIL = 0.0003
_LAST_FAIL = 0.003
_NEARLY_NORMAL = 40
_CLEAR = 0.005
_SUSPICIOUS = 0.01

# Fewer scores say nothing of their spread, and a coarse score can repeat a few times by luck.
_FEWEST = 5
_ENOUGH_IF_CONSTANT = 20
_ENOUGH_AT_ANY_SCALE = 30
# How far honest cross-validation falls short of a chance level such as 0.5, on 50 rows or more:
# what a training fold has too much of, its held-out fold lacks. The share is for percentages.
_SHORTFALL, _SHORTFALL_SHARE = 0.03, 0.04
# R² and negated losses have no floor, and fall further the more a model fits the noise.
_LOSS_SHORTFALL_SHARE = 0.2


class Outcome(Enum):
    """Each value holds the templates of a headline and of its advice."""

    AT_CHANCE = ("{fn} scores at chance on permuted labels", None)
    ABOVE = (
        "{fn} beats chance on labels that mean nothing",
        "Split first, keeping each group and its copies on one side. Then select, resample and "
        "choose seeds or settings on the training rows alone.",
    )
    CONSTANT = (
        "{fn} returns the same score whatever the labels",
        "It may read the labels from a file, return a cached score, or always predict one class. "
        "Use the y passed in, and a score such as held-out ROC-AUC.",
    )
    BELOW = (
        "{fn} scores {mean:.2f} on noise, so far below `chance` that a leak could not be seen",
        "If you trust it as it is, use chance={mean:.2f}. To test it, return a score whose level "
        "on noise is known, such as ROC-AUC with chance=0.5: that of accuracy depends on the "
        "model. Higher must be better.",
    )
    UNSCORED = (
        "{fn} gives no score on {n_unscored} permutations, so a gain cannot be ruled out",
        "Select features inside each training fold, and have a fold in which none is kept score "
        "as a constant prediction does. Stratify the split by the y passed in.",
    )
    TOO_SMALL = (
        "the labels can be arranged in too few ways to tell whether {fn} beats chance",
        "Audit more rows, or more groups: at least three of each class.",
    )
    UNDECIDED = (
        "too few permutations to tell whether {fn} beats chance",
        "Raise n_repeats, or return a steadier score, such as a mean over folds.",
    )

    @property
    def verdict(self) -> Verdict:
        verdicts: dict[Outcome, Verdict] = {Outcome.AT_CHANCE: "pass", Outcome.ABOVE: "fail"}
        return verdicts.get(self, "inconclusive")


@dataclass(frozen=True)
class Estimate:
    """The mean of `n` independent scores and its standard error, from `n_runs` permutations."""

    n: int
    mean: float
    error: float
    n_runs: int

    @classmethod
    def of(cls, scores: Sequence[float], n_unscored: int = 0) -> "Estimate":
        n = len(scores)
        error = np.std(scores, ddof=1) / math.sqrt(n) if n > 1 else math.inf
        return cls(n, float(np.mean(scores)) if n else math.nan, float(error), n + n_unscored)

    def at_least(self, alpha: float) -> float:
        """A lower confidence bound of the mean that all the permutations would have had.

        Honest cross-validation that raises when a fold selects nothing completes on lucky
        permutations only. At worst those are the top of a normal distribution, whose mean is
        `lift` of their own standard deviations too high.
        """
        lift = 0.0
        if (share := self.n / self.n_runs) < 1:
            cut = -float(ndtri(share))
            top = math.exp(-(cut**2) / 2) / math.sqrt(2 * math.pi) / share
            lift = top / math.sqrt(1 + cut * top - top**2)
        allowance = lift * self.error * math.sqrt(self.n)
        return self.mean - allowance - self.margin(alpha) * math.sqrt(1 + lift**2 / 2)

    def margin(self, alpha: float) -> float:
        return float(stdtrit(self.n - 1, 1 - alpha)) * self.error

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.margin(_CLEAR), self.mean + self.margin(_CLEAR)


@dataclass(frozen=True)
class Rule:
    """A sequential t-test of the mean score against `chance`, on `most` scores at most."""

    chance: float
    tolerance: float
    most: int

    def next_look(self, n: int) -> int:
        """The number of scores at which to look again: half as many more each time."""
        return min(self.most, max(_FIRST_LOOK, n + n // 2))

    def _floors(self) -> tuple[float, float]:
        """What the mean must reach for a pass, and what its interval must rule out.

        A mean under them shows that `chance` is too high, so that a gain could not have been seen.
        """
        if self.chance <= 0:
            floor = self.chance - max(_LOSS_SHORTFALL_SHARE * (1 - self.chance), self.tolerance)
            return floor, floor
        shortfall = max(_SHORTFALL, _SHORTFALL_SHARE * self.chance, self.tolerance)
        return self.chance - shortfall, self.chance - 2 * shortfall

    def decide(self, estimate: Estimate) -> Outcome | None:
        """None asks for more scores."""
        n, mean = estimate.n, estimate.mean
        last = estimate.n_runs >= self.most
        undecided = Outcome.UNDECIDED if n == estimate.n_runs else Outcome.UNSCORED
        if n < _FEWEST:
            return undecided if last else None
        if estimate.error <= 1e-12 * abs(mean):
            return Outcome.CONSTANT if last or n >= _ENOUGH_IF_CONSTANT else None

        limit = self.chance + self.tolerance
        floor, lowest = self._floors()
        low, high = estimate.interval
        level = _LAST_FAIL if last else _EARLY_FAIL * min(1, n / _NEARLY_NORMAL) ** 2
        if estimate.at_least(level) > limit:
            return Outcome.ABOVE
        if mean + estimate.margin(_EARLY_FAIL) < floor:
            return Outcome.BELOW
        if low > lowest and floor <= mean <= limit and high < limit + self.tolerance / 2:
            return Outcome.AT_CHANCE
        if not last:
            return None
        if mean < floor and high < self.chance:
            return Outcome.BELOW
        suspicious = mean > limit and mean - estimate.margin(_SUSPICIOUS) > self.chance
        precise = n >= _FIRST_LOOK and high - mean <= 5 * self.tolerance
        if suspicious or not (precise or n >= _ENOUGH_AT_ANY_SCALE):
            return undecided
        return Outcome.AT_CHANCE
