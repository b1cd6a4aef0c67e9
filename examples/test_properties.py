"""Put a calibrator and a sparsifier of your own under the property suites."""

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from pytest_leakaudit import sparsify
from pytest_leakaudit.properties import (
    check_calibrator,
    parametrize_calibrator_checks,
    parametrize_sparsifier_checks,
)


class Binning:
    """The share of positives in each tenth of [0, 1], drawn a little toward one half."""

    def fit(self, scores, y):
        bins = self.bin_of(scores)
        self.rates_ = (np.bincount(bins, y, 10) + 0.5) / (np.bincount(bins, minlength=10) + 1)
        return self

    def predict(self, scores):
        return self.rates_[self.bin_of(scores)]

    def bin_of(self, scores):
        return np.minimum(scores * 10, 9).astype(int)


@parametrize_calibrator_checks([Binning()], monotone=None)
def test_calibrator(check):
    check()


def thin_out(X, target, protected):
    return sparsify(X, target, protected=protected, threshold=1e-4)


@parametrize_sparsifier_checks([thin_out])
def test_sparsifier(check):
    check()


def test_isotonic_regression_needs_clipping():
    # By default it returns NaN for a score outside the fitted range.
    with pytest.raises(AssertionError, match="stays_in_range"):
        check_calibrator(IsotonicRegression())
