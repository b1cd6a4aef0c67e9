"""The catalogue of label leaks before this audit, Leakly and deepchecks. Run with `make peers`.

Leakly draws its scores for a person to judge; here it flags a pipeline whose mean over 100
permutations is above chance at p < 0.01. deepchecks looks at data, so it gets the prepared
training and held-out tables, and does not apply to code that returns predictions.
"""

import os
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats

from pytest_leakaudit import audit_no_label_leakage
from pytest_leakaudit.core.progress import Progress
from pytest_leakaudit.core.tables import without_columns
from pytest_leakaudit.leakage.compare.comparer import Policy
from pytest_leakaudit.leakage.engine.investigation import Investigation
from pytest_leakaudit.leakage.folds import make_folds
from pytest_leakaudit.leakage.gain.encoding import CannotScore
from pytest_leakaudit.leakage.gain.fits import ModelPredictions
from pytest_leakaudit.leakage.gain.predictions import OwnPredictions
from pytest_leakaudit.leakage.gain.scoring import PooledScorer
from pytest_leakaudit.leakage.runners.function.inputs import read_data
from pytest_leakaudit.leakage.runners.function.runner import FunctionRunner
from pytest_leakaudit.leakage.runners.function.subject import read_subject
from pytest_leakaudit.leakage.trials import Trial
from tests.leakage.catalogue import CASES, CLASSIFIER

RERUNS = 100
os.environ["DISABLE_LATEST_VERSION_CHECK"] = "True"  # or importing deepchecks calls home


def start(fn, X, y, cv, seed):
    """One holdout, as in Leakly's own pipeline; leave-one-out needs all of its folds."""
    data = read_data(X, y)
    folds = make_folds(cv, data.X, data.labels, None, seed)
    trials = [
        Trial("", fold, may_raise=False)
        for fold in (folds if len(folds[0].test) == 1 else folds[:1])
    ]
    investigation = Investigation(
        FunctionRunner(read_subject(fn), data, seed), Policy(), Progress("")
    )
    return investigation, trials, investigation.real_output(trials[0])


def above_chance(fn, X, y, options, seed):
    investigation, trials, first = start(fn, X, y, options.get("cv", 5), seed)
    labels = investigation.data.labels
    scorer = PooledScorer(labels)
    predictor = OwnPredictions(investigation, scorer)
    if first.parts[0].name != "test":
        model = options.get("model", CLASSIFIER["model"])
        predictor = ModelPredictions(investigation, scorer, model, on_original=False, seed=seed)
    predicted = predictor.predict([(trial.fold, trial) for trial in trials])
    rows, values = [p.rows for p in predicted], [p.values for p in predicted]
    if labels.task == "regression":  # R² has no fixed chance level
        return np.corrcoef(labels.values[rows[0]], values[0])[0, 1]
    return scorer.score(np.concatenate(rows), np.concatenate(values)) - 0.5


def leakly_flags(fn, case):
    from leakly import permute_label

    X, y = case.data()
    excess = []
    for seed in range(RERUNS):
        if isinstance(y, str):
            data = X.assign(**{y: permute_label(X[y].to_numpy(), random_state=seed)}), y
        else:
            data = X, permute_label(y, random_state=seed)
        with suppress(ValueError, CannotScore):  # a permutation can leave one class to train on
            excess.append(above_chance(fn, *data, case.options, seed))
    return stats.ttest_1samp(excess, 0, alternative="greater", nan_policy="omit").pvalue < 0.01


def deepchecks_flags(fn, case, compare_sides):
    from deepchecks.tabular import Dataset, checks

    investigation, (trial, *_), output = start(fn, *case.data(), case.options.get("cv", 5), 0)
    if output.parts[0].name == "test":
        return None
    labels, datasets = investigation.data.labels, []
    for part, side in ((output.parts[0], trial.fold.train), (output.parts[-1], trial.fold.test)):
        table = without_columns(part.table, part.label_columns)
        frame = pd.DataFrame(table.toarray() if sparse.issparse(table) else table)
        frame = frame.rename(columns=str).reset_index(drop=True)
        if part.name == "train" and part.labels is not None:
            frame["label"] = part.labels
        else:
            rows = investigation.comparer.align(trial, part).rows
            frame = frame.assign(label=labels.values[rows])[np.isin(rows, side)]
        datasets.append(Dataset(frame, label="label", cat_features=[]))
    if compare_sides:
        check = checks.FeatureLabelCorrelationChange(
            random_state=0
        ).add_condition_feature_pps_difference_less_than()
        return not check.run(*datasets).passed_conditions()
    check = checks.FeatureLabelCorrelation(random_state=0).add_condition_feature_pps_less_than()
    return not check.run(datasets[0]).passed_conditions()


def audit_flags(fn, case):
    return audit_no_label_leakage(fn, *case.data(), **case.options).verdict != "pass"


def main():
    warnings.simplefilter("ignore")
    tools = {
        "leakaudit": audit_flags,
        "Leakly": leakly_flags,
        "deepchecks power": partial(deepchecks_flags, compare_sides=False),
        "deepchecks change": partial(deepchecks_flags, compare_sides=True),
    }
    words = {True: "flagged", False: "-", None: "n/a"}
    flags = {name: [] for name in tools}
    print(f"{'leak / its honest twin':28}", *(f"{name:18}" for name in tools))
    for case in CASES:
        for name, tool in tools.items():
            flags[name].append([tool(fn, case) for fn in (case.leaky, case.honest)])
        cells = (" / ".join(words[flag] for flag in pairs[-1]) for pairs in flags.values())
        print(f"{case.name:28}", *(f"{cell:18}" for cell in cells), flush=True)
    for name, pairs in flags.items():
        judged = np.array([pair for pair in pairs if None not in pair])
        caught, alarms = judged.sum(axis=0)
        print(f"{name}: of {len(judged)}, flags {caught} leaks and {alarms} honest twins")


if __name__ == "__main__":
    main()
