import numpy as np

from pytest_leakaudit.leakage.compare.cells import EXACT, differing_columns

rng = np.random.default_rng(0)


def test_widened_float32_keeps_its_rounding_but_counts_do_not():
    single = rng.normal(size=(50, 1)).astype(np.float32)
    rounded = np.nextafter(single, np.float32(9))
    assert not differing_columns(single.astype(float), rounded.astype(float), EXACT)
    assert differing_columns(single.astype(float), (single + 1e-3).astype(float), EXACT)
    counts = 4e6 + np.arange(50.0)[:, None]
    assert differing_columns(counts, counts + 0.5, EXACT)
