import pytest

from pytest_leakaudit import AuditFailure, assert_no_label_leakage

from .catalogue import CASES

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@each_case
def test_the_leak_fails(case):
    with pytest.raises(AuditFailure) as failure:
        assert_no_label_leakage(case.leaky, *case.data(), **case.options)
    assert failure.value.result.verdict == "fail"
    if case.column is not None:
        assert failure.value.result.columns == (case.column,)


@each_case
def test_its_honest_twin_passes_without_a_fit(case):
    result = assert_no_label_leakage(case.honest, *case.data(), **case.options)
    assert (result.delta, result.n_fits) == (0.0, 0)
