"""The verdict on what the gate found, and what it could not see."""

from collections.abc import Iterator

from ..core.results import Verdict
from ..core.text import counted, first_few
from .bins import largest_error
from .cases import Cases
from .judging import Judgement
from .metrics import CERTAIN
from .predictions import Predictions
from .result import CalibrationResult, largest_hidden_error, score_range
from .sample import FEWEST_EVENTS, SortedSample

_CLIPPED = 1e-6  # libraries clip probabilities at about 1e-7, and a miss there has great leverage


def conclude(
    result: CalibrationResult, judgement: Judgement, data: Predictions, overall: SortedSample
) -> tuple[Verdict, str]:
    rules = judgement.rules
    if result.findings:
        return "fail", f"miscalibrated: {result.findings[0]}"

    rows = counted(result.n_rows, "row")
    if result.effective_rows < result.n_rows:
        rows += f", worth {int(result.effective_rows):,} effective rows"
    needed = rules.n_bins * rules.min_bin_count
    if result.effective_rows < needed:
        return "inconclusive", (
            f"too few rows to judge calibration: {rows}, where n_bins × min_bin_count asks "
            f"for {needed:,}"
        )
    # With many classes a top label that is always right is no lack of data.
    all_rare = all(c.verdict == "inconclusive" for c in result.classes)
    if all_rare and (data.is_multi_label or overall.is_rare()):
        return "inconclusive", (
            f"too few events to judge calibration: {'every' if result.classes else 'one'} class "
            f"is both seen and predicted fewer than {FEWEST_EVENTS} times in {rows}"
            + ", once rows of one group are discounted" * (data.groups is not None)
            + ", in units of the weight that an unsampled case could have"
            * (data.weights is not None)
        )
    if (rules.at or result.slices) and not (judgement.checked_scores or judgement.checked):
        asked = " or ".join(["`at`"] * bool(rules.at) + ["`by`"] * bool(result.slices))
        return "inconclusive", (
            f"nothing asked for in {asked} has {rules.min_bin_count:,} effective rows: add rows"
            + ", or pool the values of `by` into fewer slices" * bool(result.slices)
        )
    if judgement.uncertified:
        return "inconclusive", (
            f"not certified: {rows} do not prove scores of {first_few(judgement.uncertified)} to "
            "be within the allowance. Add rows, or raise the tolerance"
        )
    if rules.certify:
        return "pass", f"every bin's average is proven within the allowance on {rows}"
    return "pass", (
        f"no miscalibration beyond the allowance is proven on {rows}; a bin could still hide an "
        f"error of up to {largest_hidden_error(result):.2g}"
    )


def caveats(result: CalibrationResult, judgement: Judgement, cases: Cases) -> Iterator[str]:
    rules = judgement.rules
    too_few = f"under {rules.min_bin_count:,} effective rows"
    if thin := [s.name for s in result.slices if s.verdict == "inconclusive"]:
        yield f"unchecked slices, with {too_few}: {first_few(thin, 8)}"
    if rare := [c.name for c in result.classes if c.verdict == "inconclusive"]:
        yield f"unchecked, as seen and predicted under {FEWEST_EVENTS} times: {first_few(rare, 8)}"
    if scores := [f"at={score:g}" for score in rules.at if score not in judgement.checked_scores]:
        yield f"unchecked, with {too_few} near it: {first_few(scores, 8)}"
    low, high = cases.scores.searchsorted(CERTAIN, "right"), cases.scores.searchsorted(1 - CERTAIN)
    if low == high and not result.classes:
        yield "every score is 0 or 1: is this the output of predict, and not of predict_proba?"
    elif misses := int(cases.outcomes[:low].sum() + (~cases.outcomes[high:]).sum()):
        yield (
            f"{counted(misses, 'case')} scored exactly 0 or 1 turned out otherwise; slope, "
            "intercept and citl leave out such scores, which have no logit"
        )
    near, far = cases.scores.searchsorted([_CLIPPED, 1 - _CLIPPED])
    if misses := int(cases.outcomes[low:near].sum() + (~cases.outcomes[far:high]).sum()):
        yield (
            f"{counted(misses, 'case')} scored within {_CLIPPED:g} of 0 or 1 turned out otherwise: "
            "a few such scores can set the slope"
        )
    if not result.findings:
        if n_thin := sum(b.thin and b.count > 0 for b in result.bins):
            yield f"{counted(n_thin, 'thin bin')}, with {too_few}, could hide a larger error"
        yield from _looser_parts(result)
        if (area := result.intervals["roc_auc"]) is not None and area[0] <= 0.5 + 1e-9:
            yield (
                f"the scores do not discriminate beyond chance (roc_auc {result.roc_auc:.2f}): "
                "a constant would be calibrated too"
            )


def _looser_parts(result: CalibrationResult) -> Iterator[str]:
    """A checked slice or window may hold far fewer rows than a bin."""
    parts = [(w.largest_error, f"scores of {score_range(w)}") for w in result.at if not w.thin]
    parts += [
        (largest_error(s.predicted, s.interval), s.name)
        for s in result.slices
        if s.verdict == "pass"
    ]
    error, name = max(parts, default=(0, ""))
    if error > (result.hidden_error or 0):
        yield f"the average of {name} could still hide an error of up to {error:.2g}"
