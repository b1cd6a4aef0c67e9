import itertools
import random
import time
import warnings

import numpy as np
import pytest
from hypothesis import Phase
from hypothesis.database import InMemoryExampleDatabase
from sklearn.isotonic import IsotonicRegression

from pytest_leakaudit.properties import check_calibrator, check_sparsifier, sparsifier_checks

from . import calibrators, sparsifiers
from .sparsifiers import by_rank


def failure_of(check, *arguments):
    with pytest.raises(AssertionError) as caught:
        check(*arguments)
    assert caught.type is AssertionError
    return caught.value


def example_in(error):
    """Run the example that a message prints, as a user who pastes it would."""
    lines = [line[4:] for line in str(error).splitlines() if line.startswith("    ")]
    example = {}
    exec("\n".join(lines), {"np": np}, example)
    return example


def check_named(name, sparsifier):
    return next(check for check in sparsifier_checks(sparsifier) if check.name == name)


def test_failure_gives_name_reason_and_an_example_that_reproduces_it():
    error = failure_of(check_calibrator, IsotonicRegression())
    assert str(error).startswith("IsotonicRegression breaks stays_in_range: ")
    assert "finite and in [0, 1]" in str(error)
    example = example_in(error)
    assert len(example["scores"]) == 2
    fitted = IsotonicRegression().fit(example["scores"], example["labels"])
    assert np.isnan(fitted.predict(example["new_scores"])).any()


def test_example_is_shrunk():
    example = example_in(failure_of(check_sparsifier, sparsifiers.in_place))
    assert example["X"].size <= 4


def test_float32_example_keeps_its_type():
    def float64_only(X, target, protected):
        return by_rank(X, target, protected) * (1 if X.dtype == np.float64 else 2)

    assert example_in(failure_of(check_sparsifier, float64_only))["X"].dtype == np.float32


def test_several_broken_invariants_make_one_plain_error():
    message = str(failure_of(check_calibrator, calibrators.BROKEN["is upside down"][0]))
    assert "breaks is_monotone" in message
    assert "also fails corrects_distortion" in message


def test_subject_that_fails_once_only_makes_a_plain_error():
    calls = itertools.count()

    def fails_once(X, target, protected):
        # Past the pinned examples, so that it is Hypothesis that cannot repeat the failure.
        return by_rank(X, target, protected) * (2 if next(calls) == 30 else 1)

    error = failure_of(check_named("rows_sum_to_one", fails_once))
    assert "Smallest example found" in str(error)


def test_search_finds_what_no_pinned_example_does(profile):
    def breaks_on_two_columns(X, target, protected):
        return by_rank(X, target, protected) * (2 if X.shape[1] == 2 else 1)

    profile(phases=[Phase.explicit])
    check_sparsifier(breaks_on_two_columns)
    profile(max_examples=100)
    assert example_in(failure_of(check_sparsifier, breaks_on_two_columns))["X"].shape == (1, 2)


def test_crash_is_chained_with_its_traceback():
    def crashes(X, target, protected):
        raise KeyError("no such taxon")

    error = failure_of(check_sparsifier, crashes)
    assert "raised KeyError: 'no such taxon'" in str(error)
    assert isinstance(error.__cause__, KeyError)
    assert error.__cause__.__traceback__ is not None


def test_pinned_examples_run_under_any_phases(profile):
    profile(max_examples=1, phases=[Phase.generate])
    error = failure_of(check_sparsifier, sparsifiers.BROKEN["breaks ties by row"][0])
    assert "spreads_ties" in str(error)


def test_profile_sets_the_number_of_examples(profile):
    def calls_with(max_examples):
        calls = []
        profile(max_examples=max_examples)
        check_named("hits_target", lambda X, t, protected: calls.append(t) or by_rank(X, t, []))()
        return len(calls)

    assert calls_with(45) - calls_with(5) == 40


def test_failing_example_goes_to_the_database_of_the_profile(profile):
    database = InMemoryExampleDatabase()
    profile(derandomize=False, database=database)
    failure_of(check_sparsifier, lambda X, target, protected: -X)
    assert any(database.data.values())


def test_slow_or_noisy_subject_trips_nothing(profile):
    def slow_and_noisy(X, target, protected):
        time.sleep(0.003)
        warnings.warn("did not converge", RuntimeWarning, stacklevel=1)
        return by_rank(X, target, protected)

    profile(deadline=1, max_examples=5)
    check_named("hits_target", slow_and_noisy)()


def test_global_generators_are_left_as_they_were():
    before = random.getstate(), np.random.get_state()
    check_named("hits_target", sparsifiers.by_rank_with_power)()
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)
