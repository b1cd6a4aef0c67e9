"""The sparsity functions beside one `np.sort` of the same matrix."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from benchmarks.timing import seconds
from pytest_leakaudit import sparsify, top_features

TARGET = 0.9
KINDS = {
    "NumPy": np.asarray,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "sparse": sparse.csr_array,
}


def abundances(n_rows, n_columns=2000):
    """A quarter of the cells are non-zero."""
    rng = np.random.default_rng(0)
    shape = n_rows, n_columns
    return rng.lognormal(size=shape) * (rng.random(shape) < 0.25)


def timings(table):
    y = np.arange(table.shape[0]) % 2
    protected = range(0, 2000, 40)
    return {
        "sparsify": seconds(lambda: sparsify(table, TARGET)),
        "50 protected": seconds(lambda: sparsify(table, TARGET, protected=protected)),
        "top_features": seconds(lambda: top_features(table, y, 50)),
    }


def main():
    for n_rows in (500, 5000):
        X = abundances(n_rows)
        floor = seconds(lambda X=X: np.sort(X, axis=None))
        by_row = seconds(lambda X=X: np.sort(X))
        print(f"{n_rows:,} × 2,000: np.sort takes {floor:.3f} s ({by_row:.3f} s row by row)")
        for kind, convert in KINDS.items():
            ratios = (f"{name} {took / floor:.2f}×" for name, took in timings(convert(X)).items())
            print(f"  {kind:8}", "   ".join(ratios))


if __name__ == "__main__":
    main()
