import ast
import inspect

import pytest

import pytest_leakaudit
from pytest_leakaudit import LeakAudit, datasets


def test_editors_see_exactly_the_methods_that_exist(leakaudit):
    declared = {
        node.targets[0].id: ast.unparse(node.value)
        for node in ast.walk(ast.parse(inspect.getsource(LeakAudit)))
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    assert {*declared, "results"} == set(dir(leakaudit))
    for name, source in declared.items():
        assert source.endswith(f".{name})")
        assert getattr(leakaudit, name).__name__ == name
    assert leakaudit.assert_calibrated is pytest_leakaudit.assert_calibrated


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
