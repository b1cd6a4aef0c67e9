from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from scipy import sparse
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from pytest_leakaudit import SigmoidCalibrator, sparsify
from pytest_leakaudit.properties import (
    calibrator_checks,
    check_calibrator,
    check_sparsifier,
    parametrize_calibrator_checks,
    parametrize_sparsifier_checks,
    sparsifier_checks,
)

from .calibrators import BOTH_PROMISES, Altered
from .sparsifiers import by_rank, then


def test_one_test_for_each_invariant_under_xdist(pytester):
    pytester.makepyfile(
        """
        from functools import partial
        from hypothesis import settings
        from sklearn.isotonic import IsotonicRegression
        from pytest_leakaudit import sparsify
        from pytest_leakaudit.properties import *

        settings.register_profile("few", max_examples=3, database=None, derandomize=True)
        settings.load_profile("few")

        def known(calibrator):
            return {"stays_in_range": "NaN outside"} if calibrator.y_min == 0 else None

        subjects = [IsotonicRegression(y_min=0), IsotonicRegression()]

        @parametrize_calibrator_checks(subjects, expected_failures=known)
        def test_calibrator(check):
            check()

        @parametrize_sparsifier_checks([partial(sparsify, rng=1)])
        def test_sparsifier(check):
            check()
        """
    )
    outcome = pytester.runpytest_subprocess("-n", "2", "-rxf", "-W", "error")
    outcome.assert_outcomes(passed=29, xfailed=1, failed=1)
    outcome.stdout.fnmatch_lines(["XFAIL*IsotonicRegression-stays_in_range*NaN outside"])
    outcome.stdout.no_fnmatch_line("*engine.py*")


def test_options_choose_the_checks():
    def names(**options):
        return {check.name for check in calibrator_checks(SigmoidCalibrator(), **options)}

    assert names(monotone="strict") - names() == {"keeps_ranks"}
    assert names() - names(monotone=None) == {"is_monotone"}
    assert names(promises="matches_mean") - names() == {"matches_mean"}


def test_expected_failure_excuses_that_check_only():
    check_calibrator(IsotonicRegression(), expected_failures={"stays_in_range": "NaN outside"})
    with pytest.raises(AssertionError, match="stays_in_range"):
        check_calibrator(IsotonicRegression(), expected_failures={"is_monotone": "unrelated"})


def test_the_users_calibrator_is_never_fitted(profile):
    profile(max_examples=1)
    calibrator = LogisticRegression()
    check_calibrator(calibrator)
    assert not hasattr(calibrator, "coef_")


@pytest.mark.parametrize("convert", [list, pd.Series, lambda p: p[:, None], lambda p: p.squeeze()])
def test_calibrator_may_return_any_vector(convert, profile):
    profile(max_examples=2)
    check_calibrator(Altered(output=lambda p, scores: convert(p)))


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse.csr_matrix])
def test_sparsifier_may_return_any_table(convert, profile):
    profile(max_examples=2)
    check_sparsifier(then(lambda output, X: convert(output)))


def test_missing_return_is_named():
    with pytest.raises(AssertionError, match="returned None"):
        check_sparsifier(lambda X, target, protected: None)


EVERY_CHECK = {check.name: "known" for check in sparsifier_checks(by_rank)}
check_sigmoid = partial(check_calibrator, SigmoidCalibrator())


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (partial(check_calibrator, SigmoidCalibrator), TypeError, r"SigmoidCalibrator\(\)"),
        (partial(check_calibrator, len), TypeError, "must have fit"),
        (partial(check_sigmoid, monotone=True), ValueError, "got True"),
        (partial(check_sigmoid, scores="logit"), ValueError, "got 'logit'"),
        (partial(check_sigmoid, promises=["mean"]), ValueError, "matches_mean"),
        (partial(check_sigmoid, expected_failures={"range": "?"}), ValueError, "stays_in_range"),
        (partial(check_sigmoid, expected_failures={"is_monotone": ""}), ValueError, "a reason"),
        (partial(check_sigmoid, expected_failures=["is_monotone"]), TypeError, "must map"),
        (partial(check_sparsifier, lambda X, target: X), TypeError, "protected=positions"),
        (partial(check_sparsifier, 3), TypeError, "but 3 cannot"),
        (partial(check_sparsifier, by_rank, expected_failures=EVERY_CHECK), ValueError, "nothing"),
        (partial(parametrize_calibrator_checks, []), ValueError, "is empty"),
        (partial(parametrize_sparsifier_checks, sparsify), TypeError, "must be a list"),
    ],
)
def test_misuse_is_refused(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_the_manual_lists_every_check_with_its_reason():
    page = (Path(__file__).parents[2] / "docs" / "properties.md").read_text("utf-8")
    checks = calibrator_checks(SigmoidCalibrator(), monotone="strict", **BOTH_PROMISES)
    for check in checks + sparsifier_checks(sparsify):
        assert f"| `{check.name}` | {check.reason} |" in page
