"""How often the audits name the right lines, on leaks in everyday code.

Run with `python -m benchmarks.locating_accuracy [seed]`. A case is right when it gets a line, and
every line that it gets ends in `# leak`.
"""

import contextlib
import io
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl

from pytest_leakaudit import (
    audit_no_label_leakage,
    audit_no_lookahead,
    audit_no_preprocessing_leakage,
)

from . import locating_cases

AUDITS = {
    "label": audit_no_label_leakage,
    "prep": audit_no_preprocessing_leakage,
    "look": audit_no_lookahead,
}


def loans(rng, n_rows=200):
    frame = pd.DataFrame(
        {
            "amount": rng.lognormal(8, 0.6, n_rows),
            "rate": rng.uniform(2, 20, n_rows),
            "years": rng.integers(1, 9, n_rows),
            "score": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(650, 60, n_rows)),
            "job": rng.choice(["clerk", "cook", "driver", "nurse", "smith"], n_rows),
            "zone": rng.integers(12, size=n_rows),
        }
    )
    return frame.assign(bad=(frame["rate"] + rng.normal(0, 8, n_rows) > 14).astype(int))


def meters(rng, n_days=70):
    return pd.DataFrame(
        {
            "day": np.repeat(pd.date_range("2023-03-01", periods=n_days), 2),
            "site": np.tile(["east", "west"], n_days),
            "wind": rng.gamma(4, 2, 2 * n_days),
            "heat": np.where(rng.random(2 * n_days) < 0.15, np.nan, rng.normal(12, 4, 2 * n_days)),
            "load": rng.normal(100, 10, 2 * n_days),
        }
    )


def inputs(audit, style, rng):
    if style == "numpy":
        X = rng.normal(size=(140, 8))
        y = (X[:, 0] + 2 * rng.normal(size=140) > 0).astype(int)
        return (X, y), {"time": np.arange(140)} if audit == "look" else {}
    frame, y = (meters(rng), "load") if audit == "look" else (loans(rng), "bad")
    if style == "one":
        frame = frame[frame["site"] == "east"].reset_index(drop=True)
    frame = pl.from_pandas(frame) if style == "polars" else frame
    return (frame, y), {"time": "day"} if audit == "look" else {}


def main(seed=0):
    warnings.simplefilter("ignore")
    counts = Counter()
    for name, fn in list(vars(locating_cases).items()):
        audit, style, *_ = [*name.split("_"), ""]
        if audit not in AUDITS:
            continue
        arguments, options = inputs(audit, style, np.random.default_rng(seed))
        with contextlib.redirect_stdout(io.StringIO()):
            result = AUDITS[audit](fn, *arguments, **options)
        lines = [location.source for location in result.locations]
        if result.verdict != "fail":
            outcome = "no failure"
        elif not lines:
            outcome = "no line"
        elif not lines[0].endswith("# leak"):
            outcome = "wrong first"
        else:
            outcome = "right" if all(line.endswith("# leak") for line in lines) else "wrong further"
        counts[outcome] += 1
        if outcome != "right":
            print(f"{outcome:13} {name}: {lines or result.notes}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
