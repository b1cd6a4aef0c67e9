"""The verifier's own arithmetic: plain Python, and other formulas than the runner's.

Nothing here may import the runner, the scorer or the sparsifier. Agreement between two
implementations is the evidence.
"""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import betainc

Json = dict[str, Any]

_CONDITIONS = "ABCDE"


def replicate_faults(record: Json, protocol: Json) -> Iterator[str]:
    """What is inconsistent within one replicate, or between it and the protocol."""
    data, labels, folds = protocol["data"], record["labels"], record["folds"]
    held_out = sorted(row for fold in folds for row in fold["test"])
    sizes = len(folds), len(held_out), len(labels)
    expected = protocol["cv"], data["n_samples"], data["n_samples"]
    if sizes != expected or held_out != list(range(len(labels))):
        yield f"its folds are not a split of {data['n_samples']} rows into {protocol['cv']}"
        return
    if record["data_sha256"] != data.get("sha256", record["data_sha256"]):
        yield "it ran on data with another hash than the protocol's"
    for number, fold in enumerate(folds):
        truth = sorted(labels[row] for row in fold["test"])
        shams = fold["sham_labels"]
        if len(shams) != protocol["n_shams"] or any(sorted(sham) != truth for sham in shams):
            yield f"the shams of fold {number} are not shuffles of its labels"
    yield from _ledger_faults(record, protocol)
    figures = figures_of(record, protocol)
    for name, scores in figures["scores"].items():
        if len(scores) != (protocol["n_shams"] if name == "B" else 1):
            yield f"condition {name} has {len(scores)} runs"
        for fault in mismatches(record["scores"][name], scores, f"score of condition {name}"):
            yield f"the predictions do not give the stored score: {fault}"
    yield from mismatches(record["recovery"], figures["recovery"], "recovery")


def _ledger_faults(record: Json, protocol: Json) -> Iterator[str]:
    n_features = protocol["data"]["n_features"]
    cells = protocol["data"]["n_samples"] * n_features
    runs = [
        (f"condition {name} in fold {number}", run)
        for number, fold in enumerate(record["folds"])
        for name in _CONDITIONS
        for run in fold["conditions"][name]
    ]
    before = runs[0][1]["ledger"]["zeros_before"]
    target = protocol["target"]
    if target is None:
        room = min(run["ledger"]["capacity"] for _, run in runs)
        # Two thirds of the way to 0.99 is the fourth of five interior points.
        target = min(before / cells / 3 + 0.66, (before + room) / cells)
    yield from mismatches(record["target"], target, "target")
    wanted = math.floor(Fraction(target) * cells + Fraction(1, 10**6))
    for where, run in runs:
        ledger, protected = run["ledger"], run["protected"]
        if ledger["zeros_before"] != before or before + ledger["added"] != ledger["zeros_after"]:
            yield f"the ledger of {where} does not add up: {ledger}"
        if abs(ledger["zeros_after"] - wanted) > 1:
            yield f"the ledger of {where} misses the target of {wanted} zeros: {ledger}"
        if not 0 <= ledger["added"] <= ledger["capacity"] <= cells - before:
            yield f"the ledger of {where} is beyond capacity: {ledger}"
        distinct = {column for column in protected if 0 <= column < n_features}
        if not len(protected) == len(distinct) == protocol["k"]:
            yield f"{where} does not protect k={protocol['k']} features"


def figures_of(record: Json, protocol: Json) -> Json:
    """Each condition's pooled ROC-AUCs, one for each sham, and its share of planted features."""
    folds, planted = record["folds"], range(protocol["data"].get("n_signal", 0))
    truth = [record["labels"][row] for fold in folds for row in fold["test"]]
    scores, recovery = {}, {}
    for name in _CONDITIONS:
        by_fold = [fold["conditions"][name] for fold in folds]
        scores[name] = [
            _roc_auc(truth, [score for run in runs for score in run["predictions"]])
            for runs in zip(*by_fold, strict=True)
        ]
        if planted:
            sets = [set(run["protected"]) for runs in by_fold for run in runs]
            found = sum(int(column) in planted for columns in sets for column in columns)
            recovery[name] = found / (len(planted) * len(sets))
    return {"scores": scores, "recovery": recovery}


