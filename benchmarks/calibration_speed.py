"""The whole calibration result against the peers' separate calls. Needs `pip install mapie`.

python -m benchmarks.calibration_speed
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
from mapie.metrics.calibration import kuiper_p_value
from sklearn import metrics
from sklearn.calibration import calibration_curve

from pytest_leakaudit import audit_calibrated

from .calibration_scenarios import allowed, distorted
from .timing import peak_bytes, seconds

MODELS = {"calibrated": allowed, "logit × 2": partial(distorted, distortion="logit × 2")}
CONTAINERS = {"NumPy": np.asarray, "pandas": pd.Series, "polars": pl.Series}


def ours(y, p):
    return audit_calibrated(y, p).to_dict()


def peers(y, p):
    calibration_curve(y, p, n_bins=10, strategy="quantile")
    metrics.brier_score_loss(y, p)
    metrics.log_loss(y, p)
    metrics.roc_auc_score(y, p)
    metrics.average_precision_score(y, p)
    kuiper_p_value(np.asarray(y), np.asarray(p))


def main():
    print(f"{'rows':>9}  {'model':10}  {'input':6}  ours, ms  peers, ms  ratio  bytes a row")
    for n, repeats in [(2000, 30), (100_000, 5), (1_000_000, 2)]:
        for (name, scenario), (kind, container) in product(MODELS.items(), CONTAINERS.items()):
            model = scenario(np.random.default_rng(0), n)
            y, p = container(model["y_true"].astype(int)), container(model["y_prob"])
            mine, theirs = (1000 * seconds(partial(f, y, p), repeats) for f in (ours, peers))
            memory = peak_bytes(partial(ours, y, p)) / n
            print(
                f"{n:9,}  {name:10}  {kind:6}  {mine:8.1f}  {theirs:9.1f}",
                f" {theirs / mine:5.1f}  {memory:11.0f}",
            )


if __name__ == "__main__":
    main()
