import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings

from pytest_leakaudit import sparsify
from pytest_leakaudit.strategies import (
    compositions,
    probabilities,
    raw_scores,
    scored_labels,
    sparsify_problems,
)

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


def has_near_tie(values):
    distinct = np.unique(values)
    return (np.diff(distinct) < 1e-6 * np.abs(distinct[1:])).any()


def has_tie(values):
    return len(np.unique(values[values > 0])) < np.count_nonzero(values > 0)


@seeded
@given(probabilities(min_rows=3, max_rows=9))
def test_probabilities_are_valid(p):
    assert 3 <= len(p) <= 9
    assert ((p >= 0) & (p <= 1)).all()


@seeded
@given(scored_labels(raw_scores(min_rows=2, dtypes=[np.float32])))
def test_scored_labels_hold_both_classes(rows):
    assert rows.scores.dtype == np.float32
    assert np.isfinite(rows.scores).all()
    assert rows.scores.shape == rows.labels.shape
    assert set(rows.labels) == {0, 1}


@seeded
@given(compositions(min_columns=1))
def test_compositions_sum_to_one(X):
    assert (X >= 0).all()
    np.testing.assert_allclose(X.sum(axis=1), 1, rtol=1e-6)


@seeded
@given(sparsify_problems())
def test_targets_can_be_reached(problem):
    X, target, protected = problem
    assert np.mean(sparsify(X, target, protected=protected) == 0) == pytest.approx(target)


AWKWARD = {
    "ties": (probabilities(), has_tie),
    "near ties": (probabilities(), has_near_tie),
    "exact 0 and 1": (probabilities(), lambda p: 0 in p and 1 in p),
    "float32": (probabilities(), lambda p: p.dtype == np.float32),
    "tiny": (probabilities(), lambda p: ((p > 0) & (p < 1e-29)).any()),
    "one score": (probabilities(), lambda p: len(p) == 1),
    "huge scores": (raw_scores(), lambda s: s.max() >= 1e9),
    "rare positives": (scored_labels(), lambda rows: rows.labels.mean() < 0.02),
    "one row": (compositions(), lambda X: len(X) == 1),
    "tied cells": (compositions(), has_tie),
    "nearly tied cells": (compositions(), has_near_tie),
    "tiny cells": (compositions(), lambda X: ((X > 0) & (X < 1e-9)).any()),
    "work to do": (sparsify_problems(), lambda p: p.protected and p.target > np.mean(p.X == 0)),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_input_comes_within_a_default_run(name):
    strategy, is_awkward = AWKWARD[name]
    run = settings(seeded, max_examples=100, phases=[Phase.generate])
    assert is_awkward(find(strategy, is_awkward, settings=run))


def smallest(strategy, condition):
    @settings(seeded, phases=[Phase.generate, Phase.shrink])
    @given(strategy)
    def search(value):
        if condition(value):
            raise LookupError(value)

    with pytest.raises(LookupError) as caught:
        search()
    return caught.value.args[0]


def test_shrinking_ends_at_few_round_numbers():
    assert smallest(probabilities(), has_tie).tolist() == [0.5, 0.5]
    scores, labels = smallest(scored_labels(), lambda rows: True)
    assert (scores.tolist(), labels.tolist()) == ([0.5, 0.5], [0, 1])
    assert smallest(compositions(), lambda X: len(X) > 1).tolist() == [[0.5, 0.5]] * 2


@pytest.mark.parametrize(
    ("strategy", "arguments", "error", "message"),
    [
        (probabilities, {"min_rows": 0}, ValueError, "min_rows must be at least 1"),
        (compositions, {"min_columns": 4, "max_columns": 3}, ValueError, "max_columns"),
        (raw_scores, {"dtypes": [int]}, ValueError, "float64, float32"),
        (raw_scores, {"dtypes": np.float32}, TypeError, "must be a list"),
        (scored_labels, {"scores": [0.5]}, TypeError, "must be a strategy"),
        (sparsify_problems, {"matrices": np.eye(2)}, TypeError, "must be a strategy"),
    ],
)
def test_misuse_is_refused(strategy, arguments, error, message):
    with pytest.raises(error, match=message):
        strategy(**arguments)