def _roc_auc(truth: list[int], predictions: list[Any]) -> float:
    if not isinstance(predictions[0], list):
        return _pairs_won(truth, predictions, 1)
    return statistics.fmean(_pairs_won(truth, [p[c] for p in predictions], c) for c in set(truth))


def _pairs_won(truth: list[int], scores: list[float], positive: int) -> float:
    """The share of case-control pairs in which the case scores higher; a tie counts half."""
    pairs = list(zip(truth, scores, strict=True))
    cases = [score for label, score in pairs if label == positive]
    controls = sorted(score for label, score in pairs if label != positive)
    halves = sum(bisect_left(controls, case) + bisect_right(controls, case) for case in cases)
    return halves / (2 * len(cases) * len(controls))


def summary_of(replicates: list[Json]) -> Json:
    """A summary's figures, from each replicate's recomputed ones."""
    scores, recoveries = ([one[key] for one in replicates] for key in ("scores", "recovery"))
    means = {name: [statistics.fmean(one[name]) for one in scores] for name in _CONDITIONS}
    gaps = {
        f"A-{name}": [a - other for a, other in zip(means["A"], means[name], strict=True)]
        for name in _CONDITIONS[1:]
    }
    intervals = _intervals(list(gaps.values()))
    split = sham = None
    if (n := len(scores)) > 1 and (n_shams := len(scores[0]["B"])) > 1:
        sham = statistics.fmean(statistics.variance(one["B"]) for one in scores)
        split = max(0.0, (n_shams * statistics.variance(gaps["A-B"]) - sham) / n_shams)
    return {
        "scores": means,
        "recovery": {name: sum(one[name] for one in recoveries) / n for name in recoveries[0]},
        "split_variance": split,
        "sham_variance": sham,
        "contrasts": {
            name: {"mean": statistics.fmean(gap), "interval": interval, "p_value": _p_value(gap)}
            for (name, gap), interval in zip(gaps.items(), intervals, strict=True)
        },
    }


def _intervals(contrasts: list[list[float]]) -> list[list[Any]]:
    """The format fixes the resamples: 10,000 rows of `RandomState(0).randint(n, size=n)`."""
    values, n = np.array(contrasts), len(contrasts[0])
    if n == 1:
        return [[None, None] for _ in contrasts]
    draws = np.random.RandomState(0)
    weights = (
        np.bincount(draws.randint(n, size=n, dtype=np.int64), minlength=n) for _ in range(10_000)
    )
    means = np.array([values @ weight / n for weight in weights]).T.tolist()
    cuts = (statistics.quantiles(mean, n=40, method="inclusive") for mean in means)
    return [[cut[0], cut[-1]] for cut in cuts]


def _p_value(values: list[float]) -> float | None:
    n, mean = len(values), statistics.fmean(values)
    if n == 1:
        return None
    if max(values) - min(values) < 1e-12:
        return 1 / 2**n if mean > 1e-12 else 1.0
    t_squared = n * mean**2 / statistics.variance(values)
    central = float(betainc(0.5, (n - 1) / 2, t_squared / (n - 1 + t_squared)))
    return (1 - math.copysign(central, mean)) / 2


def mismatches(stored: Any, recomputed: Any, where: str) -> Iterator[str]:
    """Where stored figures differ from recomputed ones by more than rounding."""
    if isinstance(recomputed, dict):
        for key, figure in recomputed.items():
            yield from mismatches(stored[key], figure, f"{where} {key}".strip())
    elif isinstance(recomputed, list):
        for pair in zip(stored, recomputed, strict=True):
            yield from mismatches(pair[0], pair[1], where)
    elif stored != recomputed and (
        None in (stored, recomputed) or not math.isclose(stored, recomputed, abs_tol=1e-11)
    ):
        yield f"{where} is stored as {stored!r}, recomputed as {recomputed!r}"
