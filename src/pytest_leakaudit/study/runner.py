"""Run the replicates of a study, and store each as it finishes."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from joblib import effective_n_jobs

from ..core.parallel import map_jobs
from ..core.progress import Progress
from ..core.settings import resolve_n_jobs, whole_number
from .protocol import StudyProtocol
from .replicate import run_replicate
from .result import StudyResult, essentials, summarise
from .store import StudyFolder, read_folder


def run_study(
    data: Any,
    *,
    model: Any,
    k: int,
    replicates: Iterable[int],
    target: float | None = None,
    cv: int = 5,
    n_shams: int | None = None,
    out: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
) -> StudyResult:
    """Measure what protecting `k` features, chosen with held-out labels, adds to ROC-AUC.

    The features that are spared from sparsification come from all labels (A), sham held-out
    labels (B), the training rows (C), chance (D) or the planted signal (E).

    Parameters
    ----------
    data : (X, y), permuted_labels(X, y) or synthetic(...)
        Abundances with a row for each sample, and their classes.
    model : classifier
        With `predict_proba` or `decision_function`. It gets tables of the type of `X`. It is
        cloned, seeded where `random_state` is unset, and given one thread unless it insists.
    k : int
        How many features are protected.
    replicates : iterable of int
        The seeds. A replicate's values depend on its seed and the protocol alone.
    target : float, optional
        The share of zeros; one that is out of reach is an error. The default is
        `sparsity_grid(X)[3]`, lowered with a note where a condition cannot reach it.
    cv : int, default 5
        The number of stratified folds.
    n_shams : int, optional
        Shams in each split, whose scores B averages: 5 for real labels, otherwise 1.
    out : path, optional
        A folder that gets each replicate as it finishes. A second call resumes, once it has
        rerun one stored replicate and found the same predictions.
    n_jobs : int, optional
        Processes. Values are the same for any number.

    Returns
    -------
    StudyResult

    Raises
    ------
    ValueError
        If `out` is damaged, or holds a study of other data, other settings or another model.

    Examples
    --------
    The labels are independent of these features, yet reading the held-out ones lifts the score.

    >>> from sklearn.linear_model import LogisticRegression
    >>> from pytest_leakaudit.study import run_study, synthetic
    >>> data, model = synthetic(60, 200), LogisticRegression()
    >>> result = run_study(data, model=model, k=10, replicates=range(5))
    >>> result.contrast("A", "B").interval[0] > 0
    True
    """
    protocol = StudyProtocol(data, model, k, target, cv, n_shams)
    seeds = _read_seeds(replicates)
    workers = resolve_n_jobs(n_jobs)
    if n_jobs is None and workers == 1:
        workers = effective_n_jobs(None)  # inside joblib.parallel_config, e.g. a Dask cluster

    store, done = None, {}
    if out is not None:
        store = StudyFolder(read_folder(out), protocol, seeds)
        done = {record["seed"]: essentials(record) for record in store.finished()}

    waiting = [seed for seed in seeds if seed not in done]
    job = partial(run_replicate, protocol)
    records = map_jobs(job, waiting, workers, ordered=False, describe="replicate {}".format)
    with closing(records), Progress("replicates", len(waiting)) as progress:
        for record in records:
            if store:
                store.add_replicate(record)
            done[record["seed"]] = essentials(record)
            progress.advance()

    result = summarise([done[seed] for seed in seeds])
    if store:
        store.add_summary(result.to_dict())
        result = replace(result, notes=(*result.notes, *store.notes))
    return result


def _read_seeds(replicates: object) -> list[int]:
    if isinstance(replicates, str) or not isinstance(replicates, Iterable):
        raise TypeError(
            f"replicates must be a range of seeds, as in range(200), got {replicates!r}"
        )
    seeds = [whole_number("a seed in replicates", seed, minimum=0) for seed in replicates]
    if not seeds:
        raise ValueError(f"replicates is empty, {replicates!r}: pass seeds, as in range(200)")
    seed, count = Counter(seeds).most_common(1)[0]
    if count > 1:
        raise ValueError(f"replicates holds seed {seed} {count} times: each may count only once")
    return seeds
