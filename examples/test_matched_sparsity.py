"""Two ways to choose protected features can be compared only if both lose as many cells."""

import numpy as np
import pytest

from pytest_leakaudit import (
    AuditFailure,
    assert_sparsity_matched,
    sparsify,
    sparsity_grid,
    top_features,
)
from pytest_leakaudit.datasets import planted_dataset

X, y = planted_dataset()
PROTECTED = {"ranked": top_features(X, y, 10), "arbitrary": np.arange(100, 110)}


def test_one_target_matches_the_conditions():
    target = sparsity_grid(X)[3]
    conditions = {name: sparsify(X, target, protected=kept) for name, kept in PROTECTED.items()}
    assert_sparsity_matched(X, conditions, target=target, protected=PROTECTED)


def test_one_threshold_does_not():
    def thresholded(kept):
        return np.where((X > 0.02) | np.isin(np.arange(X.shape[1]), kept), X, 0)

    conditions = {name: thresholded(kept) for name, kept in PROTECTED.items()}
    with pytest.raises(AuditFailure, match="misses condition"):
        assert_sparsity_matched(X, conditions, protected=PROTECTED)
