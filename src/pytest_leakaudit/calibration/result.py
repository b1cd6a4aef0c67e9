"""The result of the calibration audit, and its wording."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ..core.results import AuditResult, Figure, Verdict
from ..core.settings import read_share
from ..core.text import aligned, counted
from .bins import Bin, bin_near
from .sample import SortedSample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Enough for a message to fit a screen, and a report to stay small.
_MOST_PRINTED = 5
_MOST_BINS_PRINTED = 25
_MOST_STORED = 100
_FIGURE_LINES = (
    ("oe_ratio", "citl", "slope", "intercept"),
    ("brier", "roc_auc", "log_loss", "pr_auc", "ece"),
)


@dataclass(frozen=True, kw_only=True)
class Miscalibration:
    """A range of scores that is off, `where` naming its class or slice if it has one."""

    where: str
    direction: Literal["too high", "too low"]
    scores: Bin
    p_value: float

    def __str__(self) -> str:
        where = f"in {self.where}, " if self.where else ""
        fault = "over" if self.direction == "too high" else "under"
        return f"{where}{came_true(self.scores)}: {self.direction} ({fault}-predicted)"


@dataclass(frozen=True, kw_only=True)
class Slice:
    """One slice of `by`, or one class. An inconclusive one has too few rows to be checked.

    One that fails has the `bins` of its own reliability table.
    """

    name: str
    verdict: Verdict
    count: int
    positives: int
    predicted: float
    observed: float
    interval: tuple[float, float]
    p_value: float | None
    bins: tuple[Bin, ...] = ()


@dataclass(frozen=True, kw_only=True)
class CalibrationResult(AuditResult):
    """Whether the scores come true as often as they say.

    With three or more classes, Brier and its parts are sums over the classes and the two areas
    are means. With many labels, the losses and the areas are all means. A figure that the data do
    not define is None.

    Attributes
    ----------
    p_value : float
        Adjusted for everything tested; at most `alpha` exactly when the audit fails.
    findings : tuple of Miscalibration
        What is wrong, strongest first: `where`, `direction`, `scores` (a Bin) and `p_value`.
    hidden_error : float or None
        The largest error that a bin that is not thin could hide.
    subject : {"", "top label", "all labels"}
        With several columns, what the bins, the curve and the figures down to `oe_ratio` describe.
    bins, at : tuple of Bin
        Ranges of scores: `low`, `high`, `count`, `positives`, `predicted`, `observed`, `interval`,
        `allowance`, `share`, `thin` and `offending`.
    curve : tuple of (score, rate)
        A smooth calibration curve.
    ece, prevalence : float
        The mean error of `bins`, and the share of positives.
    slope, intercept : float or None
        The logistic regression of the outcome on the score's logit. A slope under 1 means
        overconfidence. Scores within 1e-12 of 0 or 1 are left out.
    citl : float or None
        Calibration in the large: that intercept with the slope held at 1. Negative if the scores
        are too high.
    oe_ratio : float or None
        Observed events over expected ones.
    brier, log_loss, roc_auc, pr_auc : float
        As scikit-learn computes them; `pr_auc` is average precision.
    reliability, resolution, uncertainty : float
        ``brier = reliability − resolution + uncertainty``, exactly. Reliability is what isotonic
        regression would gain.
    intervals : mapping of str to (low, high) or None
        For "slope", "citl", "oe_ratio", "roc_auc" and "brier". They obey weights and groups.
    slices, classes : tuple of Slice
        `name`, `verdict`, `count`, `positives`, `predicted`, `observed`, `interval`, `p_value` and
        `bins`.
    n_rows, effective_rows : int, float
        The rows, and their worth after weights and groups.
    threshold, cost : float or None
        The break-even score, and the cost per case of acting on it.

    References
    ----------
    Cox (1958). Two further applications of a model for binary regression. Biometrika 45.

    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves. Biometrics 44.

    Dimitriadis, Gneiting and Jordan (2021). Stable reliability diagrams for probabilistic
    classifiers. PNAS 118.

    Examples
    --------
    >>> from pytest_leakaudit import audit_calibrated
    >>> result = audit_calibrated([1] * 800 + [0] * 200, [0.8] * 1000)
    >>> result.risk_at(0.8).observed, [round(end, 2) for end in result.intervals["oe_ratio"]]
    (0.8, [0.97, 1.03])
    """

    kind: ClassVar[str] = "calibration"

    p_value: float
    findings: tuple[Miscalibration, ...]
    hidden_error: float | None
    subject: str
    bins: tuple[Bin, ...]
    curve: tuple[tuple[float, float], ...]
    at: tuple[Bin, ...]
    slices: tuple[Slice, ...]
    classes: tuple[Slice, ...]
    tolerance: float
    alpha: float
    n_rows: int
    effective_rows: float
    prevalence: float
    brier: float
    reliability: float
    resolution: float
    uncertainty: float
    log_loss: float
    roc_auc: float | None
    pr_auc: float | None
    ece: float
    slope: float | None
    intercept: float | None
    citl: float | None
    oe_ratio: float | None
    intervals: Mapping[str, tuple[float, float] | None] = field(hash=False)
    threshold: float | None
    cost: float | None
    _sample: SortedSample = field(repr=False, compare=False)

    @property
    def figure(self) -> Figure:
        if self.verdict == "pass":
            return Figure("hidden error up to", largest_hidden_error(self))
        return Figure("ECE", self.ece)

    @property
    def advice(self) -> str | None:
        advice = "Recalibrate on other rows (see compare_calibrators), then test again."
        return advice if self.verdict == "fail" else None

    def risk_at(self, score: float) -> Bin:
        """How often the cases scored near `score` came true."""
        return bin_near(self._sample, read_share("score", score, closed=True))[0]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability curve above a histogram of scores, and return the curve's axes."""
        from .plot import plot_reliability

        return plot_reliability(self, self._sample.cases.scores, self._sample.cases.weights, ax)

    def to_dict(self) -> dict[str, Any]:
        """As for any audit. Of over 100 slices or classes, the most suspect are kept."""
        shortened = replace(self, slices=_worst(self.slices), classes=_worst(self.classes))
        return {**AuditResult.to_dict(shortened), "n_slices": len(self.slices)}

    def details(self) -> Iterator[str]:
        for finding in self.findings[1:_MOST_PRINTED]:
            yield f"also, {finding}"
        yield from self._table()
        for window in self.at[:_MOST_PRINTED]:
            yield f"at: {came_true(window)}"
        # The table above may be that of one class or slice.
        whole = self.subject or ("all rows" if self.slices else "")
        for scope, names in zip((whole, ""), _FIGURE_LINES, strict=True):
            if shown := [self._with_interval(n) for n in names if getattr(self, n) is not None]:
                yield f"{scope}: " * bool(scope) + "   ".join(shown)
        if self.cost is not None:
            yield f"cost {self.cost:.3g} per case, acting on scores from {self.threshold:.3g}"
        yield f"p = {self.p_value:.2g} at tolerance {self.tolerance:g}, alpha {self.alpha:g}"
        if self.advice:
            yield self.advice

    def _with_interval(self, name: str) -> str:
        ends = " [{:.3g}, {:.3g}]".format(*found) if (found := self.intervals.get(name)) else ""
        return f"{name} {getattr(self, name):.3g}{ends}"

    def _table(self) -> Iterator[str]:
        """Of the class or slice that the headline names, if it names one."""
        where = self.findings[0].where if self.findings else ""
        tables = {part.name: part.bins for part in (*self.classes, *self.slices)}
        title = where if tables.get(where) else self.subject or "scores"
        bins = tables.get(where) or self.bins
        shown = sorted(bins, key=lambda b: not b.offending)[:_MOST_BINS_PRINTED]
        rows = [[title, "cases", "positives", "predicted", "observed", "interval", ""]]
        for b in sorted(shown, key=lambda b: b.low):
            rates = ["", "", ""]
            if b.count:
                rates = [_rate(b.predicted), _rate(b.observed), "–".join(map(_rate, b.interval))]
            flags = "  ".join(["thin"] * b.thin + ["<- miscalibrated"] * b.offending)
            rows.append([score_range(b), f"{b.count:,}", f"{b.positives:,}", *rates, flags])
        yield from aligned(rows, "<>>>>><")
        if len(bins) > len(shown):
            yield f"and {counted(len(bins) - len(shown), 'more bin')} in .bins"


