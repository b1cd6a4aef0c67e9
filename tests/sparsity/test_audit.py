import json

import numpy as np
import pytest

from pytest_leakaudit import (
    AuditFailure,
    assert_sparsity_matched,
    audit_sparsity_matched,
    sparsify,
)

from .tables import KINDS, counts, every_kind

ORIGINAL = np.array([[4, 2, 0, 1, 3], [0, 0, 5, 1, 4], [1, 3, 2, 2, 2]])
HONEST = np.array([[4, 2, 0, 0, 3], [0, 0, 5, 0, 4], [1, 3, 2, 0, 2]]) / 10


def edited(cells):
    matrix = HONEST.copy()
    for place, value in cells.items():
        matrix[place] = value
    return matrix


@every_kind
def test_honest_conditions_pass_with_their_ledger(convert):
    conditions = {"A": convert(HONEST), "B": convert(HONEST * [[1], [7], [100]])}
    result = assert_sparsity_matched(convert(ORIGINAL), conditions, target=0.4, protected=[0, 1])
    entry = {"zeros_before": 3, "zeros_after": 6, "added": 3, "capacity": 7}
    assert json.loads(json.dumps(result.to_dict()))["ledger"] == {"A": entry, "B": entry}
    assert result.ledger["A"].added == 3


@pytest.mark.parametrize("kind", ["fortran", "csr_array", "pandas"])
@pytest.mark.parametrize(
    ("cells", "rule", "message"),
    [
        ({(0, 4): 0, (2, 4): 0}, "target", "misses the target by 2 cells"),
        ({(0, 2): 0.1}, "revived", "revives a zero: (row 0, column"),
        ({(1, 2): 0, (1, 4): 0, (0, 3): 0.1}, "empty_row", "empties a row: row 1"),
        ({(2, 4): -0.1}, "negative", "has a negative cell: (row 2, column"),
        ({(2, 4): np.nan}, "not_finite", "has a missing or infinite cell: (row 2, column"),
        ({(2, 0): 0}, "protected_zeroed", "zeroes a protected cell: (row 2, column"),
        ({(0, 0): 0.40001}, "protected_ratios", "changes the ratios among a row's protected"),
    ],
)
def test_each_broken_rule_fails_alone_and_is_named(kind, cells, rule, message):
    convert = KINDS[kind]
    conditions = {"good": convert(HONEST), "bad": convert(edited(cells))}
    with pytest.raises(AuditFailure) as failure:
        assert_sparsity_matched(convert(ORIGINAL), conditions, target=0.4, protected=[0, 1])
    result = failure.value.result
    assert [(v.condition, v.rule) for v in result.violations] == [("bad", rule)]
    assert f"condition 'bad' {message}" in str(result)


def test_rounding_to_float32_is_not_a_change_of_ratios():
    X = counts()
    result = sparsify(X, 0.6, protected=range(5)).astype(np.float32)
    assert (
        audit_sparsity_matched(X, {"A": result}, target=0.6, protected=range(5)).verdict == "pass"
    )


@pytest.mark.parametrize(
    ("zeros", "blamed"),
    [((400, 401, 400), []), ((450, 400, 400), ["A"]), ((399, 400, 401), ["C"])],
)
def test_without_a_target_every_pair_must_match(zeros, blamed):
    X = counts()
    conditions = {name: sparsify(X, n / X.size) for name, n in zip("ABC", zeros, strict=True)}
    result = audit_sparsity_matched(X, conditions)
    assert [violation.condition for violation in result.violations] == blamed
    assert audit_sparsity_matched(X, conditions, tolerance_cells=50).verdict == "pass"


def test_each_condition_has_its_own_protected_set_of_one_size():
    X = KINDS["pandas"](counts())
    sets = {"A": ["f0", "f1"], "B": [2, 3]}
    conditions = {name: sparsify(X, 0.7, protected=sets[name]) for name in sets}
    assert_sparsity_matched(X, conditions, protected=sets)
    assert_sparsity_matched(X, conditions, protected=list(sets.values()))
    assert "column 'f0'" in str(audit_sparsity_matched(X, conditions, protected=sets["A"]))
    fewer = audit_sparsity_matched(X, conditions, protected={**sets, "B": [2]})
    assert [violation.rule for violation in fewer.violations] == ["protected_count"]


def test_a_condition_of_zeros_only_fails():
    result = audit_sparsity_matched(ORIGINAL, {"A": 0 * HONEST}, target=1, protected=[0])
    assert {violation.rule for violation in result.violations} == {"empty_row", "protected_zeroed"}


@pytest.mark.parametrize("arguments", [{}, {"target": 0.9, "tolerance_cells": 15}])
def test_a_match_that_could_not_fail_is_inconclusive(arguments):
    assert audit_sparsity_matched(ORIGINAL, {"A": HONEST}, **arguments).verdict == "inconclusive"


def test_the_message_stays_short():
    X = counts(shape=(500, 100))
    assert len(str(audit_sparsity_matched(X, dict.fromkeys(range(50), X - 1.5)))) < 2500


@pytest.mark.parametrize(
    ("conditions", "protected", "error", "message"),
    [
        ([HONEST], None, TypeError, "must map names to matrices"),
        ({}, None, ValueError, "conditions is empty"),
        ({"A": HONEST[:2]}, None, ValueError, r"conditions\['A'\] has shape \(2, 5\)"),
        ({"A": HONEST}, {"B": [0]}, ValueError, "give each condition its set"),
        ({"A": KINDS["nullable"](HONEST).iloc[:, ::-1]}, None, ValueError, "columns of original"),
        ({"A": KINDS["nullable"](HONEST).iloc[::-1]}, None, ValueError, "in another order"),
    ],
)
def test_misuse_is_an_error(conditions, protected, error, message):
    with pytest.raises(error, match=message):
        audit_sparsity_matched(KINDS["nullable"](ORIGINAL), conditions, protected=protected)
