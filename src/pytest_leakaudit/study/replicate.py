"""One replicate: conditions A to E over one split, with one fit for each fold."""

import sys
from dataclasses import replace
from functools import lru_cache
from statistics import fmean
from typing import Any

import numpy as np
from joblib import parallel_config
from scipy import sparse
from threadpoolctl import ThreadpoolController

from ..core.labels import Labels, read_labels
from ..core.seeds import draw_seed, generator, seeded_globals
from ..core.tables import Array, Rows, Table
from ..leakage.folds import make_folds
from ..leakage.gain.models import fit_model
from ..leakage.gain.scoring import PooledScorer
from ..leakage.probes.shams import shuffled_rows
from ..leakage.trials import Fold
from ..sparsity.cells import Cells
from ..sparsity.ledger import LedgerEntry, inspect_condition, unmatched_amounts
from ..sparsity.ranking import ranked_columns
from ..sparsity.sparsifier import capacity, sparsify_cells, sparsity_grid, zeros_to_add
from .data import Cohort
from .protocol import CONDITIONS, Json, StudyProtocol, environment, runs_in

# Streams of a replicate's seed. Stored studies are rerun from them: never renumber.
_DATA, _SPLIT, _SHAMS, _RANDOM_SETS, _TIES, _MODEL = range(6)
_GRID_STOP = 0.99  # the benchmark's, whose target is the fourth of five points on the way there


def run_replicate(protocol: StudyProtocol, seed: int) -> Json:
    """The record of one replicate, as it is stored."""
    cohort = protocol.source.draw(generator(seed, _DATA))
    cells, codes = cohort.cells, cohort.codes
    labels = read_labels(cohort.classes[codes], len(codes), "classification")
    folds = make_folds(protocol.cv, codes, labels, None, draw_seed(generator(seed, _SPLIT)))
    records = _plan_folds(protocol, cohort, folds, seed)
    target, lowered = _target(protocol.target, cells, runs_in(records))

    # A's set comes back in every fold, and a sham often picks it too.
    @lru_cache(maxsize=len(runs_in(records[:1])))
    def sparsified(*columns: int) -> tuple[Cells, LedgerEntry]:
        changed = sparsify_cells(cells, target, np.array(columns), generator(seed, _TIES))
        name = f"protecting {list(columns)}"
        ledger, broken = inspect_condition(name, cells, changed, np.array(columns))
        broken += unmatched_amounts({name: ledger.zeros_after}, target, cells.size, 1)
        if broken:
            raise RuntimeError(f"replicate {seed} failed its ledger check: {broken[0]}")
        return changed, ledger

    for number, (fold, record) in enumerate(zip(folds, records, strict=True)):
        runs = runs_in([record])
        matrices, ledgers = zip(*(sparsified(*run["protected"]) for run in runs), strict=True)
        stacked = sparse.vstack([each.matrix[fold.test] for each in matrices], format="csr")
        X_train = replace(cells, matrix=cells.matrix[fold.train]).like(cohort.template)
        X_test = replace(cells, matrix=stacked).like(cohort.template)
        model_seed = draw_seed(generator(seed, _MODEL, number))
        try:
            predicted = _predict(protocol.model, X_train, fold.train, labels, X_test, model_seed)
        except Exception as error:
            error.add_note(f"while the study ran the model on fold {number} of replicate {seed}")
            raise
        for run, ledger, part in zip(runs, ledgers, np.split(predicted, len(runs)), strict=True):
            run.update(ledger=dict(vars(ledger)), predictions=part.tolist())

    return {
        "seed": seed,
        "environment": environment(protocol.model),
        "data_sha256": cohort.sha256,
        "target": target,
        "target_lowered": lowered,
        "labels": codes.tolist(),
        "folds": records,
        "scores": {name: _scores(labels, records, name) for name in CONDITIONS},
        "recovery": _recovery(records, protocol.source.n_signal),
    }


def _plan_folds(
    protocol: StudyProtocol, cohort: Cohort, folds: list[Fold], seed: int
) -> list[Json]:
    """Each fold's record, in which a run has only its protected columns as yet."""
    cells, codes, n_signal = cohort.cells, cohort.codes, protocol.source.n_signal
    from_all_rows, records = ranked_columns(cells, codes), []
    for number, fold in enumerate(folds):
        shams, random = generator(seed, _SHAMS, number), generator(seed, _RANDOM_SETS, number)
        sham_codes = np.tile(codes, (protocol.n_shams, 1))
        for sham in sham_codes:
            sham[fold.test] = codes[shuffled_rows(codes, fold.test, shams)]
        training_codes = codes.copy()
        training_codes[fold.test] = -1
        others = n_signal + random.permutation(cells.shape[1] - n_signal)
        rankings = {
            "A": [from_all_rows],
            "B": [ranked_columns(cells, sham) for sham in sham_codes],
            "C": [ranked_columns(cells, training_codes)],
            "D": [random.permutation(cells.shape[1])],
            "E": [np.concatenate([np.arange(n_signal), others])],
        }
        conditions = {
            name: [{"protected": sorted(ranking[: protocol.k].tolist())} for ranking in each]
            for name, each in rankings.items()
        }
        test, shown = fold.test.tolist(), sham_codes[:, fold.test].tolist()
        records.append({"test": test, "sham_labels": shown, "conditions": conditions})
    return records


def _target(asked: float | None, cells: Cells, runs: list[Json]) -> tuple[float, bool]:
    """The share of zeros for every condition, and whether the default had to be lowered."""
    sets = {tuple(run["protected"]) for run in runs}
    room = min(capacity(cells, cells.in_columns(np.array(columns))) for columns in sets)
    if asked is not None:
        zeros_to_add(cells, asked, room)
        return asked, False
    if room == 0 or cells.n_zeros >= _GRID_STOP * cells.size:
        raise ValueError(
            f"the default target would add no zero: {cells.n_zeros / cells.size:.2%} of the cells "
            f"are zero and {room:,} more can be. Pass a target, or a smaller k"
        )
    usual = float(sparsity_grid(cells.matrix, 5, _GRID_STOP)[3])
    highest = (cells.n_zeros + room) / cells.size
    return min(usual, highest), highest < usual


def _predict(
    model: Any, X_train: Table, train: Rows, labels: Labels, X_test: Table, seed: int
) -> Array:
    # One thread for the model: replicates share the cores, and threads reorder its sums.
    one_thread = _thread_pools(len(sys.modules)).limit(limits=1)
    with one_thread, parallel_config(backend="sequential"), seeded_globals(seed):
        predictions = fit_model(model, X_train, labels.values[train], labels, seed).predict(X_test)
    if not np.isfinite(predictions).all():
        raise ValueError("the model predicted NaN or infinity, which has no ROC-AUC")
    return predictions


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Scanning for thread pools is slow, and only an import adds one."""
    return ThreadpoolController()


def _scores(labels: Labels, folds: list[Json], condition: str) -> list[float]:
    """The pooled ROC-AUC of a condition; in B, one for each sham."""
    rows = np.concatenate([fold["test"] for fold in folds])
    return [
        PooledScorer(labels).score(rows, np.concatenate([run["predictions"] for run in runs]))
        for runs in zip(*(fold["conditions"][condition] for fold in folds), strict=True)
    ]


def _recovery(folds: list[Json], n_signal: int) -> dict[str, float]:
    def share(run: Json) -> float:
        return float(sum(column < n_signal for column in run["protected"]) / n_signal)

    return {name: fmean(map(share, runs_in(folds, [name]))) for name in CONDITIONS if n_signal}
