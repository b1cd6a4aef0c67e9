import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import pytest_leakaudit as audits
from pytest_leakaudit.core.audits import observing
from pytest_leakaudit.datasets import null_dataset
from pytest_leakaudit.report.records import Run

from .samples import HOSTILE, record, recorded


def encode(X, y):
    return X.assign(**{HOSTILE: X["a"] + y})  # <b>the leak</b>


@pytest.fixture(scope="session")
def real_run():
    """One failed audit of each kind that has a chart, every name in it hostile, and two others."""
    rng = np.random.default_rng(0)
    X, y = null_dataset(60, 30)
    scores = rng.random(2000)
    sites = np.where(np.arange(2000) % 2, HOSTILE, "plain")
    conditions = {HOSTILE: audits.sparsify(X, 0.9), "plain": audits.sparsify(X, 0.85)}
    with observing(lambda *_: None):  # these are samples, not findings of the test run
        results = [
            audits.audit_no_label_leakage(
                encode,
                pd.DataFrame({"a": rng.normal(size=60) / 2}),
                y,
                model=LogisticRegression(),
                tolerance=0.02,
            ),
            audits.audit_calibrated(rng.random(2000) < scores**2, scores, by={HOSTILE: sites}),
            audits.audit_sparsity_matched(X, conditions),
        ]
    failures = [recorded(result, f"test_it.py::test[{HOSTILE}]") for result in results]
    return Run(records=[record(), record("inconclusive", fixture=HOSTILE), *failures])
