"""Fail when recalibrated probabilities are provably worse than those they replace."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..core.audits import asserting, audit
from ..core.results import AuditResult, Figure, Verdict
from ..core.settings import read_share
from ..core.tables import Array, Floats
from ..core.text import counted
from .cases import ratio_or
from .inputs import check_aligned, read_cost
from .losses import Losses, incurred, loss_tables, threshold_for
from .predictions import check_same_classes, read_exclusive
from .sample import FEWEST_EVENTS
from .tails import log_upper_tail

_FEWEST_ROWS = 200  # as many as the calibration audit asks for by default
# A round trip through float32 moves a score by less than this share.
_ROUNDING = 2e-7
# No loss tells scores this close apart, and the powers of their difference would underflow.
_NEGLIGIBLE = 1e-20


@dataclass(frozen=True)
class LossChange:
    """A loss after recalibration less the loss before, per case. `p_value` is adjusted."""

    difference: float
    interval: tuple[float, float]
    p_value: float
    worse: bool


@dataclass(frozen=True, kw_only=True)
class RecalibrationResult(AuditResult):
    """What `audit_recalibration_not_worse` returns.

    Attributes
    ----------
    before, after : Losses
        The mean `brier`, `log_loss` and `cost`.
    changes : mapping of str to LossChange
        For each of those losses: `difference`, `interval`, `p_value` and `worse`.
    p_value : float
        The least of theirs; at most `alpha` exactly when the audit fails.
    threshold_before, threshold_after : float or None
        The scores from which cases were flagged, to count cost.
    n_rows : int
    """

    kind: ClassVar[str] = "recalibration"

    before: Losses
    after: Losses
    changes: Mapping[str, LossChange]
    p_value: float
    threshold_before: float | None
    threshold_after: float | None
    n_rows: int

    @property
    def figure(self) -> Figure:
        name = next((name for name, change in self.changes.items() if change.worse), "log_loss")
        return Figure(f"{name} change", self.changes[name].difference, self.changes[name].interval)

    @property
    def advice(self) -> str | None:
        advice = "Keep the old scores, or fit a simpler calibrator or on more rows."
        return advice if self.verdict == "fail" else None

    def details(self) -> Iterator[str]:
        for name, change in self.changes.items():
            low, high = change.interval
            yield (
                f"{name:8}  {getattr(self.before, name):.4f} → {getattr(self.after, name):.4f}   "
                f"{change.difference:+.4f} [{low:+.4f}, {high:+.4f}]   p = {change.p_value:.2g}"
                + ("  <- worse" if change.worse else "")
            )
        if self.threshold_after is not None:
            yield f"threshold {self.threshold_before:.3g} before, {self.threshold_after:.3g} after"
        if self.advice:
            yield self.advice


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
    labels: Any = None,
) -> RecalibrationResult:
    """Check that new probabilities are no worse than old ones, on Brier score, log loss and cost.

    Parameters
    ----------
    y_true : array-like
        The labels of independent rows that took no part in fitting or choosing the calibrator.
    before, after : array-like
        Probabilities for those rows: one column, or one for each class.
    cost : (fp, fn), optional
        The costs of a false positive and of a false negative, for two classes. `after` flags cases
        from ``fp / (fp + fn)`` upwards.
    threshold : float, optional
        The score from which `before` flags cases; by default the same.
    alpha : float, default 0.05
        Probabilities that are no worse fail at most this often.
    pos_label, labels : optional
        As for `audit_calibrated`.

    Returns
    -------
    RecalibrationResult
        Inconclusive with under 200 rows, or under 10 outside the commonest class.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(1000)
    >>> y = rng.random(1000) < truth
    >>> audit_recalibration_not_worse(y, before=truth**2, after=truth).verdict
    'pass'
    >>> audit_recalibration_not_worse(y, before=truth, after=truth**2).headline
    'recalibration makes brier and log_loss worse on 1,000 rows'
    """
    alpha = read_share("alpha", alpha)
    if threshold is not None:
        threshold = read_share("threshold", threshold, closed=True)
    if threshold is not None and cost is None:
        raise ValueError(f"threshold={threshold!r} is only used to count cost: add cost=(fp, fn)")
    check_aligned(y_true=y_true, before=before, after=after)
    first = read_exclusive(y_true, before, "before", pos_label, labels)
    second = read_exclusive(y_true, after, "after", pos_label, labels)
    check_same_classes(first.classes, second.classes)
    prices = read_cost(cost, first.classes)
    truth, old, new = first.truth, first.probabilities, second.probabilities

    old_losses, new_losses = loss_tables(old, prices, threshold), loss_tables(new, prices)
    differs = np.abs(new - old) > _ROUNDING * old + _NEGLIGIBLE
    moved = np.asarray(differs.reshape(len(old), -1).any(axis=1, keepdims=True))
    likelihood = old + new + _NEGLIGIBLE if first.classes else np.ones(2)
    changes = {}
    for name in old_losses:
        table = (new_losses[name] - old_losses[name]) * (moved | (name == "cost"))
        seen = incurred(table, truth)
        # What a row would have lost had it gone the other way gives the distribution of its loss.
        opposed = likelihood * (table * seen[:, None] < 0)
        unseen = ratio_or((opposed * table).sum(axis=1), opposed.sum(axis=1), 0)
        changes[name] = _change(seen, unseen, alpha, len(old_losses))

    verdict, headline = _conclude(changes, truth)
    notes = list(first.notes)
    ruled_out = incurred(new, truth) == 0 if first.classes else new == ~truth
    if misses := int(np.count_nonzero(ruled_out & moved[:, 0])):
        notes.append(f"`after` is exactly 0 or 1, and wrong, on {counted(misses, 'row')}")
    after_threshold = prices and threshold_for(prices)
    return RecalibrationResult(
        verdict=verdict,
        headline=headline,
        notes=tuple(notes),
        before=Losses.of(old_losses, truth),
        after=Losses.of(new_losses, truth),
        changes=changes,
        p_value=min(change.p_value for change in changes.values()),
        threshold_before=after_threshold if threshold is None else threshold,
        threshold_after=after_threshold,
        n_rows=len(truth),
    )


assert_recalibration_not_worse = asserting(audit_recalibration_not_worse)


def _change(seen: Floats, unseen: Floats, alpha: float, n_tests: int) -> LossChange:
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
        p_value = max(p_value, _p_at_break_even(seen, unseen))
    p_value = min(p_value * n_tests, 1)
    margin = float(special.stdtrit(freedom, 1 - alpha / 2)) * standard_error
    interval = difference - margin, difference + margin
    return LossChange(difference, interval, p_value, worse=p_value <= alpha)


def _p_at_break_even(seen: Floats, unseen: Floats) -> float:
    """The chance of so large a loss if each row's true rate made old and new equally good."""
    steps = np.abs(seen - unseen)[seen != 0][None]
    rates = -np.minimum(seen, unseen)[seen != 0] / steps
    log_p = log_upper_tail(steps, np.ones_like(steps), rates, np.array([seen.sum()]))
    return float(np.exp(log_p[0]))


def _conclude(changes: Mapping[str, LossChange], truth: Array) -> tuple[Verdict, str]:
    rows = counted(len(truth), "row")
    if worse := [name for name, change in changes.items() if change.worse]:
        return "fail", f"recalibration makes {' and '.join(worse)} worse on {rows}"
    others = len(truth) - int(np.bincount(truth).max())
    if len(truth) < _FEWEST_ROWS or others < FEWEST_EVENTS:
        return "inconclusive", (
            f"too little data to compare: {rows}, {others:,} of them outside the commonest class, "
            f"where {_FEWEST_ROWS} and {FEWEST_EVENTS} are needed"
        )
    hidden = changes["log_loss"].interval[1]
    bound = f"; log loss could still be worse by {hidden:.2g}" if hidden > 0 else ""
    return "pass", f"recalibration is not provably worse on {rows}{bound}"
