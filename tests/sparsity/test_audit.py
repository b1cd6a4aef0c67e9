import json

import numpy as np
import pytest

from pytest_leakaudit import (
    AuditFailure,
    assert_sparsity_matched,
    audit_sparsity_matched,
    sparsify,
)
from pytest_leakaudit.core.tables import take_columns

from .tables import KINDS, counts, every_kind, huge_sparse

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


def filled(cells):
    matrix = ORIGINAL.astype(float)
    for place, value in cells.items():
        matrix[place] = value
    return matrix / matrix.sum(axis=1, keepdims=True)


@every_kind
def test_equally_filled_conditions_pass(convert):
    conditions = {"A": convert(filled({(1, 1): 1})), "B": convert(filled({(0, 2): 9}))}
    options = {"protected": [0, 3], "tolerance_cells": 0}
    result = assert_sparsity_matched(convert(ORIGINAL), conditions, change="fill", **options)
    assert vars(result.ledger["A"]) == {
        "zeros_before": 3,
        "zeros_after": 2,
        "added": -1,
        "capacity": 2,
    }
    assert (result.notes, result.advice) == ((), None)
    assert 'change="fill"' in audit_sparsity_matched(convert(ORIGINAL), conditions).advice


@pytest.mark.parametrize(
    ("cells", "rule"),
    [
        ({}, "target"),
        ({(1, 0): 1}, "protected_filled"),
        ({(1, 1): 1, (0, 2): 1, (2, 2): 0}, "zeroed"),
        ({(1, 1): 1, (0, 2): 1, (2, 0): 0}, "protected_zeroed"),
        ({(1, 1): 1, (0, 0): 5}, "protected_ratios"),
        ({(1, 1): -1}, "negative"),
    ],
)
def test_each_rule_of_a_fill_fails_alone(cells, rule):
    options = {"target": 2 / 15, "protected": [0, 3], "tolerance_cells": 0}
    result = audit_sparsity_matched(ORIGINAL, {"A": filled(cells)}, change="fill", **options)
    assert [violation.rule for violation in result.violations] == [rule]


def dropping(X, columns, convert):
    """Rows are rescaled, and frames keep the names of the columns that are left."""
    kept = np.setdiff1d(np.arange(X.shape[1]), columns)[::-1]
    X = X / X[:, kept].sum(axis=1, keepdims=True)
    return take_columns(convert(X), kept)


@every_kind
def test_equally_dropped_conditions_pass(convert):
    X = counts()
    conditions = {"A": dropping(X, [2, 3], convert), "B": dropping(X, [4, 9], convert)}
    result = assert_sparsity_matched(convert(X), conditions, change="drop", protected=[0, 1])
    assert result.to_dict()["dropped"]["B"] in ([4, 9], ["f4", "f9"])
    assert result.ledger["B"].added == np.count_nonzero(X[:, [4, 9]])
    assert_sparsity_matched(convert(X), conditions, change="drop", target=0.1)
    assert audit_sparsity_matched(convert(X), conditions, change="drop", target=0.15).violations
    with pytest.raises(ValueError, match='change="drop"'):
        audit_sparsity_matched(convert(X), conditions)


@pytest.mark.parametrize("kind", ["fortran", "csr_array", "pandas"])
@pytest.mark.parametrize(
    ("columns", "factor", "rule"),
    [
        ([4, 5, 6], 1, "match"),
        ([0, 5], 1, "protected_dropped"),
        ([4, 5], 0, "zeroed"),
        ([4, 5], 1.1, "surviving_ratios"),
    ],
)
def test_each_rule_of_a_drop_fails_alone(kind, columns, factor, rule):
    X, convert = counts(), KINDS[kind]
    edited = X.astype(float)
    edited[7, -1] *= factor
    conditions = {"A": dropping(X, [2, 3], convert), "B": dropping(edited, columns, convert)}
    result = audit_sparsity_matched(convert(X), conditions, change="drop", protected=[0, 1])
    expected = rule if kind == "pandas" or factor == 1 else "unknown_columns"
    assert [(v.condition, v.rule) for v in result.violations] == [("B", expected)]
    assert result.advice in str(result)


def test_a_protected_column_of_zeros_is_not_taken_for_the_one_that_was_dropped():
    X = counts() * (np.arange(20) > 1)
    assert_sparsity_matched(X, {"A": X[:, 1:], "B": X[:, 1:]}, change="drop", protected=[1])


def test_a_drop_from_a_huge_sparse_matrix_never_makes_it_dense():
    X = huge_sparse()
    result = assert_sparsity_matched(X, {"A": X[:, 1:], "B": X[:, :-1]}, change="drop")
    assert result.dropped == {"A": (0,), "B": (99_999,)}


def test_an_unknown_change_is_an_error():
    with pytest.raises(ValueError, match="got 'densify'"):
        audit_sparsity_matched(ORIGINAL, {"A": HONEST}, change="densify")
