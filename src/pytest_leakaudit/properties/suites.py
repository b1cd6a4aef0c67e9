"""Choose the checks for a subject, and run them at once or as one test each."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ..core.settings import one_of
from ..core.tables import as_names
from . import calibrator_invariants, sparsifier_invariants
from .engine import Check, run_checks
from .subjects import CalibratorUnderTest, SparsifierUnderTest

if TYPE_CHECKING:
    import pytest

__tracebackhide__ = True  # misuse is raised during collection, where the plugin hides nothing

Monotone = Literal["weak", "strict"] | None
Scores = Literal["probabilities", "raw"]
# The names of checks with the reason that each fails, or a function of the subject that gives them.
ExpectedFailures = Mapping[str, str] | Callable[[Any], Mapping[str, str] | None] | None

_LEFT_OUT = {"strict": (), "weak": ("keeps_ranks",), None: ("is_monotone", "keeps_ranks")}
_PROMISES = ("matches_mean", "ignores_duplication")


def calibrator_checks(
    calibrator: Any,
    *,
    monotone: Monotone = "weak",
    scores: Scores = "probabilities",
    promises: Collection[str] = (),
) -> list[Check]:
    """The checks that `check_calibrator` runs, each to be called without arguments.

    Parameters
    ----------
    calibrator, monotone, scores, promises
        As for `check_calibrator`.

    Returns
    -------
    list of Check

    Examples
    --------
    >>> from pytest_leakaudit import SigmoidCalibrator
    >>> from pytest_leakaudit.properties import calibrator_checks
    >>> calibrator_checks(SigmoidCalibrator())[0]
    SigmoidCalibrator-stays_in_range
    """
    one_of("monotone", monotone, _LEFT_OUT)
    one_of("scores", scores, ("probabilities", "raw"))
    for promise in (promised := as_names(promises)):
        one_of("each of promises", promise, _PROMISES)
    left_out = {*_LEFT_OUT[monotone], *(name for name in _PROMISES if name not in promised)}
    subject = CalibratorUnderTest(calibrator, raw=scores == "raw")
    invariants = calibrator_invariants.invariants(subject.raw)
    checks = (Check(invariant, examples, subject) for invariant, examples in invariants.items())
    return [check for check in checks if check.name not in left_out]


def sparsifier_checks(fn: Callable[..., Any]) -> list[Check]:
    """The checks that `check_sparsifier` runs, each to be called without arguments.

    Parameters
    ----------
    fn : callable
        As for `check_sparsifier`.

    Returns
    -------
    list of Check

    Examples
    --------
    >>> from pytest_leakaudit import sparsify
    >>> from pytest_leakaudit.properties import sparsifier_checks
    >>> sparsifier_checks(sparsify)[0].name
    'leaves_input_untouched'
    """
    subject = SparsifierUnderTest(fn)
    return [Check(*entry, subject) for entry in sparsifier_invariants.INVARIANTS.items()]


def check_calibrator(
    calibrator: Any,
    *,
    monotone: Monotone = "weak",
    scores: Scores = "probabilities",
    promises: Collection[str] = (),
    expected_failures: ExpectedFailures = None,
) -> None:
    """Raise `AssertionError`, with the invariant and a shrunk example, if a calibrator breaks one.

    Parameters
    ----------
    calibrator : object
        Unfitted, with `fit(scores, y)` and one of `predict_proba`, `predict` or `transform`, tried
        in that order. Only copies of it are fitted.
    monotone : {"weak", "strict", None}, default "weak"
        "strict" also checks that ranks are kept. None is for a histogram.
    scores : {"probabilities", "raw"}, default "probabilities"
        What it takes. Raw scores are margins and logits, at scales from 1e-9 to 1e9.
    promises : collection of str, optional
        Adds "matches_mean" (untrue of a temperature) or "ignores_duplication" (untrue of Platt's
        method [1]_).
    expected_failures : mapping or callable, optional
        The names of checks to leave out, each with its reason; or a function of the calibrator
        that returns them.

    References
    ----------
    .. [1] J. Platt, "Probabilistic outputs for support vector machines and comparisons to
       regularized likelihood methods", Advances in Large Margin Classifiers, 1999.

    Examples
    --------
    >>> from sklearn.isotonic import IsotonicRegression
    >>> from pytest_leakaudit.properties import check_calibrator
    >>> check_calibrator(IsotonicRegression())  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: IsotonicRegression breaks stays_in_range: the score ... gives nan...
    """
    checks = calibrator_checks(calibrator, monotone=monotone, scores=scores, promises=promises)
    _run(checks, _reasons(expected_failures, calibrator, checks))


def check_sparsifier(fn: Callable[..., Any], *, expected_failures: ExpectedFailures = None) -> None:
    """Raise `AssertionError`, with the invariant and a shrunk example, if a sparsifier breaks one.

    Parameters
    ----------
    fn : callable
        Called as `fn(X, target, protected=positions)`, on a NumPy matrix whose rows sum to 1.
    expected_failures : mapping or callable, optional
        The names of checks to leave out, each with its reason; or a function of `fn` that returns
        them.

    Examples
    --------
    >>> from pytest_leakaudit.properties import check_sparsifier
    >>> check_sparsifier(lambda X, target, protected: X)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: <lambda> breaks hits_target: ...
    """
    checks = sparsifier_checks(fn)
    _run(checks, _reasons(expected_failures, fn, checks))


def parametrize_calibrator_checks(
    calibrators: Iterable[Any],
    *,
    monotone: Monotone = "weak",
    scores: Scores = "probabilities",
    promises: Collection[str] = (),
    expected_failures: ExpectedFailures = None,
) -> "pytest.MarkDecorator":
    """Give a test one `check` for each calibrator and invariant.

    Parameters
    ----------
    calibrators : iterable
    monotone, scores, promises, expected_failures
        As for `check_calibrator`, but the expected failures run, marked `xfail`.

    Returns
    -------
    pytest.MarkDecorator

    Examples
    --------
    >>> from pytest_leakaudit import SigmoidCalibrator
    >>> from pytest_leakaudit.properties import parametrize_calibrator_checks
    >>> @parametrize_calibrator_checks([SigmoidCalibrator()], monotone="strict")
    ... def test_calibrator(check):
    ...     check()
    """
    checks_of = partial(calibrator_checks, monotone=monotone, scores=scores, promises=promises)
    return _parametrize("calibrators", calibrators, checks_of, expected_failures)


def parametrize_sparsifier_checks(
    sparsifiers: Iterable[Callable[..., Any]], *, expected_failures: ExpectedFailures = None
) -> "pytest.MarkDecorator":
    """Give a test one `check` for each sparsifier and invariant.

    Parameters
    ----------
    sparsifiers : iterable of callable
    expected_failures
        As for `check_sparsifier`, but they run, marked `xfail`.

    Returns
    -------
    pytest.MarkDecorator

    Examples
    --------
    >>> from pytest_leakaudit import sparsify
    >>> from pytest_leakaudit.properties import parametrize_sparsifier_checks
    >>> @parametrize_sparsifier_checks([sparsify])
    ... def test_sparsifier(check):
    ...     check()
    """
    return _parametrize("sparsifiers", sparsifiers, sparsifier_checks, expected_failures)


def _run(checks: list[Check], excused: Mapping[str, str]) -> None:
    remaining = [check for check in checks if check.name not in excused]
    if not remaining:
        raise ValueError("expected_failures names every check, so nothing would be checked")
    run_checks(remaining)


def _parametrize(
    argument: str,
    subjects: Iterable[Any],
    checks_of: Callable[[Any], list[Check]],
    expected_failures: ExpectedFailures,
) -> "pytest.MarkDecorator":
    import pytest

    if not isinstance(subjects, Iterable) or isinstance(subjects, str | Mapping):
        raise TypeError(f"{argument} must be a list, also of one, got {subjects!r:.80}")
    parameters = []
    for subject in subjects:
        checks = checks_of(subject)
        marks = {
            name: pytest.mark.xfail(reason=reason, raises=AssertionError)
            for name, reason in _reasons(expected_failures, subject, checks).items()
        }
        parameters += [pytest.param(c, id=repr(c), marks=marks.get(c.name, ())) for c in checks]
    if not parameters:
        raise ValueError(f"{argument} is empty, so nothing would be checked: give at least one")
    return pytest.mark.parametrize("check", parameters)


def _reasons(expected: ExpectedFailures, subject: Any, checks: list[Check]) -> Mapping[str, str]:
    reasons = expected(subject) if callable(expected) else expected
    if reasons is None:
        return {}
    if not isinstance(reasons, Mapping):
        raise TypeError(
            f"expected_failures must map each check's name to a reason, got {reasons!r}"
        )
    for name, reason in reasons.items():
        one_of("each name in expected_failures", name, (check.name for check in checks))
        if not (isinstance(reason, str) and reason.strip()):
            raise ValueError(f"expected_failures needs a reason for {name!r}, got {reason!r}")
    return reasons
