"""Fail when recalibrated probabilities are provably worse than those they replace."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..core.audits import asserting, audit
from ..core.results import AuditResult, Figure, Verdict
from ..core.text import counted
from .inputs import Flags, Floats, check_aligned, read_cost, read_share
from .judging import FEWEST_EVENTS
from .questions import read_binary
from .scores import Losses, losses, threshold_for
from .tails import log_upper_tail

__tracebackhide__ = True

_FEWEST_ROWS = 200
# A round trip through float32 moves a score by less than this share.
_ROUNDING = 2e-7
# No loss tells scores this close apart, and the powers of their difference would underflow.
_NEGLIGIBLE = 1e-20


@dataclass(frozen=True, kw_only=True)
class Change:
    """A loss after recalibration less the loss before, per case. `p_value` is adjusted."""

    difference: float
    interval: tuple[float, float]
    p_value: float
    worse: bool


@dataclass(frozen=True, kw_only=True)
class RecalibrationResult(AuditResult):
    """The losses before and after, and `changes` by name: "brier", "log_loss" and "cost"."""

    kind: ClassVar[str] = "recalibration"

    before: Losses
    after: Losses
    changes: Mapping[str, Change]
    p_value: float
    threshold_before: float | None
    threshold_after: float | None
    n_rows: int

    @property
    def figure(self) -> Figure:
        name = next((name for name, change in self.changes.items() if change.worse), "log_loss")
        return Figure(f"{name} change", self.changes[name].difference, self.changes[name].interval)

    def details(self) -> Iterator[str]:
        for name, change in self.changes.items():
            low, high = change.interval
            yield (
                f"{name:8}  {getattr(self.before, name):.4f} → {getattr(self.after, name):.4f}   "
                f"{change.difference:+.4f} [{low:+.4f}, {high:+.4f}]   p = {change.p_value:.2g}"
                + "  <- worse"
                * change.worse
            )
        if self.threshold_after is not None:
            yield f"threshold {self.threshold_before:.3g} before, {self.threshold_after:.3g} after"
        if self.verdict == "fail":
            yield "Keep the old scores, or fit a simpler calibrator or on more rows."


@audit
def audit_recalibration_not_worse(
    y_true: Any,
    before: Any,
    after: Any,
    *,
    cost: tuple[float, float] | None = None,
    threshold: float | None = None,
    alpha: float = 0.05,
    pos_label: Any = None,
) -> RecalibrationResult:
    """Compare two sets of probabilities for the same rows, on Brier score, log loss and cost.

    With `cost=(fp, fn)`, `after` acts from `fp / (fp + fn)`, and `before` from `threshold`, the
    one deployed with it (by default the same). Probabilities that are no worse fail at most
    `alpha` of the time.
    """
    prices, alpha = read_cost(cost), read_share("alpha", alpha)
    if threshold is not None:
        threshold = read_share("threshold", threshold, closed=True)
        if prices is None:
            raise ValueError(
                f"threshold={threshold!r} is only used to count cost: add cost=(fp, fn)"
            )
    check_aligned(y_true=y_true, before=before, after=after)
    cases = read_binary(y_true, before, "before", pos_label)
    outcomes, old = cases.outcomes, cases.scores
    new = read_binary(y_true, after, "after", pos_label).scores

    old_losses, new_losses = losses(outcomes, old, prices, threshold), losses(outcomes, new, prices)
    # What each row would have cost with the other outcome fixes the exact distribution.
    old_others, new_others = (
        losses(~outcomes, old, prices, threshold),
        losses(~outcomes, new, prices),
    )
    moved = np.abs(new - old) > _ROUNDING * old + _NEGLIGIBLE
    changes = {}
    for name in old_losses:
        counts = moved | (name == "cost")
        seen = (new_losses[name] - old_losses[name]) * counts
        unseen = (new_others[name] - old_others[name]) * counts
        changes[name] = _change(outcomes, seen, unseen, alpha, len(old_losses))

    verdict, headline = _conclude(changes, outcomes)
    notes = ["not checked: that these rows took no part in fitting or choosing the calibrator"]
    if misses := np.count_nonzero((new == ~outcomes) & (old != new)):
        notes.insert(0, f"`after` is exactly 0 or 1, and wrong, on {counted(int(misses), 'row')}")
    after_threshold = prices and threshold_for(prices)
    return RecalibrationResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(notes),
        before=Losses.mean_of(old_losses),
        after=Losses.mean_of(new_losses),
        changes=changes,
        p_value=min(change.p_value for change in changes.values()),
        threshold_before=after_threshold if threshold is None else threshold,
        threshold_after=after_threshold,
        n_rows=len(outcomes),
    )


assert_recalibration_not_worse = asserting(audit_recalibration_not_worse)


def _change(outcomes: Flags, seen: Floats, unseen: Floats, alpha: float, n_tests: int) -> Change:
    """A paired t-test, which must agree with a test that knows how large a loss could have been.

    The t-test alone takes a lucky absence of rare, large losses for proof.
    """
    freedom = max(len(seen) - 1, 1)
    difference = float(seen.mean())
    standard_error = float(seen.std() / np.sqrt(freedom))
    p_value = 1.0
    if difference > 0:
        p_value = float(special.stdtr(freedom, -difference / max(standard_error, 1e-300)))
    if p_value * n_tests < 1:
        p_value = max(p_value, _p_at_break_even(outcomes, seen, unseen))
    p_value = min(p_value * n_tests, 1)
    margin = float(special.stdtrit(freedom, 1 - alpha / 2)) * standard_error
    return Change(
        difference=difference,
        interval=(difference - margin, difference + margin),
        p_value=p_value,
        worse=p_value <= alpha,
    )


def _p_at_break_even(outcomes: Flags, seen: Floats, unseen: Floats) -> float:
    """The chance of so large a loss if each row's true rate made old and new equally good."""
    steps = np.where(outcomes, seen - unseen, unseen - seen)
    if_negative = np.where(outcomes, unseen, seen)[steps != 0]
    steps = steps[steps != 0][None]
    if not steps.size:
        return 1.0
    excess = np.array([seen.sum()])
    log_p = log_upper_tail(steps, np.ones_like(steps), -if_negative / steps, excess)
    return float(np.exp(log_p[0]))


def _conclude(changes: Mapping[str, Change], outcomes: Flags) -> tuple[Verdict, str]:
    rows = counted(len(outcomes), "row")
    if worse := [name for name, change in changes.items() if change.worse]:
        return "fail", f"recalibration makes {' and '.join(worse)} worse on {rows}"
    positives = int(np.count_nonzero(outcomes))
    if len(outcomes) < _FEWEST_ROWS or min(positives, len(outcomes) - positives) < FEWEST_EVENTS:
        return "inconclusive", (
            f"too little data to compare: {rows} with {counted(positives, 'positive')}, where "
            f"{_FEWEST_ROWS} rows and {FEWEST_EVENTS} of each class are needed"
        )
    hidden = changes["log_loss"].interval[1]
    bound = f"; log loss could still be worse by {hidden:.2g}" if hidden > 0 else ""
    return "pass", f"recalibration is not provably worse on {rows}{bound}"
