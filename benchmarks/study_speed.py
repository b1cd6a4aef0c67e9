"""The share of a study's time inside the model, and what a second core gives.

Run it on a quiet machine with two cores: the speed-up is by the wall clock.
"""

import tempfile
import time
from contextlib import ExitStack
from unittest import mock

from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from pytest_leakaudit.study import run_study, synthetic

SIZES = {"96 × 381": (synthetic(96, 381), 18), "344 × 572": (synthetic(344, 572), 36)}


def seconds_of_study(data, k, model, n_replicates, n_jobs=1):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        run_study(data, model=model, k=k, replicates=range(n_replicates), out=out, n_jobs=n_jobs)
        return time.perf_counter() - started


def share_inside(kind, data, k):
    spent = []

    def timed(method):
        def call(*args, **kwargs):
            started = time.perf_counter()
            outcome = method(*args, **kwargs)
            spent.append(time.perf_counter() - started)
            return outcome

        return call

    seconds_of_study(data, k, kind(n_estimators=1), 1)  # lazy imports are not the study's time
    with ExitStack() as patches:
        for name in ("fit", "predict_proba"):
            patches.enter_context(mock.patch.object(kind, name, timed(getattr(kind, name))))
        total = seconds_of_study(data, k, kind(n_estimators=100), 20)
    return sum(spent) / total


def main():
    for kind in (RandomForestClassifier, XGBClassifier):
        for size, (data, k) in SIZES.items():
            share = share_inside(kind, data, k)
            print(f"{kind.__name__:24}{size:11}{share:.0%} of the time in fit and predict")
    data, k = SIZES["96 × 381"]
    one, two = (seconds_of_study(data, k, RandomForestClassifier(), 200, jobs) for jobs in (1, 2))
    print(f"200 replicates: {one:.1f} s with one job, {two:.1f} s with two (start-up included)")
    print(f"two cores give {one / two:.2f}×")


if __name__ == "__main__":
    main()
