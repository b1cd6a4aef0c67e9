import numpy as np
import pytest

from benchmarks.calibration_scenarios import allowed


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def honest(rng):
    """Labels and scores of a perfectly calibrated model."""
    model = allowed(rng, 2000)
    return model["y_true"], model["y_prob"]
