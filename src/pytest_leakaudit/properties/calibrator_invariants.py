"""What holds for sigmoid, isotonic, beta, temperature and histogram calibrators alike."""

from contextlib import suppress

import numpy as np
from scipy.special import expit

from ..core.tables import Array
from . import calibrator_cases as cases
from .calibrator_cases import Fit, KnownTruth
from .engine import BrokenInvariant, Examples, Invariant
from .subjects import CalibratorCopy, CalibratorUnderTest, rounding

# Distances from the truth are root mean squares. The limits admit a histogram of five bins.
_NEAR_TRUTH = 0.07
_SHARE_OF_ERROR_LEFT = 0.85
_MOST_BIAS = 0.025


def stays_in_range(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """Output is finite and in [0, 1], also outside the fitted range."""
    model = _fitted(calibrator, case)
    for scores in (case.new_scores, case.scores):
        output = model(scores)
        slack = rounding(output, scores, case.scores)
        outside = ~((output >= -slack) & (output <= 1 + slack))
        if outside.any():
            raise BrokenInvariant(f"the score {scores[outside][0]!s} gives {output[outside][0]!s}")


def leaves_inputs_untouched(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """Fitting and predicting leave the caller's arrays as they were."""
    shared = Fit(*(array.copy() for array in case))
    calibrator.fresh(share_inputs=True).fit(shared.scores, shared.labels)(shared.new_scores)
    for name, original, after in zip(Fit._fields, case, shared, strict=True):
        if not np.array_equal(after, original):
            raise BrokenInvariant(f"the caller's {name} were changed")
    # `np.asarray(y, float)` copies integer labels, but not these. Refusing them is no fault.
    float_labels = case.labels.astype(float)
    with suppress(Exception):
        calibrator.fresh(share_inputs=True).fit(shared.scores, float_labels)
    if not np.array_equal(float_labels, case.labels):
        raise BrokenInvariant("the caller's labels were changed, when given as floats")


def is_repeatable(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """The same call gives the same result, and so does the same fit."""
    scores = case.new_scores
    model = _fitted(calibrator, case)
    first = model(scores)
    _expect_same(scores, first, model(scores), 1e-12, "on a second call")
    calibrator.fresh().fit(case.scores, 1 - case.labels)
    _expect_same(scores, first, model(scores), 1e-12, "once another copy has been fitted")
    again = _fitted(calibrator, case)(scores)
    _expect_same(scores, first, again, _solver_slack(case), "after the same fit of another copy")


def ignores_batch(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """A score's result does not depend on the other scores in its batch."""
    scores = case.new_scores
    model = _fitted(calibrator, case)
    together = model(scores)
    _expect_same(scores, together, model(scores[::-1])[::-1], 1e-6, "with the batch reversed")
    few = np.unique(np.r_[: min(len(scores), 10), len(scores) // 2, len(scores) - 1])
    alone = np.concatenate([model(scores[[row]]) for row in few])
    _expect_same(scores[few], together[few], alone, 1e-6, "alone")


def ignores_row_order(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """The fit does not depend on the order of the rows, tied ones included."""
    first = _fitted(calibrator, case)(case.scores)
    by_label = np.argsort(case.labels, kind="stable")
    for order, rows in (("negatives", by_label), ("positives", by_label[::-1])):
        output = calibrator.fresh().fit(case.scores[rows], case.labels[rows])(case.scores)
        change = f"after fitting with the {order} first"
        _expect_same(case.scores, first, output, _solver_slack(case), change)


def refit_forgets(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """A second fit keeps nothing of the first."""
    first = _fitted(calibrator, case)(case.scores)
    # Other labels, range and size, so that whichever is remembered shows.
    earlier = np.tile(0.3 + 0.3 * case.scores, 2), np.append(1 - case.labels, case.labels * 0)
    model = calibrator.fresh().fit(*earlier)
    model(case.scores)
    output = model.fit(case.scores, case.labels)(case.scores)
    _expect_same(case.scores, first, output, _solver_slack(case), "when another fit came before")


def is_monotone(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """After a fit on informative scores, a higher score never gets a lower probability."""
    scores = case.new_scores
    output = _fitted(calibrator, case)(scores)
    falls = np.diff(output) < -max(1e-12, rounding(output))
    _expect_no_step(scores, output, falls, "If it need not be monotone, pass monotone=None")


def keeps_ranks(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """After a fit on informative scores, different scores get different probabilities."""
    scores = case.new_scores
    output = _fitted(calibrator, case)(scores)
    # Any sigmoid saturates, and clips the most extreme scores.
    inner = (output > 1e-3) & (output < 1 - 1e-3)
    inner[:4] = inner[-4:] = False
    flat = (np.diff(output) <= 0) & inner[1:] & inner[:-1]
    _expect_no_step(scores, output, flat, 'If it may make ties, pass monotone="weak"')


def corrects_distortion(calibrator: CalibratorUnderTest, case: KnownTruth) -> None:
    """Overconfident and underconfident scores come closer to the truth on new rows."""
    before = _distance(expit(case.new_scores) if calibrator.raw else case.new_scores, case)
    after = _distance(_fitted(calibrator, case)(case.new_scores), case)
    if not after <= _SHARE_OF_ERROR_LEFT * before:
        raise BrokenInvariant(
            f"the distance from the truth goes from {before:.3f} to {after:.3f}, "
            f"and should fall to {_SHARE_OF_ERROR_LEFT * before:.3f} or less"
        )


def keeps_calibrated_scores(calibrator: CalibratorUnderTest, case: KnownTruth) -> None:
    """Scores that are already calibrated are left nearly alone."""
    output = _fitted(calibrator, case)(case.new_scores)
    distance = _distance(output, case)
    if not distance <= _NEAR_TRUTH:
        raise BrokenInvariant(
            f"it lands {distance:.3f} from the truth, over the limit of {_NEAR_TRUTH}"
        )
    # Steps and a wrong shape cancel within a half; a shift or a shrinkage does not.
    for half, errors in zip(
        ("lower", "upper"), np.array_split(output - case.new_truth, 2), strict=True
    ):
        if abs(errors.mean()) > _MOST_BIAS:
            raise BrokenInvariant(
                f"it moves the {half} half of the scores by {errors.mean():+.3f} on average, "
                f"over the limit of {_MOST_BIAS}"
            )


def counts_tied_rows(calibrator: CalibratorUnderTest, case: KnownTruth) -> None:
    """Every row counts, also when it shares its score with others."""
    keeps_calibrated_scores(calibrator, case)


def matches_mean(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """On the fitted rows, the mean probability equals the share of positives."""
    mean = _fitted(calibrator, case)(case.scores).mean()
    if not abs(mean - case.labels.mean()) <= _solver_slack(case):
        raise BrokenInvariant(
            f"its mean is {mean:.4f}, and that of the labels {case.labels.mean():.4f}"
        )


def ignores_duplication(calibrator: CalibratorUnderTest, case: Fit) -> None:
    """Giving every row twice changes nothing."""
    first = _fitted(calibrator, case)(case.scores)
    output = calibrator.fresh().fit(np.tile(case.scores, 2), np.tile(case.labels, 2))(case.scores)
    _expect_same(case.scores, first, output, _solver_slack(case), "with every row given twice")


def invariants(raw: bool) -> dict[Invariant, Examples]:
    """Every invariant, the optional ones too, with the most basic first."""
    on_probabilities: dict[Invariant, Examples] = {
        leaves_inputs_untouched: cases.TEMPTING,
        is_repeatable: cases.PLAIN,
        ignores_batch: cases.PLAIN,
        ignores_row_order: cases.PLAIN,
        refit_forgets: cases.PLAIN,
        is_monotone: cases.INFORMATIVE,
        keeps_ranks: cases.INFORMATIVE,
        corrects_distortion: cases.DISTORTED,
        keeps_calibrated_scores: cases.CALIBRATED,
        counts_tied_rows: cases.TIED,
        matches_mean: cases.PLAIN,
        ignores_duplication: cases.PLAIN,
    }
    return {stays_in_range: cases.extreme(raw)} | {
        invariant: examples.converted(cases.as_logits) if raw else examples
        for invariant, examples in on_probabilities.items()
    }


def _fitted(calibrator: CalibratorUnderTest, case: Fit | KnownTruth) -> CalibratorCopy:
    return calibrator.fresh().fit(case.scores, case.labels)


def _solver_slack(case: Fit) -> float:
    """How far two correct fits may differ. A few rows pin an iterative solver down loosely."""
    return 1e-2 if len(case.scores) < 100 else 1e-3


def _distance(output: Array, case: KnownTruth) -> float:
    return float(np.sqrt(np.mean((output - case.new_truth) ** 2)))


def _expect_same(scores: Array, first: Array, second: Array, slack: float, change: str) -> None:
    # NaN twice is the same result; `stays_in_range` reports it.
    differs = (np.abs(first - second) > slack) | (np.isnan(first) != np.isnan(second))
    if differs.any():
        row = np.argmax(differs)
        raise BrokenInvariant(
            f"the score {scores[row]!s} gives {first[row]!s}, but {second[row]!s} {change}"
        )


def _expect_no_step(scores: Array, output: Array, wrong: Array, way_out: str) -> None:
    if wrong.any():
        low = np.argmax(wrong)
        raise BrokenInvariant(
            f"the score {scores[low]:.6g} gives {output[low]!s}, and the higher score "
            f"{scores[low + 1]:.6g} gives {output[low + 1]!s}. {way_out}"
        )
