import numpy as np
import pytest
from scipy import stats

from pytest_leakaudit.study import holm
from pytest_leakaudit.study.inference import contrast_of


def test_holm_steps_down_and_keeps_the_order_given():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert holm({"a": 0.04, "b": 0.01}) == {"a": 0.04, "b": 0.02}
    assert len(holm([])) == 0


@pytest.mark.parametrize("bad", [-0.1, 1.5, np.nan])
def test_holm_refuses_what_is_no_p_value(bad):
    with pytest.raises(ValueError, match="a p-value must"):
        holm([0.1, bad])


def test_interval_and_test_agree_with_scipy():
    values = np.random.default_rng(0).exponential(size=60) - 0.8
    contrast = contrast_of("A−B", values)
    reference = stats.bootstrap((values,), np.mean, method="percentile", random_state=1)
    assert contrast.interval == pytest.approx(reference.confidence_interval, abs=0.015)
    assert contrast.p_value == pytest.approx(
        stats.ttest_1samp(values, 0, alternative="greater").pvalue
    )


def test_the_interval_covers_the_mean_and_the_test_keeps_its_level():
    samples = np.random.default_rng(0).normal(size=(200, 40))
    contrasts = [contrast_of("A−B", values) for values in samples]
    assert 0.9 <= np.mean([c.interval[0] < 0 < c.interval[1] for c in contrasts]) < 0.99
    assert 0.01 < np.mean([c.p_value < 0.05 for c in contrasts]) <= 0.09


def test_too_little_variation_claims_no_certainty():
    assert contrast_of("A−B", np.zeros(5)).p_value == 1
    assert contrast_of("A−B", np.full(2, 0.1)).p_value == 0.25
    assert np.isnan(contrast_of("A−B", np.array([0.1])).interval).all()
