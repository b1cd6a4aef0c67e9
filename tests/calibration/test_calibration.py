import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from pytest_leakaudit import audit_calibrated, audit_recalibration_not_worse

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)

scores = st.floats(0, 1) | st.sampled_from([0.0, 0.1, 0.5, 0.8, 1.0])
weights = st.floats(1e-6, 1e6) | st.sampled_from([1.0, 20.0])


@st.composite
def samples(draw):
    """The audit's arguments that hold a value for each row."""
    row = st.tuples(st.booleans(), scores, weights, st.integers(0, 12), st.integers(0, 1))
    names = ["y_true", "y_prob", "sample_weight", "groups", "by"]
    columns = zip(*draw(st.lists(row, min_size=1, max_size=60)), strict=True)
    return {
        name: np.array(column)
        for name, column in zip(names, columns, strict=True)
        if name.startswith("y_") or draw(st.booleans())
    }


options = st.fixed_dictionaries(
    {
        "n_bins": st.integers(1, 12),
        "strategy": st.sampled_from(["quantile", "uniform"]),
        "tolerance": st.sampled_from([0, 0.02, 0.5]),
        "min_bin_count": st.integers(1, 5),
        "at": st.none() | scores,
    }
)


@seeded
@given(samples(), options)
def test_the_result_is_consistent(sample, options):
    result = audit_calibrated(**sample, **options)
    assert sum(b.count for b in result.bins) == len(sample["y_true"])
    assert sum(b.positives for b in result.bins) == sample["y_true"].sum()
    for b in filter(lambda b: b.count, result.bins):
        assert b.low <= b.predicted <= b.high
        assert 0 <= b.interval[0] <= b.observed + 1e-12
        assert b.observed - 1e-12 <= b.interval[1] <= 1
    assert (result.verdict == "fail") == (result.p_value <= 0.05)
    parts = result.reliability - result.resolution + result.uncertainty
    assert parts == pytest.approx(result.brier, abs=1e-12)
    assert result.headline in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


@seeded
@given(samples(), st.integers(1, 12))
def test_tied_scores_share_a_bin(sample, n_bins):
    bins = audit_calibrated(**sample, n_bins=n_bins).bins
    assert len(bins) <= n_bins
    assert all(left.high < right.low for left, right in pairwise(bins))


@seeded
@given(samples(), options, st.randoms(use_true_random=False))
def test_row_order_changes_nothing(sample, options, random):
    order = random.sample(range(len(sample["y_true"])), len(sample["y_true"]))
    shuffled = {name: column[order] for name, column in sample.items()}
    assert audit_calibrated(**shuffled, **options) == audit_calibrated(**sample, **options)


@seeded
@given(samples(), st.permutations(["a", "b"]))
def test_label_names_change_nothing(sample, names):
    renamed = {**sample, "y_true": np.where(sample["y_true"], *names), "pos_label": names[0]}
    assert audit_calibrated(**renamed) == audit_calibrated(**sample)


@seeded
@given(st.lists(st.tuples(st.booleans(), scores, scores), min_size=1, max_size=60))
def test_two_sets_of_scores_are_never_each_worse_than_the_other(rows):
    y, first, second = zip(*rows, strict=True)
    forth = audit_recalibration_not_worse(y, first, second, cost=(1, 3))
    back = audit_recalibration_not_worse(y, second, first, cost=(1, 3))
    assert not any(forth.changes[name].worse and back.changes[name].worse for name in back.changes)
    json.dumps(forth.to_dict(), allow_nan=False)
