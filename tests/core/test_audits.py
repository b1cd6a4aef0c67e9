import doctest
import inspect
import pickle
import re

import pytest

import pytest_leakaudit
from pytest_leakaudit import AuditFailure
from pytest_leakaudit.core.audits import asserting, audit, observing

from .test_results import Toy


@audit
def audit_toy(verdict, inner=None):
    """Check a toy.

    Parameters
    ----------
    verdict : str

    Raises
    ------
    ValueError
        Never.

    References
    ----------
    .. [1] A book.

    Examples
    --------
    >>> audit_toy("pass").verdict
    'pass'
    """
    if inner:
        audit_toy(inner)
    return Toy(verdict=verdict, headline="headline", notes=("a limit",))


@pytest.mark.parametrize("verdict", ["fail", "inconclusive"])
def test_only_a_pass_does_not_raise(verdict):
    assert asserting(audit_toy)("pass").verdict == "pass"
    with pytest.raises(AuditFailure) as failure:
        asserting(audit_toy)(verdict)
    restored = pickle.loads(pickle.dumps(failure.value))
    assert restored.result == audit_toy(verdict)
    assert all(word in str(restored) for word in (verdict, "headline", "evidence", "a limit"))


def test_an_audit_inside_another_is_not_reported():
    seen = []
    with observing(lambda result, seconds: seen.append(result.verdict)):
        audit_toy("pass", inner="fail")
    assert seen == ["pass"]


def test_every_assertion_has_an_audit_with_the_same_arguments():
    for name in pytest_leakaudit.__all__:
        public = getattr(pytest_leakaudit, name)
        if name.startswith("assert_"):
            twin = getattr(pytest_leakaudit, name.replace("assert_", "audit_"))
            assert inspect.signature(public) == inspect.signature(twin)
            assert pickle.loads(pickle.dumps(public)) is public


def test_every_public_name_resolves():
    assert "assert_calibrated" in dir(pytest_leakaudit)
    for name in pytest_leakaudit.__all__:
        assert getattr(pytest_leakaudit, name).__name__ == name


def test_an_assertion_has_its_audits_docstring_in_order_and_without_the_doctest():
    text = asserting(audit_toy).__doc__
    assert text.startswith("Check a toy.\n\nParameters\n----------\nverdict : str\n\n")
    assert re.findall(r"(.+)\n---", text) == ["Parameters", "Raises", "See Also", "References"]
    assert re.search(r"---\nAuditFailure\n    .+\nValueError\n    Never", text)
    assert doctest.DocTestParser().get_examples(text) == []
