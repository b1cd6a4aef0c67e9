import re

import pytest
from hypothesis import Phase

from pytest_leakaudit import SigmoidCalibrator, sparsify
from pytest_leakaudit.properties import (
    calibrator_checks,
    check_calibrator,
    check_sparsifier,
    sparsifier_checks,
)

from . import calibrators, sparsifiers


@pytest.mark.parametrize("name", calibrators.HONEST)
def test_honest_calibrator_passes(name):
    calibrator, options = calibrators.HONEST[name]
    check_calibrator(calibrator, **options)


@pytest.mark.parametrize("name", sparsifiers.HONEST)
def test_honest_sparsifier_passes(name):
    check_sparsifier(sparsifiers.HONEST[name])


def names_as_broken(check_name):
    return pytest.raises(AssertionError, match=rf"(breaks|fails) (\w+, )*{re.escape(check_name)}\b")


@pytest.mark.parametrize("name", calibrators.BROKEN)
def test_broken_calibrator_is_killed_without_any_search(name, profile):
    profile(phases=[Phase.explicit])
    calibrator, options, killer = calibrators.BROKEN[name]
    with names_as_broken(killer):
        check_calibrator(calibrator, **options)


@pytest.mark.parametrize("name", sparsifiers.BROKEN)
def test_broken_sparsifier_is_killed_without_any_search(name, profile):
    profile(phases=[Phase.explicit])
    sparsifier, killer = sparsifiers.BROKEN[name]
    with names_as_broken(killer):
        check_sparsifier(sparsifier)


def test_every_check_kills_some_subject():
    options = calibrators.STRICT | calibrators.BOTH_PROMISES
    checks = calibrator_checks(SigmoidCalibrator(), **options) + sparsifier_checks(sparsify)
    killers = {entry[-1] for entry in [*calibrators.BROKEN.values(), *sparsifiers.BROKEN.values()]}
    assert killers == {check.name for check in checks}
