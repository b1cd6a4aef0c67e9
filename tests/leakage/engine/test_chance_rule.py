import numpy as np
import pytest

from benchmarks.chance_rates import NOISE, rule_runs


@pytest.mark.parametrize("noise", NOISE)
def test_rates_of_the_stopping_rule(noise):
    def share(verdict, gain, runs):
        return np.mean([found == verdict for found, _ in rule_runs(noise, gain, 0.06, runs)])

    assert share("pass", 0, 500) > 0.99
    assert share("fail", 0.02, 1500) < 0.01
    assert share("fail", 0.05, 300) > 0.97