def largest_hidden_error(result: CalibrationResult) -> float:
    # Rows that are enough in all can still be spread so that every bin is thin.
    return result.hidden_error or max(b.largest_error for b in result.bins)


def came_true(scores: Bin) -> str:
    if scores.predicted is None or scores.observed is None:
        return f"no case was scored {score_range(scores)}"
    weighted = abs(scores.observed * scores.count - scores.positives) > 1e-6
    tally = f"{scores.positives:,} of {scores.count:,}{' before weighting' * weighted}"
    observed, predicted = (
        f"{_significant(100 * rate, 100, 2)}%" for rate in (scores.observed, scores.predicted)
    )
    return (
        f"scores of {score_range(scores)} came true {observed} of the time, {tally}, "
        f"where {predicted} was predicted"
    )


def score_range(scores: Bin) -> str:
    for digits in range(2, 7):
        low, high = _significant(scores.low, 1, digits), _significant(scores.high, 1, digits)
        if low != high:
            return f"{low}–{high}"
    return low


def _significant(value: float, top: float, digits: int) -> str:
    """Rounded, but never so far that a value short of `top` looks like it."""
    for more in range(digits, 8):
        if (rounded := float(f"{value:.{more}g}")) < top:
            return f"{rounded:.8g}"
    return f"{top:g}"


def _rate(value: float | None) -> str:
    return f"{value:.2g}" if value and value < 0.001 else f"{value:.3f}"


def _worst(slices: tuple[Slice, ...]) -> tuple[Slice, ...]:
    if len(slices) <= _MOST_STORED:
        return slices
    return tuple(sorted(slices, key=lambda s: 2 if s.p_value is None else s.p_value)[:_MOST_STORED])
