"""Rerun the reference study: print its table, and draw the distributions of A−B.

    python examples/reference_study.py study --jobs 2     # 3,200 runs; a second call resumes
    python examples/reference_study.py quick --quick      # a few small runs, to see it work

Needs the `xgboost` and `report` extras. The real cohorts are read as cohorts.py describes; only
the quick mode goes on without them.
"""

import argparse
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cohorts import COHORTS, load_cohort
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from pytest_leakaudit.study import holm, permuted_labels, run_study, synthetic, verify_study

MODELS = {"forest": RandomForestClassifier, "XGBoost": XGBClassifier}
# Synthetic data has a cohort's shape and k: samples, features, planted features, k.
SIZES = {"small": (96, 381, 8, COHORTS["WT2D"].k), "large": (344, 572, 12, COHORTS["T2D"].k)}
EFFECTS = (0, 1, 2)
PUBLISHED = {
    "WT2D-permuted-forest": 0.0578,
    "WT2D-permuted-XGBoost": 0.0213,
    "T2D-permuted-forest": 0.0318,
    "T2D-permuted-XGBoost": 0.0122,
    "small-signal0-forest": 0.1554,
    "small-signal0-XGBoost": 0.0690,
    "large-signal0-forest": 0.1203,
    "large-signal0-XGBoost": 0.0718,
}
# WT2D with the forest is the primary contrast. These share a Holm correction.
SECONDARY = ("WT2D-permuted-XGBoost", "T2D-permuted-forest", "T2D-permuted-XGBoost")


class Dataset(NamedTuple):
    name: str
    data: Any
    k: int


def datasets(quick):
    if not quick or os.environ.get("LEAKAUDIT_DATA"):
        for name, cohort in COHORTS.items():
            yield Dataset(f"{name}-permuted", permuted_labels(*load_cohort(name)), cohort.k)
    for size in ["small"] if quick else SIZES:
        n_samples, n_features, n_signal, k = SIZES[size]
        for effect in EFFECTS:
            data = synthetic(n_samples, n_features, n_signal, effect)
            yield Dataset(f"{size}-signal{effect}", data, k)


def run_grid(out, quick, n_jobs):
    replicates, n_trees = (range(1000, 1003), 5) if quick else (range(1000, 1200), 100)
    results = {}
    for dataset in datasets(quick):
        for model_name, model in MODELS.items():
            name = f"{dataset.name}-{model_name}"
            results[name] = run_study(
                dataset.data,
                model=model(n_estimators=n_trees),
                k=dataset.k,
                replicates=replicates,
                out=out / name,
                n_jobs=n_jobs,
            )
            check = verify_study(out / name, data=dataset.data, n_reruns=1 if quick else 3)
            if check.verdict != "pass":
                raise SystemExit(f"{name}: {check}")
            print(f"{name}: stored and verified", flush=True)
    return results


def table(results):
    sham = {name: result.contrast("A", "B") for name, result in results.items()}
    p_values = {name: contrast.p_value for name, contrast in sham.items()}
    p_values |= holm({name: p_values[name] for name in SECONDARY if name in results})
    yield "| study | A−B (95% interval) | published | p | A−C (95% interval) | recovery A, B, C |"
    yield "|---|---|---|---|---|---|"
    for name, result in results.items():
        cells = (
            name,
            with_interval(sham[name]),
            f"{PUBLISHED[name]:.4f}" if name in PUBLISHED else "",
            f"{p_values[name]:.1g}" + (" (Holm)" if name in SECONDARY else ""),
            with_interval(result.contrast("A", "C")),
            ", ".join(f"{result.recovery[key]:.2f}" for key in "ABC" if result.recovery),
        )
        yield f"| {' | '.join(cells)} |"


def with_interval(contrast):
    return f"{contrast.mean:.4f} ({contrast.interval[0]:.4f} to {contrast.interval[1]:.4f})"


def draw(results, path):
    figure = Figure(figsize=(8, 1.2 + 0.34 * len(results)), layout="constrained")
    ax = figure.subplots()
    rows = {name: -row for row, name in enumerate(results)}
    values = [result.contrast("A", "B").values for result in results.values()]
    edges = np.histogram_bin_edges(np.concatenate(values), bins=60)
    for row, gaps in zip(rows.values(), values, strict=True):
        counts = np.histogram(gaps, edges)[0]
        ax.stairs(row + 0.8 * counts / counts.max(), edges, baseline=row, fill=True, color="0.75")
    ax.plot([v.mean() for v in values], list(rows.values()), "o", color="C0", label="mean")
    known = [name for name in results if name in PUBLISHED]
    marks = [PUBLISHED[name] for name in known], [rows[name] for name in known]
    ax.plot(*marks, "|", color="C3", markersize=14, markeredgewidth=2, label="published")
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.set_yticks(list(rows.values()), list(rows))
    ax.set_ylim(0.5 - len(rows), 1)
    ax.set_xlabel("A−B in ROC-AUC, over replicates")
    ax.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder that stores the runs")
    parser.add_argument("--quick", action="store_true", help="3 replicates, 5 trees, fewer cells")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: every core)")
    arguments = parser.parse_args()
    results = run_grid(arguments.out, arguments.quick, arguments.jobs)
    print("", *table(results), "", sep="\n")
    if arguments.quick:
        print("The quick mode's figures are not comparable with the published ones.")
    draw(results, picture := arguments.out / "a_minus_b.png")
    print(f"The distributions are drawn in {picture}")


if __name__ == "__main__":
    main()
