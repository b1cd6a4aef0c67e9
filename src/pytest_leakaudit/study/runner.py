"""Run the replicates of a study, and store each as it finishes."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import Any

from joblib import effective_n_jobs

from ..core.parallel import map_jobs
from ..core.progress import Progress
from ..core.settings import resolve_n_jobs, whole_number
from .protocol import environment, read_protocol
from .replicate import run_replicate
from .result import StudyResult, essentials, summarise
from .store import Store, read_folder

__tracebackhide__ = True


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

    `data` is `(X, y)`, `permuted_labels(X, y)` or `synthetic(...)`, and `replicates` is a range
    of seeds. The features that are spared from sparsification come from all labels (A), sham
    held-out labels (B), the training rows (C), chance (D) or the planted signal (E).

    `target` is the share of zeros, by default `sparsity_grid(X)[3]`. `n_shams` is the number of
    shams in each split: 5 for real labels, otherwise 1. With `out`, each replicate is stored in
    that folder as it finishes, and a second call resumes.
    """
    protocol = read_protocol(data, model, k, target, cv, n_shams)
    seeds = _read_seeds(replicates)
    workers = resolve_n_jobs(n_jobs)
    if n_jobs is None and workers == 1:
        workers = effective_n_jobs(None)  # inside joblib.parallel_config, e.g. a Dask cluster

    store, done = None, {}
    if out is not None:
        store = Store(read_folder(out), protocol.describe(), environment(protocol.model), seeds)
        done = {record["seed"]: essentials(record) for record in store.finished()}

    waiting = [seed for seed in seeds if seed not in done]
    records = map_jobs(partial(run_replicate, protocol), waiting, workers, ordered=False)
    with closing(records), Progress("replicates", len(waiting)) as progress:
        for record in records:
            if store:
                store.add_replicate(record)
            done[record["seed"]] = essentials(record)
            progress.advance()

    result = summarise([done[seed] for seed in seeds])
    if store:
        store.add_summary(result.to_dict())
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
