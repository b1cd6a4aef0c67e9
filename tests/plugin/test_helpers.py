import re
from pathlib import Path

import pytest

import pytest_leakaudit
from pytest_leakaudit import datasets
from pytest_leakaudit.plugin import helpers


def test_every_public_function_is_a_method(leakaudit):
    methods = set(dir(leakaudit)) - {"results"}
    assert methods >= {*filter(str.islower, pytest_leakaudit.__all__)}
    assert methods >= {"check_calibrator", "check_sparsifier", "holm", "run_study", "verify_study"}
    assert all(getattr(leakaudit, name).__name__ == name for name in methods)
    assert leakaudit.assert_calibrated is pytest_leakaudit.assert_calibrated


def test_the_stub_lists_every_method(leakaudit):
    stub = Path(helpers.__file__).with_suffix(".pyi").read_text("utf-8")
    typed = re.findall(r"(\w+) = staticmethod\(\w+\.\1\)", stub)
    assert sorted(["results", *typed]) == dir(leakaudit)


def test_a_misspelt_method_is_an_attribute_error(leakaudit):
    with pytest.raises(AttributeError, match="has no 'assert_calibrate'"):
        leakaudit.assert_calibrate  # noqa: B018


def test_dataset_factories(null_dataset, planted_dataset):
    assert (null_dataset, planted_dataset) == (datasets.null_dataset, datasets.planted_dataset)


def test_the_marker_follows_the_fixture_through_other_fixtures(project):
    project.write("""
        @pytest.fixture(scope="module")
        def wrapped(leakaudit): pass

        def test_direct(leakaudit): pass
        def test_indirect(wrapped): pass
        def test_plain(): pass
    """)
    project.run("-m", "not leakaudit").assert_outcomes(passed=1, deselected=2)
    project.run("-m", "leakaudit", "--strict-markers").assert_outcomes(passed=2, deselected=1)
