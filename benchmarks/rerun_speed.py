"""How the audits that rerun the user's code grow with the table, on a step that costs little."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from pytest_leakaudit import (
    audit_chance_under_null,
    audit_no_label_leakage,
    audit_no_lookahead,
    audit_no_preprocessing_leakage,
    audit_sparsity_matched,
    sparsify,
)

from .timing import seconds

SIZES = (10_000, 100_000)


def tables(n_rows):
    rng = np.random.default_rng(0)
    numbers = rng.lognormal(size=(n_rows, 20))
    frame = pd.DataFrame(numbers).add_prefix("x").assign(city=rng.integers(50, size=n_rows))
    frame["city"] = "city " + frame["city"].astype(str)
    thin = sparse.random(n_rows, 2000, density=0.005, format="csr", random_state=rng)
    return {
        "pandas": frame,
        "polars": pl.from_pandas(frame),
        "sparse": thin + sparse.eye(n_rows, 2000),
    }


def audits(X):
    n_rows = X.shape[0]
    y = np.random.default_rng(1).integers(2, size=n_rows)
    shares = X if sparse.issparse(X) else X[[f"x{j}" for j in range(20)]]
    shares = shares[np.diff(shares.indptr) > 0] if sparse.issparse(X) else shares
    thinned = sparsify(shares, 0.997 if sparse.issparse(X) else 0.5)
    return {
        "label": partial(audit_no_label_leakage, lambda X, y, train: X, X, y),
        "preprocessing": partial(audit_no_preprocessing_leakage, lambda X, train: X, X),
        "lookahead": partial(audit_no_lookahead, lambda X: X, X, time=np.arange(n_rows)),
        "chance": partial(audit_chance_under_null, lambda X, y: y[::2].mean(), X, y, chance=0.5),
        "sparsity": partial(audit_sparsity_matched, shares, {"A": thinned, "B": thinned}),
    }


if __name__ == "__main__":
    small, large = (tables(size) for size in SIZES)
    print(f"seconds at {SIZES[0]:,} rows, and growth at ten times that")
    for library in small:
        works = zip(audits(small[library]).items(), audits(large[library]).values(), strict=True)
        for (name, usual), tenfold in works:
            before, after = seconds(usual, repeats=3), seconds(tenfold, repeats=1)
            print(f"  {library:8}{name:15}{before:7.3f} s {after / before:6.1f}×", flush=True)
